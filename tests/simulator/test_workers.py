"""Any number of the host's cores gives the same findings and the same bits."""

import numpy as np
import pytest
from simulator.rig import ptx_kernel

from verifier.simulator import Buffer, Run

BLOCKS, COUNT = 400, 400 * 64
BUSY = "mov.u32 r2, 0; AGAIN: add.u32 r2, r2, 1; setp.lt.u32 p0, r2, 40; @p0 bra AGAIN; mad.wide.u32 d0, t, 4, y;"
LATE = f"setp.ge.u32 p1, t, {COUNT - 64 * 50};"  # well after the other workers have joined
BODIES = {
    "apart": ("ld.u32 r3, [d0]; add.u32 r3, r3, t; st.u32 [d0], r3;", []),
    "chained": (f"{LATE} ld.u32 r3, [d0]; @p1 ld.u32 r3, [d0+-25600]; add.u32 r3, r3, 1; st.u32 [d0], r3;", ["race"]),
    "one far reader": (
        f"ld.u32 r3, [d0]; setp.eq.u32 p1, t, {COUNT - 1}; @p1 ld.u32 r3, [y+51200]; add.u32 r3, r3, 1; st.u32 [d0], r3;",
        ["race"],
    ),
    "tickets": (f"{LATE} ld.u32 r3, [d0]; @p1 atom.add.u32 r3, [spare], 1; add.u32 r3, r3, 1; st.u32 [d0], r3;", []),
    "overrun": ("ld.u32 r3, [d0]; ld.u32 r4, [d0+102400]; add.u32 r3, r3, r4; st.u32 [d0], r3;", ["out_of_bounds"]),
    "equal stores": ("ld.u32 r3, [d0]; add.u32 r3, r3, 1; st.u32 [d0], r3; st.u32 [spare], 7;", []),
    "uninitialised": (
        f"{LATE} ld.u32 r3, [d0]; @p1 ld.u32 r3, [spare+4]; st.u32 [d0], r3; st.u32 [spare], 7;",
        ["uninitialised"],
    ),
}


def outcome(simulator, body, workers):
    y, spare = np.arange(COUNT, dtype=np.uint32), np.zeros(2, np.uint32)
    run = Run(simulator.toolchain, workers=workers)
    run.add(Buffer("spare", spare.ctypes.data, spare.nbytes, initialised="spare+4" not in body))
    ptx = ptx_kernel(BUSY + body.replace("; ", ";\n"), "y", "spare")
    simulator.run(ptx, grid=BLOCKS, block=64, run=run, y=y, spare=np.uint64(spare.ctypes.data))
    run.use(Buffer("y", y.ctypes.data, y.nbytes))
    spans = sorted(
        (span.address - y.ctypes.data, span.size, span.is_written) for span in run.footprint if span.size > 8
    )
    return run.findings, y.tobytes(), spare.tobytes(), run.instructions, spans


@pytest.mark.parametrize("name", BODIES)
def test_several_workers_do_what_one_does(simulator, name):
    body, kinds = BODIES[name]
    alone = outcome(simulator, body, 1)
    assert {finding.kind for finding in alone[0]} == set(kinds)
    assert outcome(simulator, body, 2) == alone == outcome(simulator, body, 7)


def test_the_footprint_is_the_bytes_that_were_touched(simulator):
    y = np.zeros(256, np.uint32)
    body = "mad.wide.u32 d0, t, 8, y; ld.u32 r2, [y+1000]; st.u32 [d0], r2; red.add.u32 [y+1020], 1;"
    run = simulator.run(ptx_kernel(body, "y"), block=3, y=y)
    spans = [(span.address - y.ctypes.data, span.size, span.is_written, span.is_atomic) for span in run.footprint]
    assert spans == [(1000, 4, False, False), *((at, 4, True, False) for at in (0, 8, 16)), (1020, 4, True, True)]
