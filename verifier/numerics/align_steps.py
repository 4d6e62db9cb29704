"""Lining two series up by step, and refusing a reduced one that ended early."""

import numpy as np

from verifier.arrays import dtypes, steps
from verifier.arrays.rounding import widen
from verifier.arrays.traits import Ending
from verifier.arrays.values import Dense, InMemory, Series
from verifier.model.errors import VerifierError
from verifier.model.result import Sample
from verifier.model.wording import counted, listing
from verifier.numerics.pair import Pair


def by_step(actual: Series, expected: Series) -> Pair:
    if np.array_equal(actual.steps, expected.steps):
        return Pair(actual.values, expected.values, expected.values.shape, steps=expected.steps)
    in_actual = steps.find(expected.steps, actual.steps)
    found = in_actual >= 0
    pair = _pair(actual.values.pick(in_actual[found]), expected, found)
    extra = np.ones(len(actual.steps), bool)
    extra[in_actual[found]] = False
    broken = _add_strays(pair, actual, expected, np.flatnonzero(~found), np.flatnonzero(extra))
    if ignored := int(extra.sum()) - broken:
        pair.notes.append(f"ignored {counted(ignored, 'step')} that only actual has")
    return pair


def interpolated(actual: Series, expected: Series) -> Pair:
    """Actual on straight lines between its points, at those of expected's steps that its own enclose."""
    if not actual.steps.size:
        return by_step(actual, expected)
    order = np.argsort(actual.steps, kind="stable")
    known = actual.steps[order]
    own = steps.find(expected.steps, known)
    found = (own >= 0) | ((expected.steps > known[0]) & (expected.steps < known[-1]))
    wanted, own = expected.steps[found], own[found]
    right = np.where(own >= 0, own, np.searchsorted(known, wanted))
    left = np.where(own >= 0, own, right - 1)

    def between(values: Dense) -> np.ndarray:
        low, high = widen(values.take(order[left])), widen(values.take(order[right]))
        with np.errstate(all="ignore"):
            share = (wanted - known[left]) / (known[right] - known[left])
            return np.where((own >= 0) | (low == high), low, low + share * (high - low))

    values, half_units = actual.values, actual.values.traits.half_units
    made = InMemory(between(values), None if dtypes.is_whole(values.dtype) else values.dtype).described_as(values)
    pair = _pair(made.with_traits(half_units=half_units and InMemory(between(half_units))), expected, found)
    unused = np.setdiff1d(order, order[np.r_[left, right]])
    _add_strays(pair, actual, expected, np.flatnonzero(~found), unused)
    if made_up := int((own < 0).sum()):
        pair.notes.append(f"interpolated actual at {counted(made_up, 'step')}")
    return pair


def _pair(actual: Dense, expected: Series, found: np.ndarray) -> Pair:
    return Pair(actual, expected.values.pick(np.flatnonzero(found)), actual.shape, steps=expected.steps[found])


def _add_strays(pair: Pair, actual: Series, expected: Series, missing: np.ndarray, unused: np.ndarray) -> int:
    """Fail the steps that actual lacks, and its unused points that are not finite. Gives the count of those."""
    broken = unused[~np.isfinite(widen(actual.values.take(unused)))]
    if missing.size:
        span = (
            f"its steps run from {actual.steps.min()} to {actual.steps.max()}" if actual.steps.size else "it is empty"
        )
        pair.problems.append(
            f"actual lacks {counted(missing.size, 'expected step')}: {listing(expected.steps[missing], 8)} ({span})"
        )
    if broken.size:
        pair.problems.append(f"actual is NaN or infinite at step {listing(actual.steps[broken], 8)}")
    for series, strays in ((expected, missing), (actual, broken)):
        points = zip(strays.tolist(), series.steps[strays].tolist(), series.values.take(strays).tolist(), strict=True)
        for i, step, value in points:
            sides = (None, value) if series is expected else (value, None)
            pair.strays.append(Sample([i], *sides, step=step))  # type: ignore[misc]
    return broken.size


def refuse_early_end(actual: Ending | None, expected: Ending | None) -> None:
    """The last or the mean value of a run that crashed says nothing of the whole run."""
    if actual is None or expected is None or actual.stated:
        return
    if actual.step is not None and expected.step is not None:
        if actual.step + actual.slack < expected.step:
            raise VerifierError(
                f"before `reduce`, actual ends at step {actual.step} and expected at step {expected.step}.",
                hint=f"Did the run stop early? If it should, give actual `step_range: [null, {actual.step}]`.",
            )
    elif actual.count < expected.count:
        stating = f"count: {actual.count}" if actual.step is None else f"step_range: [null, {actual.step}]"
        raise VerifierError(
            f"before `reduce`, actual has {counted(actual.count, 'value')} and expected has {expected.count:,}.",
            hint=f"Did the run stop early? If it should, give actual `{stating}`.",
        )
