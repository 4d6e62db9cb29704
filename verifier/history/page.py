"""`history.html`: one offline file, whose size does not grow with the number of runs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from verifier.history.review import Review, Reviewed
from verifier.history.runs import PastRun
from verifier.history.series import CaseHistory
from verifier.report import html
from verifier.report.plots import Drawing, Mark, Sign, Stop
from verifier.report.scales import Scale, finite

MOST_IN_FULL = 200  # cases that get a plot with axes; all have a small curve
STRETCHES_IN_FULL, STRETCHES_IN_SMALL = 60, 30


@dataclass
class SmallCurve:
    """SVG paths in a box of 100 by 100."""

    line: str
    failures: str


@dataclass
class CurveRow:
    spec: str  # with the command, where the runs have several
    name: str
    case: Reviewed
    curve: SmallCurve
    drawing: Drawing | None

    @property
    def state(self) -> str:
        """What the page's filters know it by."""
        return self.case.labels[0].kind if self.case.labels else "failing" if self.case.never_passed else "steady"


def _telling_points(series: CaseHistory, stretches: int) -> list[int]:
    """Of each stretch of a long series, the lowest and the highest point and its first failure."""
    count = len(series.runs)
    if count <= 2 * stretches:
        return list(range(count))
    y, is_bad, kept = np.nan_to_num(series.curve), series.rows["is_bad"], {0, count - 1}
    for start, stop in pairwise((np.arange(stretches + 1) * count // stretches).tolist()):
        kept |= {start + int(y[start:stop].argmin()), start + int(y[start:stop].argmax())}
        if is_bad[start:stop].any():
            kept.add(start + int(is_bad[start:stop].argmax()))
    return sorted(kept)


def _y_scale(series: CaseHistory, with_limits: bool) -> Scale:
    """Of the passing runs, so that one failure at a million times the tolerance does not flatten them."""
    passing = series.curve[~series.rows["is_bad"] & np.isfinite(series.curve)]
    levels = passing if len(passing) else series.curve[np.isfinite(series.curve)]
    ends = [float(levels.min()), float(levels.max())] if len(levels) else []
    if series.is_share:
        return Scale(0, 1.05 * (max([*ends, 1.0 if with_limits else 0.0]) or 1.0))
    return Scale.over([*ends, *(series.limits if with_limits else ())], 0.06)


def _small_curve(series: CaseHistory, x: Scale) -> SmallCurve:
    points, y = _telling_points(series, STRETCHES_IN_SMALL), _y_scale(series, True in series.rows["is_bad"])
    across = [f"{x.across(at + 1):.0f}" for at in series.runs[points].tolist()]
    levels = zip(across, series.curve[points].tolist(), strict=True)
    line = " ".join(f"{at} {y.down(level):.0f}" for at, level in levels if level == level)
    turns = np.flatnonzero(np.diff(series.rows["is_bad"], prepend=False, append=False)).reshape(-1, 2)
    spans = dict.fromkeys(
        tuple(round(x.across(at + 1)) for at in ends) for ends in series.runs[turns - np.arange(2)].tolist()
    )
    return SmallCurve(
        line and f"M{line}h0", "".join(f"M{left - 0.5} 0H{right + 0.5}V100H{left - 0.5}z" for left, right in spans)
    )


def _drawing(case: Reviewed, runs: list[PastRun], x: Scale) -> Drawing:
    series = case.series
    began = np.searchsorted(series.runs, [label.at for label in case.labels]).tolist()
    points = sorted({*_telling_points(series, STRETCHES_IN_FULL), *began, *(max(point - 1, 0) for point in began)})
    # A curve far below its limit would be a flat line beside it.
    is_far = series.is_share and not series.rows["is_bad"].any() and not (series.curve > 0.1).any()
    y = _y_scale(series, with_limits=not is_far)
    ticks = Scale(100 * y.low, 100 * y.high).y_ticks() if series.is_share else y.y_ticks()
    unit = "%" if series.is_share else ""
    drawing = Drawing("run", x.x_ticks(whole=True), [tick._replace(label=tick.label + unit) for tick in ticks])
    line = []
    for point in points:
        at, level, is_bad = int(series.runs[point]), float(series.curve[point]), series.rows["is_bad"][point]
        across, measured = x.across(at + 1), "" if level != level else f", {series.in_words(level)}"
        when = f"{runs[at].started:%Y-%m-%d %H:%M}"
        drawing.stops.append(Stop(across, f"{'failed' if is_bad else 'passed'}{measured}: {runs[at]}, {when}"))
        if finite([level]):
            line.append(f"{across} {y.down(level)}")
        if is_bad:
            sign = Sign.ABOVE if level > y.high else Sign.BELOW if level < y.low else Sign.WRONG
            drawing.marks.append(Mark(sign, across, y.down(level) if finite([level]) else 0))
    low, high = (y.down(limit) for limit in series.limits)
    drawing.paths = {
        "band": f"M0 {high}H100V{low}H0z",
        "line expected": "".join(f"M{x.across(label.at + 1)} 0V100" for label in case.labels),
        "line actual": f"M{' '.join(line)}h0" if line else "",
    }
    return drawing


def render(review: Review) -> str:
    x = Scale.over([1, max(len(review.runs), 2)], 0.01)
    rows = [
        CurveRow(
            review.place_of(case.series),
            case.series.name,
            case,
            _small_curve(case.series, x),
            _drawing(case, review.runs, x) if number < MOST_IN_FULL else None,
        )
        for number, case in enumerate(review.cases)
    ]
    return html.templates().get_template("history.html.j2").render(review=review, rows=rows)
