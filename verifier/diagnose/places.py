"""What the causes that name a place share: their record, their wording, and how likely a region is by chance."""

import math
from dataclasses import dataclass

import numpy as np

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.survey import MismatchExtent
from verifier.model.findings import Finding, Kind

# The share of a region that must be wrong. After a ReLU half of expected is zero, so a zeroed tile is 50% wrong.
FILLED = 0.3
# The chance below which one region, named in advance, is no accident. Two mismatches in the last 2 of 100 values
# have 1 / 4,950, which is not enough; three in the last 3 have 1 / 161,700.
UNLIKELY = 1e-4
# The same for a box, after counting all the places where it could have been. That count is generous, so this is too.
UNLIKELY_ANYWHERE = 1e-2


@dataclass(frozen=True)
class Whereabouts:
    """Where the mismatches are."""

    kind: Kind
    statement: str
    question: str = ""  # what to look at in the code

    def finding(self, there: str | None = None) -> Finding:
        sentences = (self.statement, there and f"There, {there}", self.question)
        return Finding(self.kind, " ".join(filter(None, sentences)))


@dataclass(frozen=True)
class Span:
    """The indices `low` to `high`, inclusive, of one axis."""

    axis: int
    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    def text(self, evidence: Evidence) -> str:
        """`row 3`, `rows 8 to 15`, `head = 2` or `token = 8 to 15`."""
        indices = str(self.low) if self.width == 1 else f"{self.low} to {self.high}"
        noun = evidence.noun(self.axis)
        if noun is None:
            return f"{evidence.axis(self.axis)} = {indices}"
        return f"{noun} {indices}" if self.width == 1 else f"{noun}s {indices}"


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def chance(evidence: Evidence, region: int) -> float:
    """How likely as many mismatches, strewn at random, are to all fall in one given region of that many elements.

    A region that they do not fill gets 1, so that it is never claimed.
    """
    count = evidence.survey.count
    if count > region or count < FILLED * region:
        return 1.0
    return math.exp(min(log_choose(region, count) - log_choose(evidence.pair.size, count), 0))


def placements(evidence: Evidence, spans: list[Span]) -> int:
    """About how many boxes of this form there are: n single indices on an axis of n, and n * n ranges."""
    shape = evidence.pair.shape
    return math.prod(shape[span.axis] ** (1 if span.width == 1 else 2) for span in spans)


def volume(evidence: Evidence, spans: list[Span]) -> int:
    """The elements in a box that is whole along the other axes."""
    shape = evidence.pair.shape
    return evidence.pair.size // math.prod(shape[span.axis] for span in spans) * math.prod(span.width for span in spans)


def fades_out(evidence: Evidence, span: Span) -> bool:
    """Whether a span of most of its axis has no edge, because the mismatches thin out towards an end of it.

    Under a missing causal mask only column 0 of 128 is right. But columns 1 to 12 hold 1% of the mismatches, where an
    even spread would put 10%, so "the last 127 columns" would mislead.
    """
    if 2 * span.width <= evidence.pair.shape[span.axis]:
        return False
    indices, rim = evidence.drawn_indices[span.axis], max(span.width // 10, 1)
    due = len(indices) * rim / span.width
    in_rims = np.count_nonzero(indices < span.low + rim), np.count_nonzero(indices > span.high - rim)
    return bool(min(in_rims) < due / 3)


def is_chance_margin(length: int, width: int, count: int) -> bool:
    """Whether `count` mismatches that span `width` of an axis may have missed the rest of it by chance.

    With 50 in columns 2 to 97 of 100, the other four columns were due only 2, and none is no surprise.
    With 5,000 they were due 200. No more than 8 may be due, which leaves a margin empty once in 3,000 times.
    """
    margin = length - width
    return margin <= length / 4 and count * margin / length <= 8


def partial_axes(evidence: Evidence) -> list[int]:
    """The axes that the mismatches do not span."""

    def is_spanned(extent: MismatchExtent) -> bool:
        width = extent.high - extent.low + 1
        return extent.is_full or (extent.period == 1 and is_chance_margin(extent.length, width, evidence.survey.count))

    return [axis for axis, extent in enumerate(evidence.survey.axes) if not is_spanned(extent)]


def lone_axes(evidence: Evidence) -> list[int]:
    """The axes that could hold a pattern alone, because the mismatches span all the others.

    Where they seem to span every axis, each is a candidate: a tail can be so long that it looks like the whole axis.
    """
    partial = set(partial_axes(evidence))
    return [axis for axis in range(len(evidence.pair.shape)) if partial <= {axis}]
