"""y = 2x in Triton, right and wrong."""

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


def returned_wrong_stream(x):
    with torch.cuda.stream(other := torch.cuda.Stream()):
        y = 2 * x
    other.synchronize()
    return y


def ordered_streams(x):
    other, own = torch.cuda.Stream(), torch.cuda.current_stream()
    other.wait_stream(own)
    with torch.cuda.stream(other):
        y = 2 * x
    own.wait_stream(other)
    return y


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, gradient):
        return returned_wrong_stream(gradient)
