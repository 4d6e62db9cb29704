"""netCDF, Parquet, MATLAB's files and Fortran's records, each written by its own library or compiler."""

import shutil
import struct
import subprocess
import sys
from decimal import Decimal

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from verifier.formats import netcdf

VERSIONS = ["NETCDF3_CLASSIC", "NETCDF4"]


def write_netcdf(path, values, version="NETCDF4", dtype="i2", **attributes):
    with netCDF4.Dataset(path, "w", format=version) as file:
        file.createDimension("x", len(values))
        variable = file.createVariable("t", dtype, "x", fill_value=-32000)
        variable.setncatts(attributes)
        variable[:] = np.ma.masked_equal(values, 0)
    return path


@pytest.mark.parametrize("version", VERSIONS)
def test_netcdf_is_unpacked_and_its_fill_values_are_missing(files, tmp_path, version):
    values = files.load(write_netcdf(tmp_path / "a.nc", [210.5, 0], version, scale_factor=0.5, add_offset=200.0))["t"]
    assert files.plain(values) == [210.5, "nan"] and values.traits.missing.whole().tolist() == [False, True]


@pytest.mark.parametrize("actual, status", [([1, 0], "passed"), ([0, 0], "failed"), ([1, 2], "failed")])
def test_missing_values_match_only_each_other(project, actual, status):
    write_netcdf(project.root / "a.nc", actual)
    write_netcdf(project.root / "e.nc", [1, 0])
    project.expect("actual: a.nc, expected: e.nc", status)


def test_missing_values_stay_out_of_statistics(project):
    write_netcdf(project.root / "a.nc", [2, 0, 4])
    project.expect("actual: {file: a.nc, key: t, reduce: mean}, expected: 3", "passed")


def test_whole_numbers_beside_a_missing_value_must_be_equal(project):
    write_netcdf(project.root / "a.nc", [10**8 + 1, 0], dtype="i4")
    write_netcdf(project.root / "e.nc", [10**8, 0], dtype="i4")
    project.expect("actual: a.nc, expected: e.nc", "failed")


def test_whole_numbers_beside_a_null_must_be_equal(project):
    write_parquet(project.root / "a.parquet", n=[10**8 + 1, None])
    write_parquet(project.root / "e.parquet", n=[10**8, None])
    project.expect("actual: a.parquet, expected: e.parquet", "failed")


@pytest.mark.parametrize("keys", ["", ", key: t"], ids=["whole file", "one variable"])
def test_netcdf_units_that_differ_are_unchecked(project, keys):
    write_netcdf(project.root / "a.nc", [1], units="K")
    write_netcdf(project.root / "e.nc", [1], units="degC")
    project.expect(f"actual: {{file: a.nc{keys}}}, expected: {{file: e.nc{keys}}}", "failed", "unchecked", ":units")


@pytest.mark.parametrize(
    "keys, outcome",
    [
        ("", ["failed", "unchecked", "`blanks`"]),
        (", blanks: nan", ["failed", "NaN or inf"]),
        (", blanks: skip", ["passed"]),
    ],
    ids=["not stated", "nan", "skip"],
)
def test_where_nan_is_the_fill_value_a_missing_value_may_be_a_nan(project, keys, outcome):
    with netCDF4.Dataset(project.root / "a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("t", "f8", "x", fill_value=np.nan)[:] = [1, np.nan]
    project.expect(f"actual: {{file: a.nc{keys}}}, bounds: {{max: 2}}, strict: true", *outcome)


def test_netcdf_groups_scalars_and_text(files, tmp_path):
    with netCDF4.Dataset(tmp_path / "wrfout_d01", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("n", "i8")[...] = 2**60 + 1
        file.createGroup("g").createVariable("u", "f4", ("x", "x"))[:] = [[1, 2], [3, 4]]
        file.createVariable("name", "S1", "x")[:] = np.array([b"o", b"k"])
    bundle = files.load(tmp_path / "wrfout_d01")
    assert files.plain(bundle) == {"n": 2**60 + 1, "g/u": [[1, 2], [3, 4]]}
    assert bundle.remainder.texts == {"name": ["ok"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_netcdf_that_is_cut_short(files, tmp_path, version):
    whole = write_netcdf(tmp_path / "a.nc", np.arange(1, 3000), version).read_bytes()
    assert (
        "Did its writer finish" in (message := files.refusal(files.write("a.nc", whole[:-8]))) or "cut short" in message
    )


@pytest.fixture
def without_netcdf4(monkeypatch):
    real = netcdf.find_spec
    monkeypatch.setattr(netcdf, "find_spec", lambda name: None if name == "netCDF4" else real(name))
    monkeypatch.setitem(sys.modules, "netCDF4", None)


def test_without_its_library_plain_netcdf_reads_as_hdf5(files, tmp_path, without_netcdf4):
    assert files.read(write_netcdf(tmp_path / "a.nc", [1, 2]))["t"] == [1, 2]


@pytest.mark.parametrize(
    "values, attributes", [([1, 0], {}), ([1, 2], {"scale_factor": 0.5})], ids=["missing", "packed"]
)
def test_without_its_library_other_netcdf_is_refused(files, tmp_path, without_netcdf4, values, attributes):
    assert "Install netCDF4" in files.refusal(write_netcdf(tmp_path / "a.nc", values, **attributes))


def write_parquet(path, **columns):
    pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=2)
    return path


def test_parquet_columns_across_row_groups(files, tmp_path):
    path = write_parquet(
        tmp_path / "a.parquet",
        n=[1, None, 3],
        price=[Decimal("1.5")] * 3,
        flag=[True, False, True],
        vector=[[1.0, 2.0]] * 3,
        point=[{"x": 7}] * 3,
        name=list("abc"),
    )
    bundle = files.load(path)
    numbers = {"n": [1, "nan", 3], "price": [1.5] * 3, "flag": [1, 0, 1], "vector": [[1, 2]] * 3, "point/x": [7] * 3}
    assert files.plain(bundle) == numbers and bundle.remainder.texts == {"name": list("abc")}
    assert bundle["n"].traits.missing.read(1, 3).tolist() == [True, False]


def test_parquet_steps(files, tmp_path):
    assert files.read(write_parquet(tmp_path / "a.parquet", step=[5, 9], u=[2.5, 1.5])) == {"u": [(5, 2.5), (9, 1.5)]}


def test_parquet_rows_are_joined_by_labels(project):
    write_parquet(project.root / "a.parquet", name=["mass", "energy"], u=[1.0, 2.0])
    write_parquet(project.root / "e.parquet", name=["energy", "mass"], u=[2.0, 1.0])
    project.expect("actual: {file: a.parquet, labels: name}, expected: {file: e.parquet, labels: name}", "passed")


@pytest.mark.parametrize("keys, status", [("", "failed"), (", blanks: nan", "failed"), (", blanks: skip", "passed")])
def test_a_null_that_pandas_wrote_may_be_a_nan(project, keys, status):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame({"loss": [2.5, np.nan]}).to_parquet(project.root / "a.parquet")
    project.expect(f"actual: {{file: a.parquet{keys}}}, bounds: {{max: 3}}, strict: true", status)


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param(lambda value, unit: {"time": [value], "time_unit": [unit]}, id="a-column-of-units"),
        pytest.param(lambda value, unit: {"time": pa.array([value], pa.duration(unit))}, id="a-duration"),
    ],
)
@pytest.mark.parametrize(
    "keys, outcome", [("", ["error", "actual is in ms"]), (", unit: us", ["passed"])], ids=["as stored", "converted"]
)
def test_parquet_units(project, columns, keys, outcome):
    write_parquet(project.root / "a.parquet", **columns(5, "ms"))
    write_parquet(project.root / "e.parquet", **columns(5000, "us"))
    project.expect(f"actual: {{file: a.parquet{keys}}}, expected: e.parquet, strict: true", *outcome)


def test_parquet_rows_in_another_order_need_labels(project):
    write_parquet(project.root / "a.parquet", name=["mass", "energy"], value=[1.0, 2.0])
    write_parquet(project.root / "e.parquet", name=["energy", "mass"], value=[1.0, 2.0])
    project.expect("actual: a.parquet, expected: e.parquet", "error", "`labels: name`")


def test_parquet_lists_of_several_lengths(files, tmp_path):
    assert "`keys`" in files.refusal(write_parquet(tmp_path / "a.parquet", u=[[1], [2], [3, 4]]))


def test_parquet_that_is_cut_short(files, tmp_path):
    whole = write_parquet(tmp_path / "a.parquet", u=[1.0]).read_bytes()
    assert "cut short" in files.refusal(files.write("a.parquet", whole[:-9]))


GRID = np.arange(6.0).reshape(2, 3)


def test_matlab_version_5(files, tmp_path):
    cells = np.array([GRID, "text"], object)
    variables = {"u": GRID, "z": 1 + 2j, "s": {"x": 4}, "c": cells, "m": scipy.sparse.csc_array(GRID)}
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=True)
    bundle, grid = files.load(tmp_path / "a.mat"), GRID.tolist()
    assert files.plain(bundle) == {"u": grid, "z": [[1 + 2j]], "s/x": [[4]], "c/0": grid, "m": grid}
    assert bundle.remainder.texts == {"c/1": ["text"]}


def write_version_7_3(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, (kind, values) in variables.items():
            file.create_dataset(name, data=values.T).attrs["MATLAB_class"] = np.bytes_(kind)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_matlab_version_7_3_has_matlabs_axes(files, tmp_path):
    cube, pair = np.arange(24.0).reshape(2, 3, 4), np.array([[(1, 2)]], [("real", "f8"), ("imag", "f8")])
    bundle = files.load(write_version_7_3(tmp_path / "a.mat", u=("double", cube), z=("double", pair)))
    assert files.plain(bundle) == {"u": cube.tolist(), "z": [[1 + 2j]]}
    assert bundle["u"].read(5, 7).tolist() == [5, 6]


def test_a_matlab_object_is_refused(files, tmp_path):
    assert "only MATLAB" in files.refusal(write_version_7_3(tmp_path / "a.mat", t=("table", np.uint32([[1, 2]]))))


def test_matlab_that_is_cut_short(files, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"u": np.ones(99)})
    assert "cut short" in files.refusal(files.write("a.mat", (tmp_path / "a.mat").read_bytes()[:-9]))


PROGRAM = """
real(8) :: u(2, 3)
u = reshape([0, 3, 1, 4, 2, 5], [2, 3])
open(10, file="u.bin", form="unformatted")
write(10) 1.5d0
write(10)
write(10) u
end
"""


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
@pytest.mark.parametrize(
    "flag, order",
    [("-O0", None), ("-fconvert=big-endian", "big"), ("-frecord-marker=8", None), ("-fmax-subrecord-length=20", None)],
)
def test_records_that_gfortran_wrote(files, flag, order):
    folder = files.write("write.f90", PROGRAM).parent
    subprocess.run(f"gfortran {flag} write.f90 && ./a.out", shell=True, cwd=folder, check=True)
    keys = {"format": "fortran", "dtype": "float64", "byte_order": order}
    assert files.read(folder / "u.bin", **keys) == {"0": [1.5], "2": [0, 3, 1, 4, 2, 5]}
    assert files.plain(files.load(folder / "u.bin", **keys, shape=(2, 3))["2"]) == GRID.tolist()


def records(*arrays, marker="<i"):
    return b"".join(struct.pack(marker, a.nbytes) + a.tobytes() + struct.pack(marker, a.nbytes) for a in arrays)


@pytest.mark.parametrize(
    "content, words",
    [
        pytest.param(records(GRID, marker=">i"), "`byte_order: big`", id="other-byte-order"),
        pytest.param(records(GRID, GRID)[:-9], "past the end", id="cut-short"),
        pytest.param(records(np.int32([3]), GRID), "`keys`", id="another-dtype"),
        pytest.param(np.ones(9).tobytes(), "`format: raw`", id="no-markers"),
    ],
)
def test_records_that_are_refused(files, content, words):
    assert words in files.refusal(files.write("u.bin", content), format="fortran", dtype="float64")


@pytest.mark.parametrize(
    "content, status", [(records(GRID), "failed"), (bytes(64), "passed")], ids=["records", "zeros"]
)
def test_a_raw_file_that_looks_like_records_is_a_warning(project, content, status):
    (project.root / "u.bin").write_bytes(content)
    project.expect("actual: {file: u.bin, dtype: float64}, bounds: {}, strict: true", status)
