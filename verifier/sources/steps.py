"""`duplicates` and `step_range`."""

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.steps import snapped
from verifier.arrays.values import InMemory, Series
from verifier.model.errors import VerifierError
from verifier.model.wording import counted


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


def in_range(series: Series, first: float | None, last: float | None) -> Series:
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
