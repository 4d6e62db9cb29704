"""Each parser gives back what was written, and answers damage with a message, never another exception."""

import io
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from verifier.model.errors import VerifierError

quick = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
floats = st.floats(allow_nan=False)
rows = st.lists(st.tuples(floats, floats).map(list), min_size=2, max_size=5)
grids = arrays.arrays(st.sampled_from(["<f8", "<f2", "<i4", "u1", "?"]), arrays.array_shapes(max_dims=3, max_side=3))
GRID = np.arange(6.0).reshape(2, 3)


def saved(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


@quick
@given(rows, st.sampled_from([",", ", ", ";", "\t", " ", "|"]), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_tables(files, rows, separator, end, header):
    text = end.join(separator.join(map(str, row)) for row in [["a", "b"]] * header + rows)
    columns = {"a": [row[0] for row in rows], "b": [row[1] for row in rows]}
    assert files.text("a.csv", text) == (columns if header else rows)


@quick
@given(st.lists(floats, min_size=1, max_size=8), st.sampled_from([" ", ": ", " = "]), st.sampled_from(["", "ms"]))
def test_logs(files, values, separator, unit):
    text = "".join(f"step {i} | loss{separator}{value}{unit}\nsaving\n" for i, value in enumerate(values))
    assert files.log(text, metric="loss") == list(enumerate(values))
    assert files.log(text, pattern=r"loss[ :=]+(\S+)") == files.log(text, field=-1) == values


@quick
@given(rows)
def test_json(files, rows):
    assert files.text("a.json", json.dumps({"x": rows})) == {"x": rows}
    lines = "\n".join(json.dumps({"step": i, "x": row[0]}) for i, row in enumerate(rows))
    assert files.text("a.jsonl", lines) == {"x": [(i, row[0]) for i, row in enumerate(rows)]}


@quick
@given(grids, st.sampled_from("<>"), st.sampled_from("CF"))
def test_npy_npz_and_raw(files, array, endian, order):
    stored = array.astype(array.dtype.newbyteorder(endian), order)
    for value in (
        files.load(files.write("a.npy", saved(np.save, stored))),
        files.load(files.write("a.npz", saved(np.savez, a=stored)))["a"],
        files.load(files.write("a.npz", saved(np.savez_compressed, a=stored)))["a"],
        files.load(files.write("a.bin", array.tobytes()), format="raw", dtype=array.dtype.name, shape=array.shape),
    ):
        np.testing.assert_array_equal(value.whole(), array, strict=True)


@quick
@given(grids)
def test_safetensors(files, array):
    content = pytest.importorskip("safetensors.numpy").save({"a": array})
    np.testing.assert_array_equal(files.load(files.write("a.safetensors", content))["a"].whole(), array, strict=True)


@quick
@given(rows)
def test_mtx(files, rows):
    pytest.importorskip("scipy")
    body = "".join(f"{row[c]:+}\n" for c in (0, 1) for row in rows)
    assert files.text("a.mtx", f"%%MatrixMarket matrix array real general\n{len(rows)} 2\n{body}") == rows


def events(values):
    protos = pytest.importorskip("tensorboard.compat.proto.event_pb2")
    file = io.BytesIO()
    writer = pytest.importorskip("tensorboard.summary.writer.record_writer").RecordWriter(file)
    for step, value in enumerate(values):
        event = protos.Event(step=step, summary={"value": [{"tag": "x", "simple_value": value}]})
        writer.write(event.SerializeToString())
    return file.getvalue()


@quick
@given(st.lists(st.floats(allow_nan=False, width=32), min_size=1, max_size=4), st.data())
def test_tensorboard_framing_sees_every_changed_byte(files, values, data):
    content = bytearray(events(values))
    assert files.text("a.tfevents", content) == {"x": list(enumerate(values))}
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    assert "damaged" in files.refusal(files.write("a.tfevents", content))


def sparse_npz():
    sparse = pytest.importorskip("scipy.sparse")
    return saved(sparse.save_npz, sparse.csr_array(GRID), compressed=False)


def matrix_market():
    pytest.importorskip("scipy")
    return b"%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 1.5\n2 1 -2e3\n"


SAMPLES = {
    "a.csv": lambda: b'# run\nstep,loss,"n"\n1,2.5,95%\n2,1e-3,3%\n',
    "a.dat": lambda: b"1 2.5 3\n2 1D-3 4\n",
    "a.json": lambda: b'{"a": {"start_step": 1, "values": [1, 2]}, "step": [1], "b": [[2.5]], "c": {"1": 2}}',
    "a.jsonl": lambda: b'{"step": 1, "a": [2.5]}\n{"step": 2, "a": null}\n',
    "a.npy": lambda: saved(np.save, GRID),
    "records.npy": lambda: saved(np.save, np.zeros(2, [("a", "f4", (2,)), ("b", "i2")])),
    "a.npz": lambda: saved(np.savez, a=GRID),
    "packed.npz": lambda: saved(np.savez_compressed, a=GRID),
    "sparse.npz": sparse_npz,
    "a.safetensors": lambda: pytest.importorskip("safetensors.numpy").save({"a": GRID}),
    "a.bin": GRID.tobytes,
    "a.mtx": matrix_market,
    "a.tfevents": lambda: events([1.5, 2.5]),
}
PIECES = [b"", b"\0", b"\xff", b"\n", b"nan", b"1e999", *(bytes([byte]) for byte in b' 09-.,;:"#%*([{}])eV')]


def damaged(content, data):
    """A few bytes replaced or dropped, and perhaps the end cut off."""
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(st.sampled_from(PIECES)) + content[at + 1 :]
    return content[: data.draw(st.none() | st.integers(0, len(content)))]


def assert_read_or_refused(name, read):
    try:
        read()
    except VerifierError as error:
        assert name in str(error)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("name", SAMPLES)
@quick
@given(st.data())
def test_damaged_files(files, name, data):
    content, keys = damaged(SAMPLES[name](), data), {"dtype": "float64"} if name == "a.bin" else {}
    assert_read_or_refused(name, lambda: files.text(name, content, **keys))


@pytest.mark.parametrize(
    "keys",
    [{"metric": "loss"}, {"pattern": r"(?P<step>\S+) loss ([\d.]*)"}, {"field": 3, "step": 1}, {"chars": [12, 16]}],
)
@quick
@given(st.data())
def test_damaged_logs(files, keys, data):
    content = damaged(b"step 1 loss 2.50 ms\nstep 2 loss 1e-3 ms\n", data)
    assert_read_or_refused("a.log", lambda: files.log(content, **keys))
