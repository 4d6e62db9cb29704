"""What hand-written PTX may use, and the parser turns into scalar registers and `.param` variables."""

import numpy as np
import pytest
from simulator.rig import HEADER, ptx_kernel

from verifier.simulator import CannotRun
from verifier.simulator.ptx.parser import parse, parse_body
from verifier.simulator.ptx.syntax import Address, Group, Name, PtxTarget


def after(device, body, before=""):
    x = np.array([1, 2, 3, 4], np.int32)
    device.launch(ptx_kernel(body, "x", before=before, target="sm_80"), block=1, x=x)
    return list(x)


@pytest.mark.parametrize(
    "body, expected",
    [
        pytest.param(
            ".reg .v4 .u32 v; ld.v4.u32 v, [x]; add.u32 v.x, v.w, v.g; st.v4.u32 [x], v;", [6, 2, 3, 4], id="elements"
        ),
        pytest.param(
            ".reg .v2 .b32 v<2>; ld.v2.b32 v0, [x+8]; mov.v2.b32 v1, v0; mov.b64 d0, v1; st.b64 [x], d0;",
            [3, 4, 3, 4],
            id="numbered and packed",
        ),
        pytest.param(
            "ld.v2.b32 {r2, r3}, [x]; mov.v2.b32 {r2, r3}, {r3, r2}; st.v2.b32 [x], {r2, r3};", [2, 1, 3, 4], id="swap"
        ),
        pytest.param(
            ".reg .v2 .b32 v; ld.v2.b32 v, [x]; { .reg .b32 v; mov.b32 v, 9; st.b32 [x+12], v; } st.b32 [x], v.y;",
            [2, 2, 3, 9],
            id="hidden by a scalar",
        ),
        pytest.param(
            ".reg .b128 q, s; ld.b128 q, [x]; mov.b128 {r2, r3, r4, r5}, q; mov.b64 d0, {r5, r4};"
            "mov.b128 {d1, _}, q; mov.b128 s, {d0, d1}; st.b128 [x], s;",
            [4, 3, 1, 2],
            id="128 bits",
        ),
    ],
)
def test_vector_registers(device, body, expected):
    assert after(device, body) == expected


def test_a_register_plus_a_constant(device):
    assert after(device, "ld.b32 r2, [x+4]; st.b32 [x], r2 + 5;") == [7, 2, 3, 4]


def test_an_old_vote_is_among_the_active_lanes(simulator):
    x = np.zeros(1, np.uint32)
    body = "setp.lt.u32 p0, t, 3; @!p0 bra END; vote.ballot.b32 r2, p0; st.b32 [x], r2; END:"
    simulator.launch(ptx_kernel(body, "x", target="sm_60"), x=x)
    assert x[0] == 0b111


def test_a_function_takes_and_gives_registers(device):
    function = """.func (.reg .v2 .u32 both, .reg .pred is_small) split(.reg .u32 n) {
        setp.lt.u32 is_small, n, 2; mov.u32 both.x, n; mov.u32 both.y, 50; @is_small ret; mul.lo.u32 both.y, n, 10; }"""
    body = """.reg .v2 .u32 v; ld.v2.u32 {r2, r3}, [x];
        call (v, p0), split, (r2); @p0 st.v2.u32 [x], v; call (v, p0), split, (r3); @!p0 st.v2.u32 [x+8], v;"""
    assert after(device, body, function) == [1, 50, 2, 20]


def test_an_alias_calls_its_function(device):
    before = """.visible .func clear(.param .b64 p) { .reg .b64 a; ld.param.b64 a, [p]; st.b32 [a], 0; ret; }
        .visible .func wipe(.param .b64 p); .alias wipe, clear;"""
    assert after(device, "{ .param .b64 p; st.param.b64 [p], x; call wipe, (p); }", before) == [0, 2, 3, 4]


def test_the_directives_of_a_kernel_and_its_file():
    source = parse(
        ".version 8.4\n.target sm_90a, debug\n.entry k() .maxntid 128, 2 .minnctapersm 3 .maxnreg 40 "
        ".explicitcluster .reqnctapercluster 2, 4 .maxclusterrank 8 { ret; }"
    )
    k = source.functions["k"]
    assert (source.version, source.target) == ((8, 4), PtxTarget(90, is_specific=True))
    assert (k.max_threads, k.min_blocks, k.max_registers) == (256, 3, 40)
    assert (k.is_explicit_cluster, k.required_cluster, k.max_cluster_blocks) == (True, (2, 4, 1), 8)


def test_coordinates_follow_their_address():
    source = parse(f"{HEADER}.entry k() {{ cp [a], [map + 128, {{x, 3}}], [b]; }}")
    (statement,) = parse_body(source.functions["k"], {})
    assert statement.operands == (Address("a", 0), Address("map", 128), Group((Name("x"), 3)), Address("b", 0))


def test_a_query_of_a_texture_is_refused_by_name(simulator):
    with pytest.raises(CannotRun, match=r"the instruction `txq\.width"):
        simulator.run(ptx_kernel("txq.width.b32 r2, [d0];"))
