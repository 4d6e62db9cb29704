"""`tail`, `slice`, `block` and `periodic`: mismatches that fill one region and lie nowhere else."""

import itertools
import math

import numpy as np

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.survey import Extent
from verifier.model.findings import Finding, Kind

FILLED = 0.3  # of a region: where expected is zero or tiny, a wrong value can still pass
UNLIKELY = 1e-4


def _chance(evidence: Evidence, region: int) -> float:
    """How likely it is that as many mismatches, strewn at random, would all fall in one given region."""
    count, size = evidence.survey.count, evidence.pair.size
    if count > region or count < FILLED * region:
        return 1.0
    ways = (math.lgamma(n + 1) - math.lgamma(n - count + 1) for n in (region, size))
    return math.exp(min(next(ways) - next(ways), 0))


def _covers(extent: Extent, count: int) -> bool:
    """Whether the mismatches span the axis, but for a margin that chance explains."""
    if extent.is_full:
        return True
    margin = extent.length - (extent.high - extent.low + 1)
    return extent.period == 1 and margin <= 0.25 * extent.length and margin * count / extent.length <= 8


def _span(evidence: Evidence, axis: int) -> str:
    extent, noun = evidence.survey.axes[axis], evidence.noun(axis)
    if extent.low == extent.high:
        return f"{noun} {extent.low}" if noun else f"{evidence.axis(axis)} = {extent.low}"
    return f"{evidence.axis(axis)} {'' if noun else '= '}{extent.low} to {extent.high}"


def _last(evidence: Evidence, axis: int, start: int) -> str:
    length, noun = evidence.pair.shape[axis], evidence.noun(axis)
    things = f"{noun}s" if noun else f"along {evidence.axis(axis)}"
    return f"the last {length - start:,} of {length:,} {things}"


def _tail(text: str, is_short: bool = True) -> Finding:
    return Finding(Kind.TAIL, f"wrong in only {text}.{' Is the tail handled?' * is_short}")


def _is_tail(evidence: Evidence, extent: Extent) -> bool:
    kept = extent.length - extent.low
    region = evidence.pair.size // extent.length * kept
    gap = extent.length - 1 - extent.high
    # In a vector the very last value can pass by chance; with other axes beside it, a whole slice would have to.
    reaches_end = gap == 0 or (region == kept and gap <= min(2, kept // 16))
    if extent.low == 0 or not reaches_end or (extent.period > 1 and extent.count > 2):
        return False
    short_and_solid = 2 * kept <= extent.length and evidence.survey.count == region
    return _chance(evidence, region) < (0.03 if short_and_solid else UNLIKELY)


def _is_periodic(evidence: Evidence, extent: Extent) -> bool:
    reach = 1 if evidence.pair.size > extent.length else 4
    margin = max(extent.low, extent.length - 1 - extent.high)
    if extent.period < 2 or extent.count < 3 or margin >= reach * extent.period:
        return False
    members = len(range(extent.low % extent.period, extent.length, extent.period))
    return _chance(evidence, evidence.pair.size // extent.length * members) * extent.period**2 < UNLIKELY * 10


def _periodic(extent: Extent, things: str) -> Finding:
    start, period = extent.low % extent.period, extent.period
    return Finding(
        Kind.PERIODIC, f"only one in every {period:,} {things} is wrong: {start}, {start + period}, and so on."
    )


def _two_tails(evidence: Evidence) -> Finding | None:
    """The ends of two axes at once, as when a tiled kernel drops its partial tiles."""
    shape, size = evidence.pair.shape, evidence.pair.size
    index = np.unravel_index(np.concatenate(evidence.survey.drawn), shape)
    for i, j in itertools.combinations(range(len(shape)), 2):
        along_i, along_j = index[i][2 * index[j] < shape[j]], index[j][2 * index[i] < shape[i]]
        if not (along_i.size and along_j.size):
            continue
        start_i, start_j = int(along_i.min()), int(along_j.min())
        region = size - size // (shape[i] * shape[j]) * start_i * start_j
        ends = 2 * start_i >= shape[i] and 2 * start_j >= shape[j]
        if ends and ((index[i] >= start_i) | (index[j] >= start_j)).all() and _chance(evidence, region) < UNLIKELY**2:
            return _tail(f"{_last(evidence, i, start_i)} and {_last(evidence, j, start_j)}")
    return None


def region(evidence: Evidence) -> Finding | None:
    survey, size = evidence.survey, evidence.pair.size
    partial = [axis for axis, extent in enumerate(survey.axes) if not _covers(extent, survey.count)]
    is_vector = sum(extent.length > 1 for extent in survey.axes) < 2
    # A tail can be so long that it looks like the whole axis.
    for axis, extent in enumerate(survey.axes):
        if set(partial) <= {axis}:
            if _is_tail(evidence, extent):
                return _tail(_last(evidence, axis, extent.low), 2 * extent.low >= extent.length)
            if _is_periodic(evidence, extent):
                return _periodic(extent, f"{n}s" if (n := evidence.noun(axis)) else f"along {evidence.axis(axis)}")
    flat = survey.flat
    if not is_vector:
        solid = survey.count >= 0.9 * (size - flat.low) and survey.count > 1
        if solid and _is_tail(evidence, flat) and (size - flat.low) % survey.axes[-1].length:
            return _tail(f"the last {size - flat.low:,} of {size:,} values in memory")
    if partial and (found := _box(evidence, partial)):
        return found
    if not is_vector and flat.count > 3 and _is_periodic(evidence, flat):
        return _periodic(flat, "values in memory")
    return None if partial or is_vector else _two_tails(evidence)


def _box(evidence: Evidence, partial: list[int]) -> Finding | None:
    survey, size = evidence.survey, evidence.pair.size
    extents = [survey.axes[axis] for axis in partial]
    box = size // math.prod(x.length for x in extents) * math.prod(x.high - x.low + 1 for x in extents)
    placements = math.prod(x.length * (1 if x.low == x.high else x.length) for x in extents)
    if survey.count < 3 or any(x.period > 1 for x in extents) or _chance(evidence, box) * placements > UNLIKELY * 100:
        return None
    where = ", ".join(_span(evidence, axis) for axis in partial)
    if all(x.low == x.high for x in extents):
        return Finding(Kind.SLICE, f"only {where} is wrong.")
    return Finding(Kind.BLOCK, f"only one block is wrong: {where}.")
