import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from verifier import cli

NOISE = np.random.default_rng(0).normal(0, 0.01, 60)


def used(share, name="gemm", **more):
    status = "passed" if share <= 1 else "failed"
    return {"spec": "specs/a.yaml", "name": name, "status": status, "tolerance_used": float(share)} | more


def save(folder, hour, *cases, **head):
    started = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=hour)).isoformat()
    results = {"version": 1, "command": "run", "complete": True, "started": started, "seconds": 1, "cases": cases}
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "results.json").write_text(json.dumps(results | {"commit": f"c{hour:03}".ljust(40, "0")} | head))


@pytest.fixture
def history(project, capsys):
    def of(shares=(), *words, **head):
        for hour, share in enumerate(shares):
            save(f"runs/{999 - hour}", hour, share if isinstance(share, dict) else used(share), **head)
        code = cli.main(["history", *(words or ["runs"])])
        return code, "".join(capsys.readouterr())

    return of


def labels(text):
    return [word for line in text.splitlines() if (word := line.split()[0]) in ("broke", "flaky", "drifting", "jumped")]


@pytest.mark.parametrize(
    "shares",
    [
        pytest.param([0.3], id="one run"),
        pytest.param([0.0] * 20, id="exact"),
        pytest.param(0.3 + NOISE, id="noise"),
        pytest.param([*(0.3 + NOISE), 0.9], id="one outlier"),
        pytest.param(np.linspace(0.6, 0.1, 20), id="improving"),
        pytest.param([*np.linspace(0.1, 0.5, 20), *(0.5 + NOISE[:30] / 9)], id="levelled off"),
        pytest.param(np.linspace(1e-4, 1.2e-4, 20), id="a drift that would take for ever"),
        pytest.param([0.1, 5, 5, 0.1], id="mended"),
        pytest.param([5, 5, 5], id="never passed"),
    ],
)
def test_no_trouble(history, shares):
    code, text = history(shares)
    assert code == 0 and set(labels(text)) <= {"jumped"} and ("jumped" not in text or len(shares) == 50)


def test_a_break_names_both_commits_and_what_else_changed(history):
    save("runs/a", 0, used(0.1), environment={"torch": "2.11"})
    save("runs/skipped", 1, used(0, status="skipped"))
    save("runs/b", 2, used(7), environment={"torch": "2.12"})
    save("runs/c", 3, used(0, status="error"))
    code, text = history()
    assert code == 1 and "last good c000000000 (runs/a), first bad c002000000 (runs/b)" in text
    assert "torch was 2.11, is 2.12" in text


@pytest.mark.parametrize(
    ("shares", "left"),
    [
        pytest.param(np.geomspace(0.057, 0.95, 17), "1 run", id="by factors"),
        pytest.param(np.linspace(0.1, 0.5, 21), "25 runs", id="by amounts"),
        pytest.param([*(0.1 + NOISE), *np.linspace(0.15, 0.6, 10)], "", id="after a calm"),
        pytest.param(np.repeat(np.linspace(0.1, 0.7, 7), 8), "", id="stairs"),
    ],
)
def test_a_drift(history, shares, left):
    code, text = history(shares)
    assert (code, labels(text)) == (1, ["drifting"]) and f"{left} left at that rate" in text


@pytest.mark.parametrize(("rule", "code"), [("1.8 <= value", 1), ("1.8 <= value <= 9", 1), ("value <= 9", 0)])
def test_a_value_drifts_only_towards_a_bound(history, rule, code):
    found, text = history([used(0, tolerance_used=None, value=2 - n / 100, rule=rule) for n in range(11)])
    assert found == code and ("limit of 1.8" in text and "About 10 runs left" in text) == bool(code)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("levels", [(0.1, 0.5), (0.5, 0.1)])
def test_a_jump_is_told_and_passes(history, levels, noise):
    code, text = history(np.repeat(levels, 9) + noise * NOISE[:18])
    assert (code, labels(text)) == (0, ["jumped"]) and "at c009" in text


@pytest.mark.parametrize("shares", [(0.1, 5), (5, 0.1), (0.1, 5, 0.1)])
def test_passing_and_failing_at_one_commit_is_flaky(history, shares):
    code, text = history(shares, commit="abc")
    assert (code, labels(text)) == (1, ["flaky"])


def test_an_uncommitted_edit_that_breaks_a_case_is_no_flake(history):
    assert labels(history((0.1, 5), commit="abc", dirty=True)[1]) == ["broke"]


def test_an_old_flake_no_longer_fails(history):
    save("runs/retry", -1, used(5), commit="c000".ljust(40, "0"))
    code, text = history([0.1] * 40)
    assert (code, labels(text)) == (0, ["flaky"]) and "39 runs ago" in text


def test_a_case_that_was_removed_no_longer_fails(history):
    code, text = history([0.1, 5, used(0.1, "other")])
    assert code == 0 and "The newest run does not have it" in text


def test_what_an_audit_fails_is_not_held_against_a_run(history):
    save("runs/audit", 1, used(5), command="audit", commit="abc")
    assert history([0.1], commit="abc")[0] == 0


def test_a_case_is_followed_from_one_checkout_to_another(history):
    assert "broke" in history([used(0.1, spec="/ci/17/a.yaml"), used(5, spec="/ci/18/a.yaml")])[1]


def test_shards_and_their_merged_report_are_one_run(history):
    for hour, share in enumerate((0.1, 5)):
        cases = used(share), used(0.1, "other", spec="specs/b.yaml")
        save(f"runs/{hour}/merged", hour, *cases)
        for index, case in enumerate(cases, 1):
            save(f"runs/{hour}/{index}", hour, case, shard={"index": index, "count": 2, "cases": 2, "plan": "p"})
    code, text = history()
    assert code == 1 and "2 cases over 2 runs" in text


def test_reports_of_the_first_release_are_read(history):
    shutil.copytree(Path(__file__).parents[1] / "report/format_1", "runs/old")
    assert "over 1 run" in history()[1]


def test_without_commits_a_break_names_the_folders(history):
    assert "last good runs/999, first bad runs/998" in history([0.1, 5], commit=None)[1]


def test_damaged_and_foreign_folders_are_named_and_passed_over(history, project):
    for name, text in {"cut": '{"version": 1, "cas', "empty": "", "theirs": '{"score": 3}', "list": "[]"}.items():
        project.write(f"runs/{name}/results.json", text)
    project.write("runs/coverage/deep/index.html", "")
    save("runs/newer", 9, version=2)
    save("runs/killed", 9, complete=False)
    code, text = history([0.1, 5], "runs", "absent")
    names = ("cut", "empty", "theirs", "list", "coverage holds", "newer", "killed")
    assert code == 1 and "absent" in text and all(f"left out: runs/{name}" in text for name in names)


def test_a_stray_byte_in_a_message_does_not_cost_the_run(history):
    assert history([0.1, used(5, message="\udcff")])[0] == 1


def test_a_rerun_inside_a_report_is_no_run(history):
    save("runs/999/rerun", 5, used(5))
    assert history([0.1])[0] == 0


def test_nothing_to_read_is_an_error(history):
    code, text = history((), ".")
    assert code == 2 and "no finished run" in text


@pytest.mark.parametrize("odd", ["nan", "inf", 1e308, -1e308, True, "1+2j", 10**400, None])
def test_any_value_can_be_drawn(history, odd):
    cases = [used(0, tolerance_used=None, value=value, rule="value <= 1e+308") for value in (1.5, odd) * 4]
    assert history(cases)[0] == 0 and Path("verifier-report/history.html").exists()
