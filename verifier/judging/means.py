"""The mean of several runs, element by element. The runs must be alike in everything but their values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, Mapped, Series, Sparse, Value, stored_values
from verifier.judging import remainders
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, listing, number
from verifier.numerics import align_rows
from verifier.numerics.align import entry_of

ENDED_EARLY = "A run that died is not averaged. Mend or remove it, or cut all runs at one step with `step_range`."


@dataclass
class Run:
    name: str  # its file, or its seed
    value: Value


def mean_of(*blocks: np.ndarray) -> np.ndarray:
    """Of equal values it is exactly that value, which a plain sum over their count is not."""
    first = widen(blocks[0])
    with np.errstate(all="ignore"):
        deviations = sum(np.where(block == blocks[0], 0.0, widen(block) - first) for block in blocks[1:])
        return first + deviations / len(blocks)


def _refuse_unlike(names: list[str], aspects: list[Any], words: Callable[[Any], str]) -> None:
    for name, aspect in zip(names, aspects, strict=True):
        if not np.array_equal(aspect, aspects[0]):
            raise VerifierError(f"the runs differ: {name} has {words(aspect)}, and {names[0]} has {words(aspects[0])}.")


def _end_of(entry: Entry) -> tuple[float, str] | None:
    """How far a run went, and that in words."""
    values = stored_values(entry)
    if isinstance(entry, Series) and values.size:
        return entry.steps.max(), f"at step {number(entry.steps.max().item())}"
    if (ending := values.traits.ending) and not ending.stated:
        if ending.step is not None:
            return ending.step, f"at step {number(ending.step)}"
        return ending.count, f"after {counted(ending.count, 'value')}"
    return (values.size, f"after {counted(values.size, 'value')}") if values.traits.curve else None


def _refuse_early_ends(names: list[str], entries: list[Entry]) -> None:
    ends = [(end, name) for name, entry in zip(names, entries, strict=True) if (end := _end_of(entry))]
    if ends and (first := min(ends))[0][0] < (last := max(ends))[0][0]:
        raise VerifierError(f"{first[1]} ends {first[0][1]}, and {last[1]} {last[0][1]}.", hint=ENDED_EARLY)


def _in_order_of(first: Dense, values: Dense, name: str, first_name: str) -> Dense:
    """A run's values in the first run's order of rows, so that each mean is of one thing."""
    if align_rows.can_join(values, first):
        pair = align_rows.by_label(values, first)
        if pair.problems:
            raise VerifierError(f"the runs differ: {name} has other labels than {first_name}.")
        return pair.actual
    if values.traits.rows and first.traits.rows:
        align_rows.refuse_other_order(values.traits.rows, first.traits.rows)
    return values


def _mean_entry(names: list[str], entries: list[Entry]) -> Entry:
    arrays = [stored_values(entry) for entry in entries]
    if any(isinstance(entry, Sparse) for entry in entries) or arrays[0].dtype in dtypes.COMPLEX_PARTS:
        raise VerifierError("`runs` takes dense arrays of real numbers.", hint="Add a `transform` or `reduce`.")
    _refuse_early_ends(names, entries)
    _refuse_unlike(names, [values.traits.unit or "" for values in arrays], lambda unit: f"the unit {unit or 'none'}")
    _refuse_unlike(names, [values.shape for values in arrays], lambda shape: f"the shape {list(shape)}")
    steps: list[Any] = [entry.steps if isinstance(entry, Series) else [] for entry in entries]
    _refuse_unlike(names, steps, lambda own: f"the steps {listing(own, 5) or 'none'}")
    arrays = [_in_order_of(arrays[0], values, name, names[0]) for name, values in zip(names, arrays, strict=True)]
    # It is held in float64, and keeps the precision of the values that it came from.
    dtype = "float64" if dtypes.is_whole(arrays[0].dtype) else arrays[0].dtype
    mean: Dense = Mapped(dtype, mean_of, *arrays).described_as(arrays[0])
    remainder = remainders.of_runs([values.traits.remainder for values in arrays])
    mean = mean.with_traits(rows=arrays[0].traits.rows, labels=arrays[0].traits.labels, remainder=remainder)
    if len(masks := [values.traits.missing for values in arrays if values.traits.missing]) == len(arrays):
        mean = mean.with_traits(missing=Mapped("bool", lambda *each: np.logical_and.reduce(each), *masks))
    return replace(entries[0], values=mean) if isinstance(entries[0], Series) else mean


def mean(runs: list[Run]) -> Value:
    first, names = runs[0].value, [run.name for run in runs]
    if len(runs) == 1:
        return first
    keys = [sorted(run.value.loaders) if isinstance(run.value, Bundle) else [] for run in runs]
    _refuse_unlike(names, keys, lambda own: f"the entries {listing(own)}" if own else "one value")

    def entry(key: str | None) -> Entry:
        return _mean_entry(names, [entry_of(run.value, key) for run in runs])

    if not isinstance(first, Bundle):
        return entry(None)
    remainder = remainders.of_runs([run.value.remainder for run in runs if isinstance(run.value, Bundle)])
    return replace(first, loaders={key: partial(entry, key) for key in first.loaders}, remainder=remainder)
