"""One column of a table, or one field of some records: every cell is a number, a blank, text or an error."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import compress

import numpy as np

from verifier.arrays.grammar import Number
from verifier.arrays.text_numbers import as_printed, from_tokens
from verifier.arrays.values import Dense, InMemory
from verifier.formats.tables import cells as cell_forms
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped

_COUNT_OF_PARAMETERS = re.compile(r"[0-9.]+[KMBT]")


class Holds(Enum):
    NUMBERS = auto()  # or what is left of them, which is an error if the column is used
    TEXT = auto()
    NOTHING = auto()  # only blanks, or words such as `N/A`


@dataclass
class Column:
    rows: np.ndarray  # the table's rows that have this column, ascending and counted from 0
    fetch: Callable[[], Sequence[str]]  # a cell for each of them; a blank is empty
    place: Callable[[int], str]  # a row as a message names it, such as `line 7`
    known: np.ndarray | None = None  # the numbers, where a parser has read every cell as one already
    decimal_commas: bool = False
    unit: str | None = None  # from the header
    problem: str | None = None  # raised only if the column is used

    @cached_property
    def cells(self) -> Sequence[str]:
        return self.fetch()

    @cached_property
    def is_filled(self) -> np.ndarray:
        if self.known is not None or all(self.cells):
            return np.ones(len(self.rows), bool)
        return np.fromiter(map(bool, self.cells), bool, len(self.rows))

    @cached_property
    def filled_rows(self) -> np.ndarray:
        return self.rows[self.is_filled] if self.blank_rows.size else self.rows

    @cached_property
    def blank_rows(self) -> np.ndarray:
        return self.rows[~self.is_filled]

    @cached_property
    def filled(self) -> Sequence[str]:
        return list(compress(self.cells, self.cells)) if self.blank_rows.size else self.cells

    @cached_property
    def plain(self) -> np.ndarray | None:
        if self.known is not None or self.decimal_commas:
            return self.known
        return cell_forms.plain_numbers(self.filled)

    @cached_property
    def readings(self) -> dict[str, Number | None]:
        return {cell: cell_forms.number_in(cell, self.decimal_commas) for cell in dict.fromkeys(self.filled)}

    @cached_property
    def holds(self) -> Holds:
        if self.problem or self.plain is not None:
            return Holds.NUMBERS
        distinct = dict.fromkeys(self.filled)
        if all(map(cell_forms.MISSING.fullmatch, distinct)):
            return Holds.NOTHING
        # In `125M, 1.3B, 7B` the B is no byte.
        if all(map(_COUNT_OF_PARAMETERS.fullmatch, distinct)) and not all(self.readings.values()):
            return Holds.TEXT
        return Holds.NUMBERS if any(map(_was_numbers, distinct)) else Holds.TEXT

    def place_of(self, cell: str) -> str:
        return self.place(int(self.rows[list(self.cells).index(cell)]))

    def text(self, row_count: int) -> np.ndarray:
        """A cell for every row of the table."""
        text = np.full(row_count, "", object)
        text[self.rows] = self.cells
        return text

    def numbers(self) -> tuple[Dense, np.ndarray | None]:
        """The values of the cells that are not blank, and each one's printed unit if any has one."""
        if self.problem:
            raise VerifierError(self.problem)
        if self.plain is not None:
            return as_printed(self.plain, lambda: self.filled), None
        found = {cell: self._number(cell) for cell in self.readings}
        self._refuse_mixed_percent(found)
        numbers = [found[cell] for cell in self.filled]
        values = from_tokens([number.token for number in numbers])
        if any(number.imaginary for number in found.values()):
            values = _complex(values, from_tokens([number.imaginary or "0" for number in numbers]), numbers)
        has_units = any(number.unit for number in found.values())
        return values, np.array([number.unit for number in numbers], object) if has_units else None

    def _number(self, cell: str) -> Number:
        if number := self.readings[cell]:
            return number
        if cell_forms.holds_several_numbers(cell):
            why, fix = "holds several numbers", "Give each its own column, or drop this one with `keys`."
        elif self.decimal_commas and cell_forms.looks_numeric(cell):
            why, fix = "is ambiguous beside decimal commas", "Save the file with points."
        else:
            why, fix = "is not a number", "Correct it, or drop the column with `keys`."
        raise VerifierError(f"{self.place_of(cell)}: `{clipped(cell, 40)}` {why}.", hint=fix)

    def _refuse_mixed_percent(self, found: dict[str, Number]) -> None:
        """`95%` reads as 95, which cannot stand beside 0.95."""
        forms = {n.unit: cell for cell, n in found.items() if n.unit in ("%", "") and re.search("[0-9]", cell)}
        if len(forms) == 2:
            raise VerifierError(
                f"{self.place_of(forms['%'])} has a percentage where {self.place_of(forms[''])} has a plain number.",
                hint="Use one form.",
            )


def _was_numbers(cell: str) -> bool:
    return (
        cell_forms.looks_numeric(cell)
        or bool(cell_forms.SPOILT.fullmatch(cell))
        or cell_forms.holds_several_numbers(cell)
        or cell_forms.is_dressed_number(cell)
    )


def _complex(real: Dense, imaginary: Dense, numbers: list[Number]) -> Dense:
    values = real.whole().astype(np.complex128)
    values.imag = imaginary.whole()
    assert real.traits.half_units and imaginary.traits.half_units
    # A part that was not printed, as in `2.5` or `9j`, is exactly zero.
    printed = [not (n.imaginary and n.token == "0") for n in numbers], [bool(n.imaginary) for n in numbers]
    halves = np.hypot(real.traits.half_units.whole() * printed[0], imaginary.traits.half_units.whole() * printed[1])
    return InMemory(values, text=True).with_traits(half_units=InMemory(halves))
