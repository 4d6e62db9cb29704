"""Splitting a table's lines into cells, and reading a cell as a number."""

import csv
import re
from collections.abc import Iterator

from verifier.arrays.text_numbers import canonical
from verifier.model.errors import VerifierError

SEPARATORS = ("\t", ";", ",", "|", None)  # None is any run of white space
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?", re.ASCII)
DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*),\d+(?:[eEdD][-+]?\d+)?", re.ASCII)
POINT_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+", re.ASCII)
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\x00": None, "\x1a": None, "\ufeff": None})
# What is left of a number that could not be computed or printed: Fortran's stars, spreadsheets' errors, `1.#INF`.
SPOILT = re.compile(r"\*{2,}|#{3,}|#N/A|#[A-Z][A-Z/0]+[!?]|[-+]?\d\.#[A-Z]+\d*|[-+]?[\d.]+[eEdD][-+]|[-+]?∞")
MISSING = re.compile(r"(?i:n/a|<na>|none|null)|NA|ERR|OOM|[-?]")
_NAN_WITH_PAYLOAD = re.compile(r"[-+]?nan\(\w*\)", re.IGNORECASE)
_TRUTHS = {"true": "1", "false": "0"}
_TRAILING_COMMENT = re.compile(r'(?:(?<=[\d.])|(?<=nan|inf))[ \t]+#(?!N/A|[A-Z/0]+[!?]|[\d#])[^"]*$')
Row = tuple[int, list[str]]


def is_comment(cell: str) -> bool:
    """Whether a row or line that starts like this is a comment."""
    if cell.startswith("#"):
        return not SPOILT.match(cell) or cell.startswith("###")
    return cell[:2].rstrip() in ("%", "%%")


def _cleaned(line: str) -> str:
    line = line.translate(_TYPOGRAPHY).rstrip("\n")
    return _TRAILING_COMMENT.sub("", line) if "#" in line and not is_comment(line.lstrip()) else line


def split(lines: list[str], separator: str | None) -> Iterator[Row]:
    """The rows that are not blank, with their line numbers."""
    cleaned = map(_cleaned, lines)
    if separator is None:
        rows = ((n, re.findall(r'"[^"]*"|\S+', line)) for n, line in enumerate(cleaned, 1))
    else:
        reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, cells) for cells in reader)
    try:
        for number, cells in rows:
            stripped = [cell.strip().strip("\"'") for cell in cells]
            if any(stripped):
                yield number, stripped
    except csv.Error as error:
        raise VerifierError(f"this is not a table ({error}). Check its quotes, or set `format`.") from None


def _plain(cell: str) -> str:
    """The cell without the spellings that need no context: `95%`, `True` and `-nan(ind)`."""
    return "nan" if _NAN_WITH_PAYLOAD.fullmatch(cell) else _TRUTHS.get(cell.lower(), cell.removesuffix("%").rstrip())


def looks_numeric(cell: str) -> bool:
    return bool(
        canonical(cell) or canonical(cell := _plain(cell)) or DECIMAL_COMMA.fullmatch(cell) or GROUPED.fullmatch(cell)
    )


def is_value(cell: str) -> bool:
    """A number, or something that stands in for one. Neither is a column's name."""
    return looks_numeric(cell) or bool(SPOILT.fullmatch(cell) or MISSING.fullmatch(cell))


def choose_separator(lines: list[str]) -> str | None:
    """The one that leaves the most text in cells that are numbers. The earlier of SEPARATORS wins a tie."""
    sample = [line for line in lines[:100] + lines[100:][-100:] if not is_comment(line.lstrip())]

    def score(separator: str | None) -> tuple[int, int]:
        rows = [cells for _, cells in split(sample, separator) if len(cells) > 1]
        # A comma that stays inside a number counts, so that `1;2,5` is read at its semicolon.
        return sum(len(cell) + 1 for cells in rows for cell in cells if looks_numeric(cell)), separator is not None

    best = max(SEPARATORS, key=score)
    return best if score(best)[0] else ","


def has_decimal_commas(rows: list[Row], separator: str | None) -> bool:
    with_comma = [(line, _plain(cell)) for line, cells in rows for cell in cells if "," in cell and looks_numeric(cell)]
    if not with_comma:
        return False
    if any(not GROUPED.fullmatch(cell) for _, cell in with_comma):
        return True
    points = any("." in cell and looks_numeric(cell) for _, cells in rows for cell in cells)
    if separator == "," or (points and separator != ";") or any(not DECIMAL_COMMA.fullmatch(c) for _, c in with_comma):
        return False
    if separator == ";" and not points:
        return True
    line, cell = with_comma[0]
    raise VerifierError(f"line {line}: the comma in `{cell}` could mark decimals or thousands. Save it with points.")


def as_token(cell: str, decimal_commas: bool) -> str | None:
    if not decimal_commas and (token := canonical(cell)):
        return token
    cell = _plain(cell)
    if decimal_commas:
        if DECIMAL_COMMA.fullmatch(cell):
            return canonical(cell.replace(".", "").replace(",", "."))
        # Beside decimal commas, `1.234` may be a thousand and more.
        return None if POINT_GROUPED.fullmatch(cell) else canonical(cell)
    return canonical(cell.replace(",", "") if "," in cell and GROUPED.fullmatch(cell) else cell)
