"""`tail`: the mismatches fill the end of one axis, of two, or of memory."""

import itertools

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import UNLIKELY, Span, Whereabouts, chance, fades_out, lone_axes, partial_axes
from verifier.diagnose.survey import MismatchExtent
from verifier.model.findings import Kind

QUESTION = "Is the tail handled?"
# A short tail in which every value is wrong is so common a bug that it needs less proof: the last 1 of 40 will do.
UNLIKELY_IF_SOLID = 0.03


def of_an_axis(evidence: Evidence) -> Whereabouts | None:
    for axis in lone_axes(evidence):
        extent = evidence.survey.axes[axis]
        if _is_tail(evidence, extent) and not fades_out(evidence, Span(axis, extent.low, extent.high)):
            # With the last 90 of 100 wrong, the kernel stopped early; no remainder is at fault.
            question = QUESTION if 2 * extent.low >= extent.length else ""
            return Whereabouts(Kind.TAIL, f"wrong in only {_last(evidence, axis, extent.low)}.", question)
    return None


def of_memory(evidence: Evidence) -> Whereabouts | None:
    """A flat loop that stops short, in the middle of a row."""
    survey, size = evidence.survey, evidence.pair.size
    length = size - survey.flat.low
    # Only a solid run counts: a few mismatches in the last row of 100 also lie "near the end of memory".
    if evidence.is_vector or survey.count < max(0.9 * length, 2) or length % survey.axes[-1].length == 0:
        return None
    if not _is_tail(evidence, survey.flat):
        return None
    return Whereabouts(Kind.TAIL, f"wrong in only the last {length:,} of {size:,} values in memory.", QUESTION)


def of_two_axes(evidence: Evidence) -> Whereabouts | None:
    """An L, as when tiles of 32 by 32 on a 33 by 130 matrix drop the last row and the last two columns."""
    if evidence.is_vector or partial_axes(evidence):
        return None
    shape, size, index = evidence.pair.shape, evidence.pair.size, evidence.drawn_indices
    for i, j in itertools.combinations(range(len(shape)), 2):
        # The first half of one axis is clear of its own tail, so it shows where the other's starts.
        along_i, along_j = index[i][2 * index[j] < shape[j]], index[j][2 * index[i] < shape[i]]
        if shape[i] - 1 not in along_i or shape[j] - 1 not in along_j:  # a row near the end is no tail
            continue
        start_i, start_j = int(along_i.min()), int(along_j.min())
        are_short = 2 * start_i >= shape[i] and 2 * start_j >= shape[j]
        hold_all = ((index[i] >= start_i) | (index[j] >= start_j)).all()
        region = size - size // (shape[i] * shape[j]) * start_i * start_j
        if are_short and hold_all and chance(evidence, region) < UNLIKELY**2:
            both = f"{_last(evidence, i, start_i)} and {_last(evidence, j, start_j)}"
            return Whereabouts(Kind.TAIL, f"wrong in only {both}.", QUESTION)
    return None


def _is_tail(evidence: Evidence, extent: MismatchExtent) -> bool:
    width = extent.length - extent.low
    region = evidence.pair.size // extent.length * width
    # In a vector the very last values can pass by chance: one behind a tail of 16, and two behind one of 32.
    # With other axes beside it, a whole slice would have to.
    most_right_at_the_end = min(2, width // 16) if region == width else 0
    reaches_the_end = extent.length - 1 - extent.high <= most_right_at_the_end
    is_periodic = extent.period > 1 and extent.count > 2
    if extent.low == 0 or not reaches_the_end or is_periodic:
        return False
    is_short_and_solid = 2 * width <= extent.length and evidence.survey.count == region
    return chance(evidence, region) < (UNLIKELY_IF_SOLID if is_short_and_solid else UNLIKELY)


def _last(evidence: Evidence, axis: int, start: int) -> str:
    length = evidence.pair.shape[axis]
    return f"the last {length - start:,} of {length:,} {evidence.indices_of(axis)}"
