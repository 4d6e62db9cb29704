"""`record --update` on goldens that people or other tools laid out."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.runner.execution import RunRequest, carry_out
from verifier.runner.plan import Selection
from verifier.worker.modes.record.staging import staging

LOSS = "actual: {log: t.log, metric: lm loss}, expected: {file: g.json, key: lm loss}, tolerance: exact"
ZEROS = "actual: {log: t.log, metric: zeros}, expected: {file: g.json, key: num-zeros}, tolerance: exact"


def metric(values):
    return {"start_step": 1, "end_step": 10, "step_interval": 5, "values": values}


def golden(loss=(9.5, 8.5, 7.5), zeros=(1.0, 2.0, 3.0)):
    series = {"lm loss": loss, "num-zeros": zeros, "iteration-time": ("nan", 0.25, 0.125)}
    return json.dumps(
        {name: metric(dict(zip((1, 5, 10), values, strict=True))) for name, values in series.items()}, indent=4
    )


def log(project, steps=range(1, 13)):
    project.write("t.log", "".join(f"iteration {n} | lm loss: {20 - n}.25 | zeros: {100 * n}\n" for n in steps))


def update(project, *words):
    return project.cli("record", "spec.yaml", "--update", *words)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_a_megatron_goldens_compared_numbers_change(project, newline):
    log(project)
    Path("g.json").write_text(golden(), newline=newline)
    project.spec(LOSS)
    assert update(project)[0] == project.cli("run", "spec.yaml")[0] == 0
    assert Path("g.json").read_bytes().decode() == golden(loss=(19.25, 15.25, 10.25)).replace("\n", newline)


def test_checks_that_share_a_megatron_golden_each_update_their_metric(project):
    log(project)
    project.write("g.json", golden())
    project.spec(LOSS, ZEROS)
    assert update(project, "--jobs", 2)[0] == 0
    assert Path("g.json").read_text() == golden((19.25, 15.25, 10.25), (100.0, 500.0, 1000.0))


def test_an_older_megatron_golden_keeps_its_list(project):
    log(project)
    project.write("g.json", json.dumps({"lm loss": metric([1.5, 2.5]), "iteration_timing_avg": 0.5}))
    project.spec(LOSS)
    assert update(project)[0] == 0
    assert Path("g.json").read_text() == json.dumps({"lm loss": metric([19.25, 14.25]), "iteration_timing_avg": 0.5})


def test_a_step_range_and_keys_choose_what_is_updated(project):
    project.write("new.json", golden((1.5, 2.5, 3.5), (7.0, 8.0, 9.0)))
    project.write("g.json", golden())
    chosen = "keys: ['!iteration-time'], step_range: [5, null]"
    project.spec(f"actual: {{file: new.json, {chosen}}}, expected: {{file: g.json, {chosen}}}")
    assert update(project)[0] == 0 and Path("g.json").read_text() == golden((9.5, 2.5, 3.5), (1.0, 8.0, 9.0))


@pytest.mark.parametrize(
    ("checks", "steps", "words"),
    [
        pytest.param([LOSS], range(1, 8), "no step 10", id="a run that ended early"),
        pytest.param([LOSS, LOSS], range(1, 11), "several cases", id="two checks of one metric"),
        pytest.param(
            [LOSS.replace("key: lm loss", "key: lm loss, transform: 2 * value")],
            range(1, 11),
            "transform",
            id="a transform",
        ),
    ],
)
def test_a_megatron_golden_is_left_alone(project, checks, steps, words):
    log(project, steps)
    project.write("g.json", golden())
    project.spec(*checks)
    code, text = update(project)
    assert code == 1 and words in text and Path("g.json").read_text() == golden()


@pytest.mark.parametrize("line", ["step {n} loss {value}", "loss {value}"], ids=["with steps", "without"])
def test_what_init_wrote_is_refreshed(project, line):
    def train(scale):
        project.write("t.log", "".join(line.format(n=n, value=scale / (n + 1)) + "\n" for n in range(100)))

    train(2)
    project.cli("init", "afresh", "--log", "t.log")
    train(1)
    project.cli("init", "specs", "--log", "t.log")
    train(2)
    assert project.cli("record", "specs")[0] == 5 and project.cli("run", "specs")[0] == 1
    assert project.cli("record", "specs", "--update")[0] == project.cli("run", "specs")[0] == 0
    assert Path("specs/t.yaml").read_text() == Path("afresh/t.yaml").read_text()


SPEC = """\ufeff# café\r
checks:\r
  - name: loss\r
    actual: {{log: t.log, metric: lm loss}}\r
    expected:\r
      values:\r
        1: {} # after warm-up\r
        5: 15.250\r
  - {{name: zeros, actual: {{log: t.log, metric: zeros, reduce: last}}, expected: 7}}\r
  - {{name: known, actual: {{numpy: 2 + 2}}, expected: 5}}\r
"""


def test_a_specs_other_characters_and_its_known_answers_stay(project):
    log(project)
    Path("spec.yaml").write_bytes(SPEC.format(3).encode())
    assert update(project, "--jobs", 2)[0] == 0
    assert Path("spec.yaml").read_bytes().decode() == SPEC.format(19.25)


@pytest.mark.parametrize(
    ("expected", "words"),
    [
        pytest.param("{values: {1: 3, 99: 4}}", "no step 99", id="a missing step"),
        pytest.param(str([1] * 13), "13 values", id="a shorter run"),
        pytest.param("&shared {values: {1: 3}}", "anchor", id="an anchor"),
    ],
)
def test_a_spec_is_left_alone(project, expected, words):
    log(project)
    before = project.spec(f"actual: {{log: t.log, metric: lm loss}}, expected: {expected}").read_text()
    code, text = update(project)
    assert code == 1 and words in text and Path("spec.yaml").read_text() == before


@pytest.mark.parametrize(
    "keys, expected",
    [("", "1"), (", reduce: last", "3.14"), (", count: 2, transform: 'value / value[0]'", "[1, 1]")],
    ids=["a constant", "a last value", "a derived quantity"],
)
def test_a_known_answer_for_a_log_is_never_rewritten(project, keys, expected):
    log(project)
    before = project.spec(f"actual: {{log: t.log, metric: lm loss{keys}}}, expected: {expected}").read_text()
    assert update(project)[0] == 5 and Path("spec.yaml").read_text() == before


def test_a_folder_is_recorded_into_an_empty_one(project):
    project.write("out/run.log", "converged to 1.5\n")
    project.write("ref/.gitkeep", "")
    assert project.cli("record", project.spec("actual: {file: out}, expected: {file: ref}"))[0] == 0
    assert Path("ref/run.log").read_text() == "converged to 1.5\n"


def record(project, *checks, update=True):
    """In this process, with the last case's message."""
    request = RunRequest([project.spec(*checks)], Selection(), Settings("record", update=update))
    results = carry_out(request)
    return results.exit_code, results.cases[-1].message


def everything_in(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file() and path.name != "spec.yaml"}


LOG = "{log: t.log, metric: loss}"


@pytest.mark.parametrize(
    "old, text, check, words",
    [
        ('{"1": 4, "2": 3}', "step 1 loss 5", f"actual: {LOG}", "no step 2"),
        ('{"loss": {"1": 4, "2": 3}}', "step 1 loss 5", "actual: {log: t.log, metric: [loss]}", "no step 2"),
        ("[4, 3]", "loss 5", f"actual: {LOG}", "2 values"),
        ('{"1": 4}', "step 1 loss inf", f"actual: {LOG}", "no finite"),
        ('{"a": 1, "b": 2}', "", "actual: {numpy: {a: 3, b: inf}}", "no finite"),
        ('{"a": 1, "b": 2}', "", "actual: {numpy: {a: 3}}", "first remove"),
        ('{"a": 1, "b": 2}', "", "actual: [3]", "`key`"),
        ("[1, 2]", "", "actual: {numpy: 'np.float16([3, 4])', dtype: float32}", "float16"),
    ],
)
def test_an_update_that_would_lose_something_changes_nothing(project, old, text, check, words):
    project.write("g.json", old)
    project.write("t.log", f"{text}\n")
    before = everything_in(project)
    code, message = record(project, f"{check}, expected: g.json")
    assert code == 1 and words in message and everything_in(project) == before


def test_a_longer_run_updates_a_series(project):
    project.write("g.json", '{"1": 4}')
    project.write("t.log", "step 1 loss 5\nstep 2 loss 3.5\n")
    assert record(project, f"actual: {LOG}, expected: g.json")[0] == 0
    assert json.loads(Path("g.json").read_text()) == {"1": 5, "2": 3.5}


def test_a_json_golden_keeps_its_other_characters_its_link_and_its_mode(project):
    text = '\ufeff{"source": "table 3", "other": 1.50,\r\n  "run": {"e": %s}}'
    Path("g.json").write_bytes((text % "1.0").encode())
    os.chmod("g.json", 0o440)
    os.symlink("g.json", "link.json")
    assert record(project, "actual: {numpy: np.array(2.5)}, expected: {file: link.json, key: run.e}")[0] == 0
    assert Path("g.json").read_bytes().decode() == text % "2.5"
    assert Path("link.json").is_symlink() and os.stat("g.json").st_mode & 0o777 == 0o440


def test_an_npz_golden_keeps_its_other_members(project):
    np.savez_compressed("g.npz", a=[1.0], names=["cat"], b=[2.0])
    assert record(project, "actual: {numpy: 'np.array([5.0, 6.0])'}, expected: {file: g.npz, key: a}")[0] == 0
    assert {name: array.tolist() for name, array in np.load("g.npz").items()} == {
        "a": [5, 6],
        "names": ["cat"],
        "b": [2],
    }


def test_a_safetensors_golden_keeps_its_other_tensors_and_metadata(project):
    save_file({"a": np.ones(1), "b": np.ones(2)}, "g.safetensors", {"format": "pt"})
    assert record(project, "actual: {numpy: np.zeros(1) + 5}, expected: {file: g.safetensors, key: a}")[0] == 0
    with safe_open("g.safetensors", "np") as file:
        assert (file.get_tensor("a")[0], file.get_tensor("b").size, file.metadata()) == (5, 2, {"format": "pt"})


@pytest.mark.parametrize("name", ["new/g.json", "new/g.npz"])
def test_checks_each_record_their_own_key_of_one_file(project, name):
    checks = [f"actual: {{numpy: np.ones({n})}}, expected: {{file: {name}, key: k{n}}}" for n in (2, 3)]
    assert record(project, *checks, update=False) == (0, f"recorded {name}")
    assert project.cli("run", "spec.yaml")[0] == 0


@pytest.fixture
def folders(project):
    for name, text in {"out/a.csv": "5", "out/sub/b.csv": "6", "ref/a.csv": "1", "ref/sub/b.csv": "2"}.items():
        project.write(name, f"{text}\n")


@pytest.mark.parametrize("sides", ["actual: out, expected: ref", "actual: 'out/**/*.csv', expected: 'ref/**/*.csv'"])
def test_a_folder_is_updated_whole(project, folders, sides):
    assert record(project, sides)[0] == 0
    assert [path.read_text() for path in sorted(Path("ref").rglob("*")) if path.is_file()] == ["5\n", "6\n"]


def test_a_folder_whose_run_lost_a_file_is_left_alone(project, folders):
    os.remove("out/sub/b.csv")
    before = everything_in(project)
    assert record(project, "actual: out, expected: ref")[0] == 1 and everything_in(project) == before


def test_a_commit_that_fails_halfway_is_undone(project, folders, monkeypatch):
    before, replace = everything_in(project), os.replace

    def fails_for_b(source, target):
        if str(target).endswith("b.csv"):
            raise OSError("the disk is gone")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fails_for_b)
    with pytest.raises(VerifierError, match="disk is gone"), staging(project.root / "ref") as stage:
        for name in ("a.csv", "new.csv", "sub/b.csv"):
            stage.file(name, project.root / "ref" / name).write_text("9")
        stage.commit()
    assert everything_in(project) == before


def test_a_binary_goldens_provenance_outlines_each_entry(project):
    assert (
        record(project, "actual: {numpy: {w: 'np.array([[1, 2], [6, inf]])', on: 'np.eye(2) > 0'}}, expected: g.npz")[0]
        == 0
    )
    assert json.loads(Path("g.npz.provenance.json").read_text())["entries"] == {
        "w": {"shape": [2, 2], "min": 1, "max": 6, "mean": 3, "non_finite": 1},
        "on": {"shape": [2, 2], "min": 0, "max": 1, "mean": 0.5, "non_finite": 0},
    }


def test_a_golden_keeps_text_and_an_update_rewrites_it(project):
    checks = [f"actual: out.csv, expected: golden.{suffix}" for suffix in ("json", "npz")]
    project.write("out.csv", "state,v\nconverged,1\nconverged,2\n")
    assert project.cli("record", project.spec(*checks))[0] == 0
    project.write("out.csv", "state,v\nconverged,1\ndiverged,2\n")
    assert [[finding.kind for finding in case.findings] for case in project.run(*checks)] == [["unchecked"]] * 2
    assert project.cli("record", "spec.yaml", "--update")[0] == 0
    assert json.loads((project.root / "golden.json").read_text()) == {"v": [1, 2], "state": ["converged", "diverged"]}
    assert np.load("golden.npz")["state"].tolist() == ["converged", "diverged"]


def test_a_table_without_steps_does_not_lose_rows(project):
    project.write("short.csv", "loss\n9\n")
    project.write("whole.csv", "loss\n9\n8\n")
    goldens = [project.write(f"{name}.json", '{"loss": [4, 3]}') for name in ("short", "whole")]
    project.spec(*(f"actual: {golden.stem}.csv, expected: {golden.name}" for golden in goldens))
    assert "it holds 2 values, and actual has 1" in project.cli("record", "spec.yaml", "--update")[1]
    assert [json.loads(golden.read_text())["loss"] for golden in goldens] == [[4, 3], [9, 8]]
