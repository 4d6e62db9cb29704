"""The findings on computed sides that depend on what is compared with what. They are made again as more is known."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, entries_of, stored_values
from verifier.live import gradients
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level, unchecked
from verifier.model.tolerance import Tolerance
from verifier.model.wording import listing
from verifier.numerics.align import Unaligned
from verifier.numerics.comparison import Comparison
from verifier.sources import shaping
from verifier.sources.computed import Computed
from verifier.sources.context import Context

BY_DTYPE = ("auto", "rounding")  # the presets whose limits follow actual's dtype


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


def _visible(side: Computed, context: Context, comparison: Comparison | None, result: Value) -> Value:
    shaped = shaping.apply(result, side.options, context)
    if comparison is None:
        return shaped
    entries = {name: _inside_where(entry, name, comparison) for name, entry in entries_of(shaped)}
    return Bundle.of(entries) if isinstance(shaped, Bundle) else entries[""]


def refuse_as_reference(side: Computed, context: Context, comparison: Comparison | None, unwritten: bool) -> None:
    """`unwritten` is false while a `where` that is not yet known may excuse that."""
    for finding in side.findings(partial(_visible, side, context, comparison)):
        if finding.level is Level.FAILURE and (unwritten or finding.kind is not Kind.UNWRITTEN):
            raise VerifierError(f"this call cannot serve as a reference: {finding.text}")


def _precision(dtype: str) -> int | None:
    form = dtypes.FLOATS.get(dtypes.real_part(dtype))
    return form.bits if form else None


def _narrow(actual: Computed, context: Context, comparison: Comparison) -> Iterator[Finding]:
    used = (value for name, value in context.inputs.items() if name in actual.uses)
    inputs = [stored_values(entry) for value in used for _, entry in entries_of(value)]
    floating = {
        bits: values.dtype for values in inputs if not values.traits.text and (bits := _precision(values.dtype))
    }
    if not floating or "dtype" in actual.options or comparison.bounds is not None:
        return
    suspects = {dtype for dtype in actual.own_dtypes if (_precision(dtype) or min(floating)) < min(floating)}
    for key in comparison.keys()[0] if suspects else ():
        tolerance, dtype = comparison.tolerance_for(key), stored_values(comparison.entries(key)[0]).dtype
        if dtype in suspects and tolerance.preset in BY_DTYPE and tolerance.eps is None:
            text = (
                f"{f'`{key}`' if key else 'actual'} is {dtype}, narrower than its inputs' {floating[min(floating)]}, "
                f"so the code chose its own tolerance. If that is meant, say `dtype: {dtype}` on actual."
            )
            yield Finding(Kind.NARROW, text, Level.WARNING)
            return


def _is_zero(entry: Entry) -> bool:
    values = stored_values(entry)
    if isinstance(values, OnDevice):
        return values.size > 0 and not (values.tensor != 0).any()
    return values.size > 0 and not any((block != 0).any() for block in values.blocks())


def _zero_gradients(actual: Computed, context: Context, comparison: Comparison) -> Iterator[Finding]:
    if not context.case.gradients or comparison.bounds is not None:
        return
    names = {key: key or actual.options.get("key", "") for key in comparison.keys()[0]}
    graded = (key for key, name in names.items() if name.endswith(gradients.SUFFIX))
    if zeros := [names[key] for key in graded if all(map(_is_zero, comparison.entries(key)))]:
        yield unchecked(
            f"{listing(zeros, 5)} is zero on both sides, which says nothing of the backward pass. "
            "Choose inputs that the result depends on, or leave it out of `gradients`."
        )


def update(context: Context, comparison: Comparison | None = None) -> None:
    found: list[Finding] = []
    for role, side in context.computed.items():
        if role == "actual":
            found += side.findings(partial(_visible, side, context, comparison))
            if comparison:
                found += [*_narrow(side, context, comparison), *_zero_gradients(side, context, comparison)]
        elif comparison:
            try:
                refuse_as_reference(side, context, comparison, unwritten=True)
            except VerifierError as error:
                raise error.within(role) from None
    others = [finding for finding in context.findings if finding not in context.reviewed]
    context.reviewed = [finding for finding in found if finding not in others]
    context.findings[:] = context.reviewed + others
