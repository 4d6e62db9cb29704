"""`verifier simulate`: exit codes, reports, and what is left behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from project import COMMAND

from verifier import cli

REPORTS = {"results.json", "junit.xml", "report.html", "summary.md"}


def only_case(project):
    assert {path.name for path in (project.root / "verifier-report").iterdir()} == REPORTS
    (case,) = project.results()["cases"]
    return case


def test_a_sound_program_passes_and_the_last_line_counts(project, scenes, capfd):
    assert cli.main(["simulate", "--", scenes, "chain_of_events"]) == 0
    output, ours = capfd.readouterr()
    assert output == "" and "4 launches checked on a simulated a100" in ours.splitlines()[-1]
    assert (only_case(project)["status"], only_case(project)["device"]) == ("passed", "simulator")


@pytest.mark.parametrize("accept, code", [("race", 1), ("stream@other.cu", 1), ("stream@scenes.cu", 0)])
def test_a_finding_fails_unless_it_is_accepted(project, scenes, accept, code):
    assert cli.main(["simulate", "--accept", accept, "--", scenes, "chain_of_events", "bug"]) == code
    assert f"--accept {accept}" in only_case(project)["rerun"]


@pytest.mark.parametrize(
    "command, code, status, words",
    [
        (["true", "--debug", "-h"], 5, "skipped", "neither built"),
        (["sh", "-c", "exit 7"], 7, "failed", "status 7"),
        (["sh", "-c", "kill -SEGV $$"], 139, "error", "SIGSEGV"),
        (["make test"], 127, "error", "sh -c"),
    ],
)
def test_how_the_command_ends(project, simulate, command, code, status, words):
    assert cli.main(["simulate", "--", *command]) == code
    assert only_case(project)["status"] == status and words in only_case(project)["message"]


def test_no_command_is_bad_usage(project):
    assert cli.main(["simulate", "--"]) == 2


def test_a_secret_stays_out_of_the_reports(project, simulate, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "swordfish-1234567")
    cli.main(["simulate", "--", "false", "swordfish-1234567"])
    assert "swordfish" not in str(only_case(project))


def test_a_signal_leaves_reports_and_no_process(project, scenes):
    script = f"{scenes} copies_too_much bug; (setsid sleep 300 & echo $!); read line; echo $line; sleep 300"
    command = [*COMMAND, "simulate", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as running:
        daemon = int(running.stdout.readline())
        running.stdin.write(b"passed through\n")
        assert running.stdout.readline() == b"passed through\n"
        os.kill(running.pid, signal.SIGTERM)
        assert running.wait() == 130
    assert not Path(f"/proc/{daemon}").exists() and project.results()["interrupted"]
    assert only_case(project)["findings"][0]["kind"] == "out_of_bounds"


def test_an_orphan_that_ends_is_gone_at_once(project, simulate):
    script = "pid=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.05; done; exit 3"
    assert cli.main(["simulate", "--", "timeout", "60", "sh", "-c", script]) == 3
