"""Joining the PTX files of a build with relocatable device code."""

import subprocess

import numpy as np
import pytest
from simulator.rig import HEADER, needs_nvcc, ptx_kernel

from verifier.simulator.ptx.linking import LinkError, link
from verifier.simulator.ptx.parser import parse, parse_body


def function(linkage, name, value):
    return f"{linkage} .func (.param .b32 out) {name}() {{ .reg .b32 v; {value}; st.param.b32 [out], v; ret; }}\n"


def call(name, offset):
    return f"{{ .param .b32 out; call (out), {name}; ld.param.b32 r2, [out]; st.b32 [y+{offset}], r2; }}"


MAIN = ptx_kernel(
    f".loc 1 3 1\n{call('_Z3farv', 0)} {call('own', 4)} {call('soft', 8)}"
    "ld.global.u64 d0, [pointer]; ld.b32 r2, [d0]; st.b32 [y+12], r2;",
    "y",
    before=f""".extern .func (.param .b32 out) _Z3farv(); .extern .global .u32 counter; .global .u32 table = 1;
        .global .u64 pointer = generic(counter);
        {function("", "own", "ld.global.b32 v, [table]")} {function(".weak", "soft", "mov.b32 v, 5")}
        .file 1 "/src/main.cu"
    """,
)
OTHER = f"""{HEADER}.global .u32 table = 2; .visible .global .u32 counter = 7;
    .extern .func (.param .b32 out) absent();
    {function("", "own", "ld.global.b32 v, [table]")} {function(".visible", "soft", "mov.b32 v, 6")}
    {function(".visible", "unused", "{ .param .b32 r; call (r), absent; ld.param.b32 v, [r]; }")}
    .visible .func (.param .b32 out) _Z3farv() {{
        .reg .b32 v; .loc 1 9 1
        .loc 1 4 1, function_name $L__info_string0, inlined_at 1 9 1
        {{ .param .b32 r; call (r), own; ld.param.b32 v, [r]; }} st.param.b32 [out], v; ret; }}
    .file 1 "/src/other.cu"
    .section .debug_str {{ $L__info_string0: .b8 95,0 }}
"""


@pytest.mark.parametrize("texts", [(MAIN, OTHER), (OTHER, MAIN)], ids=["caller first", "caller last"])
def test_local_names_stay_apart_and_a_strong_definition_wins(device, texts):
    y = np.zeros(4, np.int32)
    device.launch(link(texts), block=1, y=y)
    assert list(y) == [2, 1, 6, 7]


def test_each_line_keeps_its_file():
    source = parse(link([MAIN, OTHER]))
    places = [parse_body(source.functions[name], source.files)[-1].place for name in ("k", "_Z3farv")]
    assert list(map(str, places)) == ["main.cu:3", "other.cu:4"]


@needs_nvcc
def test_the_assembler_takes_the_result(tmp_path):
    (tmp_path / "linked.ptx").write_text(link([MAIN, OTHER]))
    subprocess.run(["ptxas", "-arch=sm_80", "linked.ptx"], cwd=tmp_path, check=True)


def test_every_missing_symbol_is_named():
    with pytest.raises(LinkError, match=r"no file defines `counter`, `far`\."):
        link([MAIN])


def test_a_symbol_that_is_defined_twice_is_named():
    with pytest.raises(LinkError, match="More than one file defines `counter`"):
        link([MAIN, OTHER, f"{HEADER}.visible .global .u32 counter;"])
