"""The launches of one call, on one set of buffers."""

from collections.abc import Sequence

from verifier.simulator.build import Toolchain
from verifier.simulator.module import Module
from verifier.simulator.records import Buffer, Finding


class Run:
    """`order` chooses the order of blocks, warps and lanes: 0 is ascending, 1 descending, and others are mixed.

    `budget` bounds the thread-instructions of all launches together, counting the idle lanes of a warp too.
    The results stay readable after an exception.
    """

    def __init__(self, toolchain: Toolchain, *, order: int = 0, budget: int | None = None) -> None:
        self.findings: list[Finding] = []
        self.output = ""  # of `printf`
        self.instructions = 0
        self.launches = 0

    def add(self, buffer: Buffer) -> None:
        """Lets later launches use this memory, which the caller keeps alive. Buffers may overlap."""

    def remove(self, buffer: Buffer) -> None:
        """Makes any later use of this memory a finding."""

    def launch(
        self,
        module: Module,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
    ) -> None:
        """Runs a kernel to its end. `arguments` has the bytes of each parameter.

        A read out of bounds gives 0 and such a write is dropped, so the launch goes on after a finding.
        `CannotRun` and `InvalidLaunch` are raised before anything is written, `OverBudget` and `DeviceFault` midway.
        """
        module.check(kernel)
