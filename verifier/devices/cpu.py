"""The host: its memory, and code that is compiled for it."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from verifier.arrays import tensors
from verifier.devices.device import ALIGNMENT, Device, Function, Visit
from verifier.system import machine

if TYPE_CHECKING:
    from verifier.devices.compilers.host import BuiltFunction, CodeFile


def function_in(library: ctypes.CDLL, built: "BuiltFunction") -> Function:
    address = built.address_in(library)

    def call(arguments: list[Any]) -> None:
        ctypes.CFUNCTYPE(None, *map(type, arguments))(address)(*arguments)

    return Function(built.signature, call)


class HostMemory(Device):
    """What the devices share whose buffers are NumPy arrays."""

    def allocate(self, nbytes: int) -> Any:
        spare = np.zeros(nbytes + ALIGNMENT, np.uint8)
        return spare[-spare.ctypes.data % ALIGNMENT :][:nbytes]

    def stage(self, image: np.ndarray) -> Any:
        return image

    def fill(self, memory: Any, staged: Any) -> None:
        memory[...] = staged

    def fetch(self, memory: Any) -> np.ndarray:
        return memory.copy()

    def tensor(self, memory: Any) -> Any:
        return tensors.to_torch(memory)


class Host(HostMemory):
    name = "cpu"

    def load_launcher(self, source: "CodeFile", name: str, count: int) -> Function:
        """It is given host pointers, and finds the GPU by itself if it wants one."""
        from verifier.devices.compilers import cuda  # late, since every expression opens this device

        built = cuda.library(source, name, count, machine.first_sm())
        return function_in(built.open(), built)

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        visit.fill()
        yield


DEVICE = Host
