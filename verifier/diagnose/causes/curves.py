"""`drift` and `spike`: where a series leaves its expected curve, or its bounds."""

from verifier.diagnose.course import MOSTLY, Course
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import Whereabouts
from verifier.model.findings import Kind
from verifier.model.wording import counted, listing

MOST_SPIKES = 4


def find(evidence: Evidence) -> Whereabouts | None:
    course = Course.of(evidence.pair, evidence.criteria)
    if course is None:
        return None
    return _drift(evidence, course) or _spike(evidence, course) or _spikes(evidence, course)


def _drift(evidence: Evidence, course: Course) -> Whereabouts | None:
    if (start := course.drifts) is None:
        return None
    rest = course.wrong[start:]
    share = f"{int(rest.sum()):,} of the last {len(rest):,} fail"
    if start == course.leaves:
        return Whereabouts(Kind.DRIFT, f"{_leaves(evidence, course)} and stays out: {share}.")
    back, out = _point(evidence, course, int(course.excursions[0, 1])), _point(evidence, course, start)
    return Whereabouts(
        Kind.DRIFT, f"{_leaves(evidence, course)}, is back at {back}, and stays out from {out}: {share}."
    )


def _spike(evidence: Evidence, course: Course) -> Whereabouts | None:
    if course.leaves == 0 or course.is_back is None:  # it was never on the curve, or ends off it
        return None
    width, right_at_the_end = course.is_back - course.leaves, len(course.wrong) - course.is_back
    is_brief = width <= max(len(course.wrong) // 2, 1)
    # After 20 points outside, it takes 5 inside to show that the curve is back; 10 are always enough.
    is_back = right_at_the_end >= max(min(width // 4, 10), 1)
    if not (is_brief and is_back and course.wrong.sum() >= MOSTLY * width):
        return None
    back = _point(evidence, course, course.is_back)
    return Whereabouts(
        Kind.SPIKE, f"{_leaves(evidence, course)}, for {counted(width, 'point')}, and is back at {back}."
    )


def _spikes(evidence: Evidence, course: Course) -> Whereabouts | None:
    """A few short ones, in a curve that is inside nine times in ten."""
    if course.is_back is None or not 2 <= len(course.excursions) <= MOST_SPIKES or course.wrong.mean() > 0.1:
        return None
    again = listing(_point(evidence, course, start) for start in course.excursions[1:, 0].tolist())
    back = _point(evidence, course, course.is_back)
    return Whereabouts(Kind.SPIKE, f"{_leaves(evidence, course)}, again at {again}, and is back for good at {back}.")


def _leaves(evidence: Evidence, course: Course) -> str:
    band = "its bounds" if evidence.is_bounded else "the expected curve"
    return f"actual {'leaves' if course.leaves else 'is outside'} {band} at {_point(evidence, course, course.leaves)}"


def _point(evidence: Evidence, course: Course, point: int) -> str:
    steps, element = evidence.pair.steps, course.element(point)
    return f"index {element}" if steps is None else f"step {steps[element]}"
