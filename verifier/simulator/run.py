"""The launches of one call, on one set of buffers."""

import time
from collections.abc import Sequence

from verifier.simulator.abi import LANES, Progress
from verifier.simulator.build import Toolchain, builder
from verifier.simulator.errors import InvalidLaunch, OverBudget
from verifier.simulator.findings import add_finding
from verifier.simulator.geometry import Geometry, dim3
from verifier.simulator.launch import Launch, Services
from verifier.simulator.module import Module
from verifier.simulator.names import demangled
from verifier.simulator.records import Buffer, Finding

SLICE = 1 << 25  # of work between looks at the budget, the clock and signals: a few hundredths of a second
# A launch is refused early once it has used 1/50 of what it may, if its blocks so far suggest that it needs 3 times
# that. The margin is for grids whose first blocks do the most: a causal mask makes them twice the mean.
SAMPLE, MARGIN = 50, 3


def _is_hopeless(used: float, allowed: float, done: int, blocks: int) -> bool:
    return used > allowed or (done > 0 and used > allowed / SAMPLE and used / (done + 1) * blocks > MARGIN * allowed)


class Run:
    """`order` chooses the order of blocks, warps and lanes: 0 is ascending, 1 descending, and others are mixed.

    `budget` bounds the work of all launches together. That is counted in thread-instructions, with a warp's idle lanes
    included and slow instructions weighted. `deadline` is a value of `time.monotonic()`.
    The results stay readable after an exception.
    """

    def __init__(
        self, toolchain: Toolchain, *, order: int = 0, budget: int | None = None, deadline: float | None = None
    ) -> None:
        self.findings: list[Finding] = []
        self.instructions = 0
        self.work = 0
        self.launches = 0
        self.buffers: list[Buffer] = []
        self._toolchain, self._order, self._budget, self._deadline = toolchain, order, budget, deadline
        self._services = Services()

    @property
    def output(self) -> str:
        """Of `printf`."""
        return self._services.output.decode(errors="replace")

    def add(self, buffer: Buffer) -> None:
        """Lets later launches use this memory, which the caller keeps alive. Buffers may overlap."""
        if buffer not in self.buffers:
            self.buffers.append(buffer)

    def remove(self, buffer: Buffer) -> None:
        """Makes any later use of this memory a finding."""
        if buffer in self.buffers:
            self.buffers.remove(buffer)

    def launch(
        self,
        module: Module,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
        *,
        cooperative: bool = False,
    ) -> None:
        """Runs a kernel to its end. `arguments` has the bytes of each parameter; `cooperative` allows `grid.sync()`.

        A read out of bounds gives 0 and such a write is dropped, so the launch goes on after a finding.
        `CannotRun` and `InvalidLaunch` are raised before anything is written, `OverBudget` and `DeviceFault` midway.
        """
        geometry, program = Geometry(dim3(grid), dim3(block), shared_bytes), module.program(kernel)
        geometry.check(module.kernels[kernel], program.static_shared)
        sizes, given = [parameter.size for parameter in module.kernels[kernel].parameters], list(map(len, arguments))
        if given != sizes:
            raise InvalidLaunch(f"`{demangled(kernel)}` takes arguments of {sizes} bytes, and was given {given}.")
        if self._budget is not None and self.work + geometry.blocks * max(geometry.threads, LANES) > self._budget:
            raise self._over_budget(kernel, geometry, 0)

        launch = Launch(
            builder(self._toolchain),
            module,
            kernel,
            geometry,
            arguments,
            self.buffers,
            self._services,
            self._order,
            cooperative,
        )
        self.launches += 1
        started = time.monotonic()
        try:
            while launch.advance(SLICE if self._budget is None else min(SLICE, self._budget // SAMPLE)):
                self._check_progress(kernel, geometry, launch.progress, started)
        finally:
            self.instructions += launch.progress.instructions
            self.work += launch.progress.work
            for finding in launch.findings():
                add_finding(self.findings, finding)
            launch.close()
        if self._deadline is not None and started > self._deadline:  # many short launches
            raise self._out_of_time(kernel, geometry, geometry.blocks)

    def _check_progress(self, kernel: str, geometry: Geometry, progress: Progress, started: float) -> None:
        done, blocks = progress.blocks_done, geometry.blocks
        if self._budget is not None and _is_hopeless(progress.work, self._budget - self.work, done, blocks):
            raise self._over_budget(kernel, geometry, done)
        if self._deadline is not None and _is_hopeless(
            time.monotonic() - started, self._deadline - started, done, blocks
        ):
            raise self._out_of_time(kernel, geometry, done)

    def _over_budget(self, kernel: str, geometry: Geometry, done: int) -> OverBudget:
        return _too_large(kernel, geometry, done, f"its budget of {self._budget:,} thread-instructions")

    def _out_of_time(self, kernel: str, geometry: Geometry, done: int) -> OverBudget:
        return _too_large(kernel, geometry, done, "the time that it has")


def _too_large(kernel: str, geometry: Geometry, done: int, limit: str) -> OverBudget:
    return OverBudget(
        f"`{demangled(kernel)}` needs more of the simulator than {limit}. "
        f"It was stopped with {done:,} of {geometry.blocks:,} blocks done."
    )
