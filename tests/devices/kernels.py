"""Triton kernels and wrappers for test_triton.py. Each gives 2 * x."""

import contextlib

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

assert triton.runtime.driver.active.get_current_target().backend == "cuda"  # real modules ask this as they load


@triton.jit
def twice(y, x, n, BLOCK: tl.constexpr, MASK: tl.constexpr = True):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, mask=i < n if MASK else None), mask=i < n)  # the stray read


@triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=["n"])
@triton.jit
def tuned(x, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 8)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit
def _doubled(values):
    return values + values + 0 * values.sum() + 0 * tl.max(values)


@triton.jit
def nested(x, n, EXTERNAL: tl.constexpr = False):
    i = tl.program_id(0) * 4 + tl.arange(0, 4)
    values = tl.load(x + i, mask=i < n, other=0)
    if EXTERNAL:
        values += 0 * libdevice.erf(values)
    tl.store(x + i, _doubled(values), mask=i < n)


@triton.jit
def assorted(pair, wide, flag, scale: tl.float64, nothing, one):
    i = tl.arange(0, 64)
    factor = tl.where(flag & (wide == -(2**40)), scale * one, 0).to(tl.float32)
    tl.store(pair[0] + i, factor * tl.load(pair[1] + i, mask=i < 60), mask=i < 60)


@triton.jit
def through_addresses(addresses):
    i = tl.arange(0, 64)
    y, x = tl.load(addresses).to(tl.pointer_type(tl.float32)), tl.load(addresses + 1).to(tl.pointer_type(tl.float32))
    tl.store(y + i, 2 * tl.load(x + i, mask=i < 60), mask=i < 60)


@triton.jit
def described(y, x):
    y.store([0], 2 * x.load([0]))


@triton.jit
def asserts(y, x):
    tl.device_assert(tl.load(x) > 99, "too small")


def wrapper(x, missing=0):
    y = x.new_empty(len(x) - missing)
    twice[(1,)](y, x, len(x), 64)
    return y


def asks_torch(x):
    assert torch.cuda.get_device_capability(x.device) == (8, 0)
    assert torch.cuda.get_device_properties(x.device).multi_processor_count == 108
    with torch.cuda.device(x.device), torch.cuda.device(x.device.index):
        return wrapper(x)


def forgiving(x):
    with contextlib.suppress(Exception):
        return wrapper(x)
    return 2 * x


def with_assorted(x):
    assorted[(1,)]((y := torch.empty_like(x), x), -(2**40), True, 2.0, None, 1)
    return y


def with_addresses(x):
    y = torch.empty_like(x)
    through_addresses[(1,)](torch.tensor([y.data_ptr(), x.data_ptr()]))
    return y


def with_descriptors(x):
    y = torch.empty_like(x)
    described[(1,)](TensorDescriptor.from_tensor(y, [64]), TensorDescriptor.from_tensor(x, [64]))
    return y


def precompiled(x):
    y = torch.empty_like(x)
    twice.warmup(y, x, 60, 64, grid=(1,))[1, 1, 1](y, x, 60, 64, True)
    return y


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x, missing=0):
        context.missing = missing
        return wrapper(x)

    @staticmethod
    def backward(context, gradient):
        return torch.nn.functional.pad(wrapper(gradient.contiguous(), context.missing), (0, context.missing)), None


@triton.jit
def twice_reading_one_more(y, x, n):
    i = tl.arange(0, 64)
    tl.store(y + i, 2 * tl.load(x + i, mask=i <= n), mask=i < n)


class ReadsPastItsUpstream(Twice):
    @staticmethod
    def backward(context, gradient):
        result = torch.empty_like(gradient)
        twice_reading_one_more[(1,)](result, gradient, len(gradient))
        return result
