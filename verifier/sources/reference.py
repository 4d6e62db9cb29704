"""`expected` in float64, as often as `rounding` and `isolate` need it, and on other inputs too."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, entries_of, stored_values
from verifier.live.arguments import is_number, names_in
from verifier.live.gradients import Perturb
from verifier.live.modules import Conversion, Model
from verifier.model.errors import VerifierError
from verifier.model.sources import ComputedSource, LiveSource
from verifier.sources import call, loading
from verifier.sources.request import Journal, Loaded, Request


def _is_floating(entry: Entry) -> bool:
    return not dtypes.is_whole(stored_values(entry).dtype) and not is_number(entry)


def _changed(value: Value, change: Perturb) -> Value:
    if isinstance(value, Bundle):
        return Bundle.of({name: _changed_entry(entry, change) for name, entry in value.items()})
    return _changed_entry(value, change)


def _changed_entry(entry: Entry, change: Perturb) -> Entry:
    if not _is_floating(entry):
        return entry
    values = InMemory(np.asarray(change(widen(stored_values(entry).whole()).copy())))
    return values if isinstance(entry, Dense) else replace(entry, values=values)


def _widened(request: Request) -> ComputedSource:
    """`expected`, with `upcast: float64`."""
    source = request.case.sides.get("expected")
    if not isinstance(source, ComputedSource):
        raise VerifierError(
            "`rounding` evaluates `expected` again, so that must be computed from the inputs.",
            hint="Use a call or an expression, or another tolerance.",
        )
    if not source.follows_upcast and source.upcast != "float64":
        raise VerifierError(
            f"`rounding` evaluates `expected` in float64, which a `{source.kind}` source cannot be made to use.",
            hint="Use a `python`, `torch` or `numpy` one, or compiled code for doubles with `upcast: float64`.",
        )
    inputs, prepared = request.inputs.values, request.between_sides.references.get("expected")
    used = names_in(source.expressions) & inputs.keys()
    has_weights = (isinstance(source, LiveSource) and source.init is not None) or bool(
        prepared and prepared.launcher.model
    )
    if not has_weights and not any(_is_floating(entry) for n in used for _, entry in entries_of(inputs[n])):
        raise VerifierError(
            "`rounding` needs an `expected` that is computed from floating inputs, and this one uses none.",
            hint="Put its arrays in `inputs`, or use another tolerance.",
        )
    return replace(source, dtype=None, upcast="float64")


@dataclass(frozen=True)
class Float64Reference:
    source: ComputedSource  # with `upcast: float64`
    request: Request
    model: Model | None  # where every evaluation calls this one module

    def load(self) -> Loaded:
        """As any other reference is loaded, with what it finds and notes."""
        return loading.load(self.source, self.request)

    def evaluate(self, change: Perturb | None = None) -> Value:
        """Once more, with its gradients and shaped as usual.

        `change` is given each floating input and upstream gradient in float64 or complex128, always in the same
        order, and returns what to use in its place.
        """
        request, inputs = self.request, dict(self.request.inputs.values)
        if change:
            used = names_in(self.source.expressions)
            inputs |= {name: _changed(value, change) for name, value in inputs.items() if name in used}
        aside = replace(
            request,
            assignment=replace(request.assignment, journal=Journal()),
            inputs=replace(request.inputs, values=inputs),
            perturb=change,
        )
        try:
            value = loading.load(self.source, aside).value
        except VerifierError as error:
            error.within(f"evaluating in float64 for `{'isolate' if request.case.isolate else 'rounding'}`")
            raise
        if value is None:
            raise VerifierError("`expected` gave None when it was evaluated in float64.")
        return value


@contextlib.contextmanager
def in_float64(request: Request) -> Iterator[Float64Reference]:
    """A module's weights are widened once, for all the evaluations. Call it after actual has run."""
    source, request = _widened(request), request.for_role("expected")
    prepared = request.between_sides.references.get("expected")
    if isinstance(source, LiveSource) and source.init is not None and not prepared:
        # `rounding` changes the inputs, and so must make anew a module that is made of them.
        is_fixed = request.case.isolate or names_in(source.init).isdisjoint(request.inputs.values)
        prepared = call.prepared_reference(source, request) if is_fixed else None
    if prepared:
        kept = request.between_sides.references | {"expected": prepared}
        request = replace(request, between_sides=replace(request.between_sides, references=kept))
    if not prepared or not (model := prepared.launcher.model):
        yield Float64Reference(source, request, None)
        return
    with model.converted(Conversion("float64", prepared.call.device.torch_device)):
        yield Float64Reference(source, request, model)
