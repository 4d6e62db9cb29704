"""Folders of specs, folders for reports, and the code in them."""

import os
import sys

import pytest

import verifier
from verifier.model.errors import UsageError

PASSES = "actual: [1], expected: [1]"


def test_a_linked_folder_of_specs_is_followed_once(project):
    project.spec(PASSES, name="specs/own.yaml")
    project.spec("actual: ../y.json, expected: [1]", name="other/more/linked.yaml")
    project.write("other/y.json", "[1]")
    project.write("no-spec.yaml", "a: 1")
    for link, target in {
        "specs/a": "../other/more",
        "specs/b": "a",
        "specs/up": "..",
        "other/more/back": "../../specs",
    }.items():
        os.symlink(target, link)
    cases = verifier.run(["specs"], out=None).cases
    assert [(case.spec, case.status) for case in cases] == [
        ("specs/own.yaml", "passed"),
        ("other/more/linked.yaml", "passed"),
    ]


@pytest.mark.parametrize("name", ["summary.md", "results.json", "junit.xml", "report.html", "journal.jsonl"])
def test_reports_never_replace_a_file_that_verifier_did_not_write(project, name):
    mine = project.write(f"out/{name}", '{"summary": {"failed": 0, "error": 0}}')
    with pytest.raises(UsageError, match=f"out/{name}"):
        verifier.run(project.spec(PASSES), out="out")
    assert os.listdir("out") == [name] and mine.read_text() == '{"summary": {"failed": 0, "error": 0}}'


def test_reports_replace_earlier_reports_and_leave_other_files(project):
    notes = project.write("out/notes.md", "mine")
    for check, code in ((PASSES, 0), ("actual: [1], expected: [2]", 1), (PASSES, 0)):
        assert verifier.run(project.spec(check), out="out").exit_code == code
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "actual",
    [
        "{python: 'ops.py:value', as: numpy}",
        "{python: 'lib.helper:value', as: numpy}",
        f"{{run: [{sys.executable}, -c, 'import ops; print(\"v\", ops.value())'], log: output, metric: v}}",
    ],
    ids=["a helper", "a module", "a command"],
)
def test_code_that_was_edited_within_a_second_runs(project, monkeypatch, actual):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project.write("ops.py", "from lib.helper import value")
    for number in (2, 3):
        os.utime(project.write("lib/helper.py", f"def value(): return {number}"), (1e9, 1e9))
        project.expect(f"actual: {actual}, expected: {number}", "passed")
