"""Mutation testing for a tolerance: which planted faults would it let through?"""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Computed, Dense, ranges
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Audit
from verifier.model.wording import listing
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.verdict import decide

DESCRIPTIONS = {
    "zeros": "all zeros",
    "doubled": "twice the values",
    "negated": "the values with their signs flipped",
    "shifted": "the values moved by one place",
    "last_row": "a last row set to 0",
    "one_element": "one element moved by the largest magnitude",
    "nan": "one NaN",
}
SCALE_ERRORS = [float(f"{digit}e{exponent}") for exponent in range(-16, 0) for digit in (1, 2, 5)] + [1.0]

Change = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from values and their positions to other values


class Spoilt(Dense):
    """A view of actual with a fault in it, made a block at a time."""

    def __init__(self, source: Dense, change: Change) -> None:
        super().__init__(source.shape, source.dtype, source.traits)
        self.source, self.change = source, change

    def _changed(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            changed = self.change(values if dtypes.is_whole(self.dtype) else widen(values), positions)
        return changed != 0 if self.dtype == "bool" else changed

    def read(self, start: int, stop: int) -> np.ndarray:
        return self._changed(self.source.read(start, stop), np.arange(start, stop))

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self._changed(self.source.take(positions), positions)


def scaled(actual: Dense, factor: float) -> Dense:
    return Spoilt(actual, lambda x, _: np.rint(widen(x) * factor) if dtypes.is_whole(actual.dtype) else x * factor)


def _victim(pair: Pair) -> tuple[int | None, float]:
    """A compared, finite element near the middle, and the largest finite magnitude among the compared."""
    chosen, largest = None, 0.0
    for block in ranges(0, pair.size, READ_BLOCK):
        magnitudes = np.abs(widen(pair.actual[block]))
        usable = np.isfinite(magnitudes) if pair.mask is None else np.isfinite(magnitudes) & pair.mask[block]
        if pair.unstored and block.start <= pair.unstored[0] < block.stop:
            usable[pair.unstored[0] - block.start] = False
        if (candidates := np.flatnonzero(usable) + block.start).size:
            largest = max(largest, float(magnitudes[usable].max()))
            if chosen is None or candidates[0] <= pair.size // 2:
                chosen = int(candidates[np.abs(candidates - pair.size // 2).argmin()])
    return chosen, largest


def planted(pair: Pair, direction: str | None) -> Iterator[tuple[str, Dense]]:
    actual, size = pair.actual, pair.size
    row = math.prod(pair.shape[-1:]) if len(pair.shape) > 1 else 1
    last_row = math.prod(pair.shape) - row
    last_row = last_row if pair.positions is None else int(np.searchsorted(pair.positions, last_row))
    yield "zeros", Spoilt(actual, lambda x, _: np.zeros_like(x))
    yield "doubled", scaled(actual, 2)
    yield "negated", scaled(actual, -1)
    shifted = Computed(actual.shape, actual.dtype, lambda at: actual.take((at - 1) % size))
    yield "shifted", shifted.with_traits(text=actual.traits.text, half_units=actual.traits.half_units)
    yield "last_row", Spoilt(actual, lambda x, at: np.where(at >= last_row, np.zeros_like(x), x))
    victim, largest = _victim(pair)
    if victim is None:
        return
    move = -largest if direction == "at_least" else largest
    if actual.dtype == "bool":
        yield "one_element", Spoilt(actual, lambda x, at: x ^ (at == victim))
    else:
        yield "one_element", Spoilt(actual, lambda x, at: np.where(at == victim, x + move, x))
    if not dtypes.is_whole(actual.dtype):
        yield "nan", Spoilt(actual, lambda x, at: np.where(at == victim, np.nan, x))


def _passes(pair: Pair, criteria: Criteria, actual: Dense) -> bool:
    return decide(replace(pair, actual=actual), criteria).passed


def _is_fault(pair: Pair, criteria: Criteria, actual: Dense) -> bool:
    """Whether it moves any value to a side that is checked. Under `at_most`, a time of zero is no fault."""
    unmoved = Criteria((Band(0.0),), "float64", direction=criteria.direction, nan="equal")
    return not _passes(replace(pair, expected=pair.actual), unmoved, actual)


def _smallest_scale_error(pair: Pair, criteria: Criteria) -> float | None:
    """The smallest that is caught both upwards and downwards; for a one-sided rule, on its side."""
    one_sided = criteria.direction or (criteria.bounds and None in criteria.bounds)

    def caught(error: float) -> bool:
        failing = (not _passes(pair, criteria, scaled(pair.actual, 1 + sign * error)) for sign in (1, -1))
        return any(failing) if one_sided else all(failing)

    found = bisect.bisect_left(SCALE_ERRORS, True, key=caught)
    return SCALE_ERRORS[found] if found < len(SCALE_ERRORS) else None


def audit(comparison: Comparison, accepted: list[str]) -> tuple[Audit, list[Finding]]:
    """Plant each fault in each entry on its own, so that one strict entry cannot cover for a lax one."""
    caught: set[str] = set()
    survivors: dict[str, list[str | None]] = {}
    scale_errors = []
    for key in comparison.keys()[0]:
        pair, criteria = comparison.prepare(key)
        if not pair.size:
            continue
        for fault, actual in planted(pair, criteria.direction):
            if not _passes(pair, criteria, actual):
                caught.add(fault)
            elif _is_fault(pair, criteria, actual):
                survivors.setdefault(fault, []).append(key)
        if any(_is_fault(pair, criteria, scaled(pair.actual, factor)) for factor in (2, 0)):
            scale_errors.append(_smallest_scale_error(pair, criteria))
    record = Audit(
        caught=[fault for fault in DESCRIPTIONS if fault in caught and fault not in survivors],
        accepted=[fault for fault in survivors if fault in accepted],
        survived=[fault for fault in survivors if fault not in accepted],
        smallest_scale_error=None if None in scale_errors else max(filter(None, scale_errors), default=None),
    )
    return record, [_survivor(fault, survivors[fault]) for fault in record.survived]


def _survivor(fault: str, keys: list[str | None]) -> Finding:
    place = "" if keys == [None] else f" in {listing(keys, 5)}"
    return Finding(Kind.SURVIVOR, f"`{fault}` survives: {DESCRIPTIONS[fault]}{place} would pass.", Level.FAILURE)
