"""Tables as people save them: csv, tsv and columns of text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from verifier.arrays.traits import COMMENTS, Remainder
from verifier.arrays.values import Bundle, Dense, Value, with_remainder
from verifier.formats.request import ReadRequest
from verifier.formats.stream import without_typography
from verifier.formats.tables import body as table_body
from verifier.formats.tables import cells as cell_forms
from verifier.formats.tables import column_units, columns
from verifier.formats.tables import header as table_header
from verifier.formats.tables import lines as table_lines
from verifier.formats.tables.body import Section
from verifier.formats.tables.column import Column, Holds
from verifier.formats.tables.header import Top
from verifier.formats.tables.lines import SPACES, CellRow
from verifier.model.errors import VerifierError
from verifier.model.wording import shown
from verifier.system.files import read_text, without_collection

BYTES_PER_CHARACTER = 12  # of memory, once the text is split into Python strings
CELLS_SAMPLED = 20_000


def _top_rows(rows: Iterator[CellRow], header: int | str | None) -> list[CellRow]:
    """As many as it takes to find the header."""
    top, numeric, cells = [], 0, 0
    for row in rows:
        top.append(row)
        is_below = not isinstance(header, int) or row.line > header
        if is_below and not table_lines.is_comment(row.cells[0]) and any(map(cell_forms.looks_numeric, row.cells)):
            numeric, cells = numeric + 1, cells + len(row.cells)
            if numeric == table_header.ROWS_SAMPLED or (numeric > 4 and cells > CELLS_SAMPLED):
                break
    return top


def _top(text: str, separator: str, request: ReadRequest) -> tuple[Top, list[CellRow], Iterator[CellRow]]:
    """The top, the rows that were split to find it, and the rest."""
    rest, spaced = table_lines.split(table_lines.lines_of(text), separator), separator == SPACES
    rows = _top_rows(rest, request.header)
    if request.header:
        return table_header.stated_top(rows, request.header, spaced), rows, rest
    return table_header.find_top(rows, spaced), rows, rest


def _needs_units_attached(text: str, request: ReadRequest) -> bool:
    """Between spaces, `80.5 us` is one cell, unless the header has a name for the column of `us`."""
    if not table_lines.has_loose_units(text):
        return False
    top = _top(text, SPACES, request)[0]
    return top.names is None or len(top.names) < top.width


def _sections(text: str, separator: str, request: ReadRequest) -> list[Section]:
    (top, rows, rest), spaced = _top(text, separator, request), separator == SPACES
    if top.note:
        request.notes.append(f"{request.path.name}: {top.note}")
    is_regular = top.start < len(rows)
    if is_regular and top.names:  # the quick way starts at the first filled row, and would miss a blank one above it
        between = islice(table_lines.lines_of(text), rows[top.start - 1].line, rows[top.start].line - 1)
        is_regular = not table_lines.blank_rows("".join(between), separator)
    quick = table_body.regular(text, rows[top.start], top, separator) if is_regular else None
    if quick:
        sections = [quick]
    else:
        blank_lines = [] if request.blanks == "skip" else table_lines.blank_rows(text, separator)
        sections = table_body.Sections([*rows, *rest], top, spaced, blank_lines, request.blanks == "nan").read()
    if not sections:
        raise VerifierError("the table has a header and no rows. Did its writer finish?")
    sections[0].title[:0] = rows[: top.title_end]
    return sections


def _title(sections: list[Section]) -> list[str]:
    """Its words, line by line, whatever separates them."""
    rows = [cells for section in sections for _, cells in section.title]
    lines = [
        " ".join(cells) for cells in rows if not table_lines.is_comment(cells[0]) and not table_header.is_rule(cells)
    ]
    return [" ".join(words) for line in lines if (words := re.findall(r'[^\s,;|"]+', line)) and words != ["sep="]]


def _has_decimal_commas(sections: list[Section], separator: str) -> bool:
    """`2,5` settles it. `1,234` alone has a thousands mark beside `2.5` or between commas, and decimals between `;`."""
    distinct = [dict.fromkeys(s.cells()) for s in sections if s.numbers is None and "," in "".join(s.cells())]
    with_comma = [
        cell for cell in chain(*distinct) if "," in cell_forms.digits_of(cell) and cell_forms.looks_numeric(cell)
    ]
    if not with_comma or cell_forms.uses_decimal_commas(with_comma):
        return bool(with_comma)
    points = any("." in cell and cell_forms.looks_numeric(cell) for section in sections for cell in section.cells())
    could_be_decimals = all(cell_forms.DECIMAL_COMMA.fullmatch(cell_forms.digits_of(cell)) for cell in with_comma)
    if separator == "," or (points and separator != ";") or not could_be_decimals:
        return False
    if separator == ";" and not points:
        return True
    cell = with_comma[0]
    section = next(section for section in sections if cell in section.cells())
    line = section.lines[section.cells().index(cell) // section.width]
    raise VerifierError(f"line {line}: the comma in `{cell}` could mark decimals or thousands. Save it with points.")


def _matrix(section: Section, decimal_commas: bool, title: list[str], request: ReadRequest) -> Dense:
    """A table without a header: its columns of numbers, side by side."""
    count, texts, known = len(section.lines), {}, None
    if section.numbers is not None:
        width, fetch = section.width, section.cells
        known = section.numbers.reshape(-1).astype(np.int64 if all(section.whole) else np.float64, copy=False)
    else:
        kept: list[Sequence[str]] = []
        for c in range(section.width):
            column = Column(np.arange(count), partial(section.column, c), str, decimal_commas=decimal_commas)
            if column.holds == Holds.TEXT and not any(map(cell_forms.is_value, column.filled)):
                texts[f"column {c}"] = column.text(count)
            elif column.filled or (kept and any(chain.from_iterable(map(section.column, range(c, section.width))))):
                kept.append(column.cells)
        width, fetch = len(kept), lambda: list(chain.from_iterable(zip(*kept, strict=True)))
    request.note_left_out("columns of text, counted from 0", [name.split()[1] for name in texts])
    flat = Column(np.arange(count * width), fetch, lambda i: f"line {section.lines[i // width]}", known, decimal_commas)
    if flat.blank_rows.size and request.blanks != "nan" and 1 not in (count, width):
        problem = f"{flat.place(flat.blank_rows[0])}: a blank stands where a number should be."
        raise VerifierError(problem, hint="Fill it in, or set `blanks: nan` if it may be a NaN.", key="blanks")
    values = columns.every_cell(flat, request)
    if values.traits.rows and not request.labels:
        beside = {name: np.repeat(text, width) for name, text in texts.items()}
        values = values.with_traits(rows=replace(values.traits.rows, texts=beside))
    values = values.with_traits(remainder=columns.remainder_of({n: text.tolist() for n, text in texts.items()}, title))
    return values if 1 in (count, width) else values.reshaped((count, width))


def _joined(parts: list[Column]) -> Column:
    """A column that goes on under a later header."""
    if len(parts) == 1:
        return parts[0]
    units = {part.unit for part in parts} - {None}
    problem = next(filter(None, (part.problem for part in parts)), None)
    if len(units) > 1:
        problem = f"{parts[0].place(parts[-1].rows[0])}: the header above it changes this column's unit. Use one unit."
    return replace(
        parts[0],
        rows=np.concatenate([part.rows for part in parts]),
        fetch=lambda: [cell for part in parts for cell in part.cells],
        known=None,
        problem=problem,
    )


def _columns(sections: list[Section], decimal_commas: bool) -> dict[str, Column]:
    lines = np.concatenate([section.lines for section in sections]) if sections[1:] else sections[0].lines
    parts: dict[str, list[Column]] = {}
    spelling: dict[str, str] = {}  # a later header may be in another letter case
    start = 0
    for section in sections:
        rows = start + np.arange(len(section.lines))
        own: dict[str, Column] = {}
        for c, name in enumerate((section.names or list(map(str, range(section.width))))[: section.width]):
            column = Column(rows, partial(section.column, c), lambda row: f"line {lines[row]}", section.known(c))
            column.decimal_commas = decimal_commas
            column.unit = column_units.from_header(name, section.units[c] if c < len(section.units) else "")
            if not name and not column.filled_rows.size:
                continue
            name = name if name in parts else spelling.get(name.lower(), name or f"column {c}")
            if own.setdefault(name, column) is not column:
                own[name].problem = f"two columns are called `{name}`. Rename one."
        for name, column in own.items():
            parts.setdefault(name, []).append(column)
            spelling.setdefault(name.lower(), name)
        start += len(rows)
    return {name: _joined(columns) for name, columns in parts.items()}


def _bundle(sections: list[Section], decimal_commas: bool, request: ReadRequest) -> Bundle:
    found = _columns(sections, decimal_commas)
    names = sections[0].names
    has_index = names is not None and not names[0] and "column 0" in found
    table = columns.Table(found, sum(len(s.lines) for s in sections), request, "column 0" if has_index else None)
    return table.bundle(_title(sections))


def _with_blank_row(value: Value, place: str) -> Value:
    """Only the comparison can tell whether that row would be missed."""
    mark = Remainder(blank_row=place)
    if not isinstance(value, Bundle):
        return with_remainder(value, mark)
    loaders = {name: partial(lambda key: with_remainder(value[key], mark), name) for name in value.loaders}
    return replace(value, loaders=loaders)


def parse(text: str, request: ReadRequest) -> Value:
    text = without_typography(text)
    stated = request.separator and table_lines.stated_separator(request.separator)
    separator = stated or table_lines.choose_separator(text)
    with without_collection():
        if separator == SPACES and _needs_units_attached(text, request):
            text = table_lines.with_units_attached(text)
        sections = _sections(text, separator, request)
        may_hold_commas = '"' in text if separator == "," else "," in text
        decimal_commas = may_hold_commas and _has_decimal_commas(sections, separator)
        if sections[0].names is None and request.step in (None, "none") and request.labels in (None, "none"):
            value: Value = _matrix(sections[0], decimal_commas, _title(sections), request)
        else:
            value = _bundle(sections, decimal_commas, request)
    if comments := table_lines.comments_in(text):
        value = with_remainder(value, Remainder(comments={COMMENTS: comments}))
    blank = next((line for section in sections for line in section.passed_over), None)
    return value if blank is None else _with_blank_row(value, f"{shown(request.path)}, line {blank}")


def read(request: ReadRequest) -> Value:
    return parse(read_text(request.path, "a table", BYTES_PER_CHARACTER), request)
