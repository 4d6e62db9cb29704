"""`python`, `c`, `cuda`, `triton` and `onnx`: a live call, guarded."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from verifier import expr
from verifier.arrays.values import Value
from verifier.live import timing
from verifier.live.arguments import codes_in
from verifier.live.call import Call, Launcher
from verifier.live.guard import Guard
from verifier.live.modules import Conversion
from verifier.model.case import SourceSpec
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.result import Benchmark
from verifier.sources import computed, kinds, review, shaping
from verifier.sources.context import INPUT_ROLE, Context

REFERENCES = ("expected", "baseline")


class Prepared(NamedTuple):
    launcher: Launcher
    call: Call  # the one that it was made for, which knows where the user's code lives


def _call_for(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Call:
    device = context.open_device(source, role, kinds.named(source.kind).stays_on_host(options))
    return Call(
        source=source,
        options=options,
        inputs=context.inputs,
        # A reference gets plain arrays: one that also ignored strides would agree with the bug.
        layouts=context.layouts if role == "actual" else {},
        scope=context.scope,
        device=device,
        is_reference=role in REFERENCES,
        seed=context.call_seed(role),
        init_seed=context.case.seed,
        backward=computed.backward_for(context, role, device),
        notes=context.notes,
    )


def _launcher_for(call: Call, context: Context, role: str) -> Launcher:
    """A Python reference is made once for a case, however often it is evaluated, unless it is made of inputs."""
    if prepared := context.prepared.get(role):
        call.home, call.namespaces = prepared.call.home, prepared.call.namespaces
        return prepared.launcher
    context.announce(f"preparing {role} ({call.source.where})")
    prepare = kinds.named(call.source.kind).launcher
    assert prepare
    with call.device.preparing():
        launcher = prepare(call)
    is_made_of_inputs = any(code.names & context.inputs.keys() for code in codes_in(call.options.get("init")))
    if call.source.kind == "python" and role in REFERENCES and not is_made_of_inputs:
        context.prepared[role] = Prepared(launcher, call)
    return launcher


def _launcher_of_side(context: Context, role: str) -> Launcher:
    source = context.case.sides[role]
    try:
        call = _call_for(source, expr.resolve(source.options, context.number_scope), context, role)
        return _launcher_for(call, context, role)
    except VerifierError as error:
        error.within(f"{role} ({source.where})")
        raise


def _prepare_references(context: Context) -> None:
    """So that a reference's `from numpy import tanh` is done before `actual` can patch it."""
    for role in REFERENCES:
        if role in context.case.sides and context.case.sides[role].kind == "python":
            with contextlib.suppress(VerifierError, Unavailable):  # it is raised again when its turn comes
                _launcher_of_side(context, role)


def _expected_weights(context: Context) -> dict[str, Any]:
    if model := _launcher_of_side(context, "expected").model:
        return {name: tensor.detach() for name, tensor in model.weights().items()}
    raise VerifierError("`weights: expected` needs a torch module as `expected`, and its `init` made something else.")


class LiveSource:
    """A source's guarded calls, with what must hold around them."""

    def __init__(self, source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> None:
        self.source, self.options, self.context, self.role = source, options, context, role
        self.in_group = context.case.ranks is not None
        self.runs_users_python = role == "actual" and source.kind in ("python", "triton")
        if self.runs_users_python:
            _prepare_references(context)
        self.weights = _expected_weights(context) if "weights" in options else None

    def _patches(self) -> contextlib.AbstractContextManager[None]:
        if self.role != "actual":
            return contextlib.nullcontext()
        return self.context.patches.applied(self.runs_users_python)

    def _module(self) -> contextlib.AbstractContextManager[None]:
        if not (model := self.guard.launcher.model):
            return contextlib.nullcontext()
        device = self.guard.call.device.torch_device
        is_lent = self.role == "actual" and callable(self.options["python"])
        conversion = Conversion(self.options.get("upcast"), device, self.weights, self.context.perturb, is_lent)
        return model.converted(conversion)

    @contextlib.contextmanager
    def _doing(self, verb: str) -> Iterator[None]:
        options = self.options
        target = options.get("kernel") or options.get("function") or options[self.source.kind]
        self.context.announce(f"{verb} {self.role}, {target} ({self.source.where})")
        try:
            with self._module():
                yield
        finally:
            self.context.notes += self.guard.call.device.notes
        self.context.announce("")

    def first_calls(self) -> list[Value | None]:
        case, call = self.context.case, _call_for(self.source, self.options, self.context, self.role)
        repeat = max(case.repeat, 2 if case.deterministic else 1) if self.role == "actual" else 1
        with self._patches():
            self.guard = Guard(call, _launcher_for(call, self.context, self.role))
            with self._doing("calling"):
                values = self.guard.run(repeat, self.in_group)
                if self.role == "actual":
                    self.guard.check_streams(self.in_group)
        self._report(values)
        return values

    def _report(self, values: list[Value | None]) -> None:
        context, guard, role = self.context, self.guard, self.role
        computed.refuse_unless_dropped(guard.unreadable.values(), values[0], self.options, context)
        computed.report(context, role, self.options, values)
        own_dtypes = frozenset() if guard.results else computed.dtypes_in(values[0])
        findings = partial(guard.findings, role == "actual" and context.case.deterministic)
        side = computed.Computed(self.options, guard.options.named, own_dtypes, findings)
        if role != "actual":
            review.refuse_as_reference(side, context, None, unwritten=role.startswith(INPUT_ROLE))
        if not role.startswith(INPUT_ROLE):
            context.computed[role] = side
        if role == "actual":
            review.update(context)

    def _shaped(self, value: Value | None) -> Value | None:
        return None if value is None else shaping.apply(value, self.options, self.context)

    def timed(self) -> tuple[Benchmark, Value | None]:
        """The timings, and the result of the last timed call."""
        with self._patches(), self._doing("timing"):
            timings, last = timing.measure(self.guard, self.context.case.ranks)
        return timings, self._shaped(last)

    def on_new_inputs(self) -> Value | None:
        """One more call, now that the context's inputs have changed."""
        self.options = expr.resolve(self.source.options, self.context.number_scope)
        self.context.reviewed = []  # what the earlier calls showed still stands
        self.guard.start(replace(self.guard.call, options=self.options))
        with self._patches(), self._doing("calling"):
            values = self.guard.run(1, self.in_group)
        self._report(values)
        return self._shaped(values[0])


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> list[Value | None]:
    live = LiveSource(source, options, context, role)
    values = live.first_calls()
    device = live.guard.call.device
    if role != "actual" or not context.case.benchmark:
        live.guard.buffers.clear()  # their memory is better spent on the other side
    elif device.is_timed:
        context.live_actual = live
    else:
        context.notes.append(f"not timed: it ran in the {device.ran_on}")
    return values
