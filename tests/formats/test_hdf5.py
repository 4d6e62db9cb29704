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


def test_links(files):
    with h5py.File(files.root / "a.h5", "w") as file:
        file["g/a"] = [1]
        file["hard"], file["soft"], file["g/loop"] = file["g/a"], h5py.SoftLink("/g"), h5py.SoftLink("/")
        file["dangling"], file["outside"] = h5py.SoftLink("/gone"), h5py.ExternalLink("b.h5", "/a")
    assert files.read(files.root / "a.h5") == {"g/a": [1], "hard": [1], "soft/a": [1]}
    assert files.notes[0].endswith(": dangling, outside")
