import json
import shlex
import time
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from verifier import cli
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Benchmark, CaseResult, Runs, Status
from verifier.report import record
from verifier.report.folder import ReportFolder
from verifier.spec.schema import schema_text

PASSED = CaseResult("specs/a.yaml", "loss", Status.PASSED, "fine", check="loss")
FAILED = replace(PASSED, status=Status.FAILED, message="too large")
SKIPPED = replace(PASSED, status=Status.SKIPPED, message="needs a GPU")


def timed(median):
    return replace(PASSED, benchmark=Benchmark(1, 1, 5, median, median, median, median, 1.0, "cpu"))


def found(kind, level):
    return replace(PASSED, findings=[Finding(kind, "so", level)])


def used(share):
    return replace(PASSED, tolerance_used=share, max_abs_error=share)


def noisy(difference):
    return replace(PASSED, runs=Runs([1.0, 2.0], [1.0], difference, (0.0, 1.0), (-2.0, 2.0), 0.95))


def save(name, cases, **options):
    with ReportFolder(Path(name)) as folder:
        folder.write(record.build(cases, "run", time.time(), options))


@pytest.fixture
def diff(project, capsys):
    def between(old, new, *words):
        save("old", old)
        save("new", new)
        return cli.main(["diff", "old", "new", *words]), capsys.readouterr().out

    return between


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        pytest.param([PASSED], [FAILED], "passed -> failed: too large", id="newly fails"),
        pytest.param([], [FAILED], "absent -> failed", id="added and failing"),
        pytest.param([PASSED], [SKIPPED], "passed -> skipped: needs a GPU", id="newly skipped"),
        pytest.param([FAILED], [SKIPPED], "1 newly skipped", id="a failure was skipped away"),
        pytest.param([PASSED], [], "1 gone", id="gone"),
    ],
)
def test_a_regression(diff, old, new, told):
    code, text = diff(old, new)
    assert code == 1 and told in text


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        pytest.param(FAILED, PASSED, "Newly passing (1)", id="mended"),
        pytest.param(replace(PASSED, value=2.0), replace(PASSED, value=2.5), "2 -> 2.5 (+25%)", id="value"),
        pytest.param(replace(PASSED, value=0), replace(PASSED, value=1), "0 -> 1", id="value from zero"),
        pytest.param(
            replace(PASSED, value=1.0), replace(PASSED, value=1.0000001), "1 -> 1.0000001", id="value, barely"
        ),
        pytest.param(
            replace(PASSED, measures={"mean_kl": 0.1}),
            replace(PASSED, measures={"mean_kl": 0.2}),
            "mean kl 0.1 -> 0.2",
            id="measure",
        ),
        pytest.param(noisy(0.5), noisy(0.75), "difference of means 0.5 -> 0.75", id="runs"),
        pytest.param(
            replace(PASSED, tolerance_used=0.4), replace(PASSED, tolerance_used=0.5), "40% -> 50%", id="tolerance"
        ),
        pytest.param(
            replace(PASSED, tolerance_used=0.0), replace(PASSED, tolerance_used=0.02), "0% -> 2.0%", id="was exact"
        ),
        pytest.param(used(0.9), used(0.92), "90% -> 92%", id="a fifth of the margin"),
        pytest.param(used(0.995), used(0.997), "99.5% -> 99.7%", id="a fifth of a thin margin"),
        pytest.param(used(0.001), used(0.002), "largest error 0.001 -> 0.002 (+100%)", id="doubled"),
        pytest.param(used(0.057), used(0.068), "numbers moved in 1 case: use --all", id="a small move"),
        pytest.param(used(0.5), used(0.1), "numbers moved in 1 case", id="better"),
        pytest.param(FAILED, replace(FAILED, mismatches=3), "numbers moved in 1 case", id="fails otherwise"),
        pytest.param(timed(0.002), timed(0.003), "median 2.0 ms -> 3.0 ms (+50%)", id="benchmark"),
        pytest.param(replace(PASSED, seconds=3), replace(PASSED, seconds=7), "3.0 s -> 7.0 s", id="wall time"),
        pytest.param(PASSED, found(Kind.WEAK, Level.WARNING), "none -> weak: so", id="warning"),
        pytest.param(PASSED, found(Kind.RACE, Level.ACCEPTED), "Newly accepted findings (1)", id="accepted"),
        pytest.param(
            replace(PASSED, device="cuda"), replace(PASSED, device="simulator"), "cuda -> simulator", id="device"
        ),
    ],
)
def test_a_change_that_is_only_told(diff, old, new, told):
    code, text = diff([old], [new])
    assert code == 0 and told in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(FAILED, FAILED, id="still failing"),
        pytest.param(replace(FAILED, value=float("nan")), replace(FAILED, value=float("nan")), id="still NaN"),
        pytest.param(timed(0.002), timed(0.0021), id="a benchmark's noise"),
        pytest.param(replace(PASSED, seconds=0.01), replace(PASSED, seconds=0.5), id="a short case's noise"),
        pytest.param(replace(PASSED, spec="base/specs/a.yaml"), PASSED, id="another checkout"),
    ],
)
def test_no_change(diff, old, new):
    code, text = diff([old], [new])
    assert code == 0 and text.endswith("no change\n")


def test_small_moves_are_listed_on_request(diff):
    assert "loss" not in diff([used(0.3)], [used(0.31)])[1]
    assert "loss  tolerance used 0.3 -> 0.31 (+3.33%)" in diff([used(0.3)], [used(0.31)], "--all")[1]


def test_a_case_of_one_name_in_another_spec_does_not_stand_in(diff):
    other = replace(PASSED, spec="other/a.yaml")
    assert diff([PASSED, other], [other])[0] == 1


def test_markdown_keeps_names_as_text_and_fits_a_comment(diff):
    many = [replace(PASSED, name=f"a|b`<i>@everyone {n}") for n in range(5000)]
    code, text = diff(many, [replace(case, status=Status.FAILED) for case in many[:2500]], "--markdown")
    assert code == 1 and text.startswith("### ❌ verifier: 2,500 newly failing, 2,500 gone")
    assert "| `` a\\|b`<i>@everyone 0 `` |" in text and len(text) < 65_536 and "more changes not shown" in text


def test_other_options_are_pointed_out(project, capsys):
    save("old", [PASSED])
    save("new", [PASSED], seed="3")
    assert cli.main(["diff", "old", "new/results.json"]) == 0 and "seed was none, is 3" in capsys.readouterr().out


def test_an_unfinished_run_is_refused(project, capsys):
    save("old", [PASSED])
    with ReportFolder(Path("new")) as folder:
        folder.begin("run")
    assert cli.main(["diff", "old", "new"]) == 2 and "did not finish" in capsys.readouterr().err


def test_a_run_against_its_own_folder_shows_the_change_in_each_report(project):
    for error in ("0.90", "0.95"):
        project.spec(f"actual: [{error}], expected: [0], tolerance: {{atol: 1}}")
        code, text = project.cli("run", "spec.yaml", *(["--against", "verifier-report"] if error == "0.95" else []))
    assert code == 0 and "c0  90% -> 95%" in text
    for name in ("report.html", "summary.md"):
        assert all(words in Path("verifier-report", name).read_text() for words in ("Tolerance newly used", "90%"))
    jsonschema.validate(project.results(), json.loads(schema_text("results")))
    assert project.cli("diff", "verifier-report", "verifier-report")[0] == 0


def test_a_run_against_nothing_is_refused(project):
    code, text = project.cli("run", project.spec("actual: 1, expected: 1"), "--against", "absent")
    assert code == 2 and "cannot read absent/results.json" in text


def test_a_rerun_leaves_its_report_in_place(project):
    project.cli("run", project.spec("actual: 1, expected: 2", "actual: 1, expected: 1"))
    for folder in ("verifier-report", "verifier-report/rerun"):
        before = project.results(folder)
        assert project.cli(*shlex.split(before["cases"][0]["rerun"])[1:])[0] == 1
        assert project.results(folder) == before


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_the_examples_in_help_parse(command):
    for example in cli.EXAMPLES[command]:
        assert cli.parser_for(command).parse_args([command, *shlex.split(example)]).command == command
