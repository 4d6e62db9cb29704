"""Checks of the GPU engine. They run in their own process, because Triton picks its interpreter at import."""

import re
import sys
from unittest import mock

from hypothesis import given, settings
from numerics.arrays import assert_same_summary, cases, prepared

from verifier.arrays.tensors import OnDevice, to_torch
from verifier.numerics.engines import TYPES, Limits, gpu, limits_for, reference
from verifier.numerics.summary import Summary


def arithmetic(device="cpu"):
    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(cases())
    def check(case):
        a, e, tolerance = case
        pair, rule = prepared(a, e, tolerance)
        actual = to_torch(a).to(device)
        strided = actual.repeat_interleave(2)[::2] if len(a) % 2 else actual
        total = Summary()
        for span, summary in gpu.scan(OnDevice(strided), OnDevice(to_torch(e).to(device)), limits_for(pair, rule)):
            assert summary.mismatches == reference.summarise(pair, rule, span).mismatches
            total.add(summary)
        assert_same_summary(total, reference.summarise(pair, rule, slice(0, pair.size)))

    with mock.patch.multiple(gpu, PROGRAMS=2, STRIDED_LAUNCH=3000):
        check()


def compiles():
    import triton
    from triton.backends.compiler import GPUTarget

    from verifier.numerics.engines.gpu_kernel import scan_kernel

    for i, (dtype, pointer) in enumerate(zip(TYPES, ("*fp64", "*fp32", "*fp16", "*i16"), strict=True)):
        constants = gpu.constants(dtype, dtype, Limits(0, 0, 0, i % 2, i % 3, i % 3, i % 2, i % 3))
        types = [pointer, pointer, "*fp64", "*fp64", "i32", "i32", *["constexpr"] * len(constants)]
        source = triton.compiler.ASTSource(scan_kernel, dict(zip(scan_kernel.arg_names, types, strict=True)), constants)
        kernel = triton.compile(source, GPUTarget("cuda", 90, 32), gpu.OPTIONS)
        assert kernel.asm["cubin"]
        assert not re.search(r"fma\.rn\.f64|\.ftz\.f(32|64)", kernel.asm["ptx"])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
