"""The top of a table: which row names the columns, and where the data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from verifier.arrays import row_units, units
from verifier.formats.tables.cells import any_number_in, is_value, looks_numeric
from verifier.formats.tables.lines import CellRow, filled, is_comment
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

ROWS_SAMPLED = 200
RULE = re.compile(r"[-=_:+|─━ ]{2,}")
_NO_NAME = re.compile(r"[-–—]?|[(\[].*[)\]]")


class Top(NamedTuple):
    """Rows are counted among those that are not blank."""

    names: list[str] | None
    title_end: int  # the rows before this one are the title
    start: int  # the first row of data
    width: int
    number_columns: list[int]
    units: Sequence[str] = ()
    note: str = ""


class Header(NamedTuple):
    at: int
    line: int
    names: list[str]
    commented: bool


@dataclass
class Body:
    """What the first rows of numbers have in common."""

    sample: list[tuple[int, list[str]]]  # those of the usual width, with their places
    width: int
    number_columns: list[int]

    def is_number(self, cell: str, c: int) -> bool:
        """`4KB` above `2.5` or `2.5 ms` is a name, and so is `nans`. Above `8KB` it is a number."""
        if (number := any_number_in(cell)) is None:
            return False
        if number.unit in ("", "%"):
            return True
        below = (any_number_in(cells[c]) for _, cells in self.sample[1:] or self.sample)
        return any(n and n.unit and row_units.measure_of(n.unit) == row_units.measure_of(number.unit) for n in below)

    def is_value(self, cell: str, c: int) -> bool:
        return self.is_number(cell, c) or (is_value(cell) and not looks_numeric(cell))

    def is_data(self, cells: list[str]) -> bool:
        if len(cells) != self.width:
            return False
        held = [c for c in self.number_columns if cells[c]]
        return cells == [""] or (bool(held) and all(self.is_value(cells[c], c) for c in held) and not _is_units(cells))


def is_rule(cells: list[str]) -> bool:
    return any(cells) and all(RULE.fullmatch(cell) for cell in cells if cell)


def _is_unit(cell: str) -> bool:
    """`N/A` is no newton per ampere."""
    return cell == "-" or (bool(_NO_NAME.fullmatch(cell) or units.is_unit(cell)) and not is_value(cell))


def _is_units(cells: list[str]) -> bool:
    """`s,J`, `[ms],[-]` or `-,-`. In a table of one column, a lone `-` could as well be a missing value."""
    return any(cells) and cells != ["-"] and all(map(_is_unit, cells))


def _has_step(names: list[str]) -> bool:
    return "step" in map(str.lower, names)


def _uncommented(cells: list[str], spaced: bool) -> list[str]:
    """`# step loss` names two columns. `#,loss` names two as well: the first counts the rows."""
    if not is_comment(cells[0]) or (cells[0] == "#" and not spaced):
        return cells
    names = [cells[0].lstrip("#% "), *cells[1:]]
    return names[1:] if spaced and not names[0] else names


def _body(rows: list[CellRow], start: int = 0) -> Body:
    sample = []
    for i in range(start, len(rows)):
        cells = rows[i].cells
        if not is_comment(cells[0]) and any(map(looks_numeric, cells)):
            sample.append((i, cells))
            if len(sample) == ROWS_SAMPLED:
                break
    if not sample:
        raise VerifierError("the table holds no rows of numbers. If it is a log, read it with `log:` and `metric:`.")
    # The width that holds the most numbers, so that `Energy = -76.4` does not outweigh the row `1 2`.
    widths = Counter(len(cells) for _, cells in sample for cell in cells if looks_numeric(cell))
    width = max(widths, key=lambda width: (widths[width], width))
    sample = [(i, cells) for i, cells in sample if len(cells) == width]
    below = [cells for _, cells in sample[1:] or sample]  # the first may be a header with numbers in it
    return Body(sample, width, [c for c in range(width) if 2 * sum(looks_numeric(r[c]) for r in below) > len(below)])


def under_header(rows: list[CellRow], at: int, spaced: bool) -> tuple[list[str], int]:
    """The row of units under the header, if there is one, and the first row after that and any rules."""
    found: list[str] = []
    width = filled(_uncommented(rows[at].cells, spaced))
    for at in range(at + 1, len(rows)):  # noqa: B020
        cells = _uncommented(rows[at].cells, spaced)
        if not found and _is_units(cells) and filled(cells) <= width <= len(cells):
            found = cells
        elif not is_rule(cells):
            return found, at
    return found, len(rows)


def _is_title(upper: list[str], lower: list[str]) -> bool:
    """Whether the upper row is prose: `Run 7, second try, final` over `a,b`, or `Run 5` over `loss`."""
    return filled(upper) > filled(lower) or (len(upper) == 1 and " " in upper[0] and " " not in lower[0])


def _candidates(rows: list[CellRow], first: int, body: Body, spaced: bool) -> list[Header]:
    """The rows above the data that are wide enough to name it, and have no number over a column of numbers."""
    used = max(filled(cells) for _, cells in body.sample)
    headers: list[Header] = []
    taken = 0  # rows before this one are the units and rules of an earlier candidate
    for i, (line, cells) in enumerate(rows[:first]):
        names = _uncommented(cells, spaced)
        commented = names is not cells
        is_prose = spaced and cells[0].startswith("%") and commented and not _has_step(names)  # a MATLAB comment
        # A header that is too wide shows that the rows are short. `Energy = -3.1` over `1 2` is a title.
        may_be_wider = not commented and not any(map(looks_numeric, names[body.width :]))
        fits = used <= filled(names) and (filled(names) <= body.width or may_be_wider)
        if i < taken or is_prose or not fits or is_rule(names):
            continue
        if not any(body.is_number(names[c], c) for c in body.number_columns):
            headers.append(Header(i, line, names, commented))
            # A comment says nothing about the row below it: `# my data` over `s m` leaves `s m` the header.
            if not commented or is_comment(rows[min(i + 1, len(rows) - 1)].cells[0]):
                taken = under_header(rows, i, spaced)[1]
    return headers


def _choose(headers: list[Header]) -> Header:
    """The last that names a step, else the last of all, unless the line above it would do as well."""
    headers = [header for header in headers if not header.commented] or headers
    if with_step := [header for header in headers if _has_step(header.names)]:
        return with_step[-1]
    last = headers[-1]
    above = next((header for header in headers if header.line + 1 == last.line), None)
    if above and not last.commented and not _is_title(above.names, last.names):
        raise VerifierError(
            f"line {above.line} and line {last.line} could each name the columns.",
            hint="Set `header` to the one that does, and put `#` before a row of units; or correct the row of data.",
            key="header",
        )
    return last


def _names_with_numbers(body: Body, spaced: bool) -> bool:
    """Whether the first row that holds numbers is a header all the same.

    `,0,1` is pandas' numbering. `step,1,2` has a word over a column of numbers. In `size,128,256` over `foo,1.5,2.5`,
    rising whole numbers stand over none. `foo,1,2` over `bar,3,4` is data.
    """
    (_, cells), *below = body.sample
    corner, rest = cells[0], cells[1 : filled(cells)]
    if not corner:
        return bool(rest) and rest == list(map(str, range(len(rest))))
    if is_value(corner) or not below:
        return False
    if any(cells[c] and not is_value(cells[c]) for c in body.number_columns):
        return _has_step(cells) or (len(rest) > 1 and (not spaced or all(map(looks_numeric, rest))))
    rising = len(rest) > 1 and all(map(str.isdecimal, rest)) and rest == sorted(set(rest), key=float)
    return rising and not any(cell.lstrip("+-").isdigit() for _, row in below for cell in row[1:])


def _refuse_doubtful_start(rows: list[CellRow], first: int, width: int, spaced: bool) -> None:
    """What stands above a table with no header must be a title, not a damaged row or a header that does not fit."""
    for line, cells in rows[:first]:
        like_data = is_value(cells[0]) or (not spaced and len(cells) == width and any(map(is_value, cells)))
        if (like_data or _is_mostly_values(cells)) and not is_comment(cells[0]):
            raise VerifierError(
                f"line {line} does not fit the {counted(width, 'column')} of numbers below it.",
                hint="Correct it, put `#` before it, or set `header` to its number if it names the columns.",
            )


def _is_mostly_values(cells: list[str]) -> bool:
    """`?x? 2.0 3.0` is a damaged row, and `Run 7 of 12` is a title."""
    return len(cells) > 2 and all(map(is_value, cells[1:]))


def _refuse_decimal_commas(rows: list[CellRow], first: int, width: int) -> None:
    """`loss` over `0,5` and `0,25` is one column."""
    if not first or width != 2 or len(rows[first - 1].cells) != 1:
        return
    line, (name,) = rows[first - 1]
    digits = all(cell.lstrip("+-").isdigit() for _, cells in rows[first:] for cell in cells)
    if digits and " " not in name and not is_comment(name):
        raise VerifierError(
            f"line {line} names one column, and the rows have two.",
            hint="If the commas mark decimals, set `separator: ';'`. If the line is a title, set `header: none`.",
        )


def _named_by(rows: list[CellRow], at: int, body: Body, spaced: bool, note: str = "") -> Top:
    found, start = under_header(rows, at, spaced)
    return Top(_uncommented(rows[at].cells, spaced), at, start, body.width, body.number_columns, found, note)


def shares_a_name(first: Sequence[str], second: Sequence[str]) -> bool:
    return not {name.lower() for name in first if name}.isdisjoint(map(str.lower, second))


def _with_earlier_rows(rows: list[CellRow], top: Top, spaced: bool) -> Top:
    """Numbers above the header are no title. They are a first part under a header of its own, or an error.

        step,loss        Seed,42
        1,nan            GPUs,8
        step,acc,loss    step,acc,loss

    On the right, nothing ties the upper rows to the table, and none is all numbers, so they are its title.
    """
    above = [row for row in rows[: top.title_end] if not is_comment(row.cells[0])]
    widths = set()  # of the rows so far that could be an earlier form of the header
    for line, cells in above:
        values = [is_value(cell) for cell in cells if cell]
        if any(map(looks_numeric, cells)) and (all(values) or len(cells) in widths):
            earlier = find_top(rows[: top.title_end], spaced)
            if earlier.names is None:
                raise VerifierError(
                    f"line {line} is a row of numbers above the header, which is on line {rows[top.title_end].line}.",
                    hint=f"Give it a header, or set `header: {rows[top.title_end].line}` if it is part of the title.",
                    key="header",
                )
            return earlier
        if not any(values) and shares_a_name(cells, top.names or ()):
            widths.add(len(cells))
    return top


def find_top(rows: list[CellRow], spaced: bool) -> Top:
    """`spaced` says that white space separates the cells, so that any line of prose looks like a row."""
    body = _body(rows)
    at = body.sample[0][0]
    first = next((i for i, (_, cells) in enumerate(rows) if not is_comment(cells[0]) and body.is_data(cells)), at)
    headers = _candidates(rows, first, body, spaced)
    if all(header.commented for header in headers) and _names_with_numbers(body, spaced):
        top = _named_by(rows, at, body, spaced, f"took line {rows[at].line} as the header, though it holds numbers")
    elif headers:
        top = _named_by(rows, _choose(headers).at, body, spaced)
    else:
        _refuse_doubtful_start(rows, first, body.width, spaced)
        _refuse_decimal_commas(rows, first, body.width)
        return Top(None, first, first, body.width, body.number_columns)
    return _with_earlier_rows(rows, top, spaced)


def stated_top(rows: list[CellRow], header: int | str, spaced: bool) -> Top:
    """The top under the key `header`."""
    if header == "none":
        body = _body(rows)
        uncommented = ((i, cells) for i, (_, cells) in enumerate(rows) if not is_comment(cells[0]))
        first = next(i for i, cells in uncommented if len(cells) == body.width or is_value(cells[0]))
        return Top(None, first, first, body.width, body.number_columns)
    if not isinstance(header, int) or header < 1:
        raise VerifierError(f"`header` is a line's number from 1, or `none`, not `{header}`.", key="header")
    at = next((i for i, row in enumerate(rows) if row.line == header), None)
    if at is None or not any(_uncommented(rows[at].cells, spaced)):
        raise VerifierError(f"line {header}, which `header` gives, is blank or past the end.", key="header")
    top = _named_by(rows, at, _body(rows, at + 1), spaced)
    # With the header settled, a lone `-` under it is its unit.
    return top._replace(start=top.start + 1) if top.start == at + 1 and rows[top.start].cells == ["-"] else top
