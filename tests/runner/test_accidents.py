"""What becomes of a run when something outside it goes wrong."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project import COMMAND

from verifier import cli
from verifier.model.errors import DEBUG_VARIABLE, UsageError
from verifier.report.folder import ReportFolder

OK, BAD = "actual: [1], expected: [1]", "actual: [1], expected: [2]"
LOSS = "log: output, metric: loss"
# A command's parent is its worker, whose parent is this run's own fork server.
KILL_THE_SERVER = "kill -9 $(grep PPid /proc/$PPID/status | cut -f2)"


def has_ended(pid):
    for _ in range(500):
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False


def test_killing_the_fork_server_costs_only_the_running_case(project):
    killer = f"actual: {{run: 'echo $$ > pid; {KILL_THE_SERVER}; exec sleep 99', {LOSS}}}, bounds: {{}}"
    cases = project.run(OK, killer, OK, f"actual: {{run: echo loss 1, {LOSS}}}, expected: [1]")
    assert [case.status for case in cases] == ["passed", "error", "passed", "passed"]
    assert "fork server" in cases[1].message and has_ended(int(Path("pid").read_text()))


def test_a_green_report_goes_before_anything_slow_is_imported(project):
    project.cli("run", project.spec(OK))
    dies_on_import = (
        "import os, sys; from verifier.cli import main\n"
        "sys.addaudithook(lambda event, details: event == 'import' and details[0] in ('numpy', 'yaml', 'jinja2') "
        "and os._exit(9))\nmain(['run', 'spec.yaml'])"
    )
    assert subprocess.run([sys.executable, "-c", dies_on_import]).returncode == 9
    assert all("incomplete" in path.read_text() for path in Path("verifier-report").iterdir())


def test_help_leaves_a_green_report(project):
    project.cli("run", project.spec(OK))
    assert project.cli("run", "--help")[0] == 0 and project.results()["complete"]


def test_a_merge_into_one_of_its_shards_leaves_that_shard(project):
    project.cli("run", project.spec(OK), "--shard", "1/1", "--out", "one")
    assert project.cli("merge", "one/", "--out", "./one")[0] == 2 and project.results("one")["complete"]


def test_a_second_run_into_a_folder_is_refused_and_touches_nothing(project):
    with ReportFolder(Path("verifier-report")) as first:
        first.begin("audit")
        code, text = project.cli("run", project.spec(OK))
        assert code == 2 and "another run" in text and project.results()["command"] == "audit"
    assert project.cli("run", "spec.yaml")[0] == 0


def test_a_folder_is_free_again_after_an_error(tmp_path):
    with pytest.raises(UsageError), ReportFolder(tmp_path):
        raise UsageError
    with ReportFolder(tmp_path):
        assert os.listdir(tmp_path) == ["journal.jsonl"]


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_closed_streams_leave_the_exit_code_and_the_reports(project, closing):
    project.spec(OK, BAD)
    done = subprocess.run(["sh", "-c", f'"$@" {closing}', "-", *COMMAND, "run", "spec.yaml"], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"") and project.results()["summary"]["passed"] == 1


def test_a_full_standard_output_is_one_message(project):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "list", project.spec(OK)], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.count("No space left") == 1


def test_output_that_cannot_be_kept_is_not_judged(project):
    project.spec(f"actual: {{run: 'yes loss 1 | head -n 99999', {LOSS}}}, bounds: {{}}")
    limit = (200_000, 200_000)
    code, text = project.cli("run", "spec.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert code == 1 and "printed more than could be kept" in text


def test_a_temporary_folder_that_cannot_be_made(project, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(project.root / "gone"))
    with pytest.raises(UsageError, match="TMPDIR"):
        project.run(OK)


@pytest.mark.parametrize(
    ("words", "has_traceback"),
    [(["list", "x"], False), (["list", "x", "--debug"], True), (["--debug", "list", "x"], True)],
)
def test_a_bug_of_ours_is_called_one(monkeypatch, capsys, words, has_traceback):
    monkeypatch.setenv(DEBUG_VARIABLE, "")
    monkeypatch.setattr("verifier.cli.list.make_plan", lambda *_: 1 / 0)
    assert cli.main(words) == 2
    told = capsys.readouterr().err
    assert "bug in verifier" in told and ("Traceback" in told) == has_traceback


def test_a_commands_output_gives_a_ci_server_no_orders(project):
    project.spec(f"actual: {{run: 'cat orders; false', {LOSS}}}, bounds: {{}}")
    project.write("orders", "::error::one\n  ::add-mask::two\nx ##[error]three\n##vso[task.complete]\nstd::vector\n")
    text = project.cli("run", "spec.yaml")[1]
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert "##[" not in text and "##vso" not in text and "add-mask::two" in text and "std::vector" in text


def test_list_prints_no_escape_codes(project):
    project.write("spec.yaml", 'checks: [{name: "\\e[31mred\\e]0;title\\a", actual: 1, expected: 1}]')
    text = project.cli("list", "spec.yaml")[1]
    assert "red" in text and text.rstrip("\n").isprintable()


@pytest.mark.parametrize(
    "accident, words",
    [("np.ctypeslib.ctypes.string_at(0)", "SIGSEGV"), ("np.ctypeslib.ctypes.CDLL(None).sleep(99)", "timed out")],
    ids=["crash", "hang"],
)
def test_an_accident_among_plain_cases_costs_only_its_own(project, accident, words):
    cases = project.run(OK, BAD, f"actual: {{numpy: '{accident}'}}, expected: 1, timeout: 2", BAD, OK)
    assert [case.status for case in cases] == ["passed", "failed", "error", "failed", "passed"]
    assert words in cases[2].message


def test_plain_cases_each_keep_their_own_output(project):
    cases = project.run(
        'matrix: {n: range(70)}, actual: {numpy: \'np.savetxt("/dev/stdout", [n], "%d") or n\'}, expected: -1'
    )
    assert [case.output for case in cases] == list(map(str, range(70)))
