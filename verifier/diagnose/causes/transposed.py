"""`transposed`: actual is expected with two axes swapped."""

import itertools
import math

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.moved import misfit_of_move, sources_of_swap, swapped
from verifier.model.findings import Finding, Kind

MOST_AXES = 6  # the innermost, which make 15 pairs


def find(evidence: Evidence) -> Finding | None:
    shape, points = evidence.pair.shape, evidence.points
    if not evidence.is_array:
        return None
    for i, j in itertools.combinations(evidence.long_axes[-MOST_AXES:], 2):
        # A 2 by 3 result can be written as if it were 3 by 2, or read so, and the two orders differ.
        for stored in dict.fromkeys((shape, swapped(shape, i, j))):
            sources = sources_of_swap(points.elements, stored, i, j)
            if math.isfinite(misfit_of_move(points, evidence.pair.expected, sources)):
                how = "" if shape[i] == shape[j] else " in memory, under the same shape"
                text = f"actual is expected with {evidence.axis(i)} and {evidence.axis(j)} swapped{how}."
                return Finding(Kind.TRANSPOSED, text)
    return None
