"""`zeros` and `non_finite`."""

import numpy as np

from verifier.arrays.rounding import widen
from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding, Kind
from verifier.model.wording import counted, index_text


def zeros(evidence: Evidence) -> Finding | None:
    points, actual = evidence.points, evidence.pair.actual
    if len(points.a) < 2 or points.a.any() or any(np.count_nonzero(block) for block in actual.blocks()):
        return None
    return Finding(Kind.ZEROS, f"actual is all zeros, where expected reaches {evidence.summary.max_expected:.6g}.")


def non_finite(evidence: Evidence) -> Finding | None:
    judged, pair = evidence.judged, evidence.pair
    if judged.non_finite is None or not judged.non_finite.any():
        return None
    sides = {"actual": judged.actual} | ({} if evidence.rule.bounds else {"expected": judged.expected})
    held = {}
    for side, values in sides.items():
        values = widen(values[judged.non_finite])
        if kinds := ["NaN"] * bool(np.isnan(values).any()) + ["infinity"] * bool(np.isinf(values).any()):
            held[side] = " and ".join(kinds)
    # Among equally bad elements the survey's worst is the first.
    first = np.array([evidence.survey.worst])
    place = index_text(pair.indices(first)[0], evidence.names) if pair.steps is None else f"step {pair.steps[first[0]]}"
    what = ", and ".join(f"{side} holds {kinds}" for side, kinds in held.items())
    hint = " If both sides should hold NaN, set `nan: equal`." if list(held.values()) == ["NaN", "NaN"] else ""
    return Finding(
        Kind.NON_FINITE, f"{what}: {counted(evidence.summary.non_finite, 'value')}, the first at {place}.{hint}"
    )
