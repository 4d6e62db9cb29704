import os
import sys
import time

import numpy as np
import pytest
from project import kinds

from verifier.runner import staleness

LOSS = "log: output, metric: loss"


def writes(command, expected="[1]"):
    return f"actual: {{run: '{command}', log: t.log, metric: loss}}, expected: {expected}"


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        pytest.param(
            f"actual: {{run: 'echo loss nan; echo x > /dev/stderr; echo loss 1', {LOSS}}}, bounds: {{}}",
            ("failed", "NaN"),
            id="reopening stderr erases nothing",
        ),
        pytest.param(
            f"actual: {{run: 'sleep 99 & echo loss 1', {LOSS}}}, timeout: 30, expected: [1]",
            ("passed",),
            id="a background process is not waited for",
        ),
        pytest.param(
            f"actual: {{run: 'echo because; exit 3', {LOSS}}}, bounds: {{}}",
            ("error", "status 3", "because"),
            id="a bad status",
        ),
        pytest.param(
            f"actual: {{run: [no-such-program], {LOSS}}}, bounds: {{}}", ("error", "could not start"), id="no program"
        ),
        pytest.param(
            f"actual: {{run: 'echo acc 1', {LOSS}}}, bounds: {{}}",
            ("error", "the command's output", "acc"),
            id="no such metric",
        ),
        pytest.param(f"actual: {{run: 'echo loss $N', env: {{N: 4}}, {LOSS}}}, expected: [4]", ("passed",), id="env"),
        pytest.param(
            "actual: {run: 'echo 5 > ${{ tmp }}/a.csv', file: '${{ tmp }}/a.csv'}, expected: [5]",
            ("passed",),
            id="a scratch folder",
        ),
    ],
)
def test_a_command(project, check, outcome):
    project.expect(check, *outcome)


def test_a_skipped_case_runs_no_command(project):
    project.expect(f"requires: absent_package, actual: {{run: 'touch ran', {LOSS}}}, bounds: {{}}", "skipped")
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        pytest.param(writes("chmod 600 t.log"), ("error", "did not write t.log", "from before"), id="left alone"),
        pytest.param(writes("echo loss 9 >> t.log"), ("error", "appended"), id="appended to"),
        pytest.param(writes("echo loss 1 > t.log"), ("passed",), id="written again, the same"),
        pytest.param(writes("(echo loss 1; echo loss 2) > t.log", "[1, 2]"), ("passed",), id="written again, longer"),
        pytest.param(
            writes("rm t.log; (echo loss 1; echo loss 2) >> t.log", "[1, 2]"), ("passed",), id="removed, then made"
        ),
    ],
)
def test_an_earlier_file(project, check, outcome):
    project.write("t.log", "loss 1\n")
    project.expect(check, *outcome)


def test_a_copy_that_keeps_its_time_counts_as_written(project):
    project.write("source.log", "loss 1\n")
    for _ in range(2):
        project.expect(writes("cp -p source.log t.log"), "passed")


def test_a_file_that_was_left_alone_keeps_its_time(project):
    before = project.write("t.log", "loss 1\n").stat().st_mtime_ns
    project.expect(writes("exit 1"), "error")
    assert (project.root / "t.log").stat().st_mtime_ns == before


def test_appending_to_raw_bytes(project):
    np.float32([1]).tofile("y.bin")
    project.expect(
        "actual: {run: 'printf abcd >> y.bin', file: y.bin, dtype: float32}, bounds: {}", "error", "appended"
    )


@pytest.mark.parametrize(("mode", "status"), [("a", "error"), ("w", "passed")])
def test_adding_to_an_hdf5_file(project, mode, status):
    h5py = pytest.importorskip("h5py")
    with h5py.File("y.h5", "w") as file:
        file["old"] = [1.0]
    project.write("w.py", f"import h5py\nwith h5py.File('y.h5', '{mode}') as file:\n    file['new'] = [2.0] * 9999\n")
    project.expect(f"actual: {{run: [{sys.executable}, w.py], file: y.h5}}, bounds: {{}}", status)


def test_an_hdf5_file_that_is_only_partly_rewritten(project):
    h5py = pytest.importorskip("h5py")
    with h5py.File("y.h5", "w") as file:
        file["old"], file["new"] = [1.0], [1.0]
    project.write("w.py", "import h5py\nwith h5py.File('y.h5', 'r+') as file:\n    file['new'][0] = 2\n")
    project.expect(f"actual: {{run: [{sys.executable}, w.py], file: y.h5}}, bounds: {{}}", "error", "earlier run's")


def test_without_a_tripwire_a_longer_file_with_the_same_start_is_an_append(project, monkeypatch):
    monkeypatch.setattr(staleness, "MOST_TRIPWIRES", 0)
    project.write("t.log", "loss 1\n")
    project.expect(writes("echo loss 9 >> t.log"), "error", "appended")


@pytest.fixture
def shards(project):
    """Two old shards, of which the command writes one again."""
    save_file = pytest.importorskip("safetensors.numpy").save_file
    os.mkdir("out")
    for name, path in (("a", "out/a"), ("b", "out/b"), ("a", "new")):
        save_file({name: np.ones(2)}, f"{path}.safetensors")
    return "{run: cp new.safetensors out/a.safetensors, file: out}"


def test_an_old_file_in_a_folder_is_not_read(project, shards):
    case = project.expect(f"actual: {shards}, expected: {{numpy: {{a: np.ones(2), b: np.ones(2)}}}}", "failed")
    assert case.compared == 2


def test_an_old_file_in_a_folder_is_reported(project, shards):
    assert "unchecked" in kinds(project.expect(f"actual: {shards}, bounds: {{}}", "failed", "out/b.safetensors"))


def test_an_old_file_behind_a_link_to_a_folder_is_not_read(project):
    project.write("elsewhere/old.txt", "nan\n")
    os.mkdir("out")
    os.symlink("../elsewhere", "out/linked")
    project.expect("actual: {run: echo 1 > out/new.txt, file: out}, bounds: {}", "failed", "out/linked/old.txt")


def test_a_glob_reads_only_the_matches_that_were_written(project):
    project.write("out/old.txt", "nan\n")
    case = project.expect("actual: {run: echo 1 > out/new.txt, file: 'out/*.txt'}, bounds: {}", "failed", "out/old.txt")
    assert [entry.key for entry in case.entries] == ["new.txt"]


def test_a_glob_changes_file_by_file(project):
    for name in ("old.txt", "longer.txt", "other.csv"):
        project.write(f"out/{name}", "1\n")
    pattern = project.root / "out/*.txt"
    with staleness.Earlier([pattern]) as earlier:
        os.system("echo 2 >> out/longer.txt; echo 3 > out/new.txt; echo 4 > out/other.csv")
        changes = earlier.changes(pattern)
    names = {what: [path.name for path in paths] for what, paths in vars(changes).items()}
    assert names == {"written": ["new.txt"], "appended": ["longer.txt"], "untouched": ["old.txt"]}


@pytest.mark.parametrize(
    "written", ["golden/y.json", "./golden/../golden/y.json", "soft.json", "hard.json", "golden", "golden/*.json"]
)
def test_a_command_that_would_overwrite_the_golden_is_not_started(project, written):
    golden = project.write("golden/y.json", "[1]")
    os.symlink(golden, "soft.json")
    os.link(golden, "hard.json")
    check = f"actual: {{run: 'echo 9 > golden/y.json', file: '{written}'}}, expected: golden/y.json"
    project.expect(check, "error", "was not started")
    assert golden.read_text() == "[1]"


def test_another_case_does_not_start_the_refused_command(project):
    golden, actual = project.write("y.json", "[1]"), "actual: {run: 'echo 9 > y.json', file: y.json}"
    cases = project.run(f"{actual}, bounds: {{}}", f"{actual}, expected: y.json")
    assert [case.status for case in cases] == ["error", "error"] and golden.read_text() == "[1]"


def test_both_sides_may_write_one_path(project):
    def side(value):
        return f"{{run: 'echo loss {value} > t.log; echo >> calls', log: t.log, metric: loss}}"

    cases = project.run(f"actual: {side(1)}, expected: {side(2)}", f"actual: {side(1)}, expected: [1]")
    assert [case.status for case in cases] == ["failed", "passed"]
    assert (project.root / "calls").read_text() == "\n\n"


def test_a_file_that_another_command_overwrote_is_not_read(project):
    first = "actual: {run: 'echo loss 1 > t.log', log: t.log, metric: loss}, bounds: {}"
    meddles = f"actual: {{run: 'echo loss 22 | tee t.log', {LOSS}}}, bounds: {{}}"
    cases = project.run(first, meddles, first)
    assert [case.status for case in cases] == ["passed", "passed", "error"] and "changed it since" in cases[2].message


def test_each_fuzzed_example_reads_its_own_commands_file(project):
    actual = "actual: {run: 'echo loss ${{ n }} > t.log', log: t.log, metric: loss}"
    case = project.expect(f"fuzz: {{n: {{min: 1, max: 40}}}}, examples: 6, {actual}, bounds: {{max: 20}}", "failed")
    assert case.counterexample == {"n": 21}


@pytest.mark.parametrize("command", ["exit 1", "sleep 99"], ids=["fails", "times out"])
def test_a_command_that_has_ended_is_given_no_grace(project, monkeypatch, command):
    monkeypatch.setattr("verifier.runner.commands.GRACE_SECONDS", 600)
    started = time.monotonic()
    project.expect(f"actual: {{run: {command}, {LOSS}}}, timeout: 1, bounds: {{}}", "error")
    assert time.monotonic() - started < 600


TEES = "run: 'echo loss 55 | tee golden.log'"


def test_a_command_that_changes_the_golden_on_the_side_is_an_error(project):
    project.write("golden.log", "loss 1")
    check = f"actual: {{{TEES}, {LOSS}}}, expected: {{log: golden.log, metric: loss}}"
    project.expect(check, "error", "`expected`", "golden.log was changed")


def test_a_command_may_make_both_sides_if_both_say_so(project):
    project.write("golden.log", "loss 1")
    project.expect(f"actual: {{{TEES}, {LOSS}}}, expected: {{{TEES}, log: golden.log, metric: loss}}", "passed")
