"""The geometry of the report's plots. `templates/plots.html.j2` turns it into SVG."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from verifier.model.plots import Curve, HeatMap, Histogram
from verifier.model.result import Entry, Runs, Status
from verifier.model.wording import clipped, listing, number
from verifier.report import figures, layers
from verifier.report.scales import Scale, Tick, around_the_bulk, finite
from verifier.report.text import printable

MOST_BARS, MOST_DOTS = 300, 200


class Sign(StrEnum):
    WRONG = auto()
    NOT_FINITE = auto()
    ABOVE = auto()  # off the scale
    BELOW = auto()
    MISSING = auto()  # on one side only
    ACTUAL = auto()
    EXPECTED = auto()
    MEAN = auto()


class Mark(NamedTuple):
    sign: Sign
    x: float
    y: float


class Stop(NamedTuple):
    """What the page reads out where it is pointed at."""

    x: float
    text: str


@dataclass
class Drawing:
    """Everything is in percent of the plot, from its top left."""

    x_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    y_label: str = ""
    paths: dict[str, str] = field(default_factory=dict)  # by style, back to front
    marks: list[Mark] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    is_logarithmic: bool = False
    turns: list[int] = field(default_factory=list)  # the stops that get a line, and draw the pointer to them
    summary: str = ""  # what the plot shows, in a sentence

    @property
    def signs(self) -> set[Sign]:
        return {mark.sign for mark in self.marks}

    @property
    def readings(self) -> list[Stop]:
        """The stops as the page's script gets them."""
        return [Stop(x, printable(text)) for x, text in self.stops]

    @property
    def margin(self) -> int:
        """In characters, for the labels on the left."""
        return max((len(tick.label) for tick in self.y_ticks), default=0)


def _box(left: float, top: float, right: float, bottom: float) -> str:
    return f"M{left:.5g} {top:.5g}H{right:.5g}V{bottom:.5g}H{left:.5g}z"


class _Point(NamedTuple):
    x: float
    actual: float | None
    expected: float | None
    low: float = math.nan
    high: float = math.nan
    is_wrong: bool = True
    is_stray: bool = False

    def text(self, x_label: str) -> str:
        actual, expected = figures.told_apart(self.actual, self.expected)
        parts = [f"actual {actual}"]
        if self.expected is not None or self.is_stray:
            parts.append(f"expected {expected}")
        if self.is_wrong and self.low <= self.high:
            parts.append(f"allowed {figures.span(self.low, self.high, 6)}")
        return f"{x_label} {self.x:,}: {', '.join(parts)}"


def _points(plot: Curve) -> list[_Point]:
    expected: Sequence[float | None] = plot.expected or [None] * len(plot.x)
    rows, wrong = zip(plot.x, plot.actual, expected, plot.low, plot.high, strict=True), set(plot.wrong)
    points = [_Point(*row, is_wrong=i in wrong) for i, row in enumerate(rows)]
    points += [_Point(stray.x, stray.actual, stray.expected, is_stray=True) for stray in plot.strays]
    return sorted(points, key=lambda point: point.x)


def _mark(point: _Point, x: Scale, y: Scale) -> Iterator[Mark]:
    present = [value for value in (point.actual, point.expected) if value is not None]
    if len(finite(present)) < len(present):
        yield Mark(Sign.NOT_FINITE, x.across(point.x), 0)
    elif point.is_stray:
        yield Mark(Sign.MISSING, x.across(point.x), y.down(present[0]))
    elif max(present) > y.high:
        yield Mark(Sign.ABOVE, x.across(point.x), 0)
    elif min(present) < y.low:
        yield Mark(Sign.BELOW, x.across(point.x), 100)
    elif point.is_wrong:
        yield Mark(Sign.WRONG, x.across(point.x), y.down(present[0]))


def _course(plot: Curve) -> str:
    if plot.leaves is None:
        return ""
    band = "its band" if plot.expected else "its bounds"
    start = f"Starts outside {band}" if plot.leaves == plot.x[0] else f"Leaves {band}"
    start += f" at {plot.x_label} {plot.leaves:,}"
    if plot.stays_out == plot.leaves:
        return f"{start}, and stays out."
    if plot.stays_out is not None:
        return f"{start}, and stays out from {plot.x_label} {plot.stays_out:,}."
    if plot.is_back is not None:
        return f"{start}, and is back for good at {plot.x_label} {plot.is_back:,}."
    return f"{start}, the last." if plot.leaves == plot.x[-1] else f"{start}, and ends outside."


def curve(plot: Curve) -> Drawing:
    points = _points(plot)
    actual = finite(point.actual for point in points)
    if plot.expected:
        reference = finite(point.expected for point in points)
    else:
        reference = finite(point.actual for point in points if not point.is_wrong) or finite(plot.low + plot.high)
    x, y = Scale.over((p.x for p in points), 0.02), around_the_bulk(reference, actual, finite(plot.low + plot.high))

    def line(values: list[float | None]) -> str:
        """Broken where a value is not there. `h0` gives a lone point a dot."""
        runs = itertools.groupby(zip(points, values, strict=True), lambda pair: bool(finite(pair[1:])))
        drawn = ([f"{x.across(point.x)} {y.down(value or 0)}" for point, value in run] for there, run in runs if there)
        return "".join(f"M{'L'.join(run)}h0" for run in drawn)

    outline = [(p.x, p.high) for p in points] + [(p.x, p.low) for p in reversed(points)]
    band = "L".join(f"{x.across(at)} {y.down(limit)}" for at, limit in outline if not math.isnan(limit))
    return Drawing(
        plot.x_label,
        x.x_ticks(whole=all(float(point.x).is_integer() for point in points)),
        y.y_ticks(),
        paths={
            "band": band and f"M{band}z",
            "line expected": line([point.expected for point in points]),
            "line actual": line([point.actual for point in points]),
        },
        marks=[mark for point in points for mark in _mark(point, x, y)],
        stops=[Stop(x.across(point.x), point.text(plot.x_label)) for point in points],
        is_logarithmic=y.is_logarithmic,
        turns=[i for i, point in enumerate(points) if point.x in (plot.leaves, plot.stays_out)],
        summary=_course(plot),
    )


@dataclass
class Cells:
    """How a heat map's cells cover its array. The page's script reads this to name what is pointed at."""

    digits: list[str]
    rows: int
    columns: int
    cell_rows: int
    cell_columns: int
    is_vector: bool
    shape: list[int]
    axes: Sequence[str]
    wrong_rows: list[tuple[int, int]]
    wrong_columns: list[tuple[int, int]]

    @classmethod
    def of(cls, plot: HeatMap, axes: Sequence[str]) -> "Cells":
        is_vector = not plot.y_label
        cell_columns = plot.cell_columns or -(-plot.columns // len(plot.cells[0]))
        cell_rows, names = (
            plot.per_cell // cell_columns,
            list(map(printable, axes)) if len(axes) == len(plot.shape) else [],
        )
        sizes = plot.rows, plot.columns, cell_rows, cell_columns
        return cls(plot.cells, *sizes, is_vector, plot.shape, names, plot.wrong_rows, plot.wrong_columns)


def _index_ticks(length: int, per_cell: int, cells: int, most: int) -> list[tuple[float, int]]:
    """At multiples of a power of two, where tiles begin. A cell of one element has its tick in the middle."""
    step = 1 << math.ceil(math.log2(max(length / most, 1)))
    middle = 0.5 if per_cell == 1 else 0
    return [(round(100 * (index + middle) / (per_cell * cells), 2), index) for index in range(0, length, step)]


def _row_label(row: int, cells: Cells) -> str:
    """Row 70 of a [4, 64, 128] array is "1, 6". A wrapped vector's row is named by its first element."""
    if cells.is_vector:
        return f"{row * cells.columns:,}"
    if len(cells.shape) <= 2:
        return f"{row:,}"
    index = []
    for length in reversed(cells.shape[:-1]):
        row, place = divmod(row, length)
        index.append(str(place))
    return ", ".join(reversed(index))


def _wrong_lines(cells: Cells) -> str:
    def row(at: int) -> str:
        return f"[{_row_label(at, cells)}]" if len(cells.shape) > 2 else f"{at:,}"

    def named(noun: str, runs: list[tuple[int, int]], label: Callable[[int], str]) -> str:
        places = ", ".join(" to ".join(map(label, dict.fromkeys(run))) for run in runs)
        return places and f"{noun} {places}"

    down, across = (cells.axes[0], cells.axes[-1]) if cells.axes else ("row", "column")
    rows = named("row" if len(cells.shape) > 2 else down, cells.wrong_rows, row)
    told = "; ".join(filter(None, (rows, named(across, cells.wrong_columns, "{:,}".format))))
    return told and f"Wrong: {told}."


def heat_map(plot: HeatMap, cells: Cells) -> Drawing:
    across, down = len(plot.cells[0]), len(plot.cells)
    width, height = 100 / across, 100 / down
    boxes: dict[str, list[str]] = {}
    for row, digits in enumerate(plot.cells):
        column = 0
        for digit, run in itertools.groupby(digits):
            end = column + len(list(run))
            boxes.setdefault(digit, []).append(_box(column * width, row * height, end * width, (row + 1) * height))
            column = end
    x_ticks = _index_ticks(plot.columns, cells.cell_columns, across, 8 if plot.columns < 1000 else 4)
    y_ticks = _index_ticks(plot.rows, cells.cell_rows, down, 8)
    name, is_wrapped = plot.x_label.removesuffix(", wrapped"), cells.is_vector and down > 1
    return Drawing(
        f"{name}: add to the row's first" if is_wrapped else name,
        [Tick(at, f"+{index:,}" if is_wrapped else f"{index:,}") for at, index in x_ticks],
        [Tick(at, _row_label(index, cells)) for at, index in y_ticks if is_wrapped or not cells.is_vector],
        plot.y_label,
        paths={f"cells heat{digit}": "".join(found) for digit, found in sorted(boxes.items())},
        summary=_wrong_lines(cells),
    )


def _short_count(count: int) -> str:
    if count >= 1e6:
        return f"{count / 1e9:.2g}G" if count >= 1e9 else f"{count / 1e6:.0f}M"
    return f"{count / 1e3:.0f}k" if count >= 1e4 else str(count)


def histogram(plot: Histogram) -> Drawing:
    """Bars on a logarithmic scale, so that one outlier shows beside a million passes."""
    width, tallest = 100 / len(plot.counts), math.log10(max(*plot.counts, 1) * 3)
    names = [f"{edge:g}" if 0.01 <= edge < 1e3 else f"1e{math.log10(edge):.0f}" for edge in plot.edges]
    ticks = [Tick(round((i + 1) * width, 2), name) for i, name in enumerate(names)][1::2]
    drawing = Drawing(
        "error ÷ allowance, logarithmic", ticks, [], paths={"within": "", "wrong": ""}, is_logarithmic=True
    )
    for i, count in enumerate(plot.counts):
        middle = round((i + 0.5) * width, 2)
        size = f"over {names[-1]}" if i == len(names) else f"{names[i - 1] if i else 0} to {names[i]}"
        drawing.stops.append(Stop(middle, f"{size}× the allowance: {max(count, 0):,}"))
        if count > 0:
            top = round(100 - 90 * math.log10(count * 3) / tallest, 2)
            style = "wrong" if i and plot.edges[i - 1] >= 1 else "within"
            drawing.paths[style] += _box(i * width + 0.3, top, (i + 1) * width - 0.3, 100)
            drawing.labels.append((middle, top, _short_count(count)))
    return drawing


def _entry_text(entry: Entry) -> str:
    if entry.missing_from:
        return f"{entry.key}: missing from {entry.missing_from}"
    used = "" if entry.tolerance_used is None else f", {figures.times(entry.tolerance_used)} the tolerance"
    return f"{entry.key}: {entry.status}, largest error {number(entry.max_abs_error or 0.0, 3)}{used}"


def _ends(entries: list[Entry]) -> list[Tick]:
    return [Tick(at, clipped(printable(entry.key), 20)) for at, entry in ((0, entries[0]), (100, entries[-1]))]


def by_entry(entries: list[Entry]) -> Drawing:
    """Each entry's largest error, in order. Where there are too many, a bar is the worst of its neighbours."""
    size = -(-len(entries) // MOST_BARS)
    bars = [
        max(entries[start : start + size], key=lambda entry: (entry.status.is_bad, entry.max_abs_error or 0))
        for start in range(0, len(entries), size)
    ]
    errors = [error for error in finite(bar.max_abs_error for bar in bars) if error > 0]
    y = Scale.over([*errors, min(errors, default=1) / 10], 0.04, is_logarithmic=True)
    width = 100 / len(bars)
    drawing = Drawing("entries, in order", _ends(entries), y.y_ticks() if errors else [], is_logarithmic=bool(errors))
    drawing.paths = {"within": "", "wrong": ""}
    for i, bar in enumerate(bars):
        middle, error = round((i + 0.5) * width, 2), bar.max_abs_error or 0
        drawing.stops.append(Stop(middle, _entry_text(bar)))
        if bar.missing_from:
            drawing.marks.append(Mark(Sign.MISSING, middle, 100))
        elif math.isnan(error) or (bar.status.is_bad and not error):  # NaN, or another shape
            drawing.marks.append(Mark(Sign.NOT_FINITE, middle, 0))
        else:
            style = "within" if bar.status == Status.PASSED else "wrong"
            drawing.paths[style] += _box((i + 0.1) * width, min(y.down(error), 99), (i + 0.9) * width, 100)
    return drawing


def by_layer(entries: list[Entry]) -> Drawing:
    """Own and total errors, in the order that the layers ran."""
    x = Scale.over([0, len(entries) - 1], 0.02)
    y = Scale.over([1, *(error for one in entries for error in (one.own_error, one.total_error))], 0.06, True)
    drawing = Drawing("layers, in order", _ends(entries), y.y_ticks(), is_logarithmic=True)
    if failed := [i for i, entry in enumerate(entries) if entry.status.is_bad]:
        drawing.summary = f"Own error is too large in {listing((entries[i].key for i in failed), 5)}."
        drawing.turns = failed[:5]
    curves = {"line expected": [one.total_error for one in entries], "line actual": [one.own_error for one in entries]}
    for style, errors in curves.items():
        points = [f"{x.across(i)} {y.down(error or 0)}" for i, error in enumerate(errors) if finite([error])]
        drawing.paths[style] = f"M{'L'.join(points)}h0" if points else ""
    for i, entry in enumerate(entries):
        own, total = map(layers.epsilons, (entry.own_error, entry.total_error))
        drawing.stops.append(Stop(x.across(i), f"{entry.key}: {entry.status}, own error {own}, total error {total}"))
        if not finite([entry.own_error]):
            drawing.marks.append(Mark(Sign.NOT_FINITE, x.across(i), 0))
        elif entry.status.is_bad:
            drawing.marks.append(Mark(Sign.WRONG, x.across(i), y.down(entry.own_error or 0)))
    return drawing


def each_run(runs: Runs) -> Drawing:
    """A row of dots for each side, with its mean."""
    sides = {Sign.ACTUAL: runs.actual, Sign.EXPECTED: runs.expected} if runs.expected else {Sign.ACTUAL: runs.actual}
    x = Scale.over(runs.actual + runs.expected, 0.06)
    drawing = Drawing("each run's value", x.x_ticks(), [])
    for row, (side, values) in enumerate(sides.items()):
        y = 100 * (row + 0.5) / len(sides)
        drawing.y_ticks.append(Tick(y, side))
        for run, value in enumerate(values[:MOST_DOTS], 1):
            sign, at = (side, x.across(value)) if math.isfinite(value) else (Sign.NOT_FINITE, 100)
            drawing.marks.append(Mark(sign, at, y))
            drawing.stops.append(Stop(at, f"{side}, run {run}: {number(value)}"))
        if known := finite(values):
            drawing.marks.append(Mark(Sign.MEAN, x.across(statistics.mean(known)), y))
    drawing.stops.sort()
    return drawing


def interval(runs: Runs) -> Drawing:
    """The confidence limits against the tolerance's."""
    x = Scale.over([runs.difference, *runs.interval, *runs.limits], 0.12)
    drawing = Drawing("actual's mean less expected's" if runs.expected else "actual's mean", x.x_ticks(), [])
    drawing.paths["band"] = _box(x.across(runs.limits[0]), 0, x.across(runs.limits[1]), 100)
    low, high = runs.interval
    if low <= high and math.isfinite(runs.difference):
        style = "actual" if runs.limits[0] <= low and high <= runs.limits[1] else "wrong"
        drawing.paths[f"line {style}"] = f"M{x.across(low)} 38v24m0 -12H{x.across(high)}m0 -12v24"
        drawing.marks.append(Mark(Sign.MEAN, x.across(runs.difference), 50))
    return drawing
