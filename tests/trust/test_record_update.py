"""`record --update` on goldens that people or other tools laid out."""

import json
from pathlib import Path

import pytest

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
