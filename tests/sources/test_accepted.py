"""A finding that is accepted stops nothing that a clean case would go on to."""

import pytest

from verifier.model.findings import Kind, Level

OPS = """
    def scribble(x):
        y = 2 * x
        x[0] = 0
        return y
"""
CHECK = (
    "inputs: {x: {random: normal, shape: [n]}}, actual: {python: 'ops.py:scribble', args: [x], as: numpy}, "
    "expected: {numpy: 2 * x}"
)
ACCEPTED = f"{CHECK}, accept: input_modified"


@pytest.fixture(autouse=True)
def ops(project):
    project.write("ops.py", OPS)


def test_it_is_timed_searched_and_repeated(project):
    timed, searched, noisy, refused = project.run(
        f"{ACCEPTED}, benchmark: true",
        f"{ACCEPTED}, fuzz: {{n: [3, 4]}}",
        ACCEPTED.replace("as: numpy", "as: numpy, runs: 3") + ", tolerance: {atol: 1e-6}",
        f"{CHECK}, benchmark: true",
        top="vars: {n: 8}",
    )
    for case in (timed, searched, noisy):
        assert case.passed and (Kind.INPUT_MODIFIED, Level.ACCEPTED) in {(f.kind, f.level) for f in case.findings}
    assert timed.benchmark and refused.status == "failed" and not refused.benchmark


def test_it_is_audited_and_calibrated(project):
    spec = project.spec(CHECK, top="vars: {n: 8}")
    assert project.cli("audit", spec, "--accept", "input_modified")[0] == 0
    assert "zeros" in project.results()["cases"][0]["audit"]["caught"]
    code, text = project.cli("calibrate", spec, "--seeds", 1, "--accept", "input_modified")
    assert code == 0 and "tolerance: {atol: 0}" in text
