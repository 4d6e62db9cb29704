"""Gathering the numbers behind the report's plots."""

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import ranges
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.survey import DECADES
from verifier.model.plots import Curve, HeatMap, Histogram, Stray
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair

CURVE_POINTS = 160
PASSING_EDGES = (1e-3, 1e-2, 1e-1, 1.0)


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]


def _strays(pair: Pair) -> list[Stray]:
    def real(value: float | str | None) -> float | None:
        return None if value is None else complex(value).real

    spread = pair.strays[:: -(-len(pair.strays) // CURVE_POINTS) or 1]
    return [Stray(stray.step, real(stray.actual), real(stray.expected)) for stray in spread if stray.step is not None]


def curve(pair: Pair, rule: Criteria, has_errors: bool) -> Curve:
    """A long one keeps the worst point of each stretch, which without errors is the first."""
    stride = -(-pair.size // CURVE_POINTS)
    elements = np.arange(0, pair.size, stride)
    if stride > 1 and has_errors:
        stretches = ranges(0, pair.size, stride)
        elements = np.array([at.start + int(assess(pair, rule, at).used().argmax()) for at in stretches])
    judged = assess(pair, rule, elements)
    expected = widen(judged.expected).real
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
        actual=_short(widen(judged.actual).real),
        expected=[] if rule.bounds else _short(expected),
        low=_short(low),
        high=_short(high),
        wrong=np.flatnonzero(judged.wrong()).tolist(),
        strays=_strays(pair),
    )


def heat_map(evidence: Evidence) -> HeatMap:
    heat, last = evidence.survey.heat, len(evidence.pair.shape) - 1
    levels = np.where(heat.worst > 0, 1 + np.searchsorted(DECADES, heat.worst), 0)
    digits = (levels + ord("0")).astype(np.uint8).tobytes().decode()
    if heat.wrapped:
        digits = digits[: -(-int(np.prod(evidence.pair.shape)) // heat.cell_columns)]
    long = [evidence.axis(axis) for axis, length in enumerate(evidence.pair.shape) if length > 1]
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
