"""Each card has its own limits, and NVIDIA's assembler has its say."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from simulator.rig import Simulator, needs_nvcc, ptx_kernel

from verifier.simulator import CARDS, CannotRun, DeviceFault, InvalidLaunch, NeverEnds, Rejected, Run, Toolchain
from verifier.simulator.generate_abi import generated

ANY_CARD = ptx_kernel("").replace("sm_80", "sm_75")
GRID_BARRIER = ptx_kernel(
    """setp.ne.u32 p0, %tid.x, 0; @p0 ret; red.add.u32 [y], 1;
    WAIT: ld.acquire.gpu.u32 r2, [y]; setp.lt.u32 p0, r2, %nctaid.x; @p0 bra WAIT;""",
    "y",
).replace("sm_80", "sm_75")
RECURSION = """.func down(.param .u32 depth) {
    .local .align 4 .b8 kept[100]; .reg .u32 n; .reg .pred done;
    ld.param.u32 n, [depth]; st.local.u32 [kept], n; setp.eq.u32 done, n, 0; @done ret; sub.u32 n, n, 1;
    { .param .u32 next; st.param.u32 [next], n; call down, (next); } ret; }"""
HEAP = ".extern .func (.param .b64 block) malloc(.param .b64 size);"


@pytest.fixture(scope="module")
def with_ptxas():
    return Simulator(
        Toolchain(ptxas=Path(shutil.which("ptxas") or Path(shutil.which("nvcc")).resolve().with_name("ptxas")))
    )


def on(simulator, card):
    return Run(simulator.toolchain, CARDS[card])


@pytest.mark.parametrize("card, kib", [("t4", 64), ("a100", 163), ("l4", 99), ("h100", 227)])
def test_shared_memory(simulator, card, kib):
    simulator.launch(ANY_CARD, shared=kib << 10, run=on(simulator, card))
    with pytest.raises(InvalidLaunch, match=f"the most on the {card} is {kib << 10:,}"):
        simulator.run(ANY_CARD, shared=(kib << 10) + 1, run=on(simulator, card))


def test_a_cooperative_launch_must_fit(simulator):
    simulator.launch(ANY_CARD, grid=80, block=512, cooperative=True, run=on(simulator, "t4"))
    with pytest.raises(InvalidLaunch, match="the t4 holds 80 blocks"):
        simulator.run(ANY_CARD, grid=81, block=512, cooperative=True, run=on(simulator, "t4"))


def test_a_barrier_across_more_blocks_than_fit_never_opens(simulator):
    simulator.launch(GRID_BARRIER, grid=40, shared=60000, run=on(simulator, "t4"), y=np.zeros(1, np.uint32))
    (finding,) = simulator.run(
        GRID_BARRIER, grid=41, shared=60000, run=on(simulator, "t4"), y=np.zeros(1, np.uint32)
    ).findings
    assert finding.kind == "barrier" and "Only 40 of its 41 blocks fit" in finding.text


def test_code_for_a_later_card(simulator):
    with pytest.raises(Rejected, match=r"built for sm_80, which the t4 cannot run\. Choose the a100"):
        simulator.run(ptx_kernel(""), run=on(simulator, "t4"))
    with pytest.raises(CannotRun, match="built for sm_100"):
        simulator.run(ptx_kernel("").replace("sm_80", "sm_100"))


def test_only_hopper_has_clusters(simulator):
    simulator.launch(ANY_CARD, grid=4, cluster=(2,), run=on(simulator, "h100"))
    with pytest.raises(InvalidLaunch, match="no multiple of the cluster"):
        simulator.run(ANY_CARD, grid=3, cluster=(2,), run=on(simulator, "h100"))
    with pytest.raises(InvalidLaunch, match="a cluster on the a100 has at most 1 block"):
        simulator.run(ANY_CARD, grid=4, cluster=(2,), run=on(simulator, "a100"))


def test_recursion_has_cudas_stack_until_it_is_raised(simulator):
    ptx = ptx_kernel("{ .param .u32 depth; st.param.u32 [depth], 20; call down, (depth); }", before=RECURSION)
    with pytest.raises(DeviceFault, match="overflowed its stack of 1024 bytes"):
        simulator.run(ptx)
    (run := on(simulator, "a100")).limit(stack_bytes=4096, heap_bytes=0)
    simulator.launch(ptx, run=run)


def test_the_heap_has_cudas_8_megabytes(simulator):
    body = """{ .param .b64 block; .param .b64 size; st.param.b64 [size], 3000000; call (block), malloc, (size);
        ld.param.b64 d0, [block]; } mad.wide.u32 y, t, 8, y; st.b64 [y], d0;"""
    simulator.launch(ptx_kernel(body, "y", before=HEAP), block=4, y=(y := np.ones(4, np.uint64)))
    assert list(y != 0) == [True, True, False, False]


def test_a_launch_that_finishes_no_block_may_never_end(simulator):
    with pytest.raises(NeverEnds, match="may never end"):
        simulator.run(
            ptx_kernel("AGAIN: add.u32 t, t, 1; bra AGAIN;"), grid=9, run=Run(simulator.toolchain, budget=10**7)
        )


@needs_nvcc
def test_what_the_assembler_refuses(with_ptxas):
    with pytest.raises(Rejected, match=r"refuses `k` for sm_80: Rounding modifier required"):
        with_ptxas.run(ptx_kernel("fma.f32 r2, t, t, t;"))


@needs_nvcc
def test_an_instruction_that_the_card_lacks(with_ptxas):
    with pytest.raises(Rejected, match=r"requires \.target sm_80"):
        with_ptxas.run(ptx_kernel("redux.sync.add.u32 r2, t, -1;").replace("sm_80", "sm_75"))


@needs_nvcc
def test_a_block_that_needs_too_many_registers(with_ptxas):
    loads = "".join(f"ld.volatile.global.u32 v{i}, [y+{4 * i}];" for i in range(100))
    stores = "".join(f"@p0 st.volatile.global.u32 [y+{4 * i}], v{99 - i};" for i in range(100))
    ptx = ptx_kernel(f".reg .u32 v<100>; setp.gt.u32 p0, t, 5000; {loads} {stores}", "y")
    with_ptxas.launch(ptx, block=512, y=np.zeros(100, np.uint32))
    with pytest.raises(InvalidLaunch, match=r"each thread needs 1\d\d registers, so a block has at most 512 threads"):
        with_ptxas.run(ptx, block=1024, y=np.zeros(100, np.uint32))


def test_the_python_side_of_the_headers_is_current():
    assert all(path.read_text() == text for path, text in generated().items()), "run `make abi`"
