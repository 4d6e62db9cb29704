"""The second pass, over failing blocks only: where the mismatches are, in bounded memory."""

import math
from dataclasses import dataclass, field

import numpy as np

from verifier.arrays.values import Shape, ranges
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines.reference import TILE
from verifier.numerics.pair import Pair
from verifier.numerics.scan import Scan
from verifier.numerics.threads import in_order

SAMPLE = 4096
HEAT_ROWS, HEAT_COLUMNS = 48, 64
DECADES = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6)


@dataclass
class MismatchExtent:
    """The mismatches' coordinates along one axis: all are `low + k * period`, up to `high`.

    Columns 3, 11 and 27 give a period of 8. A single column has a period of 0.
    """

    length: int
    stride: int
    outermost: bool
    low: int = -1
    high: int = -1
    period: int = 0
    anchor: int = -1

    def include(self, positions: np.ndarray) -> None:
        if self.outermost and self.period == 1:
            self.high = int(positions[-1]) // self.stride  # positions only rise
            return
        if self.is_full or self.length == 1:
            self.low, self.high = 0, self.length - 1
            return
        at = positions // self.stride
        at -= at // self.length * self.length
        if self.anchor < 0:
            self.low = self.high = self.anchor = int(at[0])
        self.low, self.high = min(self.low, int(at.min())), max(self.high, int(at.max()))
        if self.period != 1:
            # A gcd is slow for each element, and nearly always settled by the first few.
            self.period = math.gcd(self.period, int(np.gcd.reduce(at[:64] - self.anchor)))
            if self.period != 1:
                off = (at - self.anchor) % self.period if self.period else at - self.anchor
                self.period = math.gcd(self.period, int(np.gcd.reduce(off[off != 0], initial=0)))

    @property
    def is_full(self) -> bool:
        return (self.low, self.high) == (0, self.length - 1) and self.period <= 1

    @property
    def count(self) -> int:
        return (self.high - self.low) // max(self.period, 1) + 1


def _cell_length(length: int, most_cells: int) -> int:
    """A power of two, so that cells end where a kernel's tiles do: 16 for 512 rows in at most 48 cells."""
    return 1 << (-(-length // most_cells) - 1).bit_length()


class HeatGrid:
    """The array as a matrix (its last axis across, the others down), shrunk so that each cell keeps its worst."""

    def __init__(self, shape: Shape) -> None:
        size = math.prod(shape)
        self.wrapped = sum(length > 1 for length in shape) < 2
        if self.wrapped:
            self.cell_columns = _cell_length(size, HEAT_COLUMNS * HEAT_ROWS // 4)
            self.columns = min(size, self.cell_columns * HEAT_COLUMNS)
        else:
            self.columns = shape[-1]
            self.cell_columns = _cell_length(self.columns, HEAT_COLUMNS)
        self.rows = -(-size // self.columns)
        self.cell_rows = _cell_length(self.rows, HEAT_ROWS)
        self.worst = np.zeros((-(-self.rows // self.cell_rows), -(-self.columns // self.cell_columns)))

    def worst_by_cell(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For ascending positions."""
        first, last = int(positions[0]), int(positions[-1])
        top, bottom = first // self.columns, last // self.columns + 1
        if 4 * (bottom - top) * self.worst.shape[1] < len(positions):
            # With many values in each cell, reduce each run of them first.
            rows = np.arange(top, bottom)
            edges = (rows[:, None] * self.columns + np.arange(0, self.columns, self.cell_columns)).reshape(-1)
            starts = np.unique(np.searchsorted(positions, edges[edges <= last]))
            positions, values = positions[starts], np.maximum.reduceat(values, starts)
        worst = np.zeros(self.worst.size)
        np.maximum.at(worst, self._cells(positions), values)
        return worst

    def _cells(self, positions: np.ndarray) -> np.ndarray:
        if self.wrapped:
            return positions // self.cell_columns
        row = positions // self.columns
        return row // self.cell_rows * self.worst.shape[1] + (positions - row * self.columns) // self.cell_columns


@dataclass
class MismatchSurvey:
    flat: MismatchExtent
    axes: list[MismatchExtent]
    heat: HeatGrid
    tiles: list[slice]  # every mismatch is in one of these
    count: int = 0
    first: list[np.ndarray] = field(default_factory=list)  # the elements to list
    drawn: list[np.ndarray] = field(default_factory=list)  # a seeded sample of all mismatches
    worst: int = 0
    beyond: np.ndarray = field(default_factory=lambda: np.zeros(len(DECADES), np.int64))  # counts above each decade


@dataclass
class _Tile:
    elements: np.ndarray
    severity: tuple[float, float]
    worst: int
    heat: np.ndarray
    beyond: list[int]


def _look(pair: Pair, criteria: Criteria, heat: HeatGrid, tile: slice) -> _Tile | None:
    judged = assess(pair, criteria, tile)
    wrong = np.flatnonzero(judged.wrong())
    if not wrong.size:
        return None
    error = judged.error if judged.non_finite is None else np.where(judged.non_finite, np.inf, judged.error)
    used = judged.used()
    if wrong.size < used.size:
        used, error = used[wrong], error[wrong]
    peak = used.max()
    worst = int(np.where(used == peak, error, -1).argmax())
    elements = wrong + tile.start
    cells = heat.worst_by_cell(elements if pair.positions is None else pair.positions[elements], used)
    beyond = [int(np.count_nonzero(used > decade)) if peak > decade else 0 for decade in DECADES]
    return _Tile(elements, (float(peak), float(error[worst])), int(elements[worst]), cells, beyond)


def survey(pair: Pair, criteria: Criteria, scan: Scan, keep: int | None) -> MismatchSurvey:
    """`keep` is how many of the first mismatches to list; None lists all."""
    shape = pair.shape
    axes = [MismatchExtent(length, math.prod(shape[axis + 1 :]), axis == 0) for axis, length in enumerate(shape)]
    tiles = [tile for block in scan.failing for tile in ranges(block.start, block.stop, 2 * TILE)]
    found = MismatchSurvey(MismatchExtent(math.prod(shape), 1, True), axes, HeatGrid(shape), tiles)
    total = min(scan.summary.mismatches, pair.size)
    # Chosen by rank among the mismatches, so that the blocks do not matter.
    ranks = np.arange(total) if total <= SAMPLE else np.unique(np.random.default_rng(0).integers(total, size=SAMPLE))
    severity = (-1.0, -1.0)
    for tile in in_order(lambda at: _look(pair, criteria, found.heat, at), tiles):
        if tile is None:
            continue
        elements, before = tile.elements, found.count
        found.count += len(elements)
        if keep is None or before < keep:
            found.first.append(elements[: None if keep is None else keep - before].copy())
        found.drawn.append(elements[ranks[slice(*np.searchsorted(ranks, (before, found.count)))] - before])
        if tile.severity > severity:
            severity, found.worst = tile.severity, tile.worst
        np.maximum(found.heat.worst, tile.heat.reshape(found.heat.worst.shape), out=found.heat.worst)
        found.beyond += tile.beyond
        positions = elements if pair.positions is None else pair.positions[elements]
        for extent in (found.flat, *axes):
            extent.include(positions)
    return found
