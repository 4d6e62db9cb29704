"""The quickest way to read a table's body: every line has the same count of plain numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verifier.formats.tables.lines import SEPARATORS

try:
    from verifier.formats._number_rows import parse
except ImportError:  # installed with no C++ compiler
    parse = None


class NumberRows(NamedTuple):
    matrix: np.ndarray
    whole: list[bool]  # which of its columns have only whole numbers


def read(pieces: Iterable[str], separator: str, width: int, most_rows: int) -> NumberRows | None:
    """`pieces` are whole lines, without their last newline. None if any line is not `width` plain numbers."""
    if parse is None or separator not in SEPARATORS:
        return None
    columns, whole, row = np.empty((width, most_rows)), np.ones(width, bool), 0
    for piece in pieces:
        if not piece.isascii() or (row := parse(piece, separator, columns, whole, row)) is None:
            return None
    return NumberRows(columns[:, :row].T, whole.tolist())
