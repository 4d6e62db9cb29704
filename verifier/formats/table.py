"""Tables as people save them: csv, tsv and columns of text."""

from collections import Counter

from verifier.formats import columns
from verifier.formats.request import Request
from verifier.formats.table_cells import Row, as_token, choose_separator, has_decimal_commas, looks_numeric, split
from verifier.model.errors import VerifierError
from verifier.model.files import open_text
from verifier.model.machine import ensure_fits
from verifier.model.text_numbers import from_tokens
from verifier.model.values import Value
from verifier.model.wording import clipped, counted

BYTES_PER_BYTE = 12  # of memory, once the text is split into Python strings


def _filled(cells: list[str]) -> int:
    """A row's width without the blank cells that spreadsheets add at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i]), 0)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and cells[0].upper() not in ("#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!")


def _find_start(rows: list[Row]) -> tuple[list[str] | None, int, int]:
    """The header if there is one, where the data starts, and how many columns there are."""
    numeric = [
        (i, cells) for i, (_, cells) in enumerate(rows) if not _is_comment(cells) and any(map(looks_numeric, cells))
    ]
    if not numeric:
        raise VerifierError("the table holds no rows of numbers. If it is a log, read it with `log:` and `metric:`.")
    sample = numeric[:200]
    widths = Counter(len(cells) for _, cells in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    sample = [(i, cells) for i, cells in sample if len(cells) == width]
    number_columns = [c for c in range(width) if 2 * sum(looks_numeric(cells[c]) for _, cells in sample) > len(sample)]
    first = next(
        (i for i, cells in sample if all(not cells[c] or looks_numeric(cells[c]) for c in number_columns)), sample[0][0]
    )
    used = max(_filled(cells) for _, cells in sample)
    headers = []
    for i, (_, cells) in enumerate(rows[:first]):
        names = [cells[0].lstrip("# "), *cells[1:]] if _is_comment(cells) else cells
        names = names[1:] if cells[0] == "#" and len(names) > width else names
        fits = used <= _filled(names) and (_filled(names) <= width or not _is_comment(cells))
        if fits and not any(looks_numeric(names[c]) for c in number_columns):
            headers.append((i, names))
    if not headers:
        _refuse_doubtful_start(rows, first, width)
        return None, first, width
    # A row of units may follow the names.
    at, names = next(((i, n) for i, n in reversed(headers) if "step" in map(str.lower, n)), headers[-1])
    return names, max(at, headers[-1][0]) + 1, width


def _refuse_doubtful_start(rows: list[Row], first: int, width: int) -> None:
    """What stands above a table with no header must be a title, not a damaged row or a header that does not fit."""
    for line, cells in rows[:first]:
        if not _is_comment(cells) and looks_numeric(cells[0]):
            raise VerifierError(f"line {line} does not fit the {counted(width, 'column')} of numbers below it.")
    if first and width == 2 and len(rows[first - 1][1]) == 1 and not _is_comment(rows[first - 1][1]):
        digits = all(cell.lstrip("+-").isdigit() for _, cells in rows[first:] for cell in cells)
        if digits and " " not in rows[first - 1][1][0]:
            raise VerifierError(
                f"line {rows[first - 1][0]} names one column, and the rows have two. "
                "If the commas mark decimals, save the file with points."
            )


def _not_a_number(line: int, cell: str, decimal_commas: bool) -> str:
    why = "is ambiguous beside decimal commas" if decimal_commas and looks_numeric(cell) else "is not a number"
    return f"line {line}: `{clipped(cell, 40)}` {why}. Correct it, or leave the cell blank."


def _matrix(rows: list[Row], decimal_commas: bool) -> Value:
    width = max(_filled(cells) for _, cells in rows)
    kept = [c for c in range(width) if any(looks_numeric(cells[c]) for _, cells in rows)]
    tokens = []
    for line, cells in rows:
        for cell in (cells[c] for c in kept):
            if (token := as_token(cell, decimal_commas)) is None:
                raise VerifierError(f"line {line}: `{clipped(cell, 40)}` stands where a number should be.")
            tokens.append(token)
    return from_tokens(tokens, (len(tokens),) if 1 in (len(rows), len(kept)) else (len(rows), len(kept)))


def _columns(names: list[str], rows: list[Row], decimal_commas: bool) -> dict[str, columns.Column]:
    found: dict[str, columns.Column] = {}
    for c, name in enumerate(names[: len(rows[0][1])]):
        if name in found:
            found[name].problem = f"two columns are called `{name}`. Rename one."
        elif name:
            column = found[name] = columns.Column()
            for line, cells in rows:
                if c >= len(cells) or not cells[c]:
                    column.blanks += 1
                elif token := as_token(cells[c], decimal_commas):
                    column.add(line, token)
                elif not column.problem:
                    column.problem = _not_a_number(line, cells[c], decimal_commas)
    return found


def read(request: Request) -> Value:
    ensure_fits(request.path.stat().st_size * BYTES_PER_BYTE, "a table")
    with open_text(request.path) as file:
        lines = file.readlines()
    separator = choose_separator(lines)
    rows = list(split(lines, separator))
    names, start, width = _find_start(rows)
    preamble = {tuple(cell.lower() for cell in cells) for _, cells in rows[:start]}
    rows = [row for row in rows[start:] if not _is_comment(row[1]) and tuple(map(str.lower, row[1])) not in preamble]
    width = max(width, _filled(names or []))
    needed = _filled(names) if names else max(_filled(cells) for _, cells in rows[:1])
    for line, cells in rows:
        if len(cells) < needed or _filled(cells) > (needed if names else width):
            raise VerifierError(
                f"line {line} has {counted(len(cells), 'cell')} where the table has {needed}. "
                "Is the file cut short, or is a comma both separator and decimal mark?"
            )
        cells += [""] * (width - len(cells))
    decimal_commas = has_decimal_commas(rows, separator)
    if names is None and request.step in (None, "none"):
        return _matrix(rows, decimal_commas)
    return columns.bundle(_columns(names or list(map(str, range(width))), rows, decimal_commas), "line", request)
