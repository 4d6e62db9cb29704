"""Named columns of cells, from a table or from records, as a bundle of arrays or series."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.values import Bundle, Entry, Series
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, did_you_mean, shown


@dataclass
class Column:
    rows: list[int] = field(default_factory=list)  # line or record numbers
    tokens: list[str] = field(default_factory=list)
    blanks: int = 0
    problem: str | None = None  # raised only if the column is used
    spoilt: bool = False  # it holds what is left of a number, such as `*****`, so it is no column of text

    def add(self, row: int, token: str) -> None:
        self.rows.append(row)
        self.tokens.append(token)


def step_column(names: Iterable[str], wanted: str | int | None) -> str | None:
    names = list(names)
    if wanted == "none":
        return None
    if isinstance(wanted, int):
        if not -len(names) <= wanted < len(names):
            raise VerifierError(f"`step` is column {wanted}, and there are {len(names)}, counted from 0.")
        return names[wanted]
    label = wanted or "step"
    found = [name for name in names if name == label] or [name for name in names if name.lower() == label.lower()]
    if wanted and not found:
        raise VerifierError(f"there is no column `{wanted}` for `step`.{did_you_mean(wanted, names)}")
    return found[0] if found else None


def as_steps(tokens: list[str] | np.ndarray) -> np.ndarray:
    steps = from_tokens(tokens).whole()
    if not np.isfinite(steps).all():
        raise VerifierError("a step is NaN or infinite. Name another with `step`, or use `step: none`.")
    return steps.astype(np.int64) if (steps == np.rint(steps)).all() and (np.abs(steps) < 2.0**63).all() else steps


def _entry(name: str, column: Column, steps: Column | None, unit: str, request: ReadRequest) -> Entry:
    if problem := column.problem or (steps and steps.problem):
        raise VerifierError(problem)
    if column.blanks:
        request.notes.append(f"{request.path.name}: passed over {counted(column.blanks, 'blank')} in `{name}`")
    values = from_tokens(column.tokens)
    if steps is None:
        return values
    step_at = dict(zip(steps.rows, steps.tokens, strict=True))
    if lacking := [row for row in column.rows if row not in step_at]:
        raise VerifierError(f"{unit} {lacking[0]} has `{name}` but no step. Fill it in, or use `step: none`.")
    where = f"{shown(request.path)}, {unit}"
    return Series(as_steps([step_at[row] for row in column.rows]), values, lambda i: f"{where} {column.rows[i]}")


def bundle(columns: dict[str, Column], unit: str, request: ReadRequest) -> Bundle:
    """Columns with no number in them are left out."""
    step = step_column(columns, request.step)
    steps = None if step is None else columns[step]
    numeric = {name: column for name, column in columns.items() if (column.tokens or column.spoilt) and name != step}
    request.note_left_out(
        "columns that hold no numbers", [name for name in columns if name not in numeric and name != step]
    )
    return Bundle(
        {name: partial(_entry, name, c, steps, unit, request) for name, c in numeric.items()}, folds_case=True
    )
