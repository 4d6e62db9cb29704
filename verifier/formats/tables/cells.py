"""Reading the cells of a table or a record as numbers."""

import contextlib
import re
import struct
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from verifier.arrays import grammar
from verifier.arrays.grammar import Number

GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?", re.ASCII)
DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*),\d+(?:[eEdD][-+]?\d+)?", re.ASCII)
POINT_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+", re.ASCII)
# What is left of a number that could not be computed or printed: the grammar's, and spreadsheets' errors.
SPOILT = re.compile(rf"{grammar.SPOILT}|#{{3,}}|#N/A|#[A-Z][A-Z/0]+[!?]")
MISSING = re.compile(r"(?i:n/a|<na>|none|null)|NA|ERR|OOM|[-?]")
NON_FINITE_WORD = re.compile(rf"(?<![\w-])(?:{grammar.NON_FINITE})(?![\w-])")
EXACT_BELOW = 2.0**53  # float64 holds every whole number up to here

_USUAL = re.compile(r"-?[0-9]+(?:\.[0-9]*)?")
_TRUTHS = {"true": Number("1"), "false": Number("0")}
_DIGITS = re.compile(r"[-+]?[0-9.,]*[0-9](?:[eEdD][-+]?[0-9]+)?")
_BETWEEN_NUMBERS = re.compile(rf"{grammar.WRAPPER}|,\s*\w+=.*|\+/-|[\s,;|()\[\]{{}}±]")
_DRESSED = re.compile(
    r"[(\[{<>~≈$€£ ]*[-+]?(?:\d{1,3}(?:[ '’_]\d{3})+(?:[.,]\d+)?|\d*[.,]\d+(?:[eE][-+]?\d+)?|nan|inf)[)\]}*$€£ -]*"
)
_JSON_NUMBERS = msgspec.json.Decoder(list[int | float])


def digits_of(cell: str) -> str:
    """`1,5` of `1,5 ms`: the part whose commas and points are in question."""
    return found[0] if (found := _DIGITS.match(cell)) else ""


def number_in(cell: str, decimal_commas: bool = False) -> Number | None:
    digits = digits_of(cell) if decimal_commas or "," in cell else ""
    if decimal_commas and DECIMAL_COMMA.fullmatch(digits):
        cell = digits.replace(".", "").replace(",", ".") + cell[len(digits) :]
    elif decimal_commas and POINT_GROUPED.fullmatch(digits):
        return None  # beside decimal commas, `1.234` may be a thousand and more
    elif not decimal_commas and GROUPED.fullmatch(digits):
        cell = digits.replace(",", "") + cell[len(digits) :]
    return grammar.number_in(cell) or _TRUTHS.get(cell.lower())


def any_number_in(cell: str) -> Number | None:
    """With its commas read either way."""
    return number_in(cell) or ("," in cell and number_in(cell, decimal_commas=True)) or None


def looks_numeric(cell: str) -> bool:
    return bool(_USUAL.fullmatch(cell)) or any_number_in(cell) is not None


def is_value(cell: str) -> bool:
    """A number, or something that stands in for one. Neither is a column's name."""
    return looks_numeric(cell) or bool(SPOILT.fullmatch(cell) or MISSING.fullmatch(cell))


def holds_several_numbers(cell: str) -> bool:
    """`[0.9, 0.7]`, `tensor([1., nan])` and `1.5 ± 0.1` are results. Whole numbers, as in `[64, 128]`, are a label."""
    if "." not in cell and not NON_FINITE_WORD.search(cell):
        return False
    parts = [part for part in _BETWEEN_NUMBERS.split(cell) if part and part != "..."]
    return len(parts) > 1 and all(map(grammar.number_in, parts))


def is_dressed_number(cell: str) -> bool:
    """`1 200,5`, `(0.75)`, `[2.5]` and `<0.001` are not read, and are no text either. `(64,128)` is a shape."""
    return bool(_DRESSED.fullmatch(cell)) and not re.fullmatch(r"[(\[{]\d+,\d+[)\]}]", cell)


def uses_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether one of these can only be read so: `2,5` can, and `1,234` need not."""
    return any(not GROUPED.fullmatch(digits_of(cell)) for cell in cells)


def decoded(listed: str, count: int) -> list[int | float] | None:
    """`count` numbers with commas between them, if all are written as JSON writes them. Its parser is the fastest."""
    try:
        numbers = _JSON_NUMBERS.decode(f"[{listed}]")
    except (msgspec.DecodeError, UnicodeError):
        return None
    return numbers if len(numbers) == count else None


def exact_floats(numbers: Sequence[int | float]) -> np.ndarray | None:
    """None where float64 would change a whole number, or might have."""
    with contextlib.suppress(OverflowError, struct.error):
        array = np.frombuffer(bytearray(struct.pack(f"{len(numbers)}d", *numbers)))  # 3 times as fast as np.fromiter
        large = np.flatnonzero(np.abs(array) >= EXACT_BELOW).tolist()
        if not any(isinstance(numbers[i], int) for i in large):
            return array
    return None


def are_whole(numbers: Sequence[int | float]) -> bool:
    return isinstance(numbers[0], int) and set(map(type, numbers)) == {int}


def plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """The quick way for the usual column, whose cells are all like `2` or `-2.5e-3`. None for any other."""
    numbers = decoded(",".join(cells), len(cells)) if cells else None
    if numbers is None or (array := exact_floats(numbers)) is None:
        return None
    return array.astype(np.int64) if are_whole(numbers) else array
