"""Launches: their limits, order and budget, and what is refused."""

import time

import numpy as np
import pytest
from simulator.rig import ptx_kernel

from verifier.simulator import CannotRun, InvalidLaunch, Module, OverBudget, Rejected, Run

TICKETS = ptx_kernel("atom.add.u32 r2, [counter], 1; mad.wide.u32 y, t, 4, y; st.b32 [y], r2;", "y", "counter")
ENDLESS = ptx_kernel("AGAIN: add.u32 r2, r2, 1; bra AGAIN;")
HUNDRED_STEPS = ptx_kernel("mov.u32 r2, 0; AGAIN: add.u32 r2, r2, 1; setp.lt.u32 p0, r2, 100; @p0 bra AGAIN;")


def tickets(simulator, order):
    y = np.zeros(3 * 70, np.int32)
    simulator.launch(
        TICKETS, grid=3, block=70, run=Run(simulator.toolchain, order=order), y=y, counter=np.zeros(1, np.int32)
    )
    return tuple(y)


def test_each_order_runs_every_thread_once_and_differs_from_the_others(simulator):
    orders = [tickets(simulator, order) for order in range(4)]
    assert orders[0] == tuple(range(210)) == orders[1][::-1]
    assert len(set(orders)) == 4 and all(sorted(order) == list(range(210)) for order in orders)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_a_block_may_wait_for_the_one_before_it(simulator, order):
    body = """mad.wide.u32 y, t, 4, y;
        WAIT: ld.acquire.gpu.u32 r2, [y]; setp.eq.u32 p0, r2, 0; @p0 bra WAIT;
        add.u32 r2, r2, 1; st.release.gpu.u32 [y+4], r2;"""
    y = np.r_[1, np.zeros(200)].astype(np.int32)
    simulator.launch(ptx_kernel(body, "y"), grid=200, block=1, run=Run(simulator.toolchain, order=order), y=y)
    np.testing.assert_array_equal(y, np.arange(1, 202))


def test_a_long_loop_over_one_volatile_value_is_no_endless_wait(simulator):
    body = "mov.u32 r2, 0; AGAIN: ld.volatile.u32 r3, [y]; add.u32 r2, r2, r3; setp.lt.u32 p0, r2, 50000; @p0 bra AGAIN; st.u32 [y], r2;"
    simulator.launch(ptx_kernel(body, "y"), block=1, y=(y := np.ones(1, np.int32)))
    assert y[0] == 50000


def test_more_static_shared_memory_than_a_gpu_would_assemble(simulator):
    with pytest.raises(Rejected, match="49,156 bytes of `__shared__` variables"):
        simulator.run(ptx_kernel(".shared .align 4 .b8 tile[49156]; st.shared.u32 [tile], 1;"))


def test_instructions_are_counted_for_each_thread(simulator):
    assert simulator.run(HUNDRED_STEPS, grid=2, block=40).instructions == 80 * (5 + 300 + 1)


def test_the_budget_stops_an_endless_kernel(simulator):
    run = Run(simulator.toolchain, budget=10**7)
    with pytest.raises(OverBudget, match=r"`k` needs more .* 10,000,000 thread-instructions"):
        simulator.run(ENDLESS, block=1, run=run)
    assert 10**7 < run.work < 1.1 * 10**7


def test_a_huge_grid_is_refused_after_a_sample(simulator):
    run = Run(simulator.toolchain, budget=10**9)
    with pytest.raises(OverBudget, match="of 1,000,000 blocks done"):
        simulator.run(HUNDRED_STEPS, grid=10**6, run=run)
    assert 0 < run.work < 10**8


def test_launches_share_the_budget(simulator):
    run = simulator.run(HUNDRED_STEPS, run=Run(simulator.toolchain, budget=15000))
    with pytest.raises(OverBudget):
        simulator.run(HUNDRED_STEPS, run=run)


def test_a_deadline_stops_an_endless_kernel(simulator):
    with pytest.raises(OverBudget, match="the time that it has"):
        simulator.run(ENDLESS, run=Run(simulator.toolchain, deadline=time.monotonic()))


@pytest.mark.parametrize(
    "directive, launch, words",
    [
        ("", {"grid": 0}, "at least 1"),
        ("", {"block": (32, 33)}, "at most 1,024 threads"),
        ("", {"block": (1, 1, 65)}, "a block is at most"),
        ("", {"grid": (1, 65536)}, "a grid is at most"),
        ("", {"shared": 300000}, "300,000 bytes of shared memory"),
        ("", {"extra": np.int32(1)}, r"arguments of \[\] bytes, and was given \[4\]"),
        (".maxntid 16, 1, 1", {}, "allow 16 threads"),
        (".reqntid 64", {}, r"compiled for the block \[64, 1, 1\]"),
    ],
)
def test_an_invalid_launch(simulator, directive, launch, words):
    with pytest.raises(InvalidLaunch, match=words):
        simulator.run(ptx_kernel("").replace("k()", f"k() {directive}"), **launch)


@pytest.mark.parametrize(
    "statement, words",
    [
        ("tcgen05.fence::before_thread_sync;", "the instruction `tcgen05.fence::before_thread_sync`"),
        ("add.rs.f32 r2, r2, r2;", "the modifier `.rs` of `add.rs.f32`"),
        ("ld.global.v8.f32 {r2, r2, r2, r2, r2, r2, r2, r2}, [d2];", "the modifier `.v8`"),
        ("mov.u32 r2, %pm0;", "the special register `%pm0`"),
        ("call _Z9elsewherev;", "`elsewhere`, which is not defined in this file"),
        ("add.u32 r2, r2;", "`add.u32` with these operands"),
        ("add.u64 r2, r2, r2;", "`add.u64` with these operands"),
        ("bra NOWHERE;", "the missing label `NOWHERE`"),
    ],
)
def test_what_is_not_understood_is_refused_by_name_even_if_never_reached(statement, words):
    module = Module(ptx_kernel(f"ret; {statement}", before=".extern .func _Z9elsewherev();"))
    with pytest.raises(CannotRun, match=r"\(PTX:\d+\)") as refusal:
        module.check("k")
    assert words in str(refusal.value)


def test_one_kernel_that_cannot_run_does_not_hinder_another(simulator):
    other = ".entry other() { txq.width.b32 a, [texture]; }"
    assert simulator.run(ptx_kernel("", before=other)).instructions == 32 * 5
