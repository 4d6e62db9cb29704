"""safetensors and pt."""

import json

import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")


@pytest.mark.parametrize(
    "dtype",
    ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "int64", "bool"],
)
@pytest.mark.parametrize("name, save", [("a.safetensors", safetensors.save_file), ("a.pt", torch.save)])
def test_dtypes(files, name, save, dtype):
    save({"w": torch.eye(2).to(getattr(torch, dtype))}, files.root / name)
    entry = files.load(files.root / name)["w"]
    assert (entry.dtype, files.plain(entry)) == (dtype, [[1, 0], [0, 1]])


@pytest.fixture
def shards(files):
    homes = {f"layer.{i}": f"model-0000{n}-of-00002.safetensors" for n, i in ((1, 10), (2, 9))}
    for key, name in homes.items():
        safetensors.save_file({key: torch.ones(1)}, files.root / name)
    return homes


def write_index(files, homes):
    path = files.root / "model.safetensors.index.json"
    path.write_text(json.dumps({"weight_map": homes}))
    return path


def test_shards_by_folder_or_index(files, shards):
    found = [("layer.9", [1]), ("layer.10", [1])]
    assert list(files.read(files.root).items()) == found
    assert list(files.read(write_index(files, shards)).items()) == found


def test_missing_shards_and_tensors(files, shards):
    index = write_index(files, shards | {"head": shards["layer.9"]})
    assert "head, which no shard holds" in files.refusal(index)
    (files.root / shards["layer.9"]).unlink()
    assert f"{shards['layer.9']}: no such file" in files.refusal(index)
    index.unlink()
    assert "1 of 2 shards" in files.refusal(files.root)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: (2**31).to_bytes(8, "little") + data[8:], "header claims"),
        (lambda data: data.replace(b"[2]", b"[3]"), "does not fit"),
        (lambda data: data.replace(b"F32", b"F31"), "not supported"),
    ],
)
def test_damaged_safetensors(files, damage, message):
    assert message in files.refusal(files.write("a.safetensors", damage(safetensors.save({"w": torch.ones(2)}))))


def test_nested_pt(files):
    one = torch.ones(1)
    torch.save({"a": {"b": [one, 3]}, "m": [[1.5, 2], [3, 4]], "deep": [[one]], "name": "run"}, files.root / "a.pt")
    assert files.read(files.root / "a.pt") == {"a.b.0": [1], "a.b.1": 3, "m": [[1.5, 2], [3, 4]], "deep.0.0": [1]}
    assert files.notes == ["a.pt: left out entries that hold no numbers: name"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", ["to_dense", "to_sparse", "to_sparse_csr", "to_sparse_csc"])
def test_one_tensor(files, layout):
    torch.save(getattr(torch.tensor([[0, 2.0], [3, 0]]), layout)(), files.root / "a.pt")
    assert files.read(files.root / "a.pt") == [[0, 2], [3, 0]]


def test_a_pickle_never_runs(files):
    class Touch:
        def __reduce__(self):
            return open, (str(files.root / "ran"), "w")

    torch.save({"w": Touch()}, files.root / "a.pt")
    assert "could run code" in files.refusal(files.root / "a.pt")
    assert not (files.root / "ran").exists()


def test_cut_pt(files):
    torch.save(torch.ones(100), files.root / "a.pt")
    assert "cut short" in files.refusal(files.write("a.pt", (files.root / "a.pt").read_bytes()[:-100]))


def test_a_repeated_name_in_safetensors(files):
    content = safetensors.save({"v": torch.ones(1), "w": torch.ones(1)}).replace(b'"v"', b'"w"')
    assert "`w` is repeated" in files.refusal(files.write("a.safetensors", content))


def test_bytes_that_no_tensor_covers(files):
    assert "leave bytes over" in files.refusal(
        files.write("a.safetensors", safetensors.save({"w": torch.ones(1)}) + bytes(4))
    )


def test_none_and_numbers_in_a_checkpoint(files):
    torch.save({"w": 0.0, "grad": None}, files.root / "a.pt")
    bundle = files.load(files.root / "a.pt")
    assert list(bundle.remainder.left_out) == ["grad"] and not bundle["w"].traits.fills
