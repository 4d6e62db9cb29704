"""Named columns, from a table or from records, as a bundle of arrays or series."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from verifier.arrays import grammar, row_units, units
from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.traits import TITLE, Container, Remainder, Rows, not_compared
from verifier.arrays.values import Bundle, Computed, Dense, Entry, InMemory, Series
from verifier.formats.request import ReadRequest
from verifier.formats.tables import column_units
from verifier.formats.tables.blanks import Blanks
from verifier.formats.tables.cells import NON_FINITE_WORD
from verifier.formats.tables.column import Column, Holds
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped, counted, did_you_mean, shown

BLANKS_HINT = "Set `blanks: nan` if a blank may be a NaN, which pandas writes so, or `blanks: skip` if it is no value."
_MAY_HAVE_FAILED = re.compile(r"nan|inf|∞|\*\*|\.#")  # quick, for a million labels


def column_for(key: str, wanted: str | int | None, names: Iterable[str]) -> str | None:
    """The column that `step` or `labels` gives by name or number. Only `step` has one by default."""
    names = list(names)
    if wanted == "none" or (wanted is None and key != "step"):
        return None
    if isinstance(wanted, int):
        if not -len(names) <= wanted < len(names):
            raise VerifierError(f"`{key}` is column {wanted}, and there are {len(names)}, counted from 0.", key=key)
        return names[wanted]
    label = wanted or key
    if label not in names and label.removeprefix("column ") in names:  # a table without a header numbers its columns
        return label.removeprefix("column ")
    found = [name for name in names if name == label] or [name for name in names if name.lower() == label.lower()]
    if wanted and not found:
        raise VerifierError(f"there is no column `{wanted}` for `{key}`.", hint=did_you_mean(wanted, names), key=key)
    return found[0] if found else None


def _checked_steps(steps: np.ndarray) -> np.ndarray:
    if steps.dtype.kind == "i":
        return steps
    if steps.dtype.kind == "c" or not np.isfinite(steps).all():
        raise VerifierError("a step is NaN, infinite or complex. Name another with `step`, or use `step: none`.")
    return steps.astype(np.int64) if (steps == np.rint(steps)).all() and (np.abs(steps) < 2.0**63).all() else steps


def as_steps(tokens: list[str] | np.ndarray) -> np.ndarray:
    return _checked_steps(from_tokens(tokens).whole())


def _with_nan_for_blanks(values: Dense, is_filled: np.ndarray) -> Dense:
    def spread(numbers: np.ndarray, filler: float) -> np.ndarray:
        result = np.full(len(is_filled), filler, np.result_type(numbers, float))
        result[is_filled] = numbers
        return result

    result, halves = InMemory(spread(values.whole(), np.nan), text=True), values.traits.half_units
    assert halves is not None
    spread_halves = cache(lambda: spread(halves.whole(), 0))
    return result.with_traits(half_units=Computed(result.shape, "float64", lambda at: spread_halves()[at]))


def _values_of(column: Column, row_count: int, request: ReadRequest, beside: np.ndarray | None = None) -> Dense:
    """Under the keys `blanks` and `unit`. A cell's own unit wins, then the one `beside` it, then the header's."""
    values, printed = column.numbers()
    places = column.filled_rows
    if column.blank_rows.size and request.blanks == "nan":
        values, places = _with_nan_for_blanks(values, column.is_filled), column.rows
    rows = Rows(places, has_gaps=len(places) < len(column.rows))
    if printed is None and beside is None and not column.unit:
        return values.with_traits(rows=rows)
    by_row = np.full(row_count, column.unit or "", object)
    if beside is not None:
        by_row = np.where((beside != "") & (beside != "-"), beside, by_row)
    if printed is not None:
        by_row[column.filled_rows[printed != ""]] = printed[printed != ""]
    if request.unit:
        values, by_row[places] = row_units.converted(values, by_row[places], request.unit)
    first, *others = dict.fromkeys(by_row[places].tolist()) or [""]
    if all(units.same(first, other) for other in others):
        return values.with_traits(rows=rows, unit=first or None)
    return values.with_traits(rows=replace(rows, units=by_row))


def every_cell(column: Column, request: ReadRequest) -> Dense:
    """A list that stands alone, where nothing can explain a blank."""
    if column.blank_rows.size and not request.blanks:
        problem = f"{column.place(column.blank_rows[0])}: a blank or null stands where a number should be."
        raise VerifierError(problem, hint=BLANKS_HINT, key="blanks")
    return _values_of(column, len(column.rows), request)


def non_finite_text(name: str, cells: Iterable[str]) -> dict[str, str]:
    """Text such as `Energy = NaN` or `nanK` is not judged, and must not pass for being on both sides."""
    suspects = (cell for cell in dict.fromkeys(cells) if _MAY_HAVE_FAILED.search(cell.lower()))
    cell = next((cell for cell in suspects if NON_FINITE_WORD.search(cell) or grammar.failed_number_in(cell)), None)
    if cell is None:
        return {}
    what = "the text above the table" if name == TITLE else f"the text of `{name}`"
    advice = f"If it is no result, put `!{name}` in `keys`."
    return {name: f"{what} has `{clipped(cell, 60)}`, which was not judged as a number. {advice}"}


def _counts_the_rows(index: np.ndarray) -> bool:
    """From 0 as pandas does, or from 1 as R does."""
    return index[0] in (0, 1) and bool((np.diff(index) == 1).all())


def remainder_of(texts: Mapping[str, Sequence[str]], title: Sequence[str] = ()) -> Remainder:
    all_text: dict[str, Sequence[str]] = {**texts, TITLE: title} if title else {**texts}
    left_out: dict[str, str] = {}
    for name, text in all_text.items():
        left_out |= non_finite_text(name, text)
    return Remainder(left_out, all_text, Container.TABLE)


class Table:
    """Gives each column its part: the steps, the labels, units, text, or numbers to compare."""

    def __init__(
        self, columns: dict[str, Column], row_count: int, request: ReadRequest, index: str | None = None
    ) -> None:
        """`index` is a first column with no name, which pandas and R fill with the rows' labels."""
        self.columns, self.row_count, self.request = columns, row_count, request
        self.labels = column_for("labels", request.labels, columns)
        if self.labels is not None and request.step not in (None, "none"):
            raise VerifierError("rows are joined by `labels` or by `step`.", hint="Remove one.", key="labels")
        self.step = column_for("step", request.step, columns) if self.labels is None else None
        self.numeric: dict[str, Column] = {}
        self.texts: dict[str, np.ndarray] = {}
        self.unit_columns: dict[str, np.ndarray] = {}
        self.left_out: dict[str, str] = {}  # what each is, for a sentence
        for name, column in columns.items():
            if name not in (self.step, self.labels):
                self._sort(name, column, is_index=name == index)
        steps = None if self.step is None else columns[self.step]
        self.blanks = Blanks(self.numeric, row_count, steps, next(iter(columns), ""))

    def _sort(self, name: str, column: Column, is_index: bool) -> None:
        is_blank = not column.filled_rows.size
        if is_index and column.plain is not None and column.plain.dtype.kind == "f":
            self.left_out[name] = "has numbers and no name"
        elif is_index and column.plain is not None and _counts_the_rows(column.plain):
            self.request.note_left_out("columns with no name, counted from 0", ["0"])
        elif is_index or column.holds == Holds.TEXT:
            kind = self.unit_columns if column_units.is_unit_column(name) else self.texts
            kind[name] = column.text(self.row_count)
        elif column.holds == Holds.NUMBERS or (is_blank and self.request.blanks == "nan"):
            self.numeric[name] = column
        elif is_blank and self.request.blanks == "skip":
            self.request.note_left_out("blank columns", [name])
        else:
            self.left_out[name] = "is blank in every row" if is_blank else f"is `{column.filled[0]}` in every row"

    def bundle(self, title: Sequence[str] = (), prefix: str = "") -> Bundle:
        self.request.note_left_out("columns that hold no numbers", list(self.texts))
        order = slice(None) if self.labels is None else np.argsort(self._label_of_row, kind="stable")
        texts = {prefix + name: text[order].tolist() for name, text in self.texts.items()}
        left_out = {prefix + name: not_compared(prefix + name, what) for name, what in self.left_out.items()}
        loaders = {prefix + name: partial(self._entry, name) for name in self.numeric}
        return Bundle(loaders, folds_case=True, remainder=Remainder(left_out) | remainder_of(texts, title))

    def _entry(self, name: str) -> Entry:
        column = self.columns[name]
        values = _values_of(column, self.row_count, self.request, self._unit_column_of.get(name))
        rows = values.traits.rows
        assert rows is not None
        if rows.has_gaps:
            self._pass_over_blanks(name)
        if self.labels is not None:
            return values.with_traits(labels=(self._label_of_row[rows.places],))
        if self.request.labels != "none":
            values = values.with_traits(rows=replace(rows, texts=self.texts))
        if self.step is None:
            return values
        where = shown(self.request.path)
        return Series(self._steps_at(rows.places, name), values, lambda i: f"{where}, {column.place(rows.places[i])}")

    def _pass_over_blanks(self, name: str) -> None:
        column = self.columns[name]
        if self.request.blanks != "skip" and (row := self.blanks.first_doubtful(name)) is not None:
            raise VerifierError(
                f"{column.place(row)}: `{name}` is blank, where the rest of its column leads one to expect a value.",
                hint=BLANKS_HINT,
                key="blanks",
            )
        passed = counted(len(column.blank_rows), "blank")
        self.request.notes.append(f"{self.request.path.name}: passed over {passed} in `{name}`")

    @cached_property
    def _unit_column_of(self) -> dict[str, np.ndarray]:
        if not self.unit_columns:
            return {}
        is_whole = {name: c.plain is not None and c.plain.dtype.kind == "i" for name, c in self.numeric.items()}
        found: dict[str, np.ndarray] = {}
        for own in sorted(self.unit_columns, key=len):  # `time_unit` overrules `unit`
            described = column_units.described_by(own, list(self.columns), is_whole)
            found |= dict.fromkeys(described, self.unit_columns[own])
        return found

    @cached_property
    def _label_of_row(self) -> np.ndarray:
        assert self.labels is not None
        return self.columns[self.labels].text(self.row_count)

    @cached_property
    def _steps(self) -> np.ndarray:
        assert self.step is not None
        values, printed = self.columns[self.step].numbers()
        if printed is not None:  # `500 ms`, then `1 s`
            values = units.converted(values, printed, next(filter(None, printed)))
        return _checked_steps(values.whole())

    def _steps_at(self, rows: np.ndarray, name: str) -> np.ndarray:
        assert self.step is not None
        column, steps = self.columns[self.step], self._steps
        if len(rows) == len(steps) == self.row_count:
            return steps
        if (lacking := rows[~np.isin(rows, column.filled_rows)]).size:
            raise VerifierError(
                f"{column.place(lacking[0])} has `{name}` but no step. Fill it in, or use `step: none`."
            )
        return steps[np.searchsorted(column.filled_rows, rows)]
