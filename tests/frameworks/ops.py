"""Wrappers for test_specs.py. Each is meant to give 2 * x."""

import torch
import triton
import triton.language as tl


@triton.jit
def scaled(y, x, reads, writes, BLOCK: tl.constexpr, FACTOR: tl.constexpr = 2):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, FACTOR * tl.load(x + i, mask=i < reads), mask=i < writes)


def launch(x, reads=64, writes=64):
    scaled[(1,)](y := torch.empty(64, device=x.device), x.contiguous(), reads, writes, 128)
    return y


class Twice(torch.autograd.Function):
    forward = backward = staticmethod(lambda context, x: launch(x))


def on_the_device(x):
    assert x.is_cuda and torch.cuda.current_stream() != torch.cuda.default_stream()
    return Twice.apply(x)


def reads_past_its_input(x):
    return launch(x, reads=65)


def leaves_a_tail(x):
    return launch(x, writes=60)


def changes_its_input(x):
    return launch(x.mul_(2)) / 2


def launches_nothing(x):
    return 2 * x


def capability(x):
    major, minor = torch.cuda.get_device_capability()
    return 10 * major + minor + 0 * launch(x)


class Plain(torch.nn.Linear):
    def __init__(self):
        super().__init__(64, 64)

    def forward(self, x):
        return 2 * super().forward(x)


class Scaled(Plain):
    def forward(self, x):
        return Twice.apply(super().forward(x) / 2)


def tuned(x, second, blocks=lambda meta: (triton.cdiv(64, meta["BLOCK"]),), reads=64, y=None, **options):
    kernel = triton.autotune([triton.Config({"BLOCK": 64}), triton.Config(second)], key=[], **options)(scaled)
    kernel[blocks](y := torch.empty_like(x) if y is None else y, x, reads, 64)
    return y


def wrong_when_small(x):
    return tuned(x, {"BLOCK": 32, "FACTOR": 3})


def rounds_otherwise(x):
    return tuned(x, {"BLOCK": 32, "FACTOR": 2.0000002})


def short_when_small(x):
    return tuned(x, {"BLOCK": 32}, blocks=(1,))


def stray_when_large(x):
    return tuned(x, {"BLOCK": 128}, reads=128)


def restored(x):
    return tuned(y := x.clone(), {"BLOCK": 32}, y=y, restore_value=["y"])


def not_restored(x):
    return tuned(y := x.clone(), {"BLOCK": 32}, y=y)
