"""`device: simulator` on a check with a `run` command."""

import pytest
from project import kinds

from verifier.model.case import Case
from verifier.worker.requirements import missing_for

pytestmark = pytest.mark.skipif(bool(missing_for(Case("", 0, "", "", requires=["nvcc"]), ())), reason="needs nvcc")

PROGRAM = """
    #include <cstdio>
    #include <cstdlib>
    __global__ void fill(float* y) { y[threadIdx.x] = 1; }
    int main(int, char** argv) {
        float *y, first;
        cudaMalloc(&y, 8 * sizeof *y);
        fill<<<1, atoi(argv[1])>>>(y);
        cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost);
        printf("first %g\\n", first);
    }
"""


def test_its_findings_belong_to_the_case_and_it_must_launch(project):
    project.write("app.cu", PROGRAM)
    commands = ("nvcc app.cu -o app && ./app 8", "./app 9", "echo first 1")
    checks = (
        f"device: simulator, actual: {{run: '{run}', log: output, metric: first}}, expected: [1]" for run in commands
    )
    right, wrong, idle = project.run(*checks)
    assert (right.status, right.device) == ("passed", "simulator")
    assert wrong.status == "failed" and "out_of_bounds" in kinds(wrong)
    assert idle.status == "error" and "launched no kernel" in idle.message
