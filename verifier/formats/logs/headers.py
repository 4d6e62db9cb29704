"""`metric` under a header: a column of a table that a log prints, once or again and again."""

import itertools
import math
import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verifier.arrays import grammar, units
from verifier.formats import stream
from verifier.formats.logs.finder import DIGITS_ALIKE
from verifier.formats.logs.hits import Hits, Reading, Standing, Variant
from verifier.formats.logs.numbers import ABSENT, LEAVE_OUT, Doubt, whole_value
from verifier.formats.logs.steps import STEP_LABELS, step_in
from verifier.formats.stream import Window
from verifier.model.sources import Query

MOST_LINES_BETWEEN = 3  # of units or warnings, between a header and its first row
WIDEST_TABLE = 20_000  # characters
_CELL = re.compile(r"[^\s|│┃,;]+(?:,[0-9]{3}(?:\.[0-9]+)?(?![^\s|;]))*")
_IN_PLACE_OF_A_NUMBER = re.compile(rf"{ABSENT}|{grammar.SPOILT}|-+|[-+]?[0-9]*\.[0-9]\S*")
_RULE = re.compile(r"[-=+|_#~:\s\u2500-\u257f]*|[*\s]{30,}")
_MESSAGE_OR_UNITS = re.compile(
    r"\W*(?i:warning|error|note):.*|.*\b(?:INFO|WARN|WARNING)\b.*|[#\s]*(?:[(\[][^()\[\]]*[)\]]\s*)+"
)
_UNIT_OF_A_NAME = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_WORD_AND_UNIT = re.compile(r"[^\s|│┃,;]+(?: [(\[][^()\[\]]*[)\]])?")


@lru_cache(4096)
def _census(outline: bytes) -> tuple[int, bool]:
    """How many cells are numbers, and whether the line is a row of data. Its digits make no difference."""
    text = outline.decode(errors="replace")
    cells = _CELL.findall(text)
    others = [cell for cell in cells if not is_number(cell)]
    words = [cell for cell in others if not _IN_PLACE_OF_A_NUMBER.fullmatch(cell)]
    numbers = len(cells) - len(others)
    # `WR11C2R4 5120 128 26.71`, `0 - - 1.0D+02` and `copy | 3.5` are rows. `Loop time of 0.2` and `epoch 1` are not.
    is_spaced_out = bool(re.search(r"\S(?:\s\s|\t|\s*\|)\s*\S", text))
    return numbers, 2 * len(words) < len(cells) or (2 * len(words) == len(cells) > 0 and is_spaced_out)


def is_number(cell: str) -> bool:
    return grammar.number_in(cell.replace(",", "")) is not None


class TableLine:
    def __init__(self, text: str) -> None:
        self.text = text[:WIDEST_TABLE]
        self.numbers, self.is_data = _census(self.text.encode(errors="replace").translate(DIGITS_ALIKE))

    @cached_property
    def cells(self) -> list[str]:
        return _CELL.findall(self.text)


def names_above(header: str, row: TableLine) -> list[str] | None:
    """A name for each cell of the row, or None where the line is no header of it. The first way that fits is taken."""
    header = re.sub(r"^\s*#", lambda mark: " " * len(mark[0]), header).rstrip()
    ends = [cell.end() for cell in _CELL.finditer(row.text)]
    word_ends = {word.end() for word in _CELL.finditer(header)}
    ways = [
        _CELL.findall(header),  # Step Temp Press
        _WORD_AND_UNIT.findall(header),  # elements p50 (us)
        re.split(r"\s*[|│┃,;\t]\s*|\s{2,}", header.strip(" \t|│┃")),  # Function    Best Rate MB/s  Avg time
    ]
    if word_ends.issuperset(ends) and len(header) == ends[-1]:
        # Right-aligned names may have one space within and between them: `Proper Dih. Per. Imp. Dih.`
        aligned = [header[start:stop].strip(" \t|│┃,;") for start, stop in itertools.pairwise([0, *ends])]
        if not any("  " in name for name in aligned):
            ways.insert(0, aligned)
    return next((names for names in ways if len(names) == len(row.cells)), None)


def _is_shifted(header: str, names: list[str], row: TableLine) -> bool:
    """Whether the names only happen to be as many as the cells, since they stand over other ones.

          N     E         rms    rms(c)        iter     d eps      rms
    DAV:  1   0.42E+04    0.13                    1     0.125      0.5     7
    """
    cells = list(_CELL.finditer(row.text))
    titles = list(re.finditer(r"\S+(?: \S+)*", header))
    if len(cells) < 2 or re.search(r"[\t|│┃,;#]", header):
        return False
    is_right_of_the_first = titles[0].start() >= cells[0].end()
    if is_right_of_the_first and not is_number(cells[0][0]):
        return cells[0][0].endswith(":") or (titles[0].start() < cells[1].end() and cells[1].start() < titles[0].end())
    # Otherwise only names that are flush with their cells prove anything: many headers are not aligned at all.
    over = [title for title in titles if title.start() < cells[-1].end()]
    flush = [[i for i, c in enumerate(cells) if c.start() == title.start() or c.end() == title.end()] for title in over]
    is_aligned = len(over) > 1 and all(len(own) == 1 for own in flush)
    return is_aligned and any(names[own[0]] not in title[0] for title, own in zip(over, flush, strict=True))


def _name_and_unit(cell: str) -> tuple[str, str]:
    found = _UNIT_OF_A_NAME.fullmatch(cell)
    return (found[1], found[2] if units.known(found[2]) else "") if found else (cell, "")


def _columns_called(name: str, names: list[str]) -> tuple[list[int], bool]:
    """And whether the letter case is exact. `Pressure` also names `Pressure (bar)`."""
    for fold in (str, str.lower):
        for spelt in (names, [_name_and_unit(cell)[0] for cell in names]):
            if found := [i for i, cell in enumerate(spelt) if fold(cell) == fold(name)]:
                return found, fold is str
    return [], False


class PrintedTable:
    def __init__(self, header: str, names: list[str], first: TableLine, query: Query) -> None:
        self.names, self.name, self.is_shifted = names, query.target, _is_shifted(header, names, first)
        self.columns, self.exact = _columns_called(query.target, names)
        self.starts_with_a_number = is_number(first.cells[0])
        self.step: int | None = None
        if isinstance(query.step, int):
            self.step = query.step if -len(names) <= query.step < len(names) else None
        elif query.step != "none":
            labels = [query.step] if query.step else STEP_LABELS
            self.step = next((i for label in labels for i in _columns_called(label, names)[0]), None)
        self.variant = Variant(self.step is not None, "", self.exact, Standing.COLUMN)
        self.heading = " ".join(names[:3])  # for `from`
        self.unit = _name_and_unit(names[self.columns[0]])[1]
        self.counts_rows = self.step is not None and first.cells[self.step].isdigit()
        self.last_starts: deque[str] = deque(maxlen=2)  # the first cells of the rows that were read last

    def is_next(self, row: TableLine) -> bool:
        """Whether the first column goes on at its pace, as `100` does below `0` and `50`."""
        try:
            before, last, now = map(float, (*self.last_starts, row.cells[0]))
        except ValueError:
            return False
        return last > before and math.isclose(now - last, last - before, rel_tol=1e-3)

    def goes_on_below(self, message: list[str], row: TableLine) -> bool:
        """A message between two rows may have as many words as a header."""
        return len(row.cells) == len(self.names) and self.names[0] not in message and self.is_next(row)

    def holds(self, row: TableLine, follows_row: bool) -> bool:
        """Right below a row, a broken one counts too. After other text, such as a warning, it must look the same."""
        is_as_wide = len(row.cells) == len(self.names)
        starts_alike = self.starts_with_a_number == is_number(row.cells[0])
        if follows_row:
            return (row.is_data and (is_as_wide or starts_alike)) or (is_as_wide and starts_alike)
        has_its_step = self.step is None or not self.counts_rows or (is_as_wide and row.cells[self.step].isdigit())
        return row.is_data and is_as_wide and starts_alike and has_its_step

    def remark(self, text: str) -> tuple[Reading, str, str]:
        return Reading(self.variant, remark=text, shape=self.heading), "", "0"

    def read(self, row: TableLine) -> tuple[Reading, str, str]:
        """The reading, token and step of a row."""
        variant, step = self.variant, "0"
        # A tag such as `DAV:` starts every row, and so is no column that the header would name.
        has_tag = row.cells[0].endswith(":") and row.cells[0] in self.last_starts and row.cells[0] != self.names[0]
        self.last_starts.append(row.cells[0])
        try:
            if self.is_shifted or (has_tag and not is_number(row.cells[0][:-1])):
                raise Doubt("the header's names do not stand one over each cell. Use `field`, with `lines` or `from`")
            if len(row.cells) != len(self.names):
                raise Doubt(f"the row has {len(row.cells)} cells, and its header has {len(self.names)}. {LEAVE_OUT}")
            if self.step is not None:
                if not (span := step_in(row.cells[self.step], 0, len(row.cells[self.step]))):
                    raise Doubt("the row's step is no number. Use `step: none`, or pass over the row with `lines`")
                step = row.cells[self.step][slice(*span)]
            cell, *others = (row.cells[column] for column in self.columns)
            if any(other != cell for other in others):
                choices = " or ".join(f"`field: {column}`" for column in self.columns)
                raise Doubt(f"several columns are called `{self.name}`. Choose one with {choices}")
            if not (value := whole_value(cell, 0, len(cell))) or not value.is_certain:
                raise Doubt(f"no number stands under `{self.name}`. {LEAVE_OUT}")
        except Doubt as doubt:
            return Reading(variant, doubt=str(doubt), shape=self.heading), "", step
        reading = Reading(variant, value.spelling, value.unit or self.unit, shape=self.heading)
        return reading, cell[slice(*value.span)], step if variant.has_step else ""


class Placed(NamedTuple):
    """A line that may be a row of a table."""

    row: TableLine
    names: list[str] | None  # where a new table starts; none at all under a title that names no columns
    follows_row: bool
    header: str = ""  # the line without numbers that the row stands below, whether or not it fits

    @property
    def words(self) -> str:
        return " ".join(self.header.split())


class TableStarts:
    """Is shown each line in turn, and tells where tables start."""

    def __init__(self) -> None:
        self.header, self.lines_since = "", 0
        self.follows_row = self.after_blank = False

    def place(self, text: str) -> Placed | None:
        follows_row, self.follows_row = self.follows_row, False
        if _RULE.fullmatch(text):
            self.after_blank = self.after_blank or not text.strip()
            return None
        row = TableLine(text)
        if row.is_data:
            names = names_above(self.header, row) if self.header else None
            if names is None and self.header and self.after_blank and not self.lines_since:
                names = []
            placed = Placed(row, names, follows_row, self.header)
            self.header, self.follows_row, self.after_blank = "", True, False
            return placed
        if row.numbers or _MESSAGE_OR_UNITS.fullmatch(row.text):
            self.lines_since += 1
            self.header = self.header if self.lines_since <= MOST_LINES_BETWEEN else ""
        else:
            self.header, self.lines_since = row.text, 0
        return Placed(row, None, follows_row) if row.numbers else None


def _may_hold_a_header(chunk: stream.Chunk, name: str) -> bool:
    return any(
        not _census(outline[:WIDEST_TABLE])[0] for outline in set(chunk.encoded(chunk.rows_with(name), DIGITS_ALIKE))
    )


def _hits(path: Path, query: Query) -> Iterator[tuple[int, Reading, str, str]]:
    window, layout = Window(query.start, query.until, query.lines), TableStarts()
    table: PrintedTable | None = None
    tables: dict[str, PrintedTable] = {}  # by their headers
    misfits: dict[str, tuple[int, TableLine]] = {}  # the first row that did not fit each header above it
    last_line = None
    for chunk in stream.chunks(path):
        inside = set(window.narrow(chunk, np.arange(len(chunk))).tolist())
        if not (table or query.target.lower() in layout.header.lower() or _may_hold_a_header(chunk, query.target)):
            layout = TableStarts()
            continue
        for at, text in enumerate(chunk.lines()):
            if not (placed := layout.place(text)):
                continue
            if placed.names is not None and not (table and table.goes_on_below(placed.names, placed.row)):
                # `loss 2.5  lr 0.1` carries its own names, whatever stands above it.
                own_names = [cell.rstrip(":=") for cell in placed.row.cells]
                is_wanted = _columns_called(query.target, placed.names)[0] and query.target not in own_names
                table = PrintedTable(placed.header, placed.names, placed.row, query) if is_wanted else None
                if table:
                    tables[placed.words] = table
            if at not in inside:
                continue
            if table and (placed.names or table.holds(placed.row, placed.follows_row)):
                yield chunk.first_line + at, *table.read(placed.row)
            elif not placed.names and query.target.lower() in placed.words.lower():
                misfits.setdefault(placed.words, (chunk.first_line + at, placed.row))
            elif table and placed.row.numbers > 1 and table.is_next(placed.row):
                yield chunk.first_line + at, *table.remark("this starts as the table's next row would")
        last_line = chunk.first_line + len(chunk) - 1 if len(chunk) - 1 in inside else None
    if last_line and (cut := tables.get(" ".join(layout.header.split()))):
        yield last_line, *cut.remark("the log ends below a header that has no row")
    # A header that has a table elsewhere shows that the row which did not fit it is a broken one.
    for header in misfits.keys() & tables.keys():
        line, row = misfits[header]
        yield line, *tables[header].read(row)


def hits_under(path: Path, query: Query) -> Hits:
    """A header counts wherever it stands; `from`, `until` and `lines` choose among the rows."""
    return Hits.of(_hits(path, query)).in_order()
