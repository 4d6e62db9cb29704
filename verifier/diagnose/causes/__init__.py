"""The causes: one file each, and here the order in which they are tried.

A failure gets at most one answer to "what are the wrong values?" and one to "where are they?". To add a cause, write
a function from `Evidence` to a `Finding` (or a `Whereabouts`) or None, and list it below. The first that answers wins.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from verifier.diagnose.causes import (
    affine,
    box,
    by_value,
    crossing,
    curves,
    non_finite,
    normalisation,
    periodic,
    permuted,
    precision,
    separate,
    shifted,
    tail,
    transposed,
    zeros,
)
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import Whereabouts
from verifier.model.findings import Finding, Kind

WHAT: Sequence[Callable[[Evidence], Finding | None]] = (
    zeros.find,
    transposed.find,
    normalisation.find,  # before `scaled`, which factors from 0.49 to 0.51 would fit roughly
    affine.find,
    shifted.find,
    precision.find,
    permuted.find,  # after `transposed` and `shifted`, which are permutations too
)
WHERE_IN_AN_ARRAY: Sequence[Callable[[Evidence], Whereabouts | None]] = (
    by_value.by_sign,  # on sorted inputs the negative ones are also a block, which says less
    periodic.along_an_axis,
    separate.find,  # before those that would draw one region around two
    tail.of_an_axis,
    tail.of_memory,
    box.find,
    periodic.in_memory,
    tail.of_two_axes,
    crossing.find,  # after the two tails, which cross too
    by_value.by_size,  # on a ramp, any tail is also "beyond some size"
)
# These can be true of a part of the array. The others explain every value, so a place would add nothing.
OF_A_PART = (Kind.NORMALISATION, Kind.PERMUTED)

Answer = TypeVar("Answer")


def find_causes(evidence: Evidence) -> list[Finding]:
    with np.errstate(all="ignore"):
        not_finite = non_finite.find(evidence)
        if not_finite or evidence.is_bounded:
            # There are no two numbers to relate, but there may be a place.
            is_told = not_finite and evidence.pair.is_curve and evidence.survey.flat.low == evidence.survey.worst
            place = None if is_told else _where(evidence)  # a curve that leaves by its first NaN has that step named
            return [finding for finding in (not_finite, place and place.finding()) if finding]
        return _what_and_where(evidence)


def _what_and_where(evidence: Evidence) -> list[Finding]:
    what = _first(WHAT, evidence)
    if what and what.kind not in OF_A_PART:
        return [what]
    place = _where(evidence)
    if place is None:
        return [what] if what else []
    # "Row 3 is wrong. There, actual is twice expected" says more than "each row has a factor of its own".
    there = _what_is_there(evidence)
    if there or what is None:
        return [place.finding(there)]
    # Reversing 41 rows leaves the middle one right, and "rows 0 to 19 and 21 to 40" would only distract.
    is_most_of_the_array = 2 * evidence.survey.count > evidence.pair.size
    return [what] if is_most_of_the_array else [what, place.finding()]


def _where(evidence: Evidence) -> Whereabouts | None:
    if evidence.pair.is_curve:
        return curves.find(evidence)
    return _first(WHERE_IN_AN_ARRAY, evidence) if evidence.is_array else None


def _first(causes: Sequence[Callable[[Evidence], Answer | None]], evidence: Evidence) -> Answer | None:
    for find in causes:
        if answer := find(evidence):
            return answer
    return None


def _what_is_there(evidence: Evidence) -> str | None:
    points = evidence.wrong_points
    if len(points) and not points.a.any():
        return "actual is zero."
    fitted = affine.fit(points)
    return fitted.text if fitted else None
