"""Reading PTX. Whatever the text, the only errors are the simulator's own, and no launch harms the process."""

import contextlib
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulator.rig import HEADER, ptx_kernel

from verifier.simulator import CannotRun, Module, Parameter, Place, Run, SimulatorError
from verifier.simulator.names import demangled
from verifier.simulator.ptx.lines import Lines

VARIED = ptx_kernel(
    """.shared .align 8 .b8 staged[256]; .local .align 4 .b8 depot[16];
    .loc 1 7 3
    mov.u32 r2, staged; mad.lo.u32 r2, t, 4, r2; st.shared.b32 [r2+0], t; bar.sync 0;
    .loc 2 40 1, function_name $L__info_string0, inlined_at 1 7 3
    shfl.sync.down.b32 r3|p1, t, 0x10, 31, -1; setp.lt.and.u32 p0, t, 9, !p1; /* a comment; */ @!p0 bra.uni $SKIP;
    { .param .b32 argument; .param .b32 result; st.param.b32 [argument], r3; call.uni (result), twice, (argument); ld.param.b32 r3, [result]; }
    $SKIP: mov.u64 d1, depot; st.local.v2.b32 [d1+8], {r3, 0f3F800000}; ld.const.u32 r4, [table+4]; // another
    cp.async.ca.shared.global [r2], [y], 4; cp.async.commit_group; cp.async.wait_group 0;
    ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r5}, [staged]; atom.global.add.u32 r6, [y+4], r4;""",
    "y",
    before=""".const .align 4 .u32 table[2] = {1, 0x2}; .global .u64 pointer = generic(table)+4;
    .func (.param .b32 out) twice(.param .b32 in) { .reg .b32 %r<3>; ld.param.b32 %r1, [in]; add.s32 %r2, %r1, %r1; st.param.b32 [out], %r2; ret; }
    .file 1 "/src/k.cu"
    .file 2 "/usr/include/header.h"
    .section .debug_str { $L__info_string0: .b8 95,0 }
    """,
)
TOKENS = re.findall(r"\s+|[\w$%]+|.", VARIED)


def mutated(seed):
    """With a few tokens dropped, repeated, or replaced by another or by an awkward number."""
    chance, tokens = random.Random(seed), list(TOKENS)
    words = [index for index, token in enumerate(tokens) if token.strip()]
    for index in chance.sample(words, chance.randint(1, 3)):
        alike = [token for token in TOKENS if token[0].isalpha() == tokens[index][0].isalpha()]
        tokens[index] = chance.choice(
            ["", tokens[index] * 2, *chance.choices(alike, k=3), chance.choice(["0", "-1", "4294967295", "9" * 20])]
        )
    return "".join(tokens)


def test_the_seed_of_the_fuzzing_runs(simulator):
    y = np.zeros(2, np.int32)
    simulator.run(VARIED, y=y)
    assert list(y) == [0, 64]


def test_damaged_ptx_is_assembled_or_refused():
    assembled = 0
    for seed in range(1500):
        with contextlib.suppress(SimulatorError):
            Module(mutated(seed)).check("k")
            assembled += 1
    assert 50 < assembled < 1000


def test_damaged_ptx_writes_only_its_buffer(simulator):
    whole = np.zeros(66, np.int32)
    for seed in range(400):
        with contextlib.suppress(SimulatorError, StopIteration):
            simulator.run(mutated(seed), block=40, run=Run(simulator.toolchain, budget=10**5), y=whole[32:34])
    assert whole[32:34].any() and not whole[:32].any() and not whole[34:].any()


@settings(max_examples=200)
@given(st.lists(st.sampled_from(sorted(set(TOKENS))) | st.text(max_size=3), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    for ptx in (text, ptx_kernel(text), ptx_kernel("", before=text)):
        with contextlib.suppress(SimulatorError):
            Module(ptx).check("k")


def test_parameters():
    module = Module(
        f"{HEADER}.entry k(.param .u64 .ptr .global .align 1 a, .param .align 8 .b8 b[24], .param .f32 c) {{ ret; }}"
    )
    assert module.kernels["k"].parameters == (
        Parameter("a", 8, "u64"),
        Parameter("b", 24, "b8"),
        Parameter("c", 4, "f32"),
    )


def test_text_that_is_not_ptx_is_quoted():
    with pytest.raises(CannotRun, match="cannot read this PTX: `__global__ void k"):
        Module("__global__ void k() {}")


def test_initial_values_may_be_addresses(device):
    before = ".global .u32 values[3] = {7, 8}; .global .u64 pointer = generic(values)+4;"
    y = np.ones(2, np.int32)
    device.launch(
        ptx_kernel(
            "ld.global.u64 d0, [pointer]; ld.u32 r2, [d0]; ld.u32 r3, [d0+4]; st.v2.u32 [y], {r2, r3};",
            "y",
            before=before,
        ),
        y=y,
    )
    assert list(y) == [8, 0]


FILES = '.file 1 "/my work/k\\303\\251rnel.cu"\n.file 2 "/usr/include/library.h"\n.file 3 "/site/triton/language/standard.py"\n'


@pytest.mark.parametrize(
    "directives, line",
    [
        pytest.param(".loc 1 5 1", 5, id="plain"),
        pytest.param(".loc 1 5 1\n.loc 1 0 1", 5, id="merged code keeps the last line"),
        pytest.param(
            ".loc 1 5 1\n.loc 2 9 2, function_name a, inlined_at 1 5 1\n.loc 2 3 3, function_name b, inlined_at 2 9 2",
            5,
            id="out of a library",
        ),
        pytest.param(".loc 1 5 1\n.loc 1 2 2, function_name a, inlined_at 1 5 1", 2, id="the user's own helper"),
        pytest.param(
            ".loc 3 263 15 // standard.py:263:15 @[ standard.py:293:36 @[ kérnel.cu:11:37 ] ]", 11, id="out of Triton"
        ),
        pytest.param(".loc 1 5 1\n// begin inline asm\n.loc 1 6 1", 5, id="inline assembly"),
    ],
)
def test_a_finding_names_the_users_line(simulator, directives, line):
    (finding,) = simulator.run(ptx_kernel(f"{directives}\nld.u32 r2, [0];", before=FILES)).findings
    assert finding.places[0] == Place("/my work/kérnel.cu", line)


@pytest.mark.parametrize(
    "frames, blamed",
    [
        pytest.param(["/w/cutlass/include/cute/arch/copy.hpp", "/w/k.cu"], 1, id="CuTe"),
        pytest.param(["/v/site-packages/torch/include/c10/util/Half.h", "/w/k.cu"], 1, id="torch"),
        pytest.param(["/opt/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp", "/w/k.cu"], 1, id="toolkit"),
        pytest.param(["/w/include/cuda/mine.cuh", "/w/k.cu"], 0, id="the user's own header"),
        pytest.param(["/w/functor.h", "/w/include/thrust/for_each.h"], 0, id="the user's functor"),
        pytest.param(
            ["/w/include/cuda/std/__utility/move.h", "/w/include/cute/copy.hpp", "/w/include/cutlass/device_kernel.h"],
            1,
            id="a library's own kernel",
        ),
    ],
)
def test_which_frame_is_blamed(frames, blamed):
    """Frames are listed from the innermost."""
    lines, last = Lines(dict(enumerate(frames))), len(frames) - 1
    lines.follow(f".loc {last} 7 1")
    for number in reversed(range(last)):
        lines.follow(f".loc {number} 7 1, function_name f, inlined_at {number + 1} 7 1")
    assert lines.current == Place(frames[blamed], 7)


def test_a_static_kernel_in_relocatable_code_keeps_its_short_name():
    assert demangled("__nv_static_20__a1659ffb_4_k_cu_run__Z1kPfPKf") == "k"
