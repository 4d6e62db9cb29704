"""A blank may be a NaN, unless the file shows that its column is filled only now and then."""

import json

import pytest


def table(pattern):
    """`x` is a row that has `val`, and `.` one that leaves it blank."""
    return "step,loss,val\n" + "".join(f"{i},2,{'5' if mark == 'x' else ''}\n" for i, mark in enumerate(pattern))


@pytest.mark.parametrize(
    "pattern", ["x.x.", ".x.x.", "..x..x..", "x..x..xx", "x..x..x.x", "...x", "xx...x...x...x", "x..x....x.x.....x"]
)
def test_a_column_with_a_rhythm(files, pattern):
    files.expect(table(pattern), 9, "passed")


@pytest.mark.parametrize(
    "pattern, line",
    [
        ("xxx..", 5),
        ("xx.x", 4),
        (".xxx", 2),
        ("x.x", 3),
        ("x..", 3),
        ("x.x.x...x.x", 8),
        ("x.x.x..", 8),
        ("....x.x.x", 2),
    ],
)
def test_a_hole_in_the_rhythm(files, pattern, line):
    files.expect(table(pattern), 9, "error", f"line {line}:", "`blanks: nan`")
    files.expect(table(pattern), 9, "passed", blanks="skip")
    files.expect(table(pattern), 9, "failed", "NaN", blanks="nan")
    files.expect(table(pattern), 9, "passed", key="loss")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("step,loss,val\n1,3,\n2,2,\n2,,5\n3,1,\n3,,4\n", id="rows of another writer"),
        pytest.param(
            "step,loss,val\n1,3,\n2,2,\n2,,5\n3,1,\n4,1,\n4,,5\n5,1,\n6,1,4\n", id="a last row with everything"
        ),
        pytest.param("epoch,lr,step,loss,val\n,1,0,,\n0,,0,3,\n,1,1,,\n0,,1,2,\n0,,1,,5\n", id="Lightning"),
        pytest.param("Step,a - l,a - l__MIN,a - l__MAX,b - l\n1,3,3,3,4\n2,2,2,2,3\n3,,,,2\n", id="W&B with ranges"),
        pytest.param("Step,a - loss,b - loss\n1,3,4\n2,2,3\n3,,2\n", id="W&B"),
        pytest.param("a,b\n1,2\n\n3,4\n,\n,\n", id="an empty line, and blank rows at the end"),
    ],
)
def test_blanks_by_design(files, text):
    files.expect(text, 9, "passed")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("step,loss,val\n1,3,\n2,,\n2,,5\n3,1,\n", id="among interleaved rows"),
        pytest.param("step,lr,loss\n1,1,3\n1,1,3\n2,1,2\n2,1,\n", id="on one rank"),
        pytest.param("name,time,error\na,1,\nb,2,\nc,,out of memory\n", id="beside a word"),
        pytest.param(
            "step,loss\n1,3\n2,\n3,\n4,2\n5,\n6,1\n7,\n8,\n9,\n10,\n11,1\n", id="in rows that hold nothing else"
        ),
        pytest.param('loss\n3\n2\n""\n', id="in a lone column"),
        pytest.param('""\n3\n2\n', id="without a header"),
    ],
)
def test_a_blank_that_nothing_explains(files, text):
    files.expect(text, 9, "error", "`blanks: nan`")


def test_null_in_records(files):
    lines = "\n".join(json.dumps({"step": i, "loss": loss}) for i, loss in enumerate([3, 2, None]))
    files.expect(lines, 9, "error", "record 3", "`blanks: nan`", name="a.jsonl")
    files.expect(lines.replace(', "loss": null', ""), 9, "passed", name="a.jsonl")


@pytest.mark.parametrize("text", ["[1, null]", '{"1": 2, "2": null}'])
def test_null_in_a_list_or_series(files, text):
    files.expect(text, 9, "error", "`blanks: nan`", name="a.json")
    files.expect(text, 9, "failed", name="a.json", blanks="nan")
    files.expect(text, 9, "passed", name="a.json", blanks="skip")


@pytest.mark.parametrize("cell", ["", "N/A"])
def test_a_column_with_no_value_is_unchecked(files, cell):
    text = f"step,lr,loss\n1,1,{cell}\n2,1,{cell}\n"
    files.expect(text, 9, "unchecked", "`loss` is", "`!loss`")
    files.expect(text, 9, "passed", keys=["!loss"])
    files.expect(text, 9, "passed", key="lr")
    files.expect(text, 9, "error", "in every row", key="loss")


def test_a_wholly_blank_column_under_the_key(files):
    files.expect("a,b\n1,\n", 9, "failed", blanks="nan")
    files.expect("a,b\n1,\n", 9, "passed", blanks="skip")


def test_blanks_never_make_rows_slide(files):
    files.expect("i,v\n1,5\n2,\n3,7\n", "i,v\n1,5\n2,7\n3,\n", "failed", "row 2 is blank in actual", blanks="skip")


def test_a_matrix_cannot_skip_a_blank(files):
    files.expect("1,2\n3,\n5,6\n", 9, "error", "line 2", blanks="skip")
    assert files.text("a.csv", "1,2\n3,\n5,6\n", blanks="nan") == [[1, 2], [3, "nan"], [5, 6]]
