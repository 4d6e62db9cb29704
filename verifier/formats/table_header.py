"""The top of a table: which row names the columns, and where the data starts."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from verifier.formats.table_cells import Row, is_comment, is_value, looks_numeric
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

ROWS_SAMPLED = 200
RULE = re.compile(r"[-=_:+|─━ ]{2,}")
_UNIT = (
    r"(?:[pnuµμmckKMGT]?(?:[smgJWVAKNLB]|Pa|Hz|eV|iB|mol|bar|rad|sec|(?i:flops?))|min|h|deg|°[CF]?|%|dB"
    r"|(?:second|byte|bit|nat|token|sample|count)s?)(?:\^?-?[0-9²³])?"
)
UNIT = re.compile(rf"-?|[(\[].*[)\]]|(?:1/)?{_UNIT}(?:[/*·]{_UNIT})*")


class Top(NamedTuple):
    names: list[str] | None
    start: int  # the first row of data
    width: int
    note: str = ""


class Header(NamedTuple):
    at: int
    line: int
    names: list[str]
    commented: bool


def filled(cells: list[str]) -> int:
    """A row's width without the blank cells that spreadsheets add at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i]), 0)


def _is_rule(cells: list[str]) -> bool:
    return all(RULE.fullmatch(cell) for cell in cells if cell)


def _has_step(names: list[str]) -> bool:
    return "step" in map(str.lower, names)


def _uncommented(cells: list[str], spaced: bool) -> list[str]:
    """The names that a comment would give. MATLAB's comments are prose, unless they name a step."""
    names = [cells[0].lstrip("#% "), *cells[1:]]
    if spaced and cells[0].startswith("%") and not _has_step(names):
        return []
    return names[1:] if spaced and not names[0] else names


def _is_title(upper: list[str], lower: list[str]) -> bool:
    """Whether the upper row is prose: more words than the lower has names, or a phrase over one word."""
    return filled(upper) > filled(lower) or (len(upper) == 1 and " " in upper[0] and " " not in lower[0])


def _choose(headers: list[Header]) -> tuple[Header, int]:
    """The row of names, and the last row that belongs to it. Titles stand above it, and units below."""
    headers = [header for header in headers if not header.commented] or headers
    end = headers[-1].at
    if len(headers) > 1 and headers[-2].at + 1 == end and all(map(UNIT.fullmatch, headers[-1].names)):
        headers = headers[:-1]
    if with_step := [header for header in headers if _has_step(header.names)]:
        return with_step[-1], end if with_step[-1] is headers[-1] else with_step[-1].at
    last = headers[-1]
    above = next((header for header in headers if header.line + 1 == last.line), None)
    if above and not last.commented and not _is_title(above.names, last.names):
        raise VerifierError(
            f"line {above.line} and line {last.line} could each name the columns. "
            "Put `#` before a title or a row of units, or correct the row of data."
        )
    return last, end


def _names_with_numbers(cells: list[str], number_columns: list[int], below: list[list[str]], spaced: bool) -> bool:
    """Whether a row that holds numbers is a header all the same."""
    corner, rest = cells[0], cells[1 : filled(cells)]
    if not corner:  # pandas numbers the columns that have no names
        return bool(rest) and rest == list(map(str, range(len(rest))))
    if is_value(corner) or not below:
        return False
    if any(cells[c] and not is_value(cells[c]) for c in number_columns):
        return _has_step(cells) or (len(rest) > 1 and (not spaced or all(map(looks_numeric, rest))))
    # Rising sizes over a body in which no number is whole.
    rising = len(rest) > 1 and all(map(str.isdecimal, rest)) and rest == sorted(set(rest), key=float)
    return rising and not any(cell.lstrip("+-").isdigit() for row in below for cell in row[1:])


def _refuse_doubtful_start(rows: list[Row], first: int, width: int, spaced: bool) -> None:
    """What stands above a table with no header must be a title, not a damaged row or a header that does not fit."""
    for line, cells in rows[:first]:
        like_data = is_value(cells[0]) or (not spaced and len(cells) == width and any(map(is_value, cells)))
        if like_data and not is_comment(cells[0]):
            raise VerifierError(
                f"line {line} does not fit the {counted(width, 'column')} of numbers below it. "
                "Correct it, or put `#` before it."
            )
    if first and width == 2 and len(rows[first - 1][1]) == 1 and not is_comment(rows[first - 1][1][0]):
        digits = all(cell.lstrip("+-").isdigit() for _, cells in rows[first:] for cell in cells)
        if digits and " " not in rows[first - 1][1][0]:
            raise VerifierError(
                f"line {rows[first - 1][0]} names one column, and the rows have two. "
                "If the commas mark decimals, save the file with points."
            )


def find_top(rows: list[Row], spaced: bool) -> Top:
    """`spaced` says that white space separates the cells, so that any line of prose looks like a row."""
    uncommented = [(i, cells) for i, (_, cells) in enumerate(rows) if not is_comment(cells[0])]
    sample = list(islice(((i, cells) for i, cells in uncommented if any(map(looks_numeric, cells))), ROWS_SAMPLED))
    if not sample:
        raise VerifierError("the table holds no rows of numbers. If it is a log, read it with `log:` and `metric:`.")
    widths = Counter(len(cells) for _, cells in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    sample = [(i, cells) for i, cells in sample if len(cells) == width]
    body = [cells for _, cells in sample[1:] or sample]  # the first may be a header with numbers in it
    number_columns = [c for c in range(width) if 2 * sum(looks_numeric(cells[c]) for cells in body) > len(body)]

    def is_data(cells: list[str]) -> bool:
        held = [cells[c] for c in number_columns if cells[c]] if len(cells) == width else []
        units = width > 1 and all(map(UNIT.fullmatch, cells))  # where `-` says that a column has none
        return bool(held) and all(map(is_value, held)) and not units

    first = next((i for i, cells in uncommented if is_data(cells)), sample[0][0])
    used = max(filled(cells) for _, cells in sample)
    headers = []
    for i, (line, cells) in enumerate(rows[:first]):
        commented = is_comment(cells[0])
        names = _uncommented(cells, spaced) if commented else cells
        fits = used <= filled(names) and (filled(names) <= width or not commented)
        if fits and not _is_rule(names) and not any(looks_numeric(names[c]) for c in number_columns):
            # `#,loss` is a header whose first column counts the rows.
            headers.append(Header(i, line, names, commented and (spaced or cells[0] != "#")))
    note = ""
    at, cells = sample[0]
    if all(header.commented for header in headers) and _names_with_numbers(
        cells, number_columns, [cells for _, cells in sample[1:]], spaced
    ):
        names, end, note = cells, at, f"took line {rows[at][0]} as the header, though it holds numbers"
    elif headers:
        header, end = _choose(headers)
        names = header.names
    else:
        _refuse_doubtful_start(rows, first, width, spaced)
        return Top(None, first, width)
    while end + 1 < first and _is_rule(rows[end + 1][1]):
        end += 1
    return Top(names, end + 1, width, note)
