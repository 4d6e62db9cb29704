"""Correct CUDA kernels give the right numbers, and no finding."""

import ml_dtypes
import numpy as np
import pytest
from simulator.rig import compiled, lines_marked, needs_nvcc, normal

from verifier.simulator import DeviceFault, Run

pytestmark = needs_nvcc
X, THREAD = normal(256), np.arange(256) % 128
REVERSED = X.reshape(2, 128)[:, ::-1].ravel()
FIBONACCI = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89])


def sums(values, count):
    return values.reshape(-1, count).sum(1).repeat(count)


EXPECTED = {
    "library_functions": np.exp(X) + np.sin((np.float32(1e6) * X).astype(float)) + np.log1p(abs(X)) + np.cos(X),
    "packed_halves": 2 * X.astype(ml_dtypes.bfloat16).astype(float) + abs(X.astype(np.float16)),
    "sorted": np.sort(X.reshape(2, 128)).ravel(),
    "sorted_by_merging": np.sort(X.reshape(2, 128)).ravel(),
    "sums_of_8": sums(X, 8),
    "sums_of_positives": sums(X * (X > 0), 32) * (X > 0),
    "reversed_by_group_copy": REVERSED,
    "reversed_by_mbarrier": REVERSED,
    "reversed_by_named_barriers": REVERSED,
    "swapped_within_half_warps": X[np.arange(256) ^ 1],
    "barrier_after_exits": REVERSED,
    "used_only_by_its_writer": X + (THREAD == 0) * (2 * X + np.roll(X, -1)),
    "lifted_out_of_a_loop": 2 * X * (THREAD == 0) + 2 * (np.arange(256) == 0),
    "equal_stores": 2 * X,
    "counted_positives": sums(X > 0, 128) + 1000,
    "maximum_by_compare_and_swap": np.r_[X.reshape(128, 2).max(0), np.zeros(254)],
    "tables": X * (THREAD % 50) * np.array([1, -2, 3.5, 4])[THREAD % 4],
    "several_local_arrays": X * (13 - THREAD % 2),
    "pointers_from_anywhere": np.where(THREAD % 2, 7 + X, 3 * X),
    "recursion": FIBONACCI[THREAD % 12],
    "virtual_calls": X * X / (2 - THREAD % 2) + 1,
    "heap": X,
    "sums_of_64": sums(X, 64),
}


@pytest.fixture(scope="module")
def ptx():
    return compiled("correct.cu")


@pytest.mark.parametrize("kernel", EXPECTED)
def test_kernel(device, ptx, kernel):
    y = np.zeros_like(X)
    device.launch(ptx, kernel, 2, 128, shared=512, y=y, x=X)
    np.testing.assert_allclose(y, EXPECTED[kernel], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_no_kernel_depends_on_the_order(simulator, ptx, order):
    for kernel, expected in EXPECTED.items():
        y = np.zeros_like(X)
        simulator.launch(ptx, kernel, 2, 128, shared=512, run=Run(simulator.toolchain, order=order), y=y, x=X)
        np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5, err_msg=kernel)


@pytest.mark.parametrize(
    "kernel, m, n, k, factor, total",
    [
        ("wmma_f16", 16, 16, 16, np.float16, np.float32),
        ("wmma_f16_f16", 32, 8, 16, np.float16, np.float16),
        ("wmma_bf16", 8, 32, 16, ml_dtypes.bfloat16, np.float32),
        ("wmma_tf32", 16, 16, 8, np.float32, np.float32),
        ("wmma_s8", 16, 16, 16, np.int8, np.int32),
        ("wmma_f64", 8, 8, 4, np.float64, np.float64),
    ],
)
def test_wmma(device, ptx, kernel, m, n, k, factor, total):
    a, b, c = (
        np.random.default_rng(seed).integers(-8, 9, shape) for seed, shape in enumerate([(m, k), (n, k), (m, n)])
    )
    result = c.astype(total)
    device.launch(ptx, kernel, c=result, a=a.astype(factor), b=b.astype(factor))
    np.testing.assert_array_equal(result, a @ b.T + c)


def test_tensor_cores_need_a_whole_warp(simulator, ptx):
    a = np.ones((16, 16), np.float16)
    findings = simulator.run(ptx, "wmma_f16", block=16, c=np.zeros((16, 16), np.float32), a=a, b=a).findings
    assert {finding.kind for finding in findings} == {"barrier"}
    assert "`wmma` for threads that never come" in findings[0].text


def test_a_struct_is_passed_by_value(device, ptx):
    layout = np.dtype([("flag", "i1"), ("scale", "f8"), ("offsets", "i2", 3)], align=True)
    y = np.zeros(3)
    device.launch(ptx, "by_value", block=3, y=y, settings=np.array((1, 0.5, [2, -4, 6]), layout)[()])
    assert list(y) == [2, -1, 4]


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(
    "kernel",
    [
        "sum_under_a_lock",
        "sum_under_a_lock_of_the_block",
        "sum_by_the_last_block",
        "sum_after_a_relayed_flag",
        "sum_after_a_grid_barrier",
    ],
)
def test_fences_and_atomics_order_blocks(simulator, ptx, kernel, order):
    y = np.zeros(1, np.float32)
    simulator.launch(ptx, kernel, 2, 128, cooperative=True, run=Run(simulator.toolchain, order=order), y=y, x=X)
    assert y[0] == pytest.approx(X.sum(), abs=1e-4)


def test_a_grid_barrier_says_what_launch_it_needs(simulator, ptx):
    with pytest.raises(DeviceFault, match="cudaLaunchCooperativeKernel"):
        simulator.run(ptx, "sum_after_a_grid_barrier", 2, 128, y=np.zeros(1, np.float32), x=X)


def test_device_variables_last_until_the_module_is_reset(simulator, ptx):
    run = Run(simulator.toolchain)

    def count():
        simulator.launch(ptx, "count_calls", block=1, run=run, y=(y := np.zeros(1, np.int32)))
        return y[0]

    assert [count(), count()] == [11, 12]
    run.reset(simulator.module(ptx, run.card))
    assert count() == 11


def test_printf(simulator, ptx):
    output = simulator.run(ptx, "prints", block=2, y=X).output
    assert output == "".join(f"{number}| 2.50|téxt|z|10000000000|7   |%|1.000000e-03\n" for number in (-1, 0))


@pytest.mark.parametrize(
    "kernel, words",
    [("asserts", "thread 37 of block 0 failed the assertion"), ("traps", "thread 3 of block 0 reached a `trap`")],
)
def test_a_fault_names_its_line_and_thread(simulator, ptx, kernel, words):
    (place,) = lines_marked("correct.cu", kernel)
    with pytest.raises(DeviceFault, match=f"`{kernel}` at {place}, {words}"):
        simulator.run(ptx, kernel, block=64, y=X)


def test_endless_recursion_overflows_the_threads_stack_and_not_ours(simulator, ptx):
    with pytest.raises(DeviceFault, match="overflowed its stack"):
        simulator.run(ptx, "overflows", n=np.ones(1, np.int32))
