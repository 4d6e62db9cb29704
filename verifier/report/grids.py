"""A matrix's cases as a table: the last name across, and the others down."""

from dataclasses import dataclass

from verifier.model.result import CaseResult

MOST_COLUMNS = 40


@dataclass
class Grid:
    spec: str
    check: str
    pattern: str | None
    bad: int
    count: int
    across: str
    columns: list[str]  # none where there are too many to label, and the cases simply wrap
    rows: dict[str, dict[str, CaseResult]]


def grid(cases: list[CaseResult], pattern: str | None) -> Grid | None:
    if len(cases) < 2 or not all(case.params for case in cases):
        return None
    across, rows = list(cases[0].params)[-1], {}  # type: ignore[var-annotated]
    for case in cases:
        label = ", ".join(f"{name}={value}" for name, value in case.params.items() if name != across)
        rows.setdefault(label, {})[str(case.params.get(across))] = case
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    if all(column.isdecimal() for column in columns):
        columns.sort(key=int)
    key = cases[0].spec, cases[0].check
    labelled = columns if len(columns) <= MOST_COLUMNS else []
    return Grid(*key, pattern, sum(case.is_bad for case in cases), len(cases), across, labelled, rows)
