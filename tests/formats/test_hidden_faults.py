"""Files that hide a wrong result from a comparison of their numbers, each beside a healthy one."""

from decimal import Decimal

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from project import kinds

import verifier
from verifier.judging.judge import judge
from verifier.judging.status import Demands, conclude
from verifier.numerics.comparison import Comparison

BIG = 1_700_000_000_000_000_000


def judged(files, actual, expected, **tolerance):
    return verifier.compare(files.load(actual), files.load(expected), **tolerance)


@pytest.mark.parametrize(
    "actual, expected",
    [
        ("2026-03-01 10:00:07", "2026-02-11 16:41:00"),
        ("2026-03-01T10:00:07.123Z", "2026-02-11T16:41:00+01:00"),
        ("Sun Mar  1 10:00:07 2026", "Wed Feb 11 16:41:00 CET 2026"),
        ("01.03.2026", "11/02/2026 4:41 PM"),
        ("1 March 2026", "11-Feb-26"),
        ("started 10:00", "started 16:41"),
    ],
)
def test_dates_and_clock_times_are_only_a_note(files, actual, expected):
    result = judged(files, *(files.write("a.csv", f"when,loss\n{cell},0.5\n") for cell in (actual, expected)))
    assert result.passed and "only in dates or clock times" in result.notes[0]


@pytest.mark.parametrize(
    "actual, expected",
    [("500 J", "1 J"), ("1:10", "1:20"), ("v1.2.3", "v1.2.4"), ("failed 10:00", "ok 10:00"), ("never", "2026-03-01")],
)
def test_other_text_that_differs(files, actual, expected):
    files.expect(f"what,loss\n{actual},0.5\n", f"what,loss\n{expected},0.5\n", "unchecked", "`!what`")


@pytest.mark.parametrize("cell", ["nanK", "-infeV", "NaNx", "***** K", "E=*****"])
def test_a_failed_number_in_both_tables(files, cell):
    files.expect(*[f"i,T\n1,300K\n2,{cell}\n"] * 2, "unchecked", cell)


@pytest.mark.parametrize("cell", ["nano", "Nancy", "info", "inflow", "300K", "3 layers", "gpt-125m", "2x"])
def test_a_word_in_both_tables_and_under_bounds(files, cell):
    files.expect(*[f"i,T\n1,{cell}\n"] * 2, "passed")
    files.expect(f"i,T\n1,{cell}\n", 9, "passed")


@pytest.mark.parametrize("cell", ["500 J", "1.5x", "-76.4eV"])
def test_a_quantity_that_nothing_is_held_to(files, cell):
    files.expect(f"i,E\n1,{cell}\n", 9, "unchecked", cell)


@pytest.mark.parametrize(
    "line",
    [
        "step 1 E *****",
        "E=***** T=3",
        "T 300 nanK",
        "***** 2.5",
        "E -1.#IND00",
        "1.0\n*****\n2.0",
        "1.0*****",
        "atoms **",
        "E =\n*****",
    ],
)
def test_a_failed_number_in_both_texts(files, line):
    files.expect(*[f"n 3\n{line}\n"] * 2, "unchecked", "`ignore`", name="a.out", format="text")


@pytest.mark.parametrize(
    "line",
    [
        "*" * 60,
        "Title\n*****",
        "***** Running step 3 *****",
        " *** WARNING: 3 atoms",
        "x ** 2 nano info",
        "** note **",
        "# ****",
    ],
)
def test_stars_that_decorate(files, line):
    files.expect(*[f"n 3\n{line}\n"] * 2, "passed", name="a.out", format="text")


def test_ignore_settles_a_failed_number(files):
    files.expect(*["n 3\nkey *****\n"] * 2, "passed", name="a.out", format="text", tolerance={"ignore": "key .*"})


@pytest.mark.parametrize(
    "text",
    ["u,v\n1,2\n,\n3,4\n", "u,v\n,\n1,2\n3,4\n", "1;2\n;\n3;4\n", "u\tv\n1\t2\n\t\n3\t4\n", 'u,v\n1,2\n"",""\n3,4\n'],
)
def test_a_row_of_blank_cells(files, text):
    files.expect(text, 9, "error", "blanks: nan")
    files.expect(text, 9, "error", "blanks: nan", reduce="max")
    files.expect(text, 9, "failed", "NaN", blanks="nan")
    files.expect(text, 9, "passed", blanks="skip")


def test_an_expected_table_says_how_many_rows_there_are(files):
    files.expect("u,v\n1,2\n,\n3,4\n", "u,v\n1,2\n3,4\n", "passed")


@pytest.mark.parametrize(
    "actual, expected, status",
    [
        ("0.412345 2.51234", "0 2.51234", "failed"),
        ("0 2.51234", "0.412345 2.51234", "failed"),
        ("1.31234 2.51234", "1 2.51234", "failed"),
        ("120.312 2.51234", "120 2.51234", "failed"),
        ("1.41234e-05 0.00251234", "1e-05 0.00251234", "failed"),
        ("0.412345", "0", "failed"),
        ("0.00000 2.51234", "0 2.51234", "passed"),
        ("1.000004 2.512341", "1 2.51234", "passed"),
        ("1.00004 123.45671", "1 123.4567", "passed"),
        ("148.3", "148", "passed"),
        ("1.41234e-05 2.51234", "1e-05 2.51234", "failed"),
        ("2.54123 1.23456 7.65432", "2.5 1.23456 7.65432", "failed"),
        ("2.50001 1.23456 7.65432", "2.5 1.23456 7.65432", "passed"),
        ("2.6 1.23456", "2.5 1.23456", "passed"),
        ("2.54123 1.23456", "2.50 1.23456", "failed"),
        ("2.50123 1.23456", "2.50 1.23456", "passed"),
        ("2.54123 1.21234", "2.5 1.2", "passed"),
    ],
)
@pytest.mark.parametrize("form", ["text", "csv"])
def test_printed_where_zeros_were_dropped(files, actual, expected, status, form):
    sides = (text.replace(" ", "\n") + "\n" for text in (actual, expected))
    files.expect(*sides, status, tolerance={"preset": "printed"}, format=form)


def save_labels(path, labels):
    entries = {"score": np.ones(2)} | ({"labels": labels} if labels else {})
    if path.suffix == ".npz":
        np.savez(path, **entries)
    elif path.suffix == ".npy":
        np.save(path, np.rec.fromarrays(list(entries.values()), names=list(entries)))
    elif path.suffix == ".pt":
        torch.save(entries | {"score": torch.ones(2)}, path)
    else:
        with h5py.File(path, "w") as file:
            file.update(entries)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".h5", ".pt"])
def test_text_in_a_binary_file(files, suffix):
    golden = save_labels(files.root / f"e{suffix}", ["cat", "dog"])
    same, swapped, lost = (
        save_labels(files.root / f"{i}{suffix}", labels)
        for i, labels in enumerate([["cat", "dog"], ["dog", "cat"], []])
    )
    assert judged(files, same, golden).passed
    assert kinds(judged(files, swapped, golden)) == kinds(judged(files, lost, golden)) == {"unchecked"}
    assert judged(files, same, lost).passed  # as against a golden that keeps no text


def with_attributes(path, own=(), **of_the_file):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["g/u"] = [1.0, 2.0]
            file.attrs.update(of_the_file), file["g/u"].attrs.update(own)
    else:
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("x", 2)
            file.createVariable("g/u", "f8", "x")[:] = [1.0, 2.0]
            file.setncatts(of_the_file), file["g/u"].setncatts(dict(own))
    return path


@pytest.mark.parametrize("suffix", [".h5", ".nc"])
@pytest.mark.parametrize(
    "actual, expected, words",
    [
        ({"energy": 9.9}, {"energy": 1.0}, "the attribute `:energy` differs"),
        ({"energy": np.nan}, {"energy": np.nan}, "NaN"),
        ({}, {"energy": 1.0}, "only in expected"),
        ({"own": {"dt": [1, 2]}}, {"own": {"dt": [1, 3]}}, "`g/u:dt`"),
        ({"own": {"units": "K"}}, {"own": {"units": "degC"}}, "`degC`"),
        ({"own": {"calendar": "noleap"}}, {}, "`noleap`"),
        ({"energy": 1 + 1e-9, "history": "now"}, {"energy": 1.0, "history": "then"}, None),
        ({"own": {"calendar": "gregorian"}}, {"own": {"calendar": "standard"}}, None),
    ],
)
def test_attributes(files, suffix, actual, expected, words):
    sides = with_attributes(files.root / f"a{suffix}", **actual), with_attributes(files.root / f"e{suffix}", **expected)
    result = judged(files, *sides)
    told = " ".join([result.message, *(finding.text for finding in result.findings)])
    assert result.passed if words is None else not result.passed and words in told


@pytest.mark.parametrize(
    "check, status",
    [
        ("actual: {file: a.h5, key: g/u}, expected: {file: e.h5, key: g/u}", "failed"),
        ("actual: {file: a.h5, keys: [g/u]}, expected: {file: e.h5, keys: [g/u]}", "failed"),
        ("actual: {file: a.h5, keys: ['!*:dt']}, expected: {file: e.h5, keys: ['!*:dt']}", "passed"),
        ("actual: a.h5, expected: e.h5, tolerance: {per_key: {'*:dt': {atol: 10}}}", "passed"),
        ("actual: a.h5, expected: [1, 2]", "passed"),
        ("actual: a.h5, bounds: {max: 2}", "passed"),
        ("actual: {file: a.h5, key: 'g/u:dt'}, bounds: {max: 2}", "failed"),
    ],
)
def test_attributes_follow_the_specs_keys(project, check, status):
    for name, dt in (("a.h5", 9.0), ("e.h5", 8.0)):
        with_attributes(project.root / name, {"dt": dt})
    project.expect(check, status)


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(lambda n: [100_000_000 + n, 5], id="int64"),
        pytest.param(lambda n: [BIG + n, 5], id="beyond float64"),
        pytest.param(lambda n: pd.array([BIG + n, None], "Int64"), id="with NA"),
        pytest.param(lambda n: [BIG**2 // 10**8 + n, 5], id="beyond int64"),
        pytest.param(lambda n: [Decimal("1234567890123456.78") + Decimal(n) / 100, Decimal(5)], id="decimal"),
    ],
)
def test_whole_numbers_beside_floats_in_a_frame(column):
    frame = pd.DataFrame({"id": column(0), "v": [0.5, 0.25]})
    assert verifier.compare(frame.assign(v=frame.v + 1e-9)[::-1], frame, nan="equal").passed
    assert verifier.compare(frame.assign(id=column(1))[::-1], frame, nan="equal").mismatches == 1


def test_a_decimal_meets_the_float_that_was_computed_for_it():
    assert verifier.compare(pd.Series([Decimal("0.30")]), pd.Series([0.1 + 0.2])).passed
    assert verifier.compare(pd.Series([Decimal("0.1")]), pd.Series([0.1]), preset="exact").passed


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(lambda n: pa.array([Decimal(BIG + n), None], pa.decimal128(38, 0)), id="decimal"),
        pytest.param(lambda n: pa.array([BIG + n, None]), id="with a null"),
        pytest.param(lambda n: pa.array([100_000_000 + n, None]), id="small, with a null"),
        pytest.param(
            lambda n: pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(4).reshape(2, 2, 4) + n), id="tensor"
        ),
    ],
)
def test_parquet_columns_are_exact(files, column):
    for name, n, steps in (("a", 0, [1, 2]), ("b", 1, [1, 2]), ("e", 0, [1, 2])):
        pq.write_table(pa.table({"step": steps, "v": column(n)}), files.root / f"{name}.parquet")
    assert judged(files, files.root / "a.parquet", files.root / "e.parquet").passed
    assert judged(files, files.root / "b.parquet", files.root / "e.parquet").mismatches


def test_a_tensor_column_keeps_the_order_of_its_axes(files):
    tensors = np.arange(24.0).reshape(2, 3, 4).transpose(0, 2, 1)
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)
    pq.write_table(pa.table({"v": column}), files.root / "a.parquet")
    assert files.read(files.root / "a.parquet") == {"v": tensors.tolist()}


def test_parquets_checksums_hold(files):
    path, keys = files.root / "a.parquet", {"compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"v": np.ones(1000)}), path, write_page_checksum=True, **keys)
    data = bytearray(path.read_bytes())
    data[4000] ^= 1
    path.write_bytes(data)
    assert "damaged" in files.refusal(path)


def test_whole_numbers_beside_missing_ones_in_netcdf(files):
    for name, n in (("a", 0), ("b", 1), ("e", 0)):
        with netCDF4.Dataset(files.root / f"{name}.nc", "w") as file:
            file.createDimension("x", 2)
            file.createVariable("id", "i8", "x", fill_value=-1)[:] = np.ma.masked_equal([BIG + n, -1], -1)
    assert judged(files, files.root / "a.nc", files.root / "e.nc").passed
    assert judged(files, files.root / "b.nc", files.root / "e.nc").mismatches == 1


@pytest.mark.parametrize("name, passes", [(".zarray", False), (".state/n", False), (".git/HEAD", True), ("._y", True)])
def test_hidden_files(project, files, name, passes):
    for side, number in (("out", 1), ("ref", 2)):
        project.write(f"{side}/y.json", "[1]"), project.write(f"{side}/{name}", f"n {number}\n")
    assert judged(files, project.root / "out", project.root / "ref").passed is passes


@pytest.mark.parametrize("accuracy, passes", [(0.9, True), (0.1, False)])
def test_the_text_files_beside_a_checkpoint(project, files, accuracy, passes):
    from safetensors.numpy import save_file

    for side, value in (("out", accuracy), ("ref", 0.9)):
        project.write(f"{side}/results.json", f'{{"accuracy": {value}}}')
        save_file({"w": np.ones(2)}, project.root / side / "model.safetensors")
    assert judged(files, project.root / "out", project.root / "ref").passed is passes


@pytest.mark.parametrize("form", ["f4", "i2"])
@pytest.mark.parametrize(
    "keys, values, status",
    [
        pytest.param({"valid_max": 400}, [3, 900], "unchecked", id="out of range"),
        pytest.param({}, [3], "unchecked", id="never written"),
        pytest.param({"missing_value": -9, "scale_factor": 0.5}, np.ma.masked_equal([3, 0], 0), "passed", id="marked"),
    ],
)
def test_what_netcdf_masks_with_no_mark(files, form, keys, values, status):
    with netCDF4.Dataset(files.root / "a.nc", "w") as file:
        file.createDimension("x", 2)
        variable = file.createVariable("t", form, "x")
        variable.setncatts(
            {key: np.array(value, form if key != "scale_factor" else "f8") for key, value in keys.items()}
        )
        variable[: len(values)] = values
    sides = [files.load(files.root / "a.nc", blanks=blanks) for blanks in (None, "skip")]
    found = [conclude(judge(Comparison(side, bounds={"max": 9})), Demands()) for side in sides]
    assert kinds(found[0]) == ({"unchecked"} if status == "unchecked" else set()) and found[1].passed
