"""What every device does: allocate memory, build code, and launch it."""

from __future__ import annotations

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from verifier.model.errors import VerifierError
from verifier.model.findings import Finding
from verifier.system import machine

if TYPE_CHECKING:  # the parent process imports this module, and needs none of them
    import numpy as np

    from verifier.devices.compilers.host import CodeFile
    from verifier.devices.compilers.signature import Signature

ALIGNMENT = 512  # bytes, as torch's CUDA allocator gives
Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Allowance:
    """What a stand-in for a GPU stands for, and when it gives up."""

    insisted: bool = False  # the spec named this device, so it has no budget, and what it cannot run is an error
    deadline: float = math.inf  # by time.monotonic()
    gpu: str | None = None  # the card that the check names
    autotune: str = "all"


class Extent(NamedTuple):
    """An array inside memory from `allocate`. The rest of that memory is its guard bands."""

    name: str
    memory: Any
    start: int
    size: int  # in bytes, as `start` is


@dataclass(frozen=True)
class Visit:
    """One call of the user's code."""

    number: int = 0  # counts from 0
    buffers: Sequence[Extent] = ()
    fill: Callable[[], None] = lambda: None  # gives the buffers their values
    follows_stream: bool = True  # whether the code can know which stream it should use
    delayed: bool = False  # fill the buffers late, so that work on another stream shows


class Geometry(NamedTuple):
    grid: Dim3
    block: Dim3
    shared_bytes: int = 0
    cooperative: bool = False  # its blocks may wait for each other; only Triton asks for this


class Kernel(NamedTuple):
    signature: Signature
    launch: Callable[[Geometry, list[bytes]], None]  # takes the bytes of each parameter


class Function(NamedTuple):
    """Host code, which may launch kernels of its own."""

    signature: Signature | None  # a library may not tell
    call: Callable[[list[Any]], None]  # takes ctypes values


class Device(ABC):
    name: ClassVar[str]  # in specs and results
    torch_device: ClassVar[str] = "cpu"
    moves_addresses: ClassVar[bool] = False  # whether `expose` may give anything but 0
    is_gpu: ClassVar[bool] = False  # its memory is not the host's, and it has streams
    stream_handle = 0
    configuration = ""  # a sentence on what autotuned kernels took in the last call, if there were any

    def __init__(self, allowance: Allowance | None = None) -> None:
        self.allowance = allowance or Allowance()
        self.ran_on = self.torch_device  # a stand-in puts its name here once it has run a kernel
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.compared: Collection[str] = ()  # the buffers whose every value is a result

    # Memory.

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """Zeroed bytes, aligned to ALIGNMENT."""

    @abstractmethod
    def stage(self, image: np.ndarray) -> Any:
        """Bytes in a form that `fill` copies quickly."""

    @abstractmethod
    def fill(self, memory: Any, staged: Any) -> None: ...

    @abstractmethod
    def fetch(self, memory: Any) -> np.ndarray:
        """A copy on the host."""

    @abstractmethod
    def tensor(self, memory: Any) -> Any:
        """The same bytes, as a torch tensor."""

    def tensor_at(self, extent: Extent) -> Any:
        """The bytes from an array's start on, as a torch tensor."""
        return self.tensor(extent.memory)[extent.start :]

    def default(self) -> AbstractContextManager[Any]:
        """Where tensors that an expression creates go."""
        return contextlib.nullcontext()

    def expose(self, name: str, array: Any, hides: bool = False) -> int:
        """Says that the current call gives this array or tensor to a kernel. `hides` keeps it from host code.

        Gives how far the address that the kernel must be given lies from the array's own.
        """
        return 0

    # Building.

    def preparing(self) -> AbstractContextManager[Any]:
        """Around importing the user's modules, which may ask Triton about its GPU."""
        return contextlib.nullcontext()

    def load_kernel(self, source: CodeFile, name: str) -> Kernel:
        raise VerifierError(f"`device: {self.name}` cannot run a CUDA kernel.", hint="Use `simulator` or `cuda`.")

    def with_members(self, signature: Signature, source: CodeFile) -> Signature:
        """A loaded kernel's signature, with the layouts of its structs, which take a build of their own."""
        from verifier.devices.compilers import cuda

        return cuda.with_members(signature, source, machine.first_sm())

    def load_launcher(self, source: CodeFile, name: str, count: int) -> Function:
        """A host function of `count` parameters, in a `.cu` file."""
        raise VerifierError(f"`device: {self.name}` cannot run CUDA code.", hint="Use `simulator` or `cuda`.")

    # Launching.

    @abstractmethod
    def calling(self, visit: Visit) -> AbstractContextManager[None]:
        """Fills the buffers, and waits for the call that is made inside the block."""

    def fetched(self, result: Any) -> Any:
        """What a call returned, with its tensors where they are best compared."""
        return result

    def next_configuration(self, as_tuner: bool) -> bool:
        """Makes later calls use autotuned kernels in the next way, or gives False and goes back to the first.

        `as_tuner` adds a last way, in which one call tries every configuration.
        """
        return False

    def late(self, gradient: Any) -> Any:
        """An upstream gradient, which in a delayed visit gets its values late too."""
        return gradient

    @property
    def is_timed(self) -> bool:
        """A stand-in's times say nothing about a GPU's."""
        return self.ran_on == self.torch_device

    def seconds(self, work: Callable[[], Any]) -> tuple[float, Any]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
