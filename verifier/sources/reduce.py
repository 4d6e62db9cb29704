"""`reduce`: one number from many, a block at a time. But for `count`, a NaN anywhere gives NaN."""

import math
from typing import Any

import numpy as np

from verifier.arrays import dtypes, row_units
from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Dense, Entry, InMemory, Sparse, ranges, stored_values
from verifier.model.errors import VerifierError
from verifier.system.machine import ensure_fits


def _total(values: Dense) -> Any:
    if dtypes.is_whole(values.dtype):
        # In two halves, so that no block's sum wraps.
        wide = (block.astype(np.uint64 if block.dtype == np.uint64 else np.int64) for block in values.blocks())
        return sum((int((block >> 32).sum()) << 32) + int((block & 0xFFFFFFFF).sum()) for block in wide)
    return sum((widen(block).sum() for block in values.blocks()), 0.0)


def _median(values: Dense, zeros: int) -> Any:
    ordered = np.sort(widen(values.whole()), axis=None)
    negatives, count = int(np.searchsorted(ordered, 0)), values.size + zeros
    middle = [
        0.0 if negatives <= i < negatives + zeros else ordered[i if i < negatives else i - zeros]
        for i in ((count - 1) // 2, count // 2)
    ]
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
    present = [values[at][~missing[at]] for at in ranges(0, values.size, READ_BLOCK)]
    return InMemory(np.concatenate(present), values.dtype).described_as(values) if present else values


def reduce(entry: Entry, how: str) -> Dense:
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
