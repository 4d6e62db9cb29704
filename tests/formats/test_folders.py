"""Folders and globs as bundles."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from verifier.formats.folder import Opaque
from verifier.formats.text import Text
from verifier.system import folder_paths

BOTH = "actual: out, expected: ref"
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(32))


@pytest.fixture
def outputs(project):
    for side, drift in (("out", 1e-9), ("ref", 0)):
        project.write(f"{side}/run.log", f"energy {1.5 + drift}\n")
        project.write(f"{side}/probes/p.csv", "t,u\n0,1.5\n1,2.5\n")
        project.write(f"{side}/stderr.txt", "")
        (project.root / side / "plot.png").write_bytes(PICTURE)
        np.save(project.root / side / "u.npy", np.ones(3) + drift)
    return project


def test_entries_are_named_by_their_paths(outputs):
    case = outputs.expect(f"{BOTH}, strict: true", "passed")
    names = ["plot.png", "probes/p.csv/t", "probes/p.csv/u", "run.log", "stderr.txt", "u.npy"]
    assert [entry.key for entry in case.entries] == names


@pytest.mark.parametrize(
    "name, content, words",
    [
        pytest.param("probes/p.csv", b"t,u\n0,1.5\n1,2.75\n", "probes/p.csv/u", id="a-cell"),
        pytest.param("run.log", b"entropy 1.5\n", "`entropy`", id="a-word"),
        pytest.param("stderr.txt", b"Killed\n", "`Killed`", id="no-longer-empty"),
        pytest.param("plot.png", PICTURE[:-1] + b"\x01", "offset 39", id="a-byte"),
        pytest.param("core", b"x", "core", id="on-one-side-only"),
        pytest.param("u.npy", b"", "empty", id="an-empty-array-file"),
    ],
)
def test_one_file_that_differs(outputs, name, content, words):
    (outputs.root / "out" / name).write_bytes(content)
    (case,) = outputs.run(f"{BOTH}, tolerance: {{rtol: 0.01}}")
    assert case.status in ("failed", "error") and words in case.message


def test_keys_drop_a_file_that_cannot_be_read(outputs):
    (outputs.root / "out/broken.npz").write_bytes(b"PK\x03\x04")
    outputs.expect("actual: {file: out, keys: ['!broken.npz']}, expected: ref, strict: true", "passed")


@pytest.mark.parametrize("glob", ["probes", "probes/p.csv", "*.csv"])
def test_keys_take_the_name_of_a_file_or_a_folder(outputs, glob):
    outputs.write("out/probes/p.csv", "t,u\n0,9\n")
    keys = f"keys: ['!{glob}']"
    outputs.expect(f"actual: {{file: out, {keys}}}, expected: {{file: ref, {keys}}}", "passed")


@pytest.mark.parametrize(
    "check, outcome",
    [
        (BOTH, ["failed", "unchecked", "u.npy", "`out/**`"]),
        (
            "actual: {file: out, format: safetensors}, expected: {file: ref, format: safetensors}, strict: true",
            ["passed"],
        ),
        ("actual: 'out/**', expected: 'ref/**'", ["failed", "u.npy"]),
    ],
    ids=["folder", "stated format", "glob"],
)
def test_a_checkpoint_does_not_hide_the_files_beside_it(outputs, check, outcome):
    for side in ("out", "ref"):
        save_file({"w": np.ones(2)}, outputs.root / side / "model.safetensors")
    np.save(outputs.root / "out/u.npy", np.zeros(3))
    outputs.expect(check, *outcome)


def test_per_key_reaches_texts(outputs):
    outputs.write("out/run.log", "energy 1.51 at 10:31\n")
    outputs.expect(f"{BOTH}, tolerance: {{per_key: {{'*.log': {{rtol: 0.01, ignore: 'at .*'}}}}}}", "passed")


@pytest.mark.parametrize("glob, compared", [("*.npy", 3), ("**/*.csv", 4), ("pro*", 4)])
def test_globs(outputs, glob, compared):
    assert outputs.expect(f"actual: 'out/{glob}', expected: 'ref/{glob}'", "passed").compared == compared


def test_a_glob_of_logs_is_a_bundle_of_their_metric(project):
    project.write("logs/a.log", "loss 1\n")
    project.write("logs/b.log", "loss 9\n")
    project.expect("actual: {log: 'logs/*.log', metric: loss}, bounds: {max: 5}", "failed", "`b.log`")


def test_a_glob_that_matches_nothing(outputs):
    outputs.expect("actual: 'out/*.h5', expected: 'ref/*.h5'", "error", "no file matches")


def test_a_path_that_exists_is_no_glob(project):
    project.write("run[1]/y[0].json", "[1]")
    project.expect("actual: 'run[1]/y[0].json', expected: [1]", "passed")
    project.expect("actual: 'run[1]/*.json', bounds: {}", "passed")


def test_a_glob_expands_in_natural_order(project):
    paths = [project.write(name, "x") for name in ("run2.log", "run10.log")]
    assert folder_paths.expand(project.root / "run*.log") == paths


@pytest.mark.parametrize(
    "name, content, kind",
    [
        ("notes.txt", b"energy 1.5\nstatus converged\n", Text),
        ("config.json", b'{"name": "a"}', Text),
        ("field.dat", np.arange(9.0).tobytes(), Opaque),
        ("field.bin", np.arange(9.0).tobytes(), Opaque),
    ],
)
def test_a_name_that_promises_no_numbers(files, name, content, kind):
    assert isinstance(files.load(files.write(name, content).parent)[name], kind)


def test_a_dat_file_of_numbers_is_a_table(files):
    assert files.read(files.write("p.dat", "t u\n0 1.5\n").parent) == {"p.dat/t": [0], "p.dat/u": [1.5]}


def test_dtype_reaches_the_raw_files(files):
    folder = files.write("u.bin", np.float32([1, 2]).tobytes()).parent
    np.save(folder / "v.npy", np.float64([3]))
    assert files.read(folder, dtype="float32") == {"u.bin": [1, 2], "v.npy": [3]}


def test_a_link_in_a_circle_and_hidden_files(files):
    folder = files.write("y.json", "[1]").parent
    (folder / "again").symlink_to(folder)
    (folder / ".DS_Store").write_text("x")
    assert files.read(folder) == {"y.json": [1]} and ".DS_Store" in files.notes[0]


def test_a_command_must_write_every_file(outputs):
    outputs.expect("actual: {file: out, run: cp ref/u.npy out/}, expected: ref", "failed", "did not write")
    outputs.expect("actual: {file: out, run: cp -r ref/. out/}, expected: ref", "passed")


@pytest.mark.parametrize("actual, expected", [("out", "golden"), ("out/*.npy", "golden/*.npy")])
def test_record_copies_the_files_and_keeps_them(outputs, actual, expected):
    spec = outputs.spec(f"actual: '{actual}', expected: '{expected}'")
    assert outputs.cli("record", spec)[0] == 0
    np.save(outputs.root / "out/u.npy", np.zeros(3))
    assert outputs.cli("record", spec)[0] == 1 and np.load(outputs.root / "golden/u.npy").all()
    assert outputs.cli("record", spec, "--update")[0] == 0 and not np.load(outputs.root / "golden/u.npy").any()


def test_compare_takes_folders(outputs):
    assert outputs.cli("compare", "out", "ref")[0] == 0
