"""The simulator's speed with all checks on, in CPU time, the C compiler's included. Exits 1 if a target is missed.

It needs nvcc and Triton. Their time is not counted: each workload starts from its PTX.
"""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from verifier.simulator import Buffer, Module, Run, Toolchain
from verifier.simulator.build import builder

HERE = Path(__file__).parent
LEAST_RATE, MOST_FIRST, MOST_CACHED = 300e6, 5.0, 0.3
RANDOM = np.random.default_rng(0)


@dataclass
class Workload:
    name: str
    ptx: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: list[np.ndarray | bytes]  # the first is the result
    expected: np.ndarray
    shared_bytes: int = 0
    has_targets: bool = True

    def run(self, module: Module, toolchain: Toolchain, grid: tuple[int, ...]) -> Run:
        run = Run(toolchain)
        for array in self.arguments:
            if isinstance(array, np.ndarray):
                run.add(Buffer("array", array.ctypes.data, array.nbytes))
        packed = [item if isinstance(item, bytes) else struct.pack("P", item.ctypes.data) for item in self.arguments]
        run.launch(module, next(iter(module.kernels)), grid, self.block, packed, self.shared_bytes)
        assert not run.findings, run.findings
        return run


def nvcc(source: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-ptx", "-arch=sm_80", "-lineinfo", str(source), "-o", f"{folder}/out.ptx"], check=True)
        return Path(folder, "out.ptx").read_text()


def softmax() -> Workload:
    x = RANDOM.normal(size=(2048, 768)).astype(np.float32)
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    ptx, arguments = nvcc(HERE.parent / "specs/softmax/softmax.cu"), [np.empty_like(x), x, struct.pack("i", 768)]
    return Workload("softmax, 2048 x 768", ptx, (2048,), (256,), arguments, expected)


def tiled_product() -> Workload:
    a, b = RANDOM.random((2, 384, 384), np.float32)
    arguments = [np.empty_like(a), a, b, struct.pack("i", 384)]
    return Workload("tiled product, 384 cubed", nvcc(HERE / "simulator.cu"), (24, 24), (16, 16), arguments, a @ b)


@triton.jit
def _product(c, a, b, N: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, N, DEPTH):
        k = start + tl.arange(0, DEPTH)
        left, right = tl.load(a + rows[:, None] * N + k[None, :]), tl.load(b + k[:, None] * N + columns[None, :])
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(c + rows[:, None] * N + columns[None, :], total)


def triton_product(dtype: type, name: str) -> Workload:
    a, b = RANDOM.random((2, 512, 512)).astype(dtype)
    element, constants = f"*fp{8 * a.itemsize}", {"N": 512, "TILE": 128, "DEPTH": 64}
    signature = {"c": "*fp32", "a": element, "b": element, **dict.fromkeys(constants, "constexpr")}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    kernel = triton.compile(ASTSource(_product, signature, constants, aligned), target=GPUTarget("cuda", 80, 32))
    ptx, expected = kernel.asm["ptx"], a.astype(np.float32) @ b.astype(np.float32)
    scratch = [bytes(8)] * (len(Module(ptx).kernels["_product"].parameters) - 3)
    arguments = [np.empty_like(expected), a, b, *scratch]
    return Workload(name, ptx, (4, 4), (128,), arguments, expected, kernel.metadata.shared, has_targets=False)


def cpu_seconds(job: Callable[[], object]) -> float:
    before = sum(os.times()[:4])
    job()
    return sum(os.times()[:4]) - before


def measure(workload: Workload, cache: Path) -> bool:
    toolchain, module = Toolchain(cache), Module(workload.ptx)

    def one_block() -> None:
        builder.cache_clear()  # as in a new process
        workload.run(Module(workload.ptx), toolchain, (1,))

    first, cached = cpu_seconds(one_block), cpu_seconds(one_block)
    instructions = workload.run(module, toolchain, workload.grid).instructions
    np.testing.assert_allclose(workload.arguments[0], workload.expected, rtol=1e-4)
    seconds = statistics.median(cpu_seconds(lambda: workload.run(module, toolchain, workload.grid)) for _ in range(5))
    rate, size = instructions / seconds, len(module.program(next(iter(module.kernels))).steps)
    met = not workload.has_targets or (rate >= LEAST_RATE and first <= MOST_FIRST and cached <= MOST_CACHED)
    figures = f"{size:12,} {seconds:8.2f} {rate / 1e6:10,.0f} {first:8.2f} {cached:8.2f}"
    print(f"{workload.name:36} {figures}{'' if met else '  MISSED'}")
    return met


def main() -> int:
    workloads = [
        softmax(),
        tiled_product(),
        triton_product(np.float16, "Triton float16 product, 512 cubed"),
        triton_product(np.float32, "Triton float32 product, 512 cubed"),
    ]
    print(f"{'':36} instructions    run s  million/s  first s cached s")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(workload, Path(folder, str(index))) for index, workload in enumerate(workloads)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
