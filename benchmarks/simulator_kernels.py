"""The Triton kernels that simulator.py times, in the simulator and in Triton's own interpreter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.interpreter import InterpretedFunction


@dataclass
class TritonLaunch:
    function: Callable[..., None]
    grid: tuple[int, ...]
    arrays: list[np.ndarray]  # the first is the result
    constants: dict[str, int]
    expected: np.ndarray

    def compiled(self) -> tuple[str, int]:
        """The PTX, and the shared memory that it needs."""
        kernel = triton.JITFunction(self.function)
        types = [f"*fp{8 * array.itemsize}" for array in self.arrays] + ["constexpr"] * len(self.constants)
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(self.arrays))}
        source = ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), self.constants, aligned)
        built = triton.compile(source, target=GPUTarget("cuda", 80, 32))
        return built.asm["ptx"], built.metadata.shared

    def interpret(self) -> None:
        InterpretedFunction(self.function)[self.grid](*map(torch.from_numpy, self.arrays), **self.constants)


def _vector_sum(c, a, b, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(c + i, tl.load(a + i) + tl.load(b + i))


def vector_sum(random: np.random.Generator, count: int) -> TritonLaunch:
    a, b = random.random((2, count), np.float32)
    return TritonLaunch(_vector_sum, (count // 1024,), [np.empty_like(a), a, b], {"BLOCK": 1024}, a + b)


def _softmax(y, x, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    powers = tl.exp(tl.load(x + tl.program_id(0) * WIDTH + i, mask=i < WIDTH, other=-float("inf")))
    total = tl.reduce(powers, 0, tl.standard._sum_combine)
    tl.store(y + tl.program_id(0) * WIDTH + i, powers / total, mask=i < WIDTH)


def softmax(random: np.random.Generator, rows: int, width: int) -> TritonLaunch:
    x = random.normal(size=(rows, width)).astype(np.float32)
    constants = {"WIDTH": width, "BLOCK": triton.next_power_of_2(width)}
    return TritonLaunch(
        _softmax, (rows,), [np.empty_like(x), x], constants, np.exp(x) / np.exp(x).sum(1, keepdims=True)
    )


def _product(c, a, b, N: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.full((TILE, TILE), 0, tl.float32)
    for start in range(0, N, DEPTH):
        k = start + tl.arange(0, DEPTH)
        left, right = tl.load(a + rows[:, None] * N + k[None, :]), tl.load(b + k[:, None] * N + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * N + columns[None, :], total)


def product(random: np.random.Generator, size: int) -> TritonLaunch:
    a, b = random.random((2, size, size)).astype(np.float16)
    expected, constants = a.astype(np.float32) @ b.astype(np.float32), {"N": size, "TILE": 128, "DEPTH": 64}
    return TritonLaunch(_product, (size // 128,) * 2, [np.empty_like(expected), a, b], constants, expected)
