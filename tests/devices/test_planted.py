"""The planted bugs of tests/live/planted, on a GPU and in the simulator."""

import pytest
from project import ROOT, by_name, kinds

import verifier
from verifier.model.given import GivenKeys
from verifier.model.settings import Settings
from verifier.runner.execution import RunRequest, carry_out
from verifier.runner.plan import Selection
from verifier.simulate import variables
from verifier.spec.load import load
from verifier.system import machine

SPEC = ROOT / "tests/live/planted/bugs.yaml"
ON_A_GPU = {case.name: list(case.tags) for case in load([SPEC])}
# It has no NCCL, and `device: simulator` lets a hang run until its `timeout`.
NOT_SIMULATED = ["nccl", "hang"]
SIMULATED = {name: tags for name, tags in ON_A_GPU.items() if name not in NOT_SIMULATED} | {
    "illegal-access": ["failed", "out_of_bounds"],
    "triton-illegal-access": ["failed", "out_of_bounds"],
    "race": ["failed", "race"],
    "triton-race": ["failed", "race"],
}
LAUNCH_NOTHING = ("bad-launch", "returned-wrong-stream", "backward-wrong-stream", "ordered-streams")
needs_nvcc = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")


def assert_caught(case, tags):
    status, *findings = tags
    assert case.status == status and kinds(case) >= set(findings), case


@pytest.fixture(scope="module")
def simulated():
    pytest.importorskip("triton")
    return by_name(
        carry_out(RunRequest([SPEC], Selection(names=list(SIMULATED), keys=GivenKeys("simulator")), Settings()))
    )


@needs_nvcc
@pytest.mark.parametrize("name", SIMULATED)
def test_in_the_simulator(simulated, name):
    assert simulated[name].device == ("cpu" if name in LAUNCH_NOTHING else "simulator")
    assert_caught(simulated[name], SIMULATED[name])


# Under `verifier simulate` they take a GPU's code path, and the simulator stands in for the GPU alone.
THERE = SIMULATED if variables.is_simulated() else ON_A_GPU


@pytest.fixture(scope="module")
def on_a_gpu():
    return by_name(carry_out(RunRequest([SPEC], Selection(names=list(THERE)), Settings())))


@pytest.mark.gpu
@pytest.mark.parametrize("name", THERE)
def test_on_a_gpu(on_a_gpu, name):
    assert_caught(on_a_gpu[name], THERE[name])
    assert on_a_gpu[name].device == ("simulator" if variables.is_simulated() else "cuda")


@pytest.mark.gpu
def test_the_examples_on_a_gpu():
    folders = [ROOT / "specs" / name for name in ("softmax", "layer_norm", "matmul", "attention")]
    assert verifier.run(folders, out=None, require="all")
