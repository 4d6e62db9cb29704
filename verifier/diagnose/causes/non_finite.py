"""`non_finite`: a NaN or an infinity does not match."""

import numpy as np

from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding, Kind
from verifier.model.wording import counted, index_text


def find(evidence: Evidence) -> Finding | None:
    points = evidence.sample[evidence.sample.wrong & ~evidence.sample.is_finite]
    if not evidence.summary.non_finite or not len(points):
        return None
    sides = {"actual": _held(points.a), "expected": [] if evidence.is_bounded else _held(points.e)}
    what = ", and ".join(f"{side} holds {' and '.join(held)}" for side, held in sides.items() if held)
    text = f"{what}: {counted(evidence.summary.non_finite, 'value')}, the first at {_first_place(evidence)}."
    if sides["actual"] == sides["expected"] == ["NaN"]:
        text += " If both sides should hold NaN, set `nan: equal`."
    return Finding(Kind.NON_FINITE, text)


def _held(values: np.ndarray) -> list[str]:
    return [name for name, test in (("NaN", np.isnan), ("infinity", np.isinf)) if test(values).any()]


def _first_place(evidence: Evidence) -> str:
    pair, first = evidence.pair, evidence.survey.worst  # among equally bad elements, the worst is the first
    if pair.steps is not None:
        return f"step {pair.steps[first]}"
    return index_text(pair.indices(np.array([first]))[0], evidence.names)
