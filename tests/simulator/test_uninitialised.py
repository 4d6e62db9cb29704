"""An uninitialised value is a finding where it is used, and nowhere else."""

import numpy as np
import pytest
from simulator.rig import compiled, lines_marked, needs_nvcc, normal

from verifier.simulator import Buffer, Run
from verifier.simulator.abi import SimUse

pytestmark = needs_nvcc
WORDS = {
    "swallowed_by_max": "the shared variable `lowest` that nothing has written",
    "decides_a_branch": "decides a branch by an uninitialised value",
    "gives_an_address": "computes an address from an uninitialised value",
    "register_never_set": "before anything has set it",
    "absent_lane": "a lane that took no part",
    "added_to_atomically": "`fresh` that nothing has written",
    "set_bit_by_bit": "`fresh` that nothing has written",
    "through_the_maths_library": "`fresh` that nothing has written",
    "skips_a_loop": "`fresh` that nothing has written",
    "dropped_by_a_select": "`fresh` that nothing has written",
    "half_of_a_word": "It is y[0]",
    "outvoted": "`fresh` that nothing has written",
    "through_calls": "`fresh` that nothing has written",
}


def buffer_of(name, array, initialised=True):
    return Buffer(name, array.ctypes.data, array.nbytes, initialised=initialised, element_size=array.itemsize)


def launch(simulator, run, kernel, block, *arguments, grid=1):
    module = simulator.module(compiled("uninitialised.cu"))
    (symbol,) = (name for name in module.kernels if kernel in name)
    packed = [np.uint64(each.ctypes.data).tobytes() if each.ndim else each.tobytes() for each in arguments]
    run.launch(module, symbol, (grid,), (block,), packed)


def run_variant(simulator, kernel, bug):
    run, y, x, fresh = Run(simulator.toolchain), np.zeros(128, np.float32), normal(128), np.zeros(128, np.float32)
    for buffer in buffer_of("y", y), buffer_of("x", x), buffer_of("fresh", fresh, initialised=False):
        run.add(buffer)
    launch(simulator, run, f"{kernel}ILb{bug:d}", 64, y, x, fresh, grid=2)
    run.use(buffer_of("y", y))
    return run.findings, y


@pytest.mark.parametrize("kernel", WORDS)
def test_the_right_kernel_gets_no_finding(simulator, kernel):
    findings, y = run_variant(simulator, kernel, bug=False)
    assert not findings, findings[0].text
    np.testing.assert_array_equal(y, normal(128))


@pytest.mark.parametrize("kernel", WORDS)
def test_the_finding_gives_the_origin_and_the_use(simulator, kernel):
    findings, _ = run_variant(simulator, kernel, bug=True)
    assert [finding.kind for finding in findings] == ["uninitialised"] and WORDS[kernel] in findings[0].text
    assert set(map(str, findings[0].places)) >= lines_marked("uninitialised.cu", kernel)


def copied_after(simulator, kernel, array, count):
    run = Run(simulator.toolchain)
    run.add(buffer := buffer_of("y", array, initialised=False))
    launch(simulator, run, kernel, 128, array, np.int32(count))
    run.use(buffer, SimUse.COPIED)
    return [finding.text for finding in run.findings]


@pytest.mark.parametrize("count", [1, 100])
def test_padding_may_be_copied_to_the_host(simulator, count):
    assert copied_after(simulator, "fills_structs", np.zeros(count, "V16"), count) == []


@pytest.mark.parametrize("kernel, dtype", [("fills_structs", "V16"), ("fills_floats", "f4")])
def test_an_element_that_was_left_out_may_not(simulator, kernel, dtype):
    (text,) = copied_after(simulator, kernel, np.zeros(100, dtype), 99)
    assert "Nothing has written it" in text and ("y[99]" in text or "y[98]" in text)


def test_the_origin_lasts_from_launch_to_launch(simulator):
    run, (y, between, fresh) = Run(simulator.toolchain), (np.zeros(32, np.float32) for _ in range(3))
    for buffer in buffer_of("y", y), buffer_of("between", between), buffer_of("fresh", fresh, initialised=False):
        run.add(buffer)
    launch(simulator, run, "doubles", 32, between, fresh)
    launch(simulator, run, "doubles", 32, y, between)
    assert not run.findings and np.isnan(y).all()
    run.use(buffer_of("y", y), SimUse.OPERAND)
    assert "a part of `fresh` that nothing has written" in run.findings[0].text
