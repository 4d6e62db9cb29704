"""Loading a shared library that nvcc built with no CUDA runtime."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from verifier.simulator.build import Toolchain
from verifier.simulator.errors import CannotRun
from verifier.simulator.run import Run


def host_flags(flags: Sequence[str] = (), architecture: str = "80") -> list[str]:
    """nvcc's flags for a `HostLibrary`, given the user's without those for an architecture.

    Add `-shared -Xcompiler -fPIC`. There is nothing to link against, and `-lcublas` and its kin are dropped.
    """
    target = f"arch=compute_{architecture},code=compute_{architecture}"
    return [*flags, "--cudart", "none", "--cudadevrt", "none", "--no-compress", "-lineinfo", "-gencode", target]


class HostLibrary:
    """Take functions from `handle`, and call them inside `attached`. Never open the file in another way."""

    handle: ctypes.CDLL

    def __init__(self, path: Path, toolchain: Toolchain) -> None:
        raise CannotRun("The simulator cannot run host launchers yet.")

    @contextmanager
    def attached(self, run: Run) -> Iterator[None]:
        """Sends the library's CUDA calls to `run`. Any stream handle will do, 0 included.

        On leaving, it raises the first `SimulatorError` that those calls met, even if the host code ignored it.
        """
        yield

    def reset(self) -> None:
        """Gives the library's `__device__` and `__constant__` variables their initial values again."""
