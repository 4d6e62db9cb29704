"""Whether a column's blanks are gaps by design, or may be NaN, which pandas writes as a blank or as null."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from verifier.formats.tables.column import Column


class Blanks:
    """The blanks of a table's columns of numbers, the steps aside."""

    def __init__(self, columns: Mapping[str, Column], row_count: int, steps: Column | None, first_name: str) -> None:
        self.columns, self.row_count, self.steps, self.first_name = columns, row_count, steps, first_name

    def first_doubtful(self, name: str) -> int | None:
        """The first row whose blank the file does not explain."""
        column = self.columns[name]
        if not column.blank_rows.size:
            return None
        has_others = np.isin(column.blank_rows, self._cells[0])
        if _is_one_of_several_runs(name, self.columns, self.first_name) and has_others.all():
            return None
        is_own = column.is_filled | ~np.isin(column.rows, self._rows_of_other_kinds(column))
        rows, filled = column.rows[is_own], column.is_filled[is_own]
        if filled.all():
            return None
        at = _first_hole(filled, may_be_irregular=bool(np.isin(rows[~filled], self._cells[0]).all()))
        return None if at is None else int(rows[at])

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each cell that is filled."""
        rows = [column.filled_rows for column in self.columns.values()]
        return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))

    @cached_property
    def _step_of_row(self) -> np.ndarray:
        """Rows of one step share a number. A row without a step has its own."""
        groups = np.arange(self.row_count)
        if self.steps is not None:
            steps = self.steps.plain if self.steps.plain is not None else np.array(self.steps.filled)
            groups[self.steps.filled_rows] = self.row_count + np.unique(steps, return_inverse=True)[1]
        return groups

    def _rows_of_other_kinds(self, column: Column) -> np.ndarray:
        """Rows that some other writer interleaved: they fill a column that never shares a row with this one.

            step,loss,val
            2,2.5,
            2,,3.1    <- no blank of `loss`

        A column that does so only at other steps, as in a last row that has everything, counts too.
        """
        rows, columns = self._cells
        beside = np.isin(rows, column.filled_rows)
        apart = ~np.isin(columns, columns[beside])
        steps = self._step_of_row[rows]
        at_step = steps * len(self.columns) + columns
        apart_at_its_step = np.isin(steps, steps[beside]) & ~np.isin(at_step, at_step[beside])
        return rows[apart | apart_at_its_step]


def _is_one_of_several_runs(name: str, names: Collection[str], first_name: str) -> bool:
    """Weights & Biases exports `Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss,...`. Runs end where they end."""
    base = name.removesuffix("__MIN").removesuffix("__MAX")
    if f"{base}__MIN" in names and f"{base}__MAX" in names:
        return True
    _, dash, metric = name.rpartition(" - ")
    return bool(dash) and first_name == "Step" and sum(other.endswith(dash + metric) for other in names) > 1


def _first_hole(filled: np.ndarray, may_be_irregular: bool) -> int | None:
    """The first blank that breaks the column's rhythm, with x for a value:

        x.x.x.x  ..x..x..  x..x..xx  ...x   every n-th row, perhaps with the first and the last: no hole
        x.x...x  x.x.x...  ....x.x          a turn is missed
        xxxx..   xx.x      .xxx   x.x  x..  filled row after row, or too short to tell

    `may_be_irregular` admits `x..x....x.x`, as a validation that goes by the clock gives.
    """
    places, blanks = np.flatnonzero(filled), np.flatnonzero(~filled)
    gaps = np.diff(places) if len(places) > 1 else places + 1
    if len(blanks) == 1 or 2 * np.count_nonzero(gaps == 1) >= len(gaps):
        return int(blanks[0])
    if filled[-1] and len(gaps) > 1 and gaps[-1] < gaps[-2]:
        gaps = gaps[:-1]
    period = int(np.sort(gaps)[(len(gaps) - 1) // 2])
    if 2 * np.count_nonzero(gaps == period) >= len(gaps):
        missed = np.flatnonzero((gaps > period) & (gaps % period == 0))
        if missed.size:
            return int(places[missed[0]]) + period
        longest = int(gaps.max())
    else:
        longest = 2 * int(gaps.max())
    if not may_be_irregular and (gaps[1:] != gaps[-1]).any():
        return int(blanks[0])
    if places[0] > longest:
        return int(blanks[0])
    return int(places[-1]) + period if len(filled) - 1 - places[-1] >= longest else None
