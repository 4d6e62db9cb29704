"""The faults that `audit` plants. Each is a view of actual, made a block at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Computed, Dense, ranges
from verifier.numerics.pair import Pair

Change = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from values and their positions to other values


class Spoilt(Dense):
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
