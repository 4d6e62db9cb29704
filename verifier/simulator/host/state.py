"""What one library's CUDA runtime knows."""

import ctypes
from dataclasses import dataclass, field

from verifier.simulator.errors import CannotRun
from verifier.simulator.module import Module
from verifier.simulator.records import Buffer
from verifier.simulator.run import Run
from verifier.simulator.variables import Allocation


@dataclass
class HostKernel:
    module: Module
    name: str
    opted_shared: int | None = None  # from cudaFuncSetAttribute


@dataclass(frozen=True)
class Configuration:
    """What is between `<<<` and `>>>`."""

    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int


@dataclass
class Runtime:
    handle: ctypes.CDLL | None = None
    attached: Run | None = None
    modules: list[Module] = field(default_factory=list)
    kernels: dict[int, HostKernel] = field(default_factory=dict)  # by the address of the host's stub
    symbols: dict[int, tuple[Module, str]] = field(default_factory=dict)  # by the address of the host's shadow
    buffers: dict[int, Buffer] = field(default_factory=dict)  # these outlive a run, as a static workspace must
    allocations: dict[int, Allocation] = field(default_factory=dict)
    configurations: dict[int, list[Configuration]] = field(default_factory=dict)  # for each host thread
    handles: int = 0x1000  # the last stream or event; smaller numbers name default streams
    last_error: int = 0

    @property
    def run(self) -> Run:
        if self.attached is None:
            raise CannotRun("The simulator cannot launch a kernel while a library is still being loaded.")
        return self.attached

    def add(self, buffer: Buffer) -> None:
        self.buffers[buffer.address] = buffer
        if self.attached:
            self.attached.add(buffer)

    def remove(self, address: int) -> None:
        buffer = self.buffers.pop(address)
        self.allocations.pop(address, None)
        if self.attached:
            self.attached.remove(buffer)

    def buffers_at(self, address: int) -> list[Buffer]:
        known = self.attached.buffers if self.attached else list(self.buffers.values())
        variables = [buffer for module in self.modules for buffer in module.variables.buffers]
        return [buffer for buffer in (*known, *variables) if buffer.address <= address < buffer.end]
