"""y = 2x in Triton, right and wrong. Run as a script, it compiles every form for sm_90."""

import torch
import triton
import triton.language as tl

BUGS = ("none", "unwritten_tail", "no_mask", "clobbers", "race", "illegal_access")


@triton.jit
def twice(y, x, n, BUG: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = 2 * tl.load(x + i, mask=i < n)
    if BUG == "race":
        tl.store(y, tl.load(y) + tl.sum(tl.where(i < n, tl.abs(values), 0.0)) / 2)
    elif BUG == "illegal_access":
        tl.store(y + i.to(tl.int64) + (1 << 44), values)
    elif BUG == "no_mask":
        tl.store(y + i, values)
    elif BUG == "unwritten_tail":
        tl.store(y + i, values, mask=i < n // 32 * 32)
    else:
        tl.store(y + i, values, mask=i < n)
    if BUG == "clobbers":
        tl.store(x + i, values, mask=i < n)


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], key=["n"])
@triton.jit
def tuned_inplace(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


def wrong_stream(y, x):
    with torch.cuda.stream(torch.cuda.Stream()):
        twice[(triton.cdiv(x.numel(), 256),)](y, x, x.numel(), "none", 256)


if __name__ == "__main__":
    from triton.backends.compiler import GPUTarget

    types = {"y": "*fp32", "x": "*fp32", "n": "i32", "BUG": "constexpr", "BLOCK": "constexpr"}
    for kernel, constants in [(tuned_inplace.fn, {}), *((twice, {"BUG": bug}) for bug in BUGS)]:
        source = triton.compiler.ASTSource(
            kernel, {name: types[name] for name in kernel.arg_names}, constants | {"BLOCK": 256}
        )
        print(len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]) > 0)
