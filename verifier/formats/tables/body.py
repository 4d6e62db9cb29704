"""A table's rows under its header, as cells. Every line is a row, a comment, a title or a header, or is refused."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, islice

import numpy as np

from verifier.formats.tables import cells as cell_forms
from verifier.formats.tables import number_rows
from verifier.formats.tables.cells import is_value, looks_numeric
from verifier.formats.tables.header import Top, is_rule, shares_a_name, under_header
from verifier.formats.tables.lines import SPACES, CellRow, filled, is_comment, lines_of
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

PIECE = 1 << 16  # characters that are parsed at once; more fall out of the cache
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]*)?")


@dataclass
class Section:
    """The rows under one header."""

    names: list[str] | None
    units: Sequence[str]
    width: int
    lines: np.ndarray
    cells: Callable[[], list[str]]  # row by row, `width` in each
    numbers: np.ndarray | None = None  # the same as a matrix, where all are plain numbers
    whole: Sequence[bool] = ()  # which of its columns have only whole numbers
    title: list[CellRow] = field(default_factory=list)
    passed_over: Sequence[int] = ()  # the lines among its rows whose cells are all blank

    def column(self, c: int) -> list[str]:
        return self.cells()[c :: self.width]

    def known(self, c: int) -> np.ndarray | None:
        if self.numbers is None:
            return None
        return self.numbers[:, c].astype(np.int64) if self.whole[c] else self.numbers[:, c]


def pieces_of(text: str, at: int = 0) -> Iterator[str]:
    """Whole lines from `at` on, without the last newline of each piece, or any at the text's end."""
    stop = len(text)
    while text.endswith("\n", at, stop):
        stop -= 1
    while at < stop:
        end = found if (found := text.find("\n", at + PIECE, stop)) >= 0 else stop
        yield text[at:end]
        at = end + 1


@cache
def _all_bytes_but(kept: str) -> bytes:
    return bytes(set(range(256)) - set(kept.encode()))


def _listed(piece: str, separator: str, width: int) -> tuple[str, int] | None:
    """The cells of these lines with `separator` between all, and their count, if every line has `width` plain ones."""
    if any(mark in piece for mark in "\"'#%"):
        return None
    if separator == SPACES:
        rows = list(map(str.split, piece.split("\n")))
        return (" ".join(chain.from_iterable(rows)), len(rows) * width) if set(map(len, rows)) == {width} else None
    marks = separator.encode() * (width - 1) + b"\n"
    found = piece.encode(errors="replace").translate(None, _all_bytes_but(separator + "\n")) + b"\n"
    return (piece.replace("\n", separator), len(found)) if found == marks * (len(found) // width) else None


def _all_cells(text: str, start: int, separator: str, width: int) -> list[str] | None:
    """Row by row, if every line from `start` on has `width` plain ones."""
    found: list[str] = []
    for piece in pieces_of(text, start):
        if (listed := _listed(piece, separator, width)) is None:
            return None
        is_padded = separator != SPACES and (" " in piece or "\t" in piece or not piece.isascii())
        cells = listed[0].split(separator)
        found += map(str.strip, cells) if is_padded else cells
    return found


def regular(text: str, first: CellRow, top: Top, separator: str) -> Section | None:
    """The quick way, for a body in which every line is a row as wide as the header. None for any other.

    It gives what `Sections` would, without a step of Python for each row.
    """
    width = len(first.cells)
    if not top.number_columns or width != top.width or (top.names and filled(top.names) != width):
        return None
    if top.note or not separator.isascii():  # a header that holds numbers would pass for a row if it came again
        return None
    start = sum(map(len, islice(lines_of(text), first.line - 1)))
    cells = cache(lambda: _all_cells(text, start, separator, width) or [])
    most_rows = min(text.count("\n", start), len(text) // width) + 1
    if found := number_rows.read(pieces_of(text, start), separator, width, most_rows):
        lines = first.line + np.arange(len(found.matrix))
        return Section(top.names, top.units, width, lines, cells, found.matrix, found.whole)
    if not cells():
        return None
    section = Section(top.names, top.units, width, first.line + np.arange(len(cells()) // width), cells)
    # A column with a number in every line shows that none is blank, a header or a title.
    is_anchored = any(cell_forms.plain_numbers(section.column(c)) is not None for c in top.number_columns)
    return section if is_anchored else None


def _is_next_header(rows: list[CellRow], at: int, top: Top, spaced: bool) -> bool:
    """Whether a row of words starts a new part: names, over a row of numbers as wide as they.

    `step,acc,loss` after rows under `step,loss` does. `failed,timeout` there is a row, and an error if it is used.
    """
    line, cells = rows[at]
    names = [cell for cell in cells if cell]
    if top.names is None or any(map(is_value, names)) or len(set(names)) < len(names) or is_rule(cells):
        return False
    below = under_header(rows, at, spaced)[1]
    if below == len(rows) or not any(map(looks_numeric, rows[below].cells)):
        return False
    if not filled(rows[below].cells) <= filled(cells) <= len(rows[below].cells):
        return False
    stands_apart = line > rows[at - 1].line + 1 and len(top.number_columns) == filled(top.names)
    return shares_a_name(names, top.names) or filled(cells) != filled(top.names) or stands_apart


def _is_numbered_label(cells: list[str], top: Top) -> bool:
    """`#3,2.5` in a column of text is a row, where `#3,2.5` in a column of numbers is one that was commented out."""
    return bool(re.fullmatch("#[0-9]+", cells[0])) and 0 not in top.number_columns and len(cells) == top.width


def _is_heading(cells: list[str], width: int) -> bool:
    """Whether a line right above a later header is its title: one that starts with a word and does not fit the rows."""
    return not is_value(cells[0]) and not filled(cells) <= width <= len(cells)


def _section(top: Top, rows: list[CellRow], title: list[CellRow]) -> Section:
    needed = filled(top.names or rows[0].cells)
    width = needed if top.names else max(top.width, needed)
    flat: list[str] = []
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < needed or filled(cells) > width:
                raise VerifierError(
                    f"line {line} has {counted(len(cells), 'cell')} where the table has {needed}.",
                    hint="Is the file cut short, or is a comma both separator and decimal mark? "
                    "`separator` and `header` say how to read it.",
                )
            cells = cells[:width] + [""] * (width - len(cells))
        flat += cells
    return Section(top.names, top.units, width, np.array([row.line for row in rows]), lambda: flat, title=title)


def _words(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell.lower() for cell in cells[: filled(cells)])


class Sections:
    """Walks the rows, and starts a section at each header that differs from the one before it."""

    def __init__(self, rows: list[CellRow], top: Top, spaced: bool, blank_lines: list[int], keeps_blanks: bool) -> None:
        self.rows, self.top, self.spaced = rows, top, spaced
        self.blank_lines, self.keeps_blanks = blank_lines, keeps_blanks
        self.found: list[Section] = []
        self.own: list[CellRow] = []
        self.title: list[CellRow] = []
        # The title may be printed again further down. A line of values alone could as well be data.
        self.repeats = {_words(cells) for _, cells in rows[: top.start] if not all(map(is_value, filter(None, cells)))}

    def read(self) -> list[Section]:
        at = self.top.start
        while at < len(self.rows):
            at = self._take(at)
        self._close()
        return self.found

    def _take(self, at: int) -> int:
        """Deal with one row, or with a header and what belongs to it. Gives the next row."""
        top, cells = self.top, self.rows[at].cells
        if is_comment(cells[0]):
            if _is_numbered_label(cells, top):
                self.own.append(self.rows[at])
        elif len(cells) == top.width and top.number_columns and _PLAIN.fullmatch(cells[top.number_columns[-1]]):
            if not top.note or cells != top.names:  # the quick answer for nearly every row
                self.own.append(self.rows[at])
        elif (top.names and _words(cells) == _words(top.names)) or _is_next_header(self.rows, at, top, self.spaced):
            return self._start(at)
        elif _words(cells) not in self.repeats and (any(cells) or top.width == 1):
            self.own.append(self.rows[at])
        return at + 1

    def _start(self, at: int) -> int:
        names = self.rows[at].cells
        units, start = under_header(self.rows, at, self.spaced)
        width, heading = filled(self.top.names or []), []
        while self.own and _is_heading(self.own[-1].cells, width):
            heading.append(self.own.pop())
        if _words(names) != _words(self.top.names or []):
            self._close()
            numbers = [c for c, cell in enumerate(self.rows[start].cells) if looks_numeric(cell)]
            self.top = Top(names, at, start, len(self.rows[start].cells), numbers, units)
        elif units and all(map(is_value, filter(None, units))) and units != self.top.units:
            start = at + 1  # `-,-` that the first header did not have is a row of missing values
        elif units and units != self.top.units:
            self._close()
            self.top = self.top._replace(units=units)
        self.title += reversed(heading)
        return start

    def _close(self) -> None:
        if self.own:
            above = self.rows[self.top.start - 1] if self.top.names else self.own[0]
            blank = self.blank_lines[bisect(self.blank_lines, above.line) : bisect(self.blank_lines, self.own[-1].line)]
            if self.keeps_blanks:
                self.own, blank = sorted([*self.own, *(CellRow(line, [""] * self.top.width) for line in blank)]), []
            self.found.append(replace(_section(self.top, self.own, self.title), passed_over=blank))
            self.own, self.title = [], []
