"""What Triton's compiler emits gives the right numbers, and no finding."""

import inspect

import ml_dtypes
import numpy as np
import pytest
from simulator.rig import normal

from verifier.simulator import Module, Run
from verifier.system.cache import cache_folder

triton = pytest.importorskip("triton")
tl = triton.language
TYPES = {"int32": "*i32", "float32": "*fp32", "bfloat16": "*bf16"}


def product(c, a, b):
    i = tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for step in range(4):
        k = 32 * step + i
        left = tl.load(a + i[:, None] * 112 + k[None, :], mask=k[None, :] < 112)
        total += tl.dot(left, tl.load(b + k[:, None] * 32 + i[None, :], mask=k[:, None] < 112))
    tl.store(c + i[:, None] * 32 + i[None, :], total - tl.max(total, 0)[None, :])


def in_place(x):
    """Smaller than the block, so that spare threads repeat the loads."""
    i = 16 * tl.program_id(0) + tl.arange(0, 16)
    tl.store(x + i, 2 * tl.load(x + i))


def stored_and_loaded_again(y, x):
    i = 16 * tl.program_id(0) + tl.arange(0, 16)
    tl.store(y + i, tl.load(x + i))
    tl.store(y + i, 2 * tl.load(y + i))


def centred_in_place(x):
    """One warp holds the row, and the others repeat its sum."""
    i = 32 * tl.program_id(0) + tl.arange(0, 32)
    total = tl.sum(tl.load(x + i))
    tl.store(x + i, tl.load(x + i, cache_modifier=".ca") - total / 32)


def largest_in_place(best, x, n):
    """The loop's counter and its result start from one zero."""
    found = 0
    for start in range(0, tl.load(n), 32):
        found = tl.maximum(found, tl.max(tl.load(x + start + tl.arange(0, 32))))
    tl.store(x + tl.arange(0, 32), 0)
    tl.store(best, found)


def through_a_branch_in_place(x):
    i = tl.arange(0, 4)
    tl.store(x + i, tl.erf(tl.load(x + i)))


def reversed_in_place(x):
    tl.store(x + tl.arange(0, 128), tl.load(x + 127 - tl.arange(0, 128)))


def under_a_lock(total, x, state):
    lock, count = state.to(tl.pointer_type(tl.int32)), state.to(tl.pointer_type(tl.int32)) + 8
    i = tl.arange(0, 256)
    values = tl.load(x + 256 * tl.program_id(0) + i)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    is_first = tl.load(count) == 0
    tl.debug_barrier()
    if is_first:
        tl.atomic_xchg(count, 1)
    else:
        values += tl.load(total + i)
    tl.store(total + i, values)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def overlapping(x):
    tl.store(x + tl.arange(0, 16), tl.load(x + tl.arange(0, 16)) + 1)


def prepared(function, **arrays):
    signature = {name: TYPES[array.dtype.name] for name, array in arrays.items()}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(arrays))}
    source = triton.compiler.ASTSource(triton.JITFunction(function), signature, attrs=aligned)
    kernel = triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 80, 32))
    ptx, name = kernel.asm["ptx"], function.__name__
    scratch = {parameter.name: np.uint64(0) for parameter in Module(ptx).kernels[name].parameters[len(arrays) :]}
    return {"ptx": ptx, "kernel": name, "block": 128, "shared": kernel.metadata.shared, **arrays, **scratch}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(cache_folder() / "triton"))


def test_a_pipelined_product_on_tensor_cores(device):
    a, b = normal(2 * 32 * 112).astype(ml_dtypes.bfloat16).reshape(2, -1)
    c, exact = np.zeros((32, 32), np.float32), a.astype(float).reshape(32, 112) @ b.astype(float).reshape(112, 32)
    launch = prepared(product, c=c, a=a, b=b)
    assert all(opcode in launch["ptx"] for opcode in ("cp.async", "ldmatrix", "mma"))
    device.launch(**launch)
    np.testing.assert_allclose(c, exact - exact.max(0), atol=1e-4)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_spare_threads_loads_do_not_race(simulator, order):
    x = normal(48)
    simulator.launch(**prepared(in_place, x=x), grid=3, run=Run(simulator.toolchain, order=order))
    np.testing.assert_array_equal(x, 2 * normal(48))


@pytest.mark.parametrize("order", [0, 1, 2])
def test_nor_do_their_loads_of_what_was_just_stored(simulator, order):
    launch = prepared(stored_and_loaded_again, y=np.zeros(48, np.float32), x=normal(48))
    simulator.launch(**launch, grid=3, run=Run(simulator.toolchain, order=order))
    np.testing.assert_array_equal(launch["y"], 2 * normal(48))


@pytest.mark.parametrize("order", [0, 1, 2])
def test_nor_do_the_loads_of_a_spare_warp(simulator, order):
    x = normal(64)
    simulator.launch(**prepared(centred_in_place, x=x), grid=2, run=Run(simulator.toolchain, order=order))
    np.testing.assert_allclose(x, normal(64) - normal(64).reshape(2, 32).mean(1).repeat(32), atol=1e-6)


def test_nor_does_a_value_that_shares_its_start_with_a_counter(simulator):
    best, x = np.zeros(1, np.int32), np.arange(64, dtype=np.int32)
    simulator.launch(**prepared(largest_in_place, best=best, x=x, n=np.full(1, 64, np.int32)))
    assert best[0] == 63


def test_nor_does_a_value_that_only_chose_how_to_compute(simulator):
    simulator.launch(**prepared(through_a_branch_in_place, x=(x := np.full(4, 9, np.float32))))
    assert list(x) == [1] * 4


@pytest.mark.parametrize("order", [0, 1])
def test_a_warp_that_goes_on_to_write_is_not_spare(simulator, order):
    run = simulator.run(**prepared(reversed_in_place, x=normal(128)), run=Run(simulator.toolchain, order=order))
    assert [finding.kind for finding in run.findings] == ["race"]


@pytest.mark.parametrize("order", [0, 1])
def test_a_lock_orders_its_holders(simulator, order):
    launch = prepared(under_a_lock, total=np.ones(256, np.float32), x=normal(768), state=np.zeros(16, np.float32))
    simulator.launch(**launch, grid=3, run=Run(simulator.toolchain, order=order))
    np.testing.assert_allclose(launch["total"], normal(768).reshape(3, 256).sum(0), atol=1e-5)


def test_programs_that_update_the_same_elements_race(simulator):
    (finding,) = simulator.run(**prepared(overlapping, x=normal(16)), grid=2).findings
    assert finding.kind == "race" and f"test_triton.py:{inspect.getsourcelines(overlapping)[1] + 1}" in finding.text
