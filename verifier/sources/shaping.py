"""The keys that all sources share, in the order that they apply.

`rename`, `keys` and `key` choose among a bundle's entries. Then `duplicates`, `step_range`, `transform` and `reduce`
act on each entry, when it is read.
"""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from operator import itemgetter
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, exact, row_units, selection, units
from verifier.arrays.rounding import widen
from verifier.arrays.steps import slack_at_end, snapped
from verifier.arrays.traits import Ending
from verifier.arrays.values import (
    READ_BLOCK,
    Bundle,
    Dense,
    Entry,
    InMemory,
    Series,
    Sparse,
    Value,
    ranges,
    stored_values,
)
from verifier.live.arguments import names_in
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, unchecked
from verifier.model.sources import Source
from verifier.model.wording import counted
from verifier.system.machine import ensure_fits

_OF_DECIMALS: dict[str, Callable[[list[Decimal]], Decimal]] = {
    "first": itemgetter(0),
    "last": itemgetter(-1),
    "min": min,
    "max": max,
    "median": statistics.median,
    "sum": lambda numbers: sum(numbers, Decimal()),
}


def apply(value: Value, source: Source, scope: expr.Scope, notes: list[str]) -> Value:
    if not isinstance(value := selected(value, source), Bundle):
        return _shape_entry(_in_unit(value, source.wanted_unit, notes), source, scope, notes)

    def shaped(name: str, load: Callable[[], Entry]) -> Callable[[], Entry]:
        def load_shaped() -> Entry:
            entry = load()
            try:
                return _shape_entry(entry, source, scope, notes)
            except VerifierError as error:
                error.in_entry(name)
                raise

        return load_shaped

    return replace(value, loaders={name: shaped(name, load) for name, load in value.loaders.items()})


def findings_on(source: Source) -> list[Finding]:
    if source.transform is None or names_in(source.transform) & {"value", "step"}:
        return []
    text = "`transform` does not use `value`, so its source was not compared. Call the source's values `value` there."
    return [unchecked(text)]


def selected(value: Value, source: Source) -> Value:
    """After `rename`, `keys` and `key`."""
    if not isinstance(value, Bundle):
        for key, given in (("rename", source.rename or None), ("keys", source.keys), ("key", source.key)):
            if given is not None:
                problem = f"`{key}` needs a bundle of named entries, and this source gives one value."
                raise VerifierError(problem, hint="Remove it.")
        return value
    if source.rename:
        value = selection.renamed(value, source.rename)
    if source.keys is not None:
        value = selection.kept(value, source.keys)
    return value if source.key is None else selection.taken(value, source.key)


def _in_unit(entry: Entry, wanted: str | None, notes: list[str]) -> Entry:
    """A table's reader converts the columns that it can. Where one entry was asked for, it must be among them."""
    if not wanted:
        return entry
    traits = stored_values(entry).traits
    if traits.unit and not units.same(traits.unit, wanted):
        raise VerifierError(
            f"values in `{traits.unit}` cannot be converted to `{wanted}`.", hint="Correct `unit`.", key="unit"
        )
    if not traits.unit and not (traits.rows and traits.rows.units is not None):
        notes.append(f"no unit is printed, so the values were taken to be in {wanted}")
    return entry


def _shape_entry(entry: Entry, source: Source, scope: expr.Scope, notes: list[str]) -> Entry:
    if isinstance(entry, Series):
        entry = merge_duplicates(entry, source.duplicates, notes)
        if source.step_range is not None:
            entry = _in_range(entry, *source.step_range)
            if source.step_range[1] is not None:
                entry = selection.with_stated_end(entry)
    elif source.step_range is not None:
        raise VerifierError("`step_range` needs a series, and these values have no steps. Set `step`, or use `count`.")
    ending = _ending(entry, source)
    if source.transform is not None:
        entry = _transform(entry, source.transform, scope)
    return _reduce(entry, source.reduce).with_traits(ending=ending) if source.reduce else entry


def merge_duplicates(series: Series, how: str | None, notes: list[str]) -> Series:
    """One point for each step, in the order of first appearance."""
    steps = series.steps
    if (steps[1:] > steps[:-1]).all():
        return series
    _, firsts, groups, counts = np.unique(steps, return_index=True, return_inverse=True, return_counts=True)
    order, values = np.argsort(firsts), series.values.whole()
    first_values = values[firsts[groups]]
    differing = np.flatnonzero((values != first_values) & ((values == values) | (first_values == first_values)))
    if differing.size and how is None:
        later = int(differing[0])
        points = (
            f"{values[i]}" + (f" ({series.origin(i)})" if series.origin else "") for i in (firsts[groups[later]], later)
        )
        raise VerifierError(
            f"step {steps[later]} has two different values: {' and '.join(points)}. "
            "Choose with `lines` or `until`, set `duplicates` to first, last or mean, or keep all with `step: none`."
        )
    if differing.size:
        notes.append(f"took the {how} of the values at {counted(len(np.unique(groups[differing])), 'repeated step')}")
    if differing.size and how == "mean":
        means = np.bincount(groups, widen(values)) / counts
        dtype = None if values.dtype.kind in "iub" else series.values.dtype
        return Series(steps[firsts[order]], InMemory(means[order], dtype).described_as(series.values))
    lasts = len(steps) - 1 - np.unique(steps[::-1], return_index=True)[1]
    chosen = (lasts if how == "last" else firsts)[order]
    return Series(steps[chosen], series.values.pick(chosen))


def _in_range(series: Series, first: float | None, last: float | None) -> Series:
    steps = series.steps
    low = -np.inf if first is None else snapped(first, steps)
    high = np.inf if last is None else snapped(last, steps)
    if last is not None and (not steps.size or steps.max() < high):
        end = f"ends at step {steps.max()}" if steps.size else "is empty"
        raise VerifierError(f"the series {end}, before step {last} of `step_range`. Did the run stop early?")
    kept = np.flatnonzero((steps >= low) & (steps <= high))
    if not kept.size:
        raise VerifierError(f"no step lies in `step_range` [{first}, {last}].")
    return Series(steps[kept], series.values.pick(kept))


def _ending(entry: Entry, source: Source) -> Ending | None:
    """Where a series ends, if `reduce` is about to hide that."""
    if source.reduce in (None, "first", "count") or not (values := stored_values(entry)).size:
        return None
    if isinstance(entry, Series):
        return Ending(entry.steps.max().item(), values.size, source.states_its_end, slack_at_end(entry.steps))
    # With `runs`, a plain list is a run's curve too.
    is_curve = values.traits.curve or (source.run_count is not None and len(values.shape) == 1)
    return Ending(None, values.size, source.states_its_end) if is_curve else None


def _transform(entry: Entry, code: object, scope: expr.Scope) -> Entry:
    values = stored_values(entry)
    ensure_fits(values.size * 16, "an array that `transform` reads")
    names = {
        "np": np,
        "value": values.whole().copy() if isinstance(entry, Dense | Series) else convert.to_python(entry),
    }
    if (
        values.traits.text
        and isinstance(names["value"], np.ndarray)
        and np.abs(widen(names["value"])).max(initial=0) < 2**53
    ):
        names["value"] = widen(names["value"])  # whole numbers would wrap
    if isinstance(entry, Series) and "step" not in scope:
        names["step"] = entry.steps.copy()
    with np.errstate(all="ignore"):
        result = convert.to_entry(expr.computed(code, expr.layered(names, scope)))
    if isinstance(result, InMemory):
        result = result.with_traits(
            text=values.traits.text and result.dtype in ("float64", "int64"),
            fills=values.traits.fills and not result.shape,
            curve=values.traits.curve and len(result.shape) == 1,
            half_units=None,
            remainder=replace(values.traits.remainder, attributes=None),  # it may have converted the units
        )
        if result.shape == values.shape:
            rows = values.traits.rows and values.traits.rows.without_units()
            result = result.with_traits(missing=values.traits.missing, labels=values.traits.labels, rows=rows)
        result = exact.inherited(result, values)
        if isinstance(entry, Series) and result.shape == values.shape:
            return Series(entry.steps, result)
    return result


def _total(values: Dense) -> Any:
    if dtypes.is_whole(values.dtype):
        # In two halves, so that no block's sum wraps.
        wide = (block.astype(np.uint64 if block.dtype == np.uint64 else np.int64) for block in values.blocks())
        return sum((int((block >> 32).sum()) << 32) + int((block & 0xFFFFFFFF).sum()) for block in wide)
    return sum((widen(block).sum() for block in values.blocks()), 0.0)


def _median(values: Dense, zeros: int) -> Any:
    is_whole = dtypes.is_whole(values.dtype)
    ordered = np.sort(values.whole() if is_whole else widen(values.whole()), axis=None)
    negatives, count = int(np.searchsorted(ordered, 0)), values.size + zeros
    middle = [
        0 if negatives <= i < negatives + zeros else ordered[i if i < negatives else i - zeros].item()
        for i in ((count - 1) // 2, count // 2)
    ]
    if is_whole and not sum(middle) % 2:
        return sum(middle) // 2
    return middle[0] if middle[0] == middle[1] else middle[0] / 2 + middle[1] / 2


def _reduced(entry: Entry, how: str, size: int) -> Any:
    values = stored_values(entry)
    zeros, whole = size - values.size, dtypes.is_whole(values.dtype)
    if how in ("sum", "mean"):
        return _total(values) if how == "sum" else _total(values) / size
    if values.has_nan():
        return math.nan
    if how in ("first", "last"):
        at = np.array([0 if how == "first" else size - 1])
        found = entry.at(at) if isinstance(entry, Sparse) else values.take(at)
        return (found if whole else widen(found)).item()
    if values.dtype in dtypes.COMPLEX_PARTS:
        raise VerifierError(f"complex numbers have no {how}. Add `transform: abs(value)`.")
    if how == "median":
        return _median(values, zeros)
    peaks = [getattr(block if whole else widen(block), how)().item() for block in values.blocks()]
    if zeros:
        peaks.append(0)
    return min(peaks) if how == "min" else max(peaks)


def _without_missing(values: Dense) -> Dense:
    if (missing := values.traits.missing) is None:
        return values
    ensure_fits(values.size * 8, "an array with missing values that `reduce` reads")
    if not values.size:
        return values

    def present(whole: Dense) -> Dense:
        blocks = [whole[at][~missing[at]] for at in ranges(0, whole.size, READ_BLOCK)]
        return InMemory(np.concatenate(blocks), whole.dtype)

    was_whole, excess = values.traits.was_whole, values.traits.excess
    return present(values).described_as(values).with_traits(was_whole=was_whole, excess=excess and present(excess))


def _reduce(entry: Entry, how: str) -> Dense:
    """One number from many, a block at a time. But for `count`, a NaN anywhere gives NaN."""
    if not isinstance(entry, Sparse):
        entry = _without_missing(stored_values(entry))
    values = stored_values(entry)
    size = entry.size if isinstance(entry, Sparse) else values.size
    if not size:
        raise VerifierError(f"there are no values to `reduce` to their {how}.")
    if how == "median":
        ensure_fits(values.size * 16, "an array whose median is taken")
    if how == "count":
        return InMemory(np.array(size)).with_traits(remainder=values.traits.remainder)
    row_units.refuse_mixed(values)
    if how in _OF_DECIMALS and (decimals := exact.decimals_of(values)):
        number = exact.held(_OF_DECIMALS[how](decimals))
        return number.described_as(values).with_traits(curve=False, excess=number.traits.excess)
    with np.errstate(all="ignore"):
        result = np.array(_reduced(entry, how, size))
    if result.dtype == object or not dtypes.is_whole(values.dtype):
        result = widen(result)
    # It is held in float64, and keeps the precision of the values that it came from.
    reduced = InMemory(result, None if dtypes.is_whole(values.dtype) else values.dtype).described_as(values)
    reduced = reduced.with_traits(curve=False)
    if values.traits.half_units is not None:
        halves = values.traits.half_units.whole().reshape(-1)
        own = {"first": halves[0], "last": halves[-1], "sum": halves.sum(), "mean": halves.mean()}
        half_unit = own.get(how, halves[np.abs(values.whole() - result).argmin()])
        return reduced.with_traits(half_units=InMemory(np.array(half_unit)))
    return reduced
