import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    """What the generator was given."""

    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x):
        return nn.functional.silu(self.linear(x))


@triton.jit
def bias_silu(y, h, bias, count, width, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    z = tl.load(h + at, mask=at < count) + tl.load(bias + at % width)
    tl.store(y + at, z * tl.sigmoid(z), mask=at < count)


class Generated(Model):
    """What it wrote."""

    def forward(self, x):
        h = x @ self.linear.weight.T
        y = torch.empty_like(h)
        bias_silu[(triton.cdiv(h.numel(), 128),)](y, h, self.linear.bias, h.numel(), h.shape[-1], BLOCK=128)
        return y
