"""What can be said of a computed result: by itself, and once it is known what it is compared with."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, entries_of, stored_values
from verifier.live import gradients
from verifier.live.arguments import names_in
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level, unchecked, with_accepted
from verifier.model.sources import ComputedSource, Source
from verifier.model.tolerance import Tolerance
from verifier.model.wording import listing
from verifier.numerics.align import Unaligned
from verifier.numerics.comparison import Comparison
from verifier.sources import shaping
from verifier.sources.request import Loaded, Request

BY_DTYPE = ("auto", "rounding")  # the presets whose limits follow actual's dtype


def of_results(values: Sequence[Value | None], source: Source, request: Request) -> list[Finding]:
    """What these results lack or get wrong, whatever they are compared with. They are not shaped yet."""
    found = [item for value in values if value is not None for item in _against_dtype(value, source, request)]
    if request.is_actual and (names := request.between_sides.choice.left_out):
        text = f"autograd tracks the output {listing(names, 5)}, but it got no upstream gradient."
        advice = "List it in `gradients: {inputs, outputs}`, or call it `_` in `returns`."
        found.append(unchecked(f"{text} Its part of the backward pass was not compared. {advice}"))
    if request.is_actual and request.case.gradients and _drops_every_gradient(values[0], source):
        advice = f"Keep them, as with `keys: [NAME, '*{gradients.SUFFIX}']`, or remove `gradients`."
        found.append(unchecked(f"`key` or `keys` drops every gradient, so no backward pass was compared. {advice}"))
    return found


def of_actual(actual: Loaded, request: Request, comparison: Comparison | None) -> list[Finding]:
    """The findings that depend on what is compared with what."""
    found = _guarded(actual, request, comparison)
    if comparison and comparison.bounds is None:
        found += _narrow(actual, request, comparison)
        if request.case.gradients and actual.source.is_computed:
            found += _zero_gradients(actual.source, comparison)
    return found


def refuse_as_reference(side: Loaded, request: Request, comparison: Comparison | None, unwritten: bool) -> None:
    """`unwritten` is false while a `where` that is not yet known may excuse that."""
    harmless = (Kind.UNCHECKED,) if unwritten else (Kind.UNCHECKED, Kind.UNWRITTEN)
    for finding in with_accepted(_guarded(side, request, comparison), request.case.accept):
        if finding.level is Level.FAILURE and finding.kind not in harmless:
            raise VerifierError(f"this call cannot serve as a reference: {finding.text}")


def refuse_unwritten(reference: Loaded, request: Request, comparison: Comparison) -> None:
    try:
        refuse_as_reference(reference, request, comparison, unwritten=True)
    except VerifierError as error:
        raise error.within(request.role) from None


def refuse_unless_dropped(reasons: Collection[str], value: Value | None, source: Source) -> None:
    """Items that cannot be read are an error, unless `key` or `keys` drops them."""
    if reasons and value is not None and isinstance(selected := shaping.selected(value, source), Bundle):
        for reason in selected.remainder.left_out.values():
            if reason in reasons:
                raise VerifierError(reason)


def dtypes_in(value: Value | None) -> frozenset[str]:
    return frozenset(stored_values(entry).dtype for _, entry in entries_of(value))


def _other_dtypes(value: Value, stated: str) -> dict[str, str]:
    """In a bundle, `dtype: float16` says nothing of indices beside the values, nor of gradients."""
    found = {name: stored_values(entry).dtype for name, entry in entries_of(value)}
    results = {name: dtype for name, dtype in found.items() if not name.endswith(gradients.SUFFIX)} or found
    alike = {name: dtype for name, dtype in results.items() if dtypes.is_whole(dtype) == dtypes.is_whole(stated)}
    return {name: dtype for name, dtype in (alike or results).items() if dtype != stated}


def _against_dtype(value: Value, source: Source, request: Request) -> list[Finding]:
    if not source.dtype or not (others := _other_dtypes(shaping.selected(value, source), source.dtype)):
        return []
    given = listing((f"{dtype} for `{name}`" if name else dtype for name, dtype in others.items()), 5)
    text = f"`dtype` says {source.dtype}, and the code gave {given}."
    if not request.is_actual:
        raise VerifierError(text, hint="`dtype` checks a computed value, and does not convert it.")
    return [Finding(Kind.NARROW, text, Level.FAILURE)]


def _drops_every_gradient(value: Value | None, source: Source) -> bool:
    if not isinstance(value, Bundle) or (source.key is None and source.keys is None):
        return False
    # Each entry is replaced by whether it is a gradient, which then follows it through `rename`.
    marks = Bundle.of({name: InMemory(np.array(name.endswith(gradients.SUFFIX))) for name in value.loaders})
    kept = shaping.selected(replace(value, loaders=marks.loaders), source)
    return not any(stored_values(mark).whole() for _, mark in entries_of(kept))


def _guarded(side: Loaded, request: Request, comparison: Comparison | None) -> list[Finding]:
    return side.guarded(partial(_visible, side.source, request, comparison)) if side.guarded else []


def _visible(source: Source, request: Request, comparison: Comparison | None, result: Value) -> Value:
    shaped = shaping.apply(result, source, request.number_scope, request.notes)
    if comparison is None:
        return shaped
    entries = {name: _inside_where(entry, name, comparison) for name, entry in entries_of(shaped)}
    return Bundle.of(entries) if isinstance(shaped, Bundle) else entries[""]


def _inside_where(entry: Entry, name: str, comparison: Comparison) -> Entry:
    """With zero where `where` leaves an element out."""
    keys, _ = comparison.keys()
    matching = keys if len(keys) == 1 and not (name and keys[0]) else [key for key in keys if key == name]
    if not matching or not isinstance(entry, Dense) or (where := comparison.tolerance_for(matching[0]).where) is None:
        return entry
    only_where = replace(comparison, tolerance=Tolerance(preset="exact", where=where), baseline=None)
    try:
        mask = only_where.prepare(matching[0])[0].mask
    except Unaligned:
        return entry
    if mask is None or mask.shape != entry.shape:
        return entry
    array = entry.whole()
    return InMemory(np.where(mask.whole(), array, np.zeros((), array.dtype)))


def _precision(dtype: str) -> float:
    """In bits. Whole numbers are exact."""
    form = dtypes.FLOATS.get(dtypes.real_part(dtype))
    return form.bits if form else math.inf


def _narrowest_input(source: Source, request: Request) -> str | None:
    """The dtype, among the floating inputs that reach the code."""
    names = names_in(source.arguments) if isinstance(source, ComputedSource) else set()
    used = (value for name, value in request.inputs.values.items() if name in names)
    inputs = (stored_values(entry) for value in used for _, entry in entries_of(value))
    floating = {values.dtype for values in inputs if not values.traits.text and _precision(values.dtype) < math.inf}
    return min(sorted(floating), key=_precision, default=None)


def _narrow(actual: Loaded, request: Request, comparison: Comparison) -> Iterator[Finding]:
    """With no floating input to go by, a result is narrow if it is below float32, expected and any weights."""
    source = actual.source
    if source.dtype:
        return
    given = _narrowest_input(source, request) if request.inputs.values else None
    if not given and request.case.isolate:  # each layer is judged in its own dtype, which a graph's weights set too
        return
    least = _precision(given) if given else min(map(_precision, ("float32", *actual.weight_dtypes)))
    # A command chose the dtype of the array that it wrote. For a file's many entries, `dtype` could not settle that.
    is_written = source.command is not None and source.transform is None and isinstance(actual.value, Dense)
    own_dtypes = dtypes_in(actual.value) if is_written else actual.own_dtypes
    if all(_precision(dtype) >= least for dtype in own_dtypes):
        return
    for key in comparison.keys()[0]:
        tolerance = comparison.tolerance_for(key)
        if tolerance.preset not in BY_DTYPE or tolerance.eps is not None:
            continue
        ours, theirs = (stored_values(entry).dtype for entry in comparison.entries(key))
        if ours in own_dtypes and _precision(ours) < (least if given else min(least, _precision(theirs))):
            subject, standard = f"`{key}`" if key else "actual", f"its inputs' {given}" if given else "expected"
            text = (
                f"{subject} is {ours}, narrower than {standard}, "
                f"so the code chose its own tolerance. If that is meant, say `dtype: {ours}` on actual."
            )
            yield Finding(Kind.NARROW, text, Level.FAILURE)
            return


def _is_zero(entry: Entry) -> bool:
    values = stored_values(entry)
    if isinstance(values, OnDevice):
        return values.size > 0 and not (values.tensor != 0).any()
    return values.size > 0 and not any((block != 0).any() for block in values.blocks())


def _zero_gradients(source: Source, comparison: Comparison) -> Iterator[Finding]:
    names = {key: key or source.key or "" for key in comparison.keys()[0]}
    graded = (key for key, name in names.items() if name.endswith(gradients.SUFFIX))
    if zeros := [names[key] for key in graded if all(map(_is_zero, comparison.entries(key)))]:
        yield unchecked(
            f"{listing(zeros, 5)} is zero on both sides, which says nothing of the backward pass. "
            "Choose inputs that the result depends on, or leave it out of `gradients`."
        )
