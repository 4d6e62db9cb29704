"""`drift` and `spike`: where a series leaves its expected curve."""

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import Whereabouts
from verifier.model.findings import Kind
from verifier.model.wording import counted

MOSTLY = 0.75  # noise near the limit lets a curve that has left dip back inside now and then


def find(evidence: Evidence) -> Whereabouts | None:
    if evidence.survey.flat.low == 0:
        return None  # it was never on the curve
    return _drift(evidence) or _spike(evidence)


def _drift(evidence: Evidence) -> Whereabouts | None:
    count, first, last = evidence.survey.count, evidence.survey.flat.low, evidence.survey.flat.high
    since, right_at_the_end = evidence.pair.size - first, evidence.pair.size - 1 - last
    if count < 2:
        return None
    if count < since:
        # 33 of the last 40 fail, and no more than the last 2 are inside.
        stays_out = count >= max(MOSTLY * since, 6) and right_at_the_end <= since // 20
        # A curve that is wrong 80% of the time begins with two right points once in 25 times, and with five in 3,125.
        began_inside = (1 - count / since) ** first < 1e-3
        if not (stays_out and began_inside):
            return None
    return Whereabouts(Kind.DRIFT, f"{_leaves(evidence)} and stays out: {count:,} of the last {since:,} fail.")


def _spike(evidence: Evidence) -> Whereabouts | None:
    count, first, last = evidence.survey.count, evidence.survey.flat.low, evidence.survey.flat.high
    width, right_at_the_end = last - first + 1, evidence.pair.size - 1 - last
    is_brief = width <= max(evidence.pair.size // 2, 1)
    # After 20 points outside, it takes 5 inside to show that the curve is back; 10 are always enough.
    is_back = right_at_the_end >= max(min(width // 4, 10), 1)
    if not (is_brief and is_back and count >= MOSTLY * width):
        return None
    back = _point(evidence, last + 1)
    return Whereabouts(Kind.SPIKE, f"{_leaves(evidence)}, for {counted(width, 'point')}, and is back at {back}.")


def _leaves(evidence: Evidence) -> str:
    return f"actual leaves the expected curve at {_point(evidence, evidence.survey.flat.low)}"


def _point(evidence: Evidence, element: int) -> str:
    steps = evidence.pair.steps
    return f"index {element}" if steps is None else f"step {steps[element]}"
