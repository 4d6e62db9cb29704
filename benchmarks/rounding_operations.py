"""The operations that `rounding.py` measures: each as torch has it, and as a kernel with some faults to plant.

A kernel computes in float32 from inputs of the dtype under test. It adds with `m.sum` and `m.dot`, and passes each
intermediate through `m.keep`, so that one text serves for every order of summation, fused or not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

EPS = 1e-5


@dataclass(frozen=True)
class Arithmetic:
    order: str = "pairwise"
    stores: torch.dtype = torch.float32  # the intermediates
    accumulates: torch.dtype = torch.float32
    too_narrow: torch.dtype = torch.float16  # for a fault that loses precision

    def keep(self, x):
        return x.to(self.stores).float()

    def sum(self, x):
        """Along the last axis, which is kept."""
        if self.order == "pairwise":
            return x.sum(-1, keepdim=True)
        if self.order == "serial":
            return torch.from_numpy(np.add.accumulate(x.numpy(), -1)[..., -1:].copy())
        tiles = functional.pad(x, (0, -x.shape[-1] % 32)).unflatten(-1, (-1, 32))
        if self.order == "lanes":  # each of 32 threads adds every 32nd term, and then they are added up
            return Arithmetic("serial").sum(tiles.transpose(-1, -2)).sum(-2)
        total = torch.zeros((*x.shape[:-1], 1), dtype=self.accumulates)
        for part in reversed(tiles.sum(-1, keepdim=True).unbind(-2)):  # "tiles", from the last to the first
            total = (total + part).to(self.accumulates)
        return total.float()

    def mean(self, x):
        return self.keep(self.sum(x) / x.shape[-1])

    def dot(self, a, b):
        return self.sum(a.unsqueeze(-2) * b.mT.unsqueeze(-3)).squeeze(-1)


@dataclass(frozen=True)
class Operation:
    kernel: Callable
    reference: Callable
    inputs: tuple  # for each: its shape, its standard deviation and its mean
    faults: tuple[str, ...]
    long_sum: bool  # whether a narrow accumulator is a fault to plant

    @property
    def name(self):
        return self.kernel.__name__


OPERATIONS = []


def operation(reference, *inputs, faults, long_sum=True):
    def register(kernel):
        OPERATIONS.append(Operation(kernel, reference, inputs, faults, long_sum))
        return kernel

    return register


def normal(*shape, std=1.0, mean=0.0):
    return shape, std, mean


def without_last(x, count):
    return functional.pad(x[..., :-count], (0, count))


@operation(lambda x: x.sum(-1), normal(64, 4099), faults=("tail dropped", "first term twice"))
def row_sum(m, fault, x):
    total = m.sum(without_last(x, 3) if fault == "tail dropped" else x)[..., 0]
    return total + x[..., 0] if fault == "first term twice" else total


@operation(lambda x: x.var(-1), normal(64, 100, mean=30), faults=("biased", "one pass, narrow"), long_sum=False)
def variance(m, fault, x):
    count = x.shape[-1]
    if fault == "one pass, narrow":
        squares, mean = m.mean(x * x).half().float(), m.mean(x).half().float()
        return (squares - mean**2)[..., 0] * count / (count - 1)
    return m.sum(m.keep(x - m.mean(x)) ** 2)[..., 0] / (count if fault == "biased" else count - 1)


@operation(lambda x: x.cumsum(-1), normal(8, 256), faults=("exclusive", "carry lost"), long_sum=False)
def prefix_sum(m, fault, x):
    weights = torch.ones(256, 256).triu(1 if fault == "exclusive" else 0)
    if fault == "carry lost":
        weights[:128, 128:] = 0
    return m.dot(x, weights)


@operation(torch.matmul, normal(24, 2056), normal(2056, 24, std=0.02), faults=("tail dropped", "narrow operand"))
def matmul(m, fault, a, b):
    if fault == "narrow operand":
        a = a.to(m.too_narrow).float()
    return m.dot(without_last(a, 8) if fault == "tail dropped" else a, b)


@operation(
    lambda x, w: functional.conv1d(x, w, padding=2),
    normal(2, 32, 64),
    normal(16, 32, 5, std=0.08),
    faults=("edge repeated", "one tap missing"),
    long_sum=False,
)
def convolution(m, fault, x, w):
    padded = functional.pad(x, (2, 2), mode="replicate" if fault == "edge repeated" else "constant")
    patches, taps = padded.unfold(-1, 5, 1).transpose(1, 2).flatten(2), w.flatten(1)
    return m.dot(patches, (without_last(taps, 1) if fault == "one tap missing" else taps).T).mT


@operation(lambda x: x.softmax(-1), normal(16, 4000, std=2), faults=("padding counted", "tail not summed"))
def softmax(m, fault, x):
    peak = x.amax(-1, keepdim=True)
    weights = m.keep(m.keep(x - peak).exp())
    total = m.keep(m.sum(without_last(weights, 160) if fault == "tail not summed" else weights))
    return weights / (total + 96 * (-peak).exp() if fault == "padding counted" else total)


@operation(
    lambda x, p: functional.cross_entropy(x, p.softmax(-1), reduction="none"),
    normal(32, 4000, std=2),
    normal(32, 4000, std=4),
    faults=("tail not summed", "smoothed"),
)
def cross_entropy(m, fault, x, p):
    shifted, target = m.keep(x - x.amax(-1, keepdim=True)), m.keep(p.softmax(-1))
    weights = m.keep(shifted.exp())
    total = m.keep(m.sum(without_last(weights, 160) if fault == "tail not summed" else weights))
    if fault == "smoothed":
        target = 0.9 * target + 0.1 / x.shape[-1]
    return -m.sum(target * m.keep(shifted - m.keep(total.log())))[..., 0]


@operation(
    lambda x, w, b: functional.layer_norm(x, w.shape, w, b, EPS),
    normal(16, 1000, mean=0.5),
    normal(1000, std=0.2, mean=1),
    normal(1000, std=0.2),
    faults=("padding counted", "unbiased"),
)
def layer_norm(m, fault, x, w, b):
    count = {"padding counted": 1024, "unbiased": 999}.get(fault, 1000)
    centred = m.keep(x - m.mean(x))
    scale = m.keep((m.sum(centred**2) / count + EPS).rsqrt())
    return m.keep(m.keep(centred * scale) * w) + b


@operation(
    lambda x, w: functional.rms_norm(x, w.shape, w, EPS),
    normal(16, 2048, std=0.02),
    normal(2048, std=0.2, mean=1),
    faults=("epsilon outside", "mean removed"),
)
def rms_norm(m, fault, x, w):
    if fault == "mean removed":
        x = x - m.mean(x)
    power = m.sum(x * x) / x.shape[-1]
    scale = 1 / (power.sqrt() + EPS) if fault == "epsilon outside" else (power + EPS).rsqrt()
    return m.keep(x * m.keep(scale)) * w


@operation(
    lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
    *[normal(2, 96, 32)] * 3,
    faults=("sees one ahead", "scale of the padded head", "last key dropped"),
    long_sum=False,
)
def attention(m, fault, q, k, v):
    scores = m.keep(m.dot(q, k.mT)) / math.sqrt(40 if fault == "scale of the padded head" else 32)
    hidden = torch.ones(96, 96).triu(2 if fault == "sees one ahead" else 1).bool()
    hidden[:, -1] |= fault == "last key dropped"
    scores = m.keep(scores).masked_fill(hidden, -math.inf)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return m.dot(m.keep(weights / m.sum(weights)), v)


@operation(
    lambda x, w, b: functional.gelu(x @ w + b),
    normal(16, 256),
    normal(256, 128, std=0.06),
    normal(128, std=0.1),
    faults=("tanh form", "sigmoid form", "bias afterwards"),
    long_sum=False,
)
def linear_gelu(m, fault, x, w, b):
    if fault == "bias afterwards":
        return functional.gelu(m.dot(x, w)) + b
    h = m.keep(m.keep(m.dot(x, w)) + b)
    if fault == "tanh form":
        return functional.gelu(h, approximate="tanh")
    if fault == "sigmoid form":
        return h * (1.702 * h).sigmoid()
    return m.keep(0.5 * h) * m.keep(1 + m.keep(m.keep(h / math.sqrt(2)).erf()))


@operation(
    lambda x, up, down: functional.relu(x @ up) @ down + x,
    normal(16, 64),
    normal(64, 256, std=0.12),
    normal(256, 64, std=0.06),
    faults=("leaky", "clamped at 3"),
    long_sum=False,
)
def relu_mlp(m, fault, x, up, down):
    hidden = functional.leaky_relu(m.keep(m.dot(x, up)), 0.01 if fault == "leaky" else 0)
    return m.keep(m.dot(hidden.clamp(max=3) if fault == "clamped at 3" else hidden, down)) + x


@operation(
    lambda x, gate, up: functional.silu(x @ gate) * (x @ up),
    normal(16, 256),
    *[normal(256, 64, std=0.06)] * 2,
    faults=("gelu for silu", "tail dropped"),
    long_sum=False,
)
def swiglu(m, fault, x, gate, up):
    g, u = m.keep(m.dot(x, gate)), m.keep(m.dot(without_last(x, 1) if fault == "tail dropped" else x, up))
    return m.keep(functional.gelu(g) if fault == "gelu for silu" else g * m.keep(g.sigmoid())) * u


@operation(
    lambda a, b: functional.cosine_similarity(a, b, -1),
    *[normal(64, 2048)] * 2,
    faults=("one norm twice", "tail dropped"),
)
def cosine_similarity(m, fault, a, b):
    norm_a, norm_b = m.keep(m.sum(a * a).sqrt()), m.keep(m.sum(b * b).sqrt())
    product = m.sum(without_last(a, 8) * b if fault == "tail dropped" else m.keep(a * b))
    return (m.keep(product) / m.keep(norm_a * (norm_a if fault == "one norm twice" else norm_b)))[..., 0]


def input_gradient(function):
    """Of `function(x)`, under the upstream gradient dy."""

    def gradient(x, dy):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad((function(x) * dy).sum(), x)[0]

    return gradient


@operation(
    input_gradient(lambda x: functional.layer_norm(x, x.shape[-1:], eps=EPS)),
    normal(16, 1000),
    normal(16, 1000, std=0.01),
    faults=("mean term missing", "variance term missing"),
    long_sum=False,
)
def layer_norm_backward(m, fault, x, dy):
    centred = x - m.mean(x)
    scale = m.keep((m.mean(centred**2) + EPS).rsqrt())
    unit = m.keep(centred * scale)
    of_mean = 0 if fault == "mean term missing" else m.mean(dy)
    of_variance = 0 if fault == "variance term missing" else m.keep(unit * m.mean(dy * unit))
    return m.keep(m.keep(dy - of_mean) - of_variance) * scale


@operation(
    input_gradient(lambda x: x.softmax(-1)),
    normal(16, 1000),
    normal(16, 1000),
    faults=("diagonal only", "tail not summed"),
    long_sum=False,
)
def softmax_backward(m, fault, x, dy):
    y = m.keep(x.softmax(-1))
    if fault == "diagonal only":
        return dy * y * (1 - y)
    products = m.keep(dy * y)
    return products - m.keep(y * m.keep(m.sum(without_last(products, 40) if fault == "tail not summed" else products)))
