"""Spoil any one value of any table or container, and the result is red or `unchecked`. Save it another way, and it is clean."""

import io
import json
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

quick = settings(max_examples=60, suppress_health_check=list(HealthCheck))
LIMIT = 100


@dataclass
class Style:
    separator: str = ","
    end: str = "\n"
    title: str = ""
    quoted: bool = False
    units: bool = False
    header_again: bool = False
    spelling: str = "{}"


styles = st.builds(
    Style,
    st.sampled_from([",", ", ", ";", "\t", "|", "  "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "# made by a solver, 2 ranks"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["{}", "{:.4e}", "{:+}", "tensor({})"]),
)


@st.composite
def tables(draw):
    """Names and rows. The values are the floats, and a first column may hold steps or labels."""
    first, width = draw(st.sampled_from(["step", "name", None])), draw(st.integers(1, 3))
    value = st.integers(1, 399).map(lambda n: n / 8)
    rows = draw(st.lists(st.lists(value, min_size=width, max_size=width), min_size=2, max_size=6))
    names = ["loss", "acc", "norm"][:width]
    if first:
        return [first, *names], [[i if first == "step" else f"case_{i}", *row] for i, row in enumerate(rows)]
    return names, rows


def as_csv(names, rows, style):
    def line(cells):
        shown = [style.spelling.format(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        return style.separator.join(f'"{cell}"' if style.quoted or shown == [""] else cell for cell in shown)

    lines = [style.title, line(names), *map(line, rows)]
    if style.header_again:
        lines.insert(3, line(names))
    if style.units:
        lines.insert(2, line(["[-]"] * len(names)))
    return style.end.join(lines) + style.end


def as_json(names, rows, layout):
    records = [{name: None if cell == "" else cell for name, cell in zip(names, row, strict=True)} for row in rows]
    if layout == "lines":
        return "".join(json.dumps(record) + "\n" for record in records)
    return json.dumps(records if layout == "records" else {name: [r[name] for r in records] for name in names})


def spoil(rows, data, cells):
    row = data.draw(st.integers(0, len(rows) - 1))
    column = data.draw(st.sampled_from([c for c, cell in enumerate(rows[row]) if isinstance(cell, float)]))
    spoilt = [list(row) for row in rows]
    spoilt[row][column] = data.draw(st.sampled_from(cells))
    return spoilt


NOT_FINE = [float("nan"), float("inf"), 1e9, "NaN", "-nan(ind)", "tensor(nan)", "N/A", "*****", "7.0000+150", "9e9j"]
layouts = st.sampled_from(["lines", "records", "lists"])


@quick
@given(tables(), styles)
def test_a_table_saved_another_way(files, table, style):
    files.expect(as_csv(*table, style), as_csv(*table, Style()), "passed", tolerance={"atol": 1e-3})


@quick
@given(tables(), styles, st.data())
def test_a_spoilt_cell(files, table, style, data):
    names, rows = table
    text = as_csv(names, spoil(rows, data, [*NOT_FINE, ""]), style)
    assert files.verdict(text, as_csv(*table, style))[0] != "passed"
    assert files.verdict(text, LIMIT)[0] != "passed"


@quick
@given(tables(), styles, st.data())
def test_a_spoilt_cell_without_a_header(files, table, style, data):
    rows = [[cell for cell in row if isinstance(cell, float)] for row in table[1]]
    lines = as_csv(["x"], spoil(rows, data, NOT_FINE), replace(style, units=False, header_again=False, title=""))
    assert files.verdict(style.end.join(lines.split(style.end)[2:]), LIMIT)[0] != "passed"


@quick
@given(tables(), layouts, st.data())
def test_a_spoilt_item_of_json(files, table, layout, data):
    names, rows = table
    name, text = (
        "a.jsonl" if layout == "lines" else "a.json",
        as_json(names, spoil(rows, data, [*NOT_FINE, ""]), layout),
    )
    files.expect(as_json(*table, layout), LIMIT, "passed", name=name)
    assert files.verdict(text, as_json(*table, layout), name)[0] != "passed"
    assert files.verdict(text, LIMIT, name)[0] != "passed"


@quick
@given(tables(), st.sampled_from(["csv", "jsonl"]), st.data())
def test_a_cut_table(files, table, kind, data):
    whole = as_csv(*table, Style(spelling="{:.3f}1")) if kind == "csv" else as_json(*table, "lines")
    cut = whole[: data.draw(st.integers(0, len(whole) - 2))]
    assert files.verdict(cut, whole, f"a.{kind}", {"atol": 0})[0] != "passed"


@quick
@given(tables(), st.sampled_from([",", ", ", ";", "\t", "  "]), st.sampled_from(["{}", "{:.0f}", "{:.4e}"]), st.data())
def test_the_quick_way_gives_what_the_careful_way_does(files, table, separator, spelling, data):
    rows = spoil(table[1], data, [1.5, 2**53 + 1, 2**63, "1e999", "", "nan", "007", "1,5", "true", "[1]"])
    text = as_csv(table[0], rows, Style(separator, spelling=spelling))

    def outcome():
        try:
            entries = [getattr(entry, "values", entry) for _, entry in files.source(text).items()]
        except ValueError as error:
            return error.problem
        return [(files.plain(entry), entry.dtype, entry.traits.half_units.whole().tolist()) for entry in entries]

    quickly = outcome()
    with (
        mock.patch("verifier.formats.tables.body.regular", return_value=None),
        mock.patch("verifier.formats.tables.cells.decoded", return_value=None),
    ):
        assert outcome() == quickly


@quick
@given(tables(), st.sampled_from(["", "saved", "12:30"]), st.data())
def test_the_quick_way_for_records_gives_what_the_careful_way_does(files, table, note, data):
    rows = spoil(table[1], data, [1.5, 7, 2**53 + 1, 2**63, 1e-7, float("nan"), None, "2.5", True, [1]])
    records = [dict(zip(table[0], row, strict=True)) | ({"note": note} if note else {}) for row in rows]
    text = "".join(json.dumps(record) + "\n" for record in records)

    def outcome():
        try:
            bundle = files.source(text, "a.jsonl")
            entries = [getattr(entry, "values", entry) for _, entry in bundle.items()]
        except ValueError as error:
            return error.problem
        return bundle.remainder, [(files.plain(e), e.dtype, e.traits.half_units.whole().tolist()) for e in entries]

    quickly = outcome()
    with (
        mock.patch("verifier.formats.json_records.regular_columns", return_value=None),
        mock.patch("verifier.formats.json_records.flat_records", return_value=None),
    ):
        assert outcome() == quickly


def as_container(kind, arrays):
    file = io.BytesIO()
    if kind == "safetensors":
        return pytest.importorskip("safetensors.numpy").save(arrays)
    if kind == "h5":
        with pytest.importorskip("h5py").File(file, "w") as out:
            out.update(arrays)
    elif kind == "npy":
        np.save(file, np.array([tuple(arrays.values())], [(name, a.dtype, a.shape) for name, a in arrays.items()]))
    else:
        (np.savez if kind == "npz" else np.savez_compressed)(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["npy", "npz", "packed.npz", "safetensors", "h5"])
@settings(quick, max_examples=15)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.data())
def test_a_spoilt_or_cut_container(files, kind, sizes, data):
    arrays = {f"w{i}": np.ones(size) for i, size in enumerate(sizes)}
    whole, name = as_container(kind, arrays), f"a.{kind}"
    files.expect(whole, whole, "passed", name=name)
    assert files.verdict(whole[: data.draw(st.integers(0, len(whole) - 1))], whole, name)[0] == "error"
    array = arrays[data.draw(st.sampled_from(list(arrays)))]
    array[data.draw(st.integers(0, len(array) - 1))] = data.draw(st.sampled_from([np.nan, 1e9]))
    assert files.verdict(as_container(kind, arrays), whole, name)[0] == "failed"
