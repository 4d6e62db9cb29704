"""A matrix's cases as a table: the last name across, and the others down."""

from dataclasses import dataclass

from verifier.model.result import CaseResult
from verifier.report.figures import assignments

MOST_COLUMNS = 128
# A grid beyond these does not fit a screen, so it opens on the rows and columns that hold a failure.
FITTING_ROWS, FITTING_COLUMNS = 10, 24


@dataclass
class GridRow:
    label: str
    cells: dict[str, CaseResult]  # by column

    @property
    def is_bad(self) -> bool:
        return any(case.is_bad for case in self.cells.values())


@dataclass
class Grid:
    spec: str
    check: str
    pattern: str | None
    count: int
    bad: int
    across: str
    columns: dict[str, bool]  # whether each holds a failure
    rows: list[GridRow]

    @property
    def is_table(self) -> bool:
        """Otherwise it would be too wide or mostly blank, and each row's cases wrap, under their own labels."""
        return len(self.columns) <= MOST_COLUMNS and len(self.columns) * len(self.rows) <= max(4 * self.count, 400)

    @property
    def is_narrowed(self) -> bool:
        return 0 < self.bad < self.count and (len(self.rows) > FITTING_ROWS or len(self.columns) > FITTING_COLUMNS)


def grid(cases: list[CaseResult], pattern: str | None) -> Grid | None:
    if len(cases) < 2 or not all(case.params for case in cases):
        return None
    across = list(cases[0].params)[-1]
    rows: dict[str, GridRow] = {}
    columns: dict[str, bool] = {}
    for case in cases:
        label = assignments({name: value for name, value in case.params.items() if name != across})
        column = str(case.params.get(across, ""))
        rows.setdefault(label, GridRow(label, {})).cells[column] = case
        columns[column] = columns.get(column, False) or case.is_bad
    if all(column.isdecimal() for column in columns):
        columns = {column: columns[column] for column in sorted(columns, key=int)}
    bad = sum(case.is_bad for case in cases)
    return Grid(cases[0].spec, cases[0].check, pattern, len(cases), bad, across, columns, list(rows.values()))
