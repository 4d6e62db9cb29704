"""A benchmark of a call that remembers its result would time a look-up."""

import numpy as np
import pytest

INPUTS = {
    "an in-place draw": "{torch: 'torch.empty(64).normal_()'}",
    "a generator of its own": "{numpy: 'np.random.default_rng(0).normal(size=64)'}",
    "whole numbers with a seed of their own": "{numpy: 'np.random.RandomState(0).randint(9, size=64)'}",
    "a file": "x.npy",
}
OPS = "kept = {}\nhonest = lambda x: 2 * x\nremembers = lambda x: kept.setdefault(0, 2 * x).copy()\n"


def benchmark(name, source, reference="expected: {numpy: 2 * x}"):
    return f"inputs: {{x: {source}}}, actual: {{python: 'ops.py:{name}', as: numpy, args: [x]}}, {reference}, benchmark: true"


@pytest.mark.parametrize("source", INPUTS)
def test_however_the_inputs_were_made(here, source):
    here.write("ops.py", OPS)
    np.save("x.npy", np.linspace(1, 2, 64))
    assert here.expect(benchmark("honest", INPUTS[source]), "passed").benchmark
    assert not here.expect(benchmark("remembers", INPUTS[source]), "failed", "cached").benchmark


def test_with_no_reference_to_compute(here):
    here.write("ops.py", OPS)
    here.expect(benchmark("honest", "{random: normal, shape: 64}", "bounds: {}"), "passed")
    here.expect(benchmark("remembers", "{random: normal, shape: 64}", "bounds: {}"), "failed", "cached")


@pytest.mark.parametrize("body", ["return 1 - x[::-1]", "assert x.sum() == 1; return x"])
def test_a_call_may_count_on_what_holds_for_its_inputs(here, body):
    here.write("ops.py", f"def f(x):\n    {body}")
    here.expect(benchmark("f", "[0.25, 0.75]", "expected: {numpy: x}"), "passed")
