"""Splitting a table's lines into cells, and choosing what separates them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from verifier.arrays import grammar, units
from verifier.formats.tables.cells import SPOILT, is_value, looks_numeric
from verifier.model.errors import VerifierError

SPACES = " "  # as a separator: any run of white space
SEPARATORS = ("\t", ";", ",", "|", SPACES)
LINES_SAMPLED, CHARACTERS_SAMPLED = 100, 1 << 16  # at each end of the file
_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_TRAILING_COMMENT = re.compile(r'(?:(?<=[\d.])|(?<=nan|inf))[ \t]+#(?!N/A|[A-Z/0]+[!?]|[\d#])[^"]*$')
_COMMENT = re.compile(r"(?m)(?:^[ \t]*[#%]|[ \t]#)(.*)")
_LOOSE_UNIT = re.compile(rf"(?:(?<=[0-9.])|(?<=nan|NaN|inf))[ \t]+({grammar.UNIT})(?!\S)")
_QUOTED_OR_WORD = re.compile(r'"[^"]*"|\S+')


class CellRow(NamedTuple):
    line: int
    cells: list[str]


def filled(cells: list[str]) -> int:
    """A row's width without the blank cells that spreadsheets add at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i]), 0)


def is_comment(cell: str) -> bool:
    """Whether a row or line that starts like this is a comment."""
    if cell.startswith("#"):
        return not SPOILT.match(cell) or cell.startswith("###")
    return cell[:2].rstrip() in ("%", "%%")


def comments_in(text: str) -> list[str]:
    return _COMMENT.findall(text) if "#" in text or "% " in text else []


def lines_of(text: str) -> Iterator[str]:
    """One at a time, so that looking at the top of a long table costs nothing."""
    return (found[0] for found in re.finditer(".*\n|.+", text))


def _without_comment(line: str) -> str:
    line = line.rstrip("\n")
    return _TRAILING_COMMENT.sub("", line) if "#" in line and not is_comment(line.lstrip()) else line


def split(lines: Iterable[str], separator: str) -> Iterator[CellRow]:
    """The rows that are not blank. `""` alone is a row of one blank cell, as pandas writes a NaN in a lone column."""
    last, has_quotes = "", False

    def watched() -> Iterator[str]:
        nonlocal last, has_quotes
        for last in map(_without_comment, lines):
            has_quotes = has_quotes or '"' in last or "'" in last
            yield last

    if separator == SPACES:
        rows = enumerate((_QUOTED_OR_WORD.findall(line) if '"' in line else line.split() for line in watched()), 1)
    else:
        reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, cells) for cells in reader)  # type: ignore[assignment]
    try:
        for number, cells in rows:
            cells = [cell.strip().strip("\"'") for cell in cells] if has_quotes else list(map(str.strip, cells))
            if any(cells) or last.strip() == '""':
                yield CellRow(number, cells)
    except csv.Error as error:
        raise VerifierError(f"this is not a table ({error}). Check its quotes, or set `format`.") from None


def blank_rows(text: str, separator: str) -> list[int]:
    """The lines that have separators and nothing else. An empty line has no cells, and so is no such row."""
    if separator == SPACES:
        return []
    row = re.compile(rf'[ "]*{re.escape(separator)}[\s"{re.escape(separator)}]*')
    return [number for number, line in enumerate(text.split("\n"), 1) if row.fullmatch(line)]


def stated_separator(key: str) -> str:
    separator = _NAMED.get(key.lower(), key if key in SEPARATORS else key.strip() or SPACES)
    if len(separator) != 1 or separator in '"\r\n':
        raise VerifierError(f"`separator` is one character, `tab` or `space`, not `{key}`.", key="separator")
    return separator


def _sample(text: str) -> list[str]:
    """Lines from both ends. A line of a million numbers is judged by its start."""
    head = [line[:CHARACTERS_SAMPLED] for line in islice(lines_of(text[: 4 * CHARACTERS_SAMPLED]), LINES_SAMPLED)]
    tail = text[max(sum(map(len, head)), len(text) - CHARACTERS_SAMPLED) - 1 :].split("\n")[1:][-LINES_SAMPLED:]
    return [line for line in head + tail if not is_comment(line.lstrip())]


def _has_fitting_header(rows: list[list[str]], numeric: list[list[str]]) -> bool:
    """Whether a row of names stands over rows of numbers that are as wide as it, but for one in ten."""
    width, count = Counter(map(len, numeric)).most_common(1)[0]
    above = rows[: next(i for i, cells in enumerate(rows) if len(cells) == width and any(map(looks_numeric, cells)))]
    is_regular = 10 * count >= 9 * len(numeric)
    return is_regular and any(len(cells) == width and not any(map(is_value, cells)) for cells in above)


def choose_separator(text: str) -> str:
    """The one under which a header fits the rows; then the one that leaves the most text in cells that are numbers.

    In `1<tab>2.5<tab>31 C, 70 um`, spaces would find more numbers, but only tabs match `step<tab>loss<tab>note`.
    In `1;2,5`, the comma stays inside a number and counts, so the semicolon wins. The earlier one wins a tie.
    """
    sample = _sample(text)

    def score(separator: str) -> tuple[bool, int]:
        if separator != SPACES and not any(separator in line for line in sample):
            return False, 0
        try:
            rows = [cells for _, cells in split(sample, separator) if len(cells) > 1]
        except VerifierError:
            return False, 0
        numeric = [cells for cells in rows if any(map(looks_numeric, cells))]
        if not numeric:
            return False, 0
        # Spaces split any title into words, so a count that fits is too often chance.
        has_header = separator != SPACES and _has_fitting_header(rows, numeric)
        return has_header, sum(len(cell) + 1 for cells in numeric for cell in cells if looks_numeric(cell))

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] else ","


def has_loose_units(text: str) -> bool:
    return any(units.known(unit) for line in _sample(text) for unit in _LOOSE_UNIT.findall(line))


def with_units_attached(text: str) -> str:
    return _LOOSE_UNIT.sub(lambda found: found[1] if units.known(found[1]) else found[0], text)
