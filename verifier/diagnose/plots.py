"""Gathering the numbers behind the report's plots."""

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import ranges
from verifier.diagnose import slices
from verifier.diagnose.course import Course
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import Span
from verifier.diagnose.survey import DECADES
from verifier.model.plots import Curve, HeatMap, Histogram, Stray
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.totals import ScanTotals

CURVE_POINTS, MOST_EXCURSIONS = 160, 8
MOST_LINES = 16  # wrong rows and columns that a heat map numbers
PASSING_EDGES = (1e-3, 1e-2, 1e-1, 1.0)


def _short(values: np.ndarray, wrong: np.ndarray) -> list[float]:
    """A point that is outside keeps every digit, since it may differ only in the last."""
    pairs = zip(values.tolist(), wrong.tolist(), strict=True)
    return [float(value if is_wrong else f"{value:.7g}") for value, is_wrong in pairs]


def _strays(pair: Pair) -> list[Stray]:
    def real(value: float | str | None) -> float | None:
        return None if value is None else complex(value).real

    spread = pair.strays[:: -(-len(pair.strays) // CURVE_POINTS) or 1]
    return [Stray(stray.step, real(stray.actual), real(stray.expected)) for stray in spread if stray.step is not None]


def _worst_in(pair: Pair, rule: Criteria, stretch: slice) -> int:
    """Against bounds every point outside uses an infinite share, so there the error decides."""
    judged = assess(pair, rule, stretch)
    used = judged.used()
    error = judged.error if judged.non_finite is None else np.where(judged.non_finite, np.inf, judged.error)
    return stretch.start + int(np.where(used == used.max(), error, -1).argmax())


def _turns(course: Course) -> list[int]:
    """The elements on both sides of where it first crosses its band, and of where it last does."""
    points = [*course.excursions[:MOST_EXCURSIONS].ravel().tolist(), course.stays_out, course.is_back]
    sides = (side for point in points if point is not None for side in (point - 1, point))
    return [course.element(side) for side in sides if 0 <= side < len(course.wrong)]


def curve(pair: Pair, rule: Criteria, totals: ScanTotals) -> Curve:
    """A long one keeps its ends, its turns and the worst point of each stretch, which without errors is the first."""
    stretches = list(ranges(0, pair.size, -(-pair.size // CURVE_POINTS)))
    must_choose = len(stretches) < pair.size and (totals.max_error or totals.mismatches)
    kept = [_worst_in(pair, rule, stretch) if must_choose else stretch.start for stretch in stretches]
    course = Course.of(pair, rule) if totals.mismatches else None
    elements = np.unique([0, *kept, *(_turns(course) if course else ()), pair.size - 1])

    def x_of(point: int | None) -> int | float | None:
        if course is None or point is None:
            return None
        return course.element(point) if pair.steps is None else pair.steps[course.element(point)].item()

    judged = assess(pair, rule, elements)
    expected, wrong = widen(judged.expected).real, judged.wrong()
    if rule.bounds:
        sides = zip(rule.bounds, (-np.inf, np.inf), strict=True)
        low, high = (np.full(len(elements), float(default if bound is None else bound)) for bound, default in sides)
    else:
        with np.errstate(all="ignore"):
            allowed = judged.allowance() if rule.judges_elements else np.zeros(len(elements))
            low = expected - (np.inf if rule.direction == "at_most" else allowed)
            high = expected + (np.inf if rule.direction == "at_least" else allowed)
    return Curve(
        key=pair.key,
        x_label="index" if pair.steps is None else "step",
        x=list((elements if pair.steps is None else pair.steps[elements]).tolist()),
        actual=_short(widen(judged.actual).real, wrong),
        expected=[] if rule.bounds else _short(expected, wrong),
        low=_short(low, wrong),
        high=_short(high, wrong),
        wrong=np.flatnonzero(wrong).tolist(),
        strays=_strays(pair),
        length=pair.size,
        leaves=x_of(course.leaves if course else None),
        stays_out=x_of(course.stays_out if course else None),
        is_back=x_of(course.is_back if course and course.stays_out is None else None),
    )


def _wrong_lines(evidence: Evidence) -> list[Span]:
    """Of the heat map's rows and columns, which its cells are too coarse to number."""
    heat = evidence.survey.heat
    if heat.wrapped or not evidence.is_array or evidence.survey.count == evidence.pair.size:
        return []
    shape, drawn = (heat.rows, heat.columns), np.stack(np.divmod(evidence.drawn, heat.columns))
    found = slices.filled_slices(drawn, shape, evidence.survey.count / drawn.shape[1], MOST_LINES)
    hold_nearly_all = 10 * slices.outside(drawn, found).shape[1] <= drawn.shape[1]
    # The rows of a block are not wrong rows.
    are_full = evidence.survey.count >= 0.9 * slices.covered(found, shape)
    return slices.as_spans(found) if hold_nearly_all and are_full else []


def heat_map(evidence: Evidence) -> HeatMap:
    heat, last = evidence.survey.heat, len(evidence.pair.shape) - 1
    levels = np.where(heat.worst > 0, 1 + np.searchsorted(DECADES, heat.worst), 0)
    digits = (levels + ord("0")).astype(np.uint8).tobytes().decode()
    if heat.wrapped:
        digits = digits[: -(-int(np.prod(evidence.pair.shape)) // heat.cell_columns)]
    long = [evidence.axis(axis) for axis, length in enumerate(evidence.pair.shape) if length > 1]
    lines = _wrong_lines(evidence)
    return HeatMap(
        key=evidence.pair.key,
        cells=[digits[row] for row in ranges(0, len(digits), levels.shape[1])],
        rows=heat.rows,
        columns=heat.columns,
        per_cell=heat.cell_rows * heat.cell_columns,
        x_label=f"{long[0]}, wrapped" if heat.wrapped else evidence.axis(last),
        y_label="" if heat.wrapped else " × ".join(evidence.axis(axis) for axis in range(last)),
        shape=list(evidence.pair.shape),
        cell_columns=heat.cell_columns,
        wrong_rows=[(span.low, span.high) for span in lines if span.axis == 0],
        wrong_columns=[(span.low, span.high) for span in lines if span.axis == 1],
    )


def histogram(evidence: Evidence) -> Histogram:
    survey, pair = evidence.survey, evidence.pair
    chosen = np.isin(evidence.elements, evidence.spread) & ~evidence.wrong
    if pair.mask is not None:
        chosen &= pair.mask[evidence.elements]
    bins = np.searchsorted(PASSING_EDGES, np.minimum(evidence.judged.used()[chosen], 1))
    shares = np.bincount(bins, minlength=len(PASSING_EDGES)) / max(len(bins), 1)
    passing = np.rint(shares * (min(evidence.summary.compared, pair.size) - survey.count)).astype(int)
    failing = -np.diff([survey.count, *survey.beyond, 0])
    return Histogram(
        key=pair.key,
        edges=[*PASSING_EDGES, *DECADES],
        counts=[*passing.tolist(), *failing.tolist()],
        estimated=len(evidence.spread) < pair.size,
    )
