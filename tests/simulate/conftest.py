import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from verifier.simulate.command import SimulationOptions, staged
from verifier.system import machine

HERE = Path(__file__).parent


@dataclass
class Ran:
    code: int
    output: str
    findings: list
    problems: list
    activity: object

    @property
    def kinds(self):
        return [finding.kind for finding in self.findings]

    @property
    def failing(self):
        return [problem.text for problem in self.problems if problem.fails]


def run_simulated(*command, gpu=None):
    with staged(SimulationOptions(gpu), os.environ) as stage:
        done = subprocess.run(list(map(str, command)), env=stage.environment, capture_output=True)
        run = stage.so_far()
    output = (done.stdout + done.stderr).decode(errors="replace")
    return Ran(done.returncode, output, run.reported.findings, run.reported.problems, run.activity)


@pytest.fixture(scope="session")
def simulate():
    if not machine.nvcc():
        pytest.skip("needs nvcc")
    return run_simulated


@pytest.fixture(scope="session")
def build(simulate, tmp_path_factory):
    def build(name, *flags):
        program = tmp_path_factory.mktemp("program") / Path(name).stem
        built = simulate("nvcc", HERE / name, "-o", program, *flags)
        assert built.code == 0, built.output
        return program

    return build


@pytest.fixture(scope="session")
def scenes(build):
    return str(build("scenes.cu", "-lcuda"))
