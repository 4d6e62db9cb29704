import contextlib
import json
import os
import pty
import shlex
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from project import COMMAND, Project

import verifier
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import CaseResult, Entry, Excerpt, Sample, Status
from verifier.report import markdown, reading, record, terminal, text
from verifier.report.folder import ReportFolder
from verifier.spec.schema import schema_text


def test_results_follow_their_schema(ran):
    ran.cli("audit", "spec.yaml", "--shard", "1/1", "--out", "audit")
    for folder in ("verifier-report", "audit"):
        jsonschema.validate(ran.results(folder), json.loads(schema_text("results")))
    assert ran.results()["summary"] == {"passed": 3, "failed": 4, "error": 1, "skipped": 1}


def test_results_of_format_1_still_open(project):
    assert project.cli("merge", Path(__file__).with_name("format_1"))[0] == 1
    assert (
        project.results()["cases"]
        == json.loads(Path(__file__).with_name("format_1").joinpath("results.json").read_text())["cases"]
    )


def test_the_terminal_has_its_sections_in_order(ran):
    marks = [
        "gemm ",
        "Benchmark",
        "Options",
        "p99",
        "Verification errors",
        "not a multiple of 32",
        "would pass",
        "rerun:",
    ]
    places = [ran.text.index(mark) for mark in marks]
    assert ran.code == 1 and places == sorted(places) and "\x1b" not in ran.text


def test_a_rerun_line_reruns_its_case(ran):
    ran.cli(*shlex.split(ran.results()["cases"][4]["rerun"])[1:], "--out", "again")
    assert [case["name"] for case in ran.results("again")["cases"]] == [ran.hostile]


def test_a_terminal_gets_colour_and_progress(project):
    project.spec("actual: {run: 'sleep 2; echo loss 1', log: output, metric: loss}, expected: [1]")
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    process = subprocess.Popen([*COMMAND, "run", "spec.yaml"], stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
        while more := os.read(ours, 1 << 16):
            shown += more
    assert process.wait() == 0
    assert b"0 of 1 case done" in shown and b"\x1b[32m" in shown


def test_junit(ran):
    cases = ET.parse(ran.out / "junit.xml").findall(".//testcase")
    assert [case.get("name") for case in cases][4] == ran.hostile and {
        key for case in cases for key in case.attrib
    } == {
        "name",
        "classname",
        "time",
    }
    assert "the last 1 of 33 columns" in cases[1].find("failure").text
    assert cases[1].find("failure").text.endswith("verifier explain tail")
    ran.cli("run", "spec.yaml", "-k", "absent", "--junit-locations", "--out", "located")
    located = ET.parse(ran.root / "located/junit.xml").find(".//testcase")
    assert (located.get("file"), located.get("line")) == ("spec.yaml", "13")


def test_markdown_fences_the_users_text(ran):
    summary = (ran.out / "summary.md").read_text()
    assert summary.startswith("### ❌ verifier: 3 passed, 4 failed") and f"```` {ran.hostile} ````" in summary


def test_results_read_back_as_they_were_written(ran):
    ran.cli("audit", "spec.yaml", "--shard", "1/1", "--out", "audited")
    for folder in ("verifier-report", "audited"):
        assert reading.read(ran.root / folder).to_json() == ran.results(folder)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda results: results["cases"][0].pop("status"), id="no status"),
        pytest.param(lambda results: results["cases"][0].update(status="fine"), id="an unknown status"),
        pytest.param(lambda results: results["cases"][1].update(plots=[{"kind": "pie"}]), id="an unknown plot"),
        pytest.param(lambda results: results.update(cases=3), id="no list of cases"),
        pytest.param(lambda results: results.pop("complete"), id="no word on being complete"),
    ],
)
def test_damaged_results_are_refused(ran, tmp_path, spoil):
    results = ran.results()
    spoil(results)
    (tmp_path / "results.json").write_text(json.dumps(results))
    with pytest.raises(verifier.VerifierError, match="damaged"):
        reading.read(tmp_path)


def test_inner_records_are_typed():
    result = verifier.compare({"y": np.eye(9)}, {"y": np.ones((9, 9))})
    assert result.entries[0].key == "y" and result.entries[0].status == "failed"
    assert [plot.kind for plot in result.plots] == ["heat_map", "histogram"]


def test_the_results_of_a_run_hold_plain_data(project):
    results = verifier.run(project.spec("actual: 1, expected: 1"))
    assert results.record == project.results() and repr(results.summary) == repr(project.results()["summary"])


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Every report of a run whose cases measure something."""
    project = Project(tmp_path_factory.mktemp("measured"))
    project.spec(
        "actual: {numpy: np.float64(1.9375)}, bounds: {min: 1.5}",
        "matrix: {n: [1, 2]}, actual: {numpy: n + 0.625}, bounds: {}",
        "actual: {run: 'echo loss 2.${{ seed }}5', log: output, metric: loss, runs: 3}, bounds: {max: 9.5}",
        "fuzz: {cols: {min: 1, max: 99}}, actual: [cols], bounds: {max: 20}",
    )
    printed = project.cli("run", "spec.yaml")[1]
    return {"terminal": printed} | {path.name: path.read_text() for path in project.root.glob("verifier-report/*")}


@pytest.mark.parametrize("report", ["terminal", "junit.xml", "summary.md", "report.html"])
def test_every_report_shows_what_was_measured(measured, report):
    wanted = ["1.9375", "2.625", "2.05, 2.15, 2.25", "95% limits", "at most 9.5", "Smallest failing example"]
    assert [words for words in wanted if words not in measured[report]] == []


@pytest.mark.parametrize(
    ("tolerance", "words"), [("{percent: 5, direction: at_most}", "no worse"), ("{atol: 1}", "4.0% of the tolerance")]
)
def test_values_that_differ_are_not_called_the_same(project, tolerance, words):
    told = project.cli("run", project.spec(f"actual: [0.11], expected: [0.15], tolerance: {tolerance}"))[1]
    assert words in told and "no difference" not in told


def test_a_difference_in_text_is_pointed_at():
    worst = Sample([], "b", None, line=7, actual_line=Excerpt(7, "a b c", [(2, 3)]))
    assert text.explanation(CaseResult(status=Status.FAILED, message="differs", worst=worst)).splitlines()[1:] == [
        "worst at line 7: actual `b`, expected missing",
        "  actual       7 | a b c",
        "                 |   ^",
        "  expected       | (the text has ended)",
    ]


def test_a_summary_of_many_checks_fits_a_comment():
    cases = [
        CaseResult("s.yaml", f"check {n}", Status.FAILED, "long " * 999, check=f"check {n}", value=n)
        for n in range(999)
    ]
    assert len(markdown.render(record.build(cases, "run", time.time()))) < 65_536


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_cut_template_in_the_cache_is_compiled_again(project, monkeypatch, kept):
    monkeypatch.setenv("VERIFIER_CACHE", str(project.root / "cache"))
    project.spec("actual: [1.5], expected: [1.5]")
    project.cli("run", "spec.yaml")
    entries = list((project.root / "cache").glob("template-*"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:kept])
    assert project.cli("run", "spec.yaml")[0] == 0
    assert entries and all(entry.stat().st_size > kept for entry in entries)


@pytest.mark.parametrize("status", [Status.PASSED, Status.FAILED])
def test_every_report_shows_an_accepted_finding(tmp_path, capsys, status):
    finding = Finding(Kind.RACE, "two threads store one verdict", Level.ACCEPTED)
    whole = record.build([CaseResult("s.yaml", "nms", status, "judged", findings=[finding])], "run", time.time())
    with ReportFolder(tmp_path) as folder:
        folder.write(whole)
    terminal.show(terminal.report(whole, None))
    for report in (capsys.readouterr().out, *(path.read_text() for path in tmp_path.iterdir())):
        assert "accepted" in report and finding.text in report
    jsonschema.validate(json.loads((tmp_path / "results.json").read_text()), json.loads(schema_text("results")))
    assert reading.read(tmp_path).cases[0].accepted == [finding]


@pytest.mark.parametrize(
    "pieces",
    [
        ["  ::error::x"],
        ["a\r::error::x"],
        ["\x1b[31m::error::x"],
        ["a ##[error]x"],
        [":", ":error::x"],
        ["#", "#vso[x]"],
    ],
)
def test_no_line_is_a_command_to_a_ci_server(capsys, pieces):
    terminal.show([[("", piece) for piece in pieces]])
    lines = capsys.readouterr().out.splitlines()
    assert "x" in lines[-1] and not any(line.lstrip().startswith("::") or "##" in line for line in lines)


def test_every_report_shows_a_layers_own_error_beside_its_total(tmp_path):
    errors = {"embed": (0.0, 0.0), "norm": (4321.0, 4325.0), "act": (float("inf"), None), "head": (1.25, 9876.0)}
    entries = [
        Entry(key, Status.FAILED if own > 2 else Status.PASSED, own_error=own, total_error=total)
        for key, (own, total) in errors.items()
    ]
    with ReportFolder(tmp_path) as folder:
        folder.write(record.build([CaseResult("s.yaml", "port", Status.FAILED, entries=entries)], "run", time.time()))
    for name in ("junit.xml", "summary.md", "report.html"):
        assert all(word in (tmp_path / name).read_text() for word in ("own error", "4,321", "4,325", "1.25", "9,876"))
    assert reading.read(tmp_path).cases[0].entries == entries
