import os
import resource
import signal
import subprocess
import threading
import time

import pytest
from project import COMMAND

from verifier.runner import leases, units
from verifier.spec.load import load
from verifier.system import machine

OK, BAD = "actual: [1], expected: [1]", "actual: [1], expected: [2]"
SWEEP = "matrix: {n: range(12)}, actual: {random: normal, shape: n + 1}, bounds: {max: 1}"
SHARED = (
    "matrix: {n: range(4)}, actual: {run: 'echo >> calls; echo loss 2', log: output, metric: loss}, bounds: {max: n}"
)
STOPS = "matrix: {n: range(5)}, stop_on_failure: true, actual: [n], bounds: {max: 1}"


def outcome(record):
    return [{key: value for key, value in case.items() if key != "seconds"} for case in record["cases"]], record[
        "patterns"
    ]


def test_results_are_the_same_however_the_cases_run(project):
    project.spec(SWEEP, SHARED, STOPS)
    for words in (
        ["--out", "one"],
        ["--jobs", 3, "--out", "three"],
        *(["--shard", f"{i}/2", "--out", i] for i in (1, 2)),
    ):
        project.cli("run", "spec.yaml", *words)
    assert project.cli("merge", 2, 1, "--out", "merged")[0] == 1
    assert outcome(project.results("one")) == outcome(project.results("three")) == outcome(project.results("merged"))
    assert (project.root / "calls").read_text() == "\n" * 3


def test_merge_refuses_what_is_not_one_whole_run(project):
    project.spec(OK, top="vars: {a: 1}")
    for out, words in {"a": ["1/2"], "b": ["2/2"], "other": ["2/2", "--set", "a=2"]}.items():
        assert project.cli("run", "spec.yaml", "--out", out, "--shard", *words)[0] == 0
    assert project.cli("merge", "a", "b")[0] == 0
    for folders, words in {
        "a": "2 of 2 is missing",
        "a a b": "repeated",
        "a other": "different",
        "a gone": "cannot read",
    }.items():
        code, text = project.cli("merge", *folders.split())
        assert code == 2 and words in text and project.results()["summary"]["error"] == 1


def test_shards_are_balanced_and_keep_units_whole(project):
    parts = units.split(load([project.spec(SWEEP, SHARED, STOPS)]), 3)
    assert [len(part) for part in parts] == [7, 7, 7]
    assert all(sum(any(case.check == check for case in part) for part in parts) == 1 for check in ("c1", "c2"))


def test_last_failed_and_fail_fast(project):
    project.spec(OK, BAD, OK)
    assert project.cli("run", "spec.yaml", "--last-failed")[0] == 2
    project.cli("run", "spec.yaml", "--fail-fast")
    assert [case["status"] for case in project.results()["cases"]] == ["passed", "failed", "skipped"]
    project.spec(OK, OK, OK)
    for names in (["c1", "c2"], ["c0", "c1", "c2"]):
        assert project.cli("run", "spec.yaml", "--last-failed")[0] == 0
        assert [case["name"] for case in project.results()["cases"]] == names


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_ends_its_commands_and_is_never_green(project, how):
    project.spec(OK, "actual: {run: 'echo $$ > p; mv p pid; exec sleep 99', log: output, metric: loss}, bounds: {}")
    process = subprocess.Popen(
        [*COMMAND, "run", "spec.yaml"], stdout=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(project.root)}
    )
    journal = project.root / "verifier-report/journal.jsonl"
    while not ((project.root / "pid").exists() and journal.exists() and journal.read_text()):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(how)
    code, statuses = process.wait(), [case["status"] for case in project.results()["cases"]]
    assert (code, statuses) == ((-9, ["error"]) if how == signal.SIGKILL else (130, ["passed", "error"]))
    assert how != signal.SIGKILL or '"passed"' in journal.read_text()
    with pytest.raises(ProcessLookupError):
        for _ in range(500):
            os.kill(int((project.root / "pid").read_text()), 0)
            time.sleep(0.02)


def test_a_full_disk_or_bad_usage_leaves_no_green_report(project):
    project.spec(OK)
    assert project.cli("run", "spec.yaml")[0] == 0
    assert project.cli("run", "spec.yaml", "--jobs", 0)[0] == 2 and not project.results()["complete"]
    assert project.cli("run", "spec.yaml")[0] == 0
    code, text = project.cli(
        "run", "spec.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    )
    assert code == 2 and "cannot write the reports" in text and not list((project.root / "verifier-report").iterdir())


def test_slots_keep_their_own_gpus(monkeypatch):
    monkeypatch.setattr(
        machine, "gpus", lambda: [machine.Gpu(f"GPU-{i}", "NVIDIA H100 80GB HBM3", 90) for i in range(3)]
    )
    assert [leases.gpus_for(slot, count) for slot, count in ((0, 1), (4, 1), (2, 2))] == [
        ("GPU-0",),
        ("GPU-1",),
        ("GPU-2", "GPU-0"),
    ]
    assert (machine.Platform().gpu, machine.Platform().sm) == ("h100", 90)


def test_a_benchmark_has_its_device_to_itself():
    shared, entered = leases.Leases(), {name: threading.Event() for name in "ab"}

    def work(gpu):
        with shared.holding((gpu,), alone=False):
            entered[gpu].set()

    with shared.holding(("a",), alone=True):
        for gpu in "ab":
            threading.Thread(target=work, args=(gpu,)).start()
        assert entered["b"].wait(30) and not entered["a"].is_set()
    assert entered["a"].wait(30)
