"""One PTX file, with its `__device__` and `__constant__` variables."""

from verifier.simulator.errors import CannotRun
from verifier.simulator.records import Kernel


class Module:
    """Raises `CannotRun` for text that is not PTX. Compile with `-lineinfo`, so that findings name source lines."""

    def __init__(self, ptx: str) -> None:
        self.kernels: dict[str, Kernel] = {}

    def check(self, kernel: str) -> None:
        """Raises `CannotRun` if the kernel uses what the simulator lacks. It needs no compiler, and runs nothing."""
        raise CannotRun("The simulator cannot run kernels yet.")

    def reset(self) -> None:
        """Gives the module's variables their initial values again."""
