import numpy as np
import pytest

h5py = pytest.importorskip("h5py")


def test_datasets(files):
    with h5py.File(files.root / "a.h5", "w") as file:
        file.create_dataset("g/x", data=np.arange(6, dtype=">f4").reshape(2, 3), compression="gzip")
        file["n"], file["name"], file["rows"] = 3, "run", np.array([(1, 2.5)], [("i", "i4"), ("v", "f8")])
    assert files.read(files.root / "a.h5") == {"g/x": [[0, 1, 2], [3, 4, 5]], "n": 3, "rows/i": [1], "rows/v": [2.5]}
    assert files.notes[0].endswith(": name")
    assert "cut short" in files.refusal(files.write("a.h5", (files.root / "a.h5").read_bytes()[:-100]))


def test_links_are_followed(files):
    with h5py.File(files.root / "b.h5", "w") as file:
        file["a"] = [2]
    with h5py.File(files.root / "a.h5", "w") as file:
        file["g/a"] = [1]
        file["hard"], file["soft"], file["g/loop"] = file["g/a"], h5py.SoftLink("/g"), h5py.SoftLink("/")
        file["outside"] = h5py.ExternalLink("b.h5", "/a")
    assert files.read(files.root / "a.h5") == {"g/a": [1], "hard": [1], "outside": [2], "soft/a": [1]}


def add_virtual(file, source):
    layout = h5py.VirtualLayout((2,), "f8")
    layout[:] = h5py.VirtualSource(*source, (2,))
    file.create_virtual_dataset("x", layout)


def add_ragged(file):
    file.create_dataset("x", (1,), h5py.vlen_dtype("f8"))[0] = [1.0, 2.0]


UNREADABLE = {
    "dangling link": (lambda file: file.update(x=h5py.SoftLink("/gone")), "leads nowhere"),
    "circular link": (lambda file: file.update(x=h5py.SoftLink("/x")), "leads nowhere"),
    "lost file": (lambda file: file.update(x=h5py.ExternalLink("gone.h5", "/a")), "leads nowhere"),
    "variable length": (add_ragged, "variable length"),
    "virtual, file lost": (lambda file: add_virtual(file, ("gone.h5", "a")), "gone.h5:a"),
    "virtual, dataset lost": (lambda file: add_virtual(file, (".", "gone")), "virtual"),
}


@pytest.mark.parametrize("add, message", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_entry_is_an_error_unless_keys_drops_it(project, add, message):
    with h5py.File("a.h5", "w") as file:
        file["index"] = [1, 2]
        add(file)
    project.expect("actual: a.h5, bounds: {}", "error", message, "`keys`")
    project.expect("actual: {file: a.h5, keys: ['!x']}, bounds: {}, strict: true", "passed")


def test_a_virtual_dataset_with_its_source(files):
    with h5py.File(files.root / "b.h5", "w") as file:
        file["a"] = [1.5, 2.5]
    with h5py.File(files.root / "a.h5", "w") as file:
        add_virtual(file, ("b.h5", "a"))
    assert files.read(files.root / "a.h5") == {"x": [1.5, 2.5]}


def test_arrays_and_records_inside_records(files):
    with h5py.File(files.root / "a.h5", "w") as file:
        file["p"] = np.array([([1, 2], (3,))], [("v", "f8", (2,)), ("inner", [("m", "i4")])])
    assert files.read(files.root / "a.h5") == {"p/inner/m": [3], "p/v": [[1, 2]]}


def write_netcdf(path, values, **attributes):
    with pytest.importorskip("netCDF4").Dataset(path, "w") as file:
        file.createDimension("x", 2)
        variable = file.createVariable("t", "f4", "x")
        variable.setncatts(attributes)
        variable[: len(values)] = values
    return path


def test_plain_netcdf_reads_as_hdf5(files):
    assert files.read(write_netcdf(files.root / "a.h5", [1, 2]))["t"] == [1, 2]


@pytest.mark.parametrize(
    "values, attributes, message",
    [
        pytest.param([1, 2], {"scale_factor": 0.5}, "is packed", id="packed"),
        pytest.param([1], {}, "missing values", id="never written"),
        pytest.param([1, -9], {"missing_value": np.float32(-9)}, "missing values", id="marked"),
        pytest.param([1, 7], {"valid_max": np.float32(5)}, "missing values", id="out of range"),
    ],
)
def test_netcdf_whose_numbers_are_not_its_values(files, values, attributes, message):
    path = write_netcdf(files.root / "a.h5", values, **attributes)
    assert message in files.refusal(path)
    assert len(files.read(path, format="hdf5")["t"]) == 2
