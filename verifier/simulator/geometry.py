"""Grids and blocks, and the limits that CUDA sets on a launch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from verifier.simulator.errors import InvalidLaunch
from verifier.simulator.names import demangled
from verifier.simulator.records import Dim3, Kernel

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_SHARED = 227 * 1024  # Hopper's, since a kernel that is tuned for it may well be compiled for sm_80


def dim3(sizes: Sequence[int]) -> Dim3:
    if not 1 <= len(sizes) <= 3:
        raise InvalidLaunch(f"A grid or a block has one to three sizes, not {list(sizes)}.")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z


def coordinates(index: int, sizes: Dim3) -> Dim3:
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])


def shown(position: Dim3, sizes: Dim3) -> str:
    """Without the axes that the launch does not use."""
    used = position[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]
    return str(used[0] if len(used) == 1 else used)


@dataclass(frozen=True)
class Geometry:
    grid: Dim3
    block: Dim3
    dynamic_shared: int

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    def _fault(self, kernel: Kernel, static_shared: int) -> str | None:
        if min(*self.grid, *self.block) < 1:
            return "every size must be at least 1"
        if self.threads > MAX_THREADS:
            return f"a block has at most {MAX_THREADS:,} threads"
        for what, sizes, limits in (("block", self.block, MAX_BLOCK), ("grid", self.grid, MAX_GRID)):
            if any(size > limit for size, limit in zip(sizes, limits, strict=True)):
                return f"a {what} is at most {list(limits)}"
        if kernel.max_threads and self.threads > kernel.max_threads:
            return f"its `__launch_bounds__` allow {kernel.max_threads} threads"
        if kernel.required_block not in (None, self.block):
            return f"it was compiled for the block {list(kernel.required_block or ())}"
        if not static_shared <= (shared := static_shared + self.dynamic_shared) <= MAX_SHARED:
            return f"it asks for {shared:,} bytes of shared memory, and the most is {MAX_SHARED:,}"
        return None

    def check(self, kernel: Kernel, static_shared: int) -> None:
        if fault := self._fault(kernel, static_shared):
            raise InvalidLaunch(
                f"`{demangled(kernel.name)}` cannot be launched with grid {list(self.grid)} "
                f"and block {list(self.block)}: {fault}."
            )
