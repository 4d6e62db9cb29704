"""Tables as people save them: csv, tsv and columns of text."""

import re

from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.values import Value
from verifier.formats import columns
from verifier.formats.request import ReadRequest
from verifier.formats.table_cells import (
    SPOILT,
    Row,
    as_token,
    choose_separator,
    has_decimal_commas,
    is_comment,
    is_value,
    looks_numeric,
    split,
)
from verifier.formats.table_header import filled, find_top
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped, counted
from verifier.system.files import open_text
from verifier.system.machine import ensure_fits

BYTES_PER_BYTE = 12  # of memory, once the text is split into Python strings


def _not_a_number(line: int, cell: str, decimal_commas: bool) -> str:
    why = "is ambiguous beside decimal commas" if decimal_commas and looks_numeric(cell) else "is not a number"
    return f"line {line}: `{clipped(cell, 40)}` {why}. Correct it, or leave the cell blank."


def _mixed_percent(rows: list[Row], c: int) -> str | None:
    """`95%` reads as 95, which cannot stand beside 0.95."""
    if not any(cells[c].endswith("%") for _, cells in rows):
        return None
    lines = {cells[c].endswith("%"): line for line, cells in rows if re.search("[0-9]", cells[c])}
    if len(lines) < 2:
        return None
    return f"line {lines[True]} has a percentage where line {lines[False]} has a plain number. Use one form."


def _matrix(rows: list[Row], decimal_commas: bool, request: ReadRequest) -> Value:
    width = max(filled(cells) for _, cells in rows)
    kept = [c for c in range(width) if any(is_value(cells[c]) for _, cells in rows)]
    texts = [str(c) for c in range(width) if c not in kept and any(cells[c] for _, cells in rows)]
    request.note_left_out("columns of text, counted from 0", texts)
    for c in kept:
        if problem := _mixed_percent(rows, c):
            raise VerifierError(problem)
    tokens = []
    for line, cells in rows:
        for cell in (cells[c] for c in kept):
            if (token := as_token(cell, decimal_commas)) is None:
                raise VerifierError(f"line {line}: `{clipped(cell, 40)}` stands where a number should be.")
            tokens.append(token)
    return from_tokens(tokens, (len(tokens),) if 1 in (len(rows), len(kept)) else (len(rows), len(kept)))


def _column(rows: list[Row], c: int, decimal_commas: bool) -> columns.Column:
    column = columns.Column()
    for line, cells in rows:
        if not cells[c]:
            column.blanks += 1
        elif token := as_token(cells[c], decimal_commas):
            column.add(line, token)
        else:
            column.problem = column.problem or _not_a_number(line, cells[c], decimal_commas)
            column.spoilt = column.spoilt or bool(SPOILT.fullmatch(cells[c])) or looks_numeric(cells[c])
    column.problem = column.problem or _mixed_percent(rows, c)
    return column


def _columns(names: list[str], rows: list[Row], decimal_commas: bool, request: ReadRequest) -> Value:
    found: dict[str, columns.Column] = {}
    for c, name in enumerate(names):
        if name in found:
            found[name].problem, found[name].spoilt = f"two columns are called `{name}`. Rename one.", True
        elif name:
            found[name] = _column(rows, c, decimal_commas)
    unnamed = [str(c) for c in range(filled(names)) if not names[c] and any(cells[c] for _, cells in rows)]
    request.note_left_out("columns with no name, counted from 0", unnamed)
    return columns.bundle(found, "line", request)


def read(request: ReadRequest) -> Value:
    ensure_fits(request.path.stat().st_size * BYTES_PER_BYTE, "a table")
    with open_text(request.path) as file:
        lines = file.readlines()
    separator = choose_separator(lines)
    rows = list(split(lines, separator))
    names, start, width, note = find_top(rows, spaced=separator is None)
    if note:
        request.notes.append(f"{request.path.name}: {note}")
    # A header may be printed again further down. One of numbers alone could as well be data.
    preamble = {
        tuple(map(str.lower, cells)) for _, cells in rows[:start] if not all(map(is_value, filter(None, cells)))
    }
    rows = [row for row in rows[start:] if not is_comment(row[1][0]) and tuple(map(str.lower, row[1])) not in preamble]
    if not rows:
        raise VerifierError("the table has a header and no rows. Did its writer finish?")
    width = max(width, filled(names or []))
    needed = filled(names or rows[0][1])
    for line, cells in rows:
        if len(cells) < needed or filled(cells) > (needed if names else width):
            raise VerifierError(
                f"line {line} has {counted(len(cells), 'cell')} where the table has {needed}. "
                "Is the file cut short, or is a comma both separator and decimal mark?"
            )
        cells += [""] * (width - len(cells))
    decimal_commas = has_decimal_commas(rows, separator)
    if names is None and request.step in (None, "none"):
        return _matrix(rows, decimal_commas, request)
    return _columns(names or list(map(str, range(width))), rows, decimal_commas, request)
