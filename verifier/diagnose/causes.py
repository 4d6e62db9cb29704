"""Which findings are tried, and in what order. The most specific wins."""

import numpy as np

from verifier.diagnose import affine, curves, moved, precision, regions, special_values
from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding

# Each explains all the values, so where the mismatches happen to lie adds nothing.
OF_THE_WHOLE = (special_values.zeros, moved.transposed, affine.scaled_or_offset, moved.shifted, precision.narrowed)


def find_causes(evidence: Evidence) -> list[Finding]:
    with np.errstate(all="ignore"):
        non_finite = special_values.non_finite(evidence)
        if not non_finite and not evidence.rule.bounds:
            for explain in OF_THE_WHOLE:
                if finding := explain(evidence):
                    return [finding]
        if evidence.pair.is_curve:
            place = None if non_finite or evidence.rule.bounds else curves.drift_or_spike(evidence)
        else:
            place = regions.region(evidence) if evidence.is_matrix_like else None
        if place and not non_finite and not evidence.rule.bounds and (there := _what_is_there(evidence)):
            statement, _, question = place.text.partition(" Is ")
            place.text = f"{statement} There, {there}" + (question and f" Is {question}")
    return [finding for finding in (non_finite, place) if finding]


def _what_is_there(evidence: Evidence) -> str | None:
    points = evidence.wrong_points
    if len(points.a) and not points.a.any():
        return "actual is zero."
    fitted = affine.fit(points)
    return fitted.text if fitted else None
