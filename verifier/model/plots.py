"""The numbers behind the report's plots. Their size does not grow with the arrays."""

from dataclasses import dataclass, field


class Plot:
    kind: str  # its name in `PLOTS`
    key: str | None  # the bundle's entry


@dataclass
class Stray:
    """A step that only one side has."""

    x: int | float
    actual: float | None
    expected: float | None


@dataclass(kw_only=True)
class Curve(Plot):
    """A series against the band that is allowed. A long one keeps its turns, and the worst point of each stretch."""

    kind: str = "series"
    key: str | None
    x_label: str
    x: list[int | float]
    actual: list[float]
    expected: list[float]  # empty against bounds
    low: list[float]
    high: list[float]
    wrong: list[int]  # places in these lists
    strays: list[Stray] = field(default_factory=list)
    # Older results lack these. The last three are values of `x`.
    length: int = 0  # of the whole series
    leaves: int | float | None = None  # the first point outside
    stays_out: int | float | None = None
    is_back: int | float | None = None  # it stays inside from here


@dataclass(kw_only=True)
class HeatMap(Plot):
    """An array as a matrix: its last axis across, and the others down. A vector is wrapped into rows."""

    kind: str = "heat_map"
    key: str | None
    cells: list[str]  # a digit for each: 0 where all passes, else the decade by which its worst is out, from 1
    rows: int  # these two count elements, not cells
    columns: int
    per_cell: int
    x_label: str
    y_label: str  # empty for a vector
    # Older results lack these.
    shape: list[int] = field(default_factory=list)  # the array's
    cell_columns: int = 0  # how many columns one cell covers
    # The first and last of each run of wrong rows and columns, where a few hold nearly all the mismatches.
    wrong_rows: list[tuple[int, int]] = field(default_factory=list)
    wrong_columns: list[tuple[int, int]] = field(default_factory=list)


@dataclass(kw_only=True)
class Histogram(Plot):
    """Counts by decade of error over allowance. The failing ones are exact."""

    kind: str = "histogram"
    key: str | None
    edges: list[float]  # between the bars
    counts: list[int]
    estimated: bool  # the passing counts come from a sample


PLOTS: dict[str, type[Plot]] = {plot.kind: plot for plot in (Curve, HeatMap, Histogram)}
