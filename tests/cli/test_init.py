from types import SimpleNamespace

import log_samples
import pytest
import yaml

import verifier
from verifier.cli import init
from verifier.cli.log_watch import watched
from verifier.model.errors import UsageError

WATCHED = {
    "an-energy-not-a-constant": (log_samples.ESPRESSO, {"metric": "total energy"}),
    "one-of-several-residuals": (log_samples.OPENFOAM, {"metric": "Initial residual", "lines": r"\bUx\b"}),
    "a-score-not-a-time": (log_samples.LIGHTGBM, {"metric": "valid_1 ndcg@1"}),
    "a-final-score": (log_samples.LLAMA, {"metric": "PPL"}),
    "a-loss-not-a-rate": (log_samples.MMENGINE, {"metric": "loss"}),
    "a-column": (log_samples.HPL, {"metric": "Gflops"}),
    "steps-that-start-again": (
        "Step TotEng\n0 1.5\n5 1.4\n9 1.3\nStep TotEng\n0 1.2\n5 1.1\n",
        {"metric": "TotEng", "step": "none"},
    ),
    "without-a-summary": ("step 1 loss 2\nstep 2 loss 1\nloss 1.5\n", {"metric": "loss", "lines": "(?i)step|iter"}),
    "not-a-setting-above-the-run": ("cutoff energy = 30\ndrag 0.5\ndrag 0.4\ndrag 0.3\n", {"metric": "drag"}),
    "one-of-two-ranks": (
        "rank 0 loss 2\nrank 1 loss 3\nrank 0 loss 1\nrank 1 loss 2\n",
        {"metric": "loss", "lines": r"\brank 0\b"},
    ),
    "the-one-thing-that-varies": ("n 4 drag 0.5\nn 4 drag 0.4\n", {"metric": "drag"}),
}


@pytest.mark.parametrize("name", WATCHED)
def test_init_watches(project, name):
    text, keys = WATCHED[name]
    assert watched(project.write("t.log", text), None).keys == keys


def test_init_lists_the_choices_where_it_cannot_tell(project):
    with pytest.raises(UsageError, match="--metric: drag, lift"):
        watched(project.write("t.log", "drag 0.5 lift 1.5\ndrag 0.4 lift 1.6\n"), None)


def test_init_takes_no_other_metric_for_a_loss_that_it_cannot_read(project):
    with pytest.raises(UsageError, match="two different values"):
        watched(project.write("t.log", "step 1 loss 2 acc 0.1\nstep 1 loss 3 acc 0.1\nstep 2 loss 1 acc 0.2\n"), None)


def test_init_writes_a_check_of_the_metric_that_is_given(project):
    project.write("t.log", log_samples.LAMMPS)
    assert project.cli("init", "--log", "t.log", "--metric", "Temp")[0] == project.cli("run", "specs")[0] == 0
    (check,) = yaml.safe_load((project.root / "specs/t.yaml").read_text())["checks"]
    assert check["expected"] == {"values": {0: 1.44, 50: 0.74, 100: 0.75, 150: 0.76}}


def curve(count, name="loss", spike=None):
    return "".join(f"step {i} {name} {900 if i == spike else 2 + 5 / i:.4f}\n" for i in range(1, count + 1))


@pytest.mark.parametrize(
    "before, harmless, wrong",
    [
        pytest.param("Total energy: -5000.12345678\n", "Total energy: -5000.12345679\n", "Total energy: -4990.1\n", id="energy"),
        pytest.param(curve(9, "residual"), curve(9, "residual"), curve(9, "residual").replace("7.0", "7.1"), id="solver"),
        pytest.param(curve(100), curve(100).replace("7.0", "7.1"), curve(100, spike=41), id="training"),
        pytest.param(curve(1500), curve(1500).replace("7.0", "7.1"), curve(1500, spike=1441), id="long training"),
    ],
)  # fmt: skip
def test_a_starter_catches_a_change(project, before, harmless, wrong):
    log, specs = project.write("t.log", before), project.root / "specs"
    assert init.main(SimpleNamespace(folder=specs, log=log, metric=None)) == 0
    for text, passes in ((harmless, True), (wrong, False)):
        log.write_text(text)
        assert verifier.run(specs, out=None).passed is passes


def test_init_takes_no_crashed_run_for_a_reference(project):
    log = project.write("t.log", curve(5) + "Traceback (most recent call last):\nMemoryError\n")
    with pytest.raises(UsageError, match="ends in a crash"):
        init.main(SimpleNamespace(folder=project.root / "specs", log=log, metric=None))
