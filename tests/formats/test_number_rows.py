"""The compiled parser of plain rows gives Python's own numbers, and declines all else."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifier.formats.tables import number_rows

pytestmark = pytest.mark.skipif(number_rows.parse is None, reason="needs an install with a C++ compiler")
PLAIN = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,25})?([eE][-+]?[0-9]{1,2})?"


def read(text, separator=",", width=2):
    return number_rows.read([text], separator, width, text.count("\n") + 1)


@given(st.from_regex(PLAIN, fullmatch=True) | st.floats(allow_nan=False, allow_infinity=False).map(repr))
def test_a_number_has_the_bits_that_python_gives_it(cell):
    found = read(cell, width=1)
    assert found.matrix.tobytes() == np.float64(float(cell)).tobytes()
    assert found.whole == [cell.lstrip("-").isdigit()]


@given(st.text("0123456789-+.e, \n\0", max_size=9))
def test_any_text_is_read_whole_or_declined(text):
    rows = [[cell.strip(" ") for cell in line.split(",")] for line in text.split("\n")]
    found = read(text)
    if all(len(row) == 2 and all(re.fullmatch(PLAIN, cell) for cell in row) for row in rows):
        assert found is not None
    if found is not None:
        assert found.matrix.tolist() == [list(map(float, row)) for row in rows]


@pytest.mark.parametrize(
    ("text", "separator"),
    [("1,2.5\n3,4", ","), (" 1 ;\t2.5\n3; 4 ", ";"), ("1\t 2.5\n3\t4", "\t"), ("  1 \t2.5\n3 4  ", " ")],
)
def test_padding_is_no_part_of_a_cell(text, separator):
    found = read(text, separator)
    assert (found.matrix.tolist(), found.whole) == ([[1, 2.5], [3, 4]], [True, False])


@pytest.mark.parametrize(
    "cell", ["", "007", "nan", "inf", "1.", "+1", "0x1", "1e", "1e999", str(2**53 + 1), "1 2", "5µ"]
)
def test_a_cell_that_needs_thought_is_declined(cell):
    assert read(f"1,2\n3,{cell}") is None


@pytest.mark.parametrize(("text", "separator"), [("1,2,3\n4", ","), ("1,2\n", ","), ("1\t\t2", "\t"), ("1-2", " ")])
def test_a_line_of_another_width_is_declined(text, separator):
    assert read(text, separator) is None


def test_pieces_follow_each_other_and_never_overrun_the_matrix():
    pieces = ["1,2\n3,4", "5,6.5"]
    assert number_rows.read(pieces, ",", 2, 9).matrix.tolist() == [[1, 2], [3, 4], [5, 6.5]]
    assert number_rows.read(pieces, ",", 2, 2) is None


def test_an_install_without_the_parser_reads_the_same(files, monkeypatch):
    def columns():
        table = files.source("n,x\n1,0.1\n2,-3e-7\n")
        return [(name, files.plain(entry), entry.dtype) for name, entry in table.items()]

    compiled = columns()
    monkeypatch.setattr(number_rows, "parse", None)
    assert columns() == compiled
