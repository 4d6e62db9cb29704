"""Checks of the GPU engine. They run in their own process, because Triton picks its interpreter at import."""

import dataclasses
import re
import sys
from unittest import mock

import pytest
from hypothesis import given, settings
from numerics.arrays import assert_same_summary, cases, prepared

from verifier.arrays.tensors import OnDevice, to_torch
from verifier.numerics.engines import gpu, reference
from verifier.numerics.engines.limits import TYPES, Limits, limits_for
from verifier.numerics.totals import ScanTotals


def assert_counts_as_numpy(a, e, tolerance, device="cpu"):
    pair, rule = prepared(a, e, tolerance)
    actual = to_torch(a).to(device)
    strided = actual.repeat_interleave(2)[::2] if len(a) % 2 else actual
    total, expected = ScanTotals(), reference.summarise(pair, rule, slice(0, pair.size))
    with mock.patch.multiple(gpu, PROGRAMS=2, STRIDED_LAUNCH=3000):
        for span, summary in gpu.scan(OnDevice(strided), OnDevice(to_torch(e).to(device)), limits_for(pair, rule)):
            assert summary.mismatches == reference.summarise(pair, rule, span).mismatches
            total.add(summary)
    # The kernel may miss a largest quotient by its last bit.
    quotients = {"max_relative": expected.max_relative, "max_used": expected.max_used}
    assert {name: getattr(total, name) for name in quotients} == pytest.approx(quotients, rel=1e-15, abs=0)
    assert total.zero_passes == expected.zero_passes
    assert_same_summary(dataclasses.replace(total, **quotients), expected)


def arithmetic(device="cpu", examples=40):
    @settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    @given(cases())
    def check(case):
        assert_counts_as_numpy(*case, device)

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
