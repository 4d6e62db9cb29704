"""`upcast` reaches the tensors that a reference holds or makes itself."""

import pytest
from live.checks import X

OPS = """
    import torch

    def closure():
        layer = torch.nn.Linear(10, 3)
        return lambda x: layer(x)

    def adds_into_its_own():
        return lambda x: torch.zeros(6, 6).addmm_(x, x.T)
"""


def made_by(factory):
    call = f"python: 'ops.py:{factory}', init: [], args: [x]"
    return f"{X}, actual: {{{call}}}, expected: {{{call}, upcast: float64}}"


@pytest.fixture(autouse=True)
def ops(project):
    project.write("ops.py", OPS)


def test_a_closures_weights_are_widened(project):
    project.expect(f"{made_by('closure')}, gradients: x, tolerance: rounding", "passed")


def test_a_constant_in_an_expression_is_widened(project):
    sides = "actual: {torch: x.sum(-1)}, expected: {torch: x @ torch.ones(10)}"
    project.expect(f"{X}, {sides}, tolerance: rounding", "passed")


def test_a_write_never_goes_to_a_widened_copy(project):
    project.expect(made_by("adds_into_its_own"), "error", "expected", "dtype")


def test_actual_gets_no_such_help(project):
    sides = "actual: {torch: x @ torch.ones(10), upcast: float64}, expected: {torch: x.sum(-1)}"
    project.expect(f"{X}, {sides}", "error", "dtype")
