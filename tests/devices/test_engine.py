"""The GPU engine's compiled kernel, in the simulator."""

import numpy as np
import pytest
from numerics import gpu_checks

from verifier.devices import open_device
from verifier.devices.device import Allowance, Visit

pytest.importorskip("triton")


@pytest.fixture(autouse=True)
def in_the_simulator():
    device = open_device("simulated_python", Allowance(insisted=True))
    with device.calling(Visit()):
        yield
    assert (device.ran_on, device.findings) == ("simulator", [])


def test_it_counts_as_numpy_does():
    gpu_checks.arithmetic(examples=8)


@pytest.mark.parametrize("late", [None, 1 + 2e-6, 1.5, -1, np.nan, np.inf], ids=str)
def test_one_unusual_value_after_many_ordinary_steps(late):
    generator = np.random.default_rng(0)
    expected = generator.standard_normal(20_000).astype(np.float32)
    actual = expected * generator.normal(1, 1e-7, expected.size).astype(np.float32)
    actual[-3] *= late or 1
    gpu_checks.assert_counts_as_numpy(actual, expected, {"atol": 1e-9, "rtol": 1e-5})
