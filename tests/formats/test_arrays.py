"""npy, npz and raw files."""

import io
import pickle

import ml_dtypes
import numpy as np
import pytest

GRID = np.arange(6).reshape(2, 3)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", ">i4", "u8", "?", ">c8"])
def test_npy(files, dtype, order):
    array = GRID.astype(dtype, order)
    value = files.load(files.write("a.npy", saved(np.save, array)))
    assert (files.plain(value), value.dtype) == (array.tolist(), array.dtype.name)
    assert value.order == {"C": "row", "F": "column"}[order]


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats(files, dtype):
    array = GRID.astype(getattr(ml_dtypes, dtype))
    assert files.text("a.npy", saved(np.save, array), dtype=dtype) == GRID.tolist()
    assert files.text("a.npz", saved(np.savez, a=array), dtype=dtype) == {"a": GRID.tolist()}


def test_structured_npy_is_a_bundle(files):
    records = np.array([(1, "a", [2, 3])], [("n", ">i4"), ("name", "U2"), ("v", "f4", (2,))])
    assert files.text("a.npy", saved(np.save, records)) == {"n": [1], "v": [[2, 3]]}
    assert files.notes[0].endswith(": name")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(files, save):
    content = saved(save, b=np.asfortranarray(GRID), a=np.float32(2.5), name=np.array("run"))
    assert list(files.text("a.npz", content).items()) == [("b", GRID.tolist()), ("a", 2.5)]
    assert files.notes == ["a.npz: left out entries that hold text: name"]


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipy_sparse(files, kind):
    sparse = pytest.importorskip("scipy.sparse")
    assert files.text("a.npz", saved(sparse.save_npz, sparse.coo_array(GRID).asformat(kind))) == GRID.tolist()


def test_raw(files):
    content = np.int32([7, 8]).tobytes() + np.float32([1.5, 2.5]).tobytes()
    fields = {"head": {"dtype": "int32", "shape": [2]}, "x": {"dtype": "float32"}, "y": {"dtype": "float32"}}
    assert files.text("a.bin", content, fields=fields) == {"head": [7, 8], "x": 1.5, "y": 2.5}
    assert files.text("a.bin", content, dtype="float32", offset=8) == [1.5, 2.5]
    assert files.text("a.bin", content, dtype="int32", shape=(1, 2), offset=0) == [[7, 8]]


@pytest.mark.parametrize("pack", [lambda mask: np.packbits(mask, bitorder="little"), lambda mask: mask * np.uint8(255)])
def test_mask_of_bits_or_bytes(files, pack):
    mask = np.arange(21) % 3 == 0
    value = files.load(files.write("a.bin", pack(mask).tobytes()), dtype="mask", shape=(21,))
    assert value.whole().tolist() == mask.tolist()
    assert value.read(7, 19).tolist() == mask[7:19].tolist()


def test_the_content_decides_where_the_name_says_nothing(files):
    assert files.text("dump", saved(np.save, GRID)) == GRID.tolist()


NPY = saved(np.save, GRID)
REFUSED = {
    "cut npy": ("a.npy", NPY[:-1], {}, "cut short"),
    "cut header": ("a.npy", NPY[:20], {}, "cut short"),
    "cut npz": ("a.npz", saved(np.savez, a=GRID)[:-30], {}, "cut short"),
    "lying shape": ("a.npy", NPY.replace(b"(2, 3), }" + b" " * 12, b"(2, 3000000000000), }"), {}, "cut short"),
    "two arrays": ("a.npy", NPY * 2, {}, "bytes follow the array"),
    "mislabelled": ("a.csv", NPY, {}, "the content is npy"),
    "text as npy": ("a.npy", b"1,2,3\n4,5,6\n", {}, "not a whole npy file"),
    "objects": ("a.npy", saved(np.save, np.array([{}])), {}, "never loaded"),
    "pickle": ("a.pkl", pickle.dumps({"a": 1}, 2), {}, "never loaded"),
    "untyped": ("a.npy", saved(np.save, GRID.astype(ml_dtypes.bfloat16)), {}, "dtype: bfloat16"),
    "other dtype": ("a.npy", NPY, {"dtype": "float32"}, "holds int64"),
    "other shape": ("a.npy", NPY, {"shape": (3, 2)}, "holds [2, 3]"),
    "idle key": ("a.npy", NPY, {"offset": 4}, "no effect"),
    "unknown": ("a.xyz", b"abc", {}, "Set `format`"),
    "raw without dtype": ("a.bin", bytes(8), {}, "Give `dtype`"),
    "raw left over": ("a.bin", bytes(8), {"dtype": "int32", "shape": (1,)}, "left over"),
    "raw short": ("a.bin", bytes(8), {"dtype": "int32", "shape": (3,)}, "cut short"),
    "raw odd": ("a.bin", bytes(7), {"dtype": "int32"}, "not a whole number"),
    "mask": ("a.bin", bytes(7), {"dtype": "mask", "shape": (16,)}, "Check `shape`"),
}


@pytest.mark.parametrize("name, content, keys, message", REFUSED.values(), ids=REFUSED)
def test_refusals(files, name, content, keys, message):
    assert message in files.refusal(files.write(name, content), **keys)


@pytest.mark.parametrize(
    "extension", ["npy", "npz", "safetensors", "pt", "bin", "csv", "json", "mtx", "h5", "tfevents"]
)
def test_files_without_content(files, extension):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
    assert "empty" in files.refusal(files.write(f"a.{extension}", ""))
    assert "git lfs pull" in files.refusal(files.write(f"a.{extension}", pointer))
    assert "no such file" in files.refusal(files.root / f"missing.{extension}")


@pytest.mark.parametrize("dtype", ["float32", "int16", "bfloat16"])
def test_raw_in_either_byte_order(files, dtype):
    values = np.array([1, 2], getattr(ml_dtypes, dtype, dtype))
    swapped = values.view(f"u{values.itemsize}").byteswap().tobytes()
    assert files.text("a.bin", swapped, dtype=dtype, byte_order="big") == [1, 2]
    assert files.text("a.bin", values.tobytes(), dtype=dtype, byte_order="little") == [1, 2]


def test_a_field_keeps_an_l_after_a_digit(files):
    assert files.text("a.npy", saved(np.save, np.ones(1, [("ch1L", "f4")]))) == {"ch1L": [1]}
    assert files.text("a.npy", NPY.replace(b"(2, 3), }  ", b"(2L, 3L), }")) == GRID.tolist()


def test_fields_inside_fields(files):
    assert files.text("a.npy", saved(np.save, np.ones(1, [("p", [("x", "f4")])]))) == {"p.x": [1]}


def test_a_field_that_cannot_be_read(files):
    assert "`keys`" in files.refusal(files.write("a.npy", saved(np.save, np.ones(1, [("t", "m8[s]")]))))


def test_a_stored_npz_member_must_match_its_checksum(files):
    content = bytearray(saved(np.savez, x=np.ones(10_000)))
    content[len(content) // 2] ^= 1
    assert "checksum" in files.refusal(files.write("a.npz", bytes(content)))


def test_sorted_names_come_in_natural_order(files):
    def names(*written):
        return list(files.text("a.npz", saved(np.savez, **dict.fromkeys(written, GRID))))

    assert names("h.1", "h.10", "h.2") == ["h.1", "h.2", "h.10"]
    assert names("h.10", "h.2", "h.1") == ["h.10", "h.2", "h.1"]


def test_a_files_name_does_not_change_the_hint(files):
    assert "Paths are relative" in files.refusal(files.write("Didier.npy", NPY).with_name("x.csv"))


def test_inspect_takes_no_binary_file_for_a_log(project):
    (project.root / "dump").write_bytes(np.random.default_rng(0).bytes(500) + b"\nstep 1 loss 2\nstep 2 loss 1\n")
    code, text = project.cli("inspect", "dump")
    assert code == 2 and "binary file" in text
