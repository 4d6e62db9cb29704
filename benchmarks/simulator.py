"""The simulator's speed and memory with all checks on. Exits 1 if a target is missed.

It needs nvcc and Triton, whose time is not counted: each workload starts from its PTX. The release that it is held to
is taken from this repository's history.
"""

import os
import pickle
import resource
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from verifier import simulator

HERE = Path(__file__).parent
RELEASE = "430f1ea"
LEAST_RATE, MOST_FIRST, MOST_CACHED, LEAST_GAIN, MOST_BYTES = 300e6, 5.0, 0.3, 1.5, 48
RANDOM = np.random.default_rng(0)
IS_THE_RELEASE = not hasattr(simulator, "CARDS")


@dataclass
class Workload:
    ptx: str
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: list[np.ndarray | bytes]  # the first is the result
    expected: np.ndarray | None
    shared_bytes: int = 0


@dataclass
class Measured:
    """The first launch is of one block, and includes reading the PTX and any compiling."""

    first: float
    seconds: float
    instructions: int
    growth: int  # of the peak resident size, in bytes


def measure_here(workload: Workload, launches: int, workers: int) -> Measured:
    toolchain = simulator.Toolchain(Path(os.environ["VERIFIER_CACHE"])) if IS_THE_RELEASE else simulator.Toolchain()

    def launch(grid: tuple[int, ...]) -> simulator.Run:
        run = simulator.Run(toolchain) if IS_THE_RELEASE else simulator.Run(toolchain, workers=workers)
        for array in workload.arguments:
            if isinstance(array, np.ndarray):
                run.add(simulator.Buffer("array", array.ctypes.data, array.nbytes))
        packed = [
            each if isinstance(each, bytes) else struct.pack("P", each.ctypes.data) for each in workload.arguments
        ]
        symbol = next(name for name in module.kernels if workload.kernel in name)
        run.launch(module, symbol, grid, workload.block, packed, workload.shared_bytes)
        assert not run.findings, run.findings
        return run

    start, module = time.perf_counter(), simulator.Module(workload.ptx)
    launch((1,))
    first, times, before = time.perf_counter() - start, [], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(launches):
        if workload.expected is not None:
            workload.arguments[0][...] = np.nan
        start, run = time.perf_counter(), launch(workload.grid)
        times.append(time.perf_counter() - start)
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    if workload.expected is not None:
        np.testing.assert_allclose(workload.arguments[0], workload.expected, rtol=1e-4)
    return Measured(first, statistics.median(times), run.instructions, growth)


def measure(
    workload: Workload, cache: Path, launches: int = 3, workers: int = 0, package: Path | None = None
) -> Measured:
    """In a process of its own, which imports `verifier` from `package` if that is given."""
    environment = os.environ | {"VERIFIER_CACHE": str(cache)} | ({"PYTHONPATH": str(package)} if package else {})
    request = pickle.dumps((workload, launches, workers), protocol=5)
    done = subprocess.run(
        [sys.executable, __file__, "--child"], input=request, stdout=subprocess.PIPE, env=environment, check=True
    )
    return pickle.loads(done.stdout)


def nvcc(source: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-ptx", "-arch=sm_80", "-lineinfo", str(source), "-o", f"{folder}/out.ptx"], check=True)
        return Path(folder, "out.ptx").read_text()


def softmax() -> Workload:
    x = RANDOM.normal(size=(2048, 768)).astype(np.float32)
    expected, ptx = np.exp(x) / np.exp(x).sum(1, keepdims=True), nvcc(HERE.parent / "specs/softmax/softmax.cu")
    return Workload(ptx, "softmax", (2048,), (256,), [np.empty_like(x), x, struct.pack("i", 768)], expected)


def tiled_product(size: int) -> Workload:
    a, b = RANDOM.random((2, size, size), np.float32)
    arguments = [np.empty_like(a), a, b, struct.pack("i", size)]
    return Workload(nvcc(HERE / "simulator.cu"), "tiled_product", (size // 16,) * 2, (16, 16), arguments, a @ b)


def scale_in_place(count: int) -> Workload:
    return Workload(
        nvcc(HERE / "simulator.cu"), "scale_in_place", (count // 256,), (256,), [np.ones(count, np.float32)], None
    )


def triton_workloads() -> tuple[Workload, dict[str, tuple[Workload, Callable[[], None]]]]:
    """The large product, and kernels that each come with a call in Triton's interpreter."""
    import simulator_kernels

    def workload(launch: simulator_kernels.TritonLaunch) -> Workload:
        ptx, shared_bytes = launch.compiled()
        name = launch.function.__name__
        scratch = [bytes(8)] * (len(simulator.Module(ptx).kernels[name].parameters) - len(launch.arrays))
        return Workload(ptx, name, launch.grid, (128,), [*launch.arrays, *scratch], launch.expected, shared_bytes)

    small = {
        "Triton sum of 2^20 values": simulator_kernels.vector_sum(RANDOM, 1 << 20),
        "Triton softmax, 2048 x 768": simulator_kernels.softmax(RANDOM, 2048, 768),
        "Triton float16 product, 512^3": simulator_kernels.product(RANDOM, 512),
    }
    return workload(simulator_kernels.product(RANDOM, 1024)), {
        name: (workload(each), each.interpret) for name, each in small.items()
    }


def released_package(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE, "verifier"], cwd=HERE.parent, capture_output=True, check=True)
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def main(folder: Path) -> int:
    met, cache = [], folder / "cache"

    def row(work: str, figure: str, holds: bool = True) -> None:
        met.append(holds)
        print(f"{work:66} {figure}{'' if holds else '  MISSED'}", flush=True)

    for name, workload in ("Softmax, 2048 x 768", softmax()), ("Tiled product, 384^3", tiled_product(384)):
        cold, warm = (measure(workload, folder / name, workers=1) for _ in range(2))
        rate = warm.instructions / warm.seconds
        row(f"{name}: thread-instructions a second on one core", f"{rate / 1e6:,.0f} million", rate >= LEAST_RATE)
        row(f"{name}: first run, with an empty cache", f"{cold.first:.2f} s", cold.first <= MOST_FIRST)
        row(f"{name}: first run, with a filled one", f"{warm.first:.2f} s", warm.first <= MOST_CACHED)

    large = tiled_product(1024)
    released = measure(large, folder / "released", package=released_package(folder)).seconds
    alone, together = measure(large, cache, workers=1).seconds, measure(large, cache).seconds
    gain, cores = released / together, len(os.sched_getaffinity(0))
    row(
        f"Tiled product, 1024^3, against release {RELEASE}",
        f"{gain:.2f}x as fast ({together:.2f} s)",
        gain >= LEAST_GAIN,
    )
    row(f"The same, on {cores} cores against one", f"{alone / together:.2f}x as fast")

    on_tensor_cores, small = triton_workloads()
    ratio = measure(on_tensor_cores, cache).seconds / together
    row("Float16 product on tensor cores, 1024^3, against the tiled one", f"{ratio:.2f}x the time", ratio <= 1)
    for name, (workload, interpret) in small.items():
        start = time.perf_counter()
        interpret()
        ratio = (time.perf_counter() - start) / measure(workload, cache).seconds
        row(f"{name}, against Triton's interpreter", f"{ratio:.2f}x as fast")

    count = 1 << 24
    each = measure(scale_in_place(count), cache, launches=1).growth / count
    row("Memory of the checks, for 2^24 floats that are changed in place", f"{each:.0f} bytes each", each <= MOST_BYTES)
    return int(not all(met))


if __name__ == "__main__":
    if "--child" in sys.argv:
        pickle.dump(measure_here(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(main(Path(scratch)))
