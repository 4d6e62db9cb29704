"""One launch in the runtime, and the library functions that its threads call."""

import ctypes
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from verifier.simulator import abi, origins, printf
from verifier.simulator.abi import LANES, Party, Status
from verifier.simulator.build import Builder
from verifier.simulator.errors import CannotRun, DeviceFault
from verifier.simulator.findings import Narrator, is_the_users_concern
from verifier.simulator.geometry import Geometry
from verifier.simulator.module import Module
from verifier.simulator.names import demangled
from verifier.simulator.program import LibraryCall
from verifier.simulator.records import Buffer, Finding, Place
from verifier.simulator.registers import Setting
from verifier.simulator.symbols import layout
from verifier.simulator.variables import GAP, Allocation

MAX_OUTPUT = 1 << 20  # bytes, as CUDA's own buffer
MAX_STRING = 1 << 14
HEAP_BYTES = 1 << 28
NO_MEMORY = "The simulator ran out of memory. Its race check needs up to 48 bytes for each element that is touched."
NOT_COOPERATIVE = ". If that is `grid.sync()`, it needs a launcher that calls `cudaLaunchCooperativeKernel`"
FAULTS = {
    Status.TRAPPED: "reached a `trap`",
    Status.STACK_OVERFLOW: f"overflowed its stack, with calls over {abi.MAX_DEPTH:,} deep",
    Status.BAD_JUMP: "called or jumped to something that is not a fitting function or label",
}


@dataclass
class Services:
    """What device code keeps from one launch to the next."""

    output: bytearray = field(default_factory=bytearray)
    heap: dict[int, Allocation] = field(default_factory=dict)
    heap_bytes: int = 0


def _merged(buffers: Iterable[Buffer]) -> list[Buffer]:
    """An address has one history, so views that overlap become one region."""
    regions: list[Buffer] = []
    for buffer in sorted((buffer for buffer in buffers if buffer.size > 0), key=lambda buffer: buffer.address):
        if regions and buffer.address < (last := regions[-1]).end:
            regions[-1] = replace(
                last, size=max(last.end, buffer.end) - last.address, writable=last.writable or buffer.writable
            )
        else:
            regions.append(buffer)
    return regions


class Launch:
    def __init__(
        self,
        builder: Builder,
        module: Module,
        kernel: str,
        geometry: Geometry,
        arguments: Iterable[bytes],
        buffers: Iterable[Buffer],
        services: Services,
        order: int,
        cooperative: bool,
    ) -> None:
        self._runtime, self._services = builder.runtime, services
        self._program, linked = module.program(kernel), module.linked(kernel, builder)
        offsets, size = layout(module.source.functions[kernel].parameters)
        self._parameters = Allocation("the kernel's parameters", size, writable=False)
        for offset, argument in zip(offsets, arguments, strict=True):
            self._parameters.bytes[offset : offset + len(argument)] = np.frombuffer(argument, np.uint8)
        self._workspace = Allocation("the grid's barrier", 8 * cooperative)
        owned = (self._parameters, self._workspace, *services.heap.values())
        buffers = [*buffers, *module.variables.buffers, *(each.buffer for each in owned if each.buffer.size)]
        regions = _merged(buffers)
        homes = origins.homes(self._program, self._parameters.bytes.tobytes(), regions)
        self._narrator = Narrator(demangled(kernel), self._program, geometry, buffers, homes)

        program, registers = self._program, self._program.registers
        addresses = self._parameters.buffer.address, self._workspace.buffer.address * cooperative
        setting = Setting(geometry.grid, geometry.block, program.static_shared, geometry.dynamic_shared, *addresses)
        shared_sizes = [geometry.dynamic_shared if variable.is_extern else variable.size for variable in program.shared]
        self._arrays = (
            linked.code,
            linked.functions,
            registers.preset_values(setting),
            np.array(shared_sizes, np.uint32),
            np.array(homes, np.uint64),
        )
        plan = abi.Plan(
            *(array.ctypes.data for array in self._arrays),
            *(len(linked.functions), registers.preset_size, registers.size, len(shared_sizes)),
            *(geometry.grid, geometry.threads, order, linked.has_fence),
        )
        self._state = self._runtime.sim_begin(plan)
        if not self._state:
            raise CannotRun(NO_MEMORY)
        self.progress: abi.Progress = self._state.contents
        for region in regions:
            self._add_region(region)

    def _add_region(self, buffer: Buffer) -> None:
        if not self._runtime.sim_add_region(self._state, buffer.address, buffer.size, buffer.writable):
            raise CannotRun(NO_MEMORY)

    def close(self) -> None:
        self._runtime.sim_end(self._state)
        del self._state, self.progress

    def findings(self) -> Iterator[Finding]:
        events = self.progress.events[: self.progress.event_count]
        return filter(is_the_users_concern, map(self._narrator.finding, events))

    def advance(self, work: int) -> bool:
        """Does about this much work, or less, and says whether any is left."""
        status = Status(self._runtime.sim_advance(self._state, max(work // LANES, 1)))
        if status is Status.OUT_OF_MEMORY:
            raise CannotRun(NO_MEMORY)
        if status not in (Status.RUNNING, Status.FINISHED):
            call = self._program.steps[self.progress.paused.pc].call
            for lane in range(LANES):
                if not self.progress.paused_lanes >> lane & 1:
                    continue
                if call is None:
                    raise self._fault(lane, self._described(status))
                self._serve(call, lane)
        return status is not Status.FINISHED

    def _described(self, status: Status) -> str:
        """`grid.sync()` traps where it is given no barrier."""
        lacks_barrier = not self._workspace.buffer.size and self._program.registers.uses("%envreg1")
        return FAULTS[status] + (NOT_COOPERATIVE if status is Status.TRAPPED and lacks_barrier else "")

    def _fault(self, lane: int, what: str) -> DeviceFault:
        paused = self.progress.paused
        return DeviceFault(f"{self._narrator.opening(Party(paused.block, paused.thread + lane, paused.pc))} {what}.")

    # ---- Library calls

    def _find(self, lane: int, address: int, most: int) -> tuple[int, int]:
        available = ctypes.c_uint64()
        return self._runtime.sim_find(self._state, lane, address, available) or 0, min(available.value, most)

    def _read(self, lane: int, address: int, most: int) -> bytes:
        return ctypes.string_at(*self._find(lane, address, most))

    def _string(self, lane: int, address: int) -> bytes:
        return self._read(lane, address, MAX_STRING).partition(b"\0")[0] if address else b"(null)"

    def _serve(self, call: LibraryCall, lane: int) -> None:
        frame = self._runtime.sim_frame(self._state, lane)
        arguments = [
            int.from_bytes(self._read(lane, frame + at, min(size, 8)), "little") for at, size in call.arguments
        ]
        functions = {"vprintf": self._print, "__assertfail": self._fail, "malloc": self._allocate, "free": self._free}
        result = functions[call.name](lane, *arguments[:3])  # type: ignore[operator]
        if call.result is not None:
            place, size = self._find(lane, frame + call.result, 8)
            ctypes.memmove(place, result.to_bytes(8, "little"), size)

    def _print(self, lane: int, template: int, values: int) -> int:
        if len(self._services.output) >= MAX_OUTPUT:
            return 0
        text, count = printf.formatted(
            self._string(lane, template), self._read(lane, values, 4096), lambda at: self._string(lane, at)
        )
        self._services.output += text
        if len(self._services.output) >= MAX_OUTPUT:
            self._services.output += b"\n[The rest of the kernel's output is left out.]\n"
        return count

    def _fail(self, lane: int, condition: int, file: int, line: int) -> int:
        text, path = (self._string(lane, address).decode(errors="replace") for address in (condition, file))
        place = Place(path, line)
        elsewhere = (
            "" if str(place) == str(self._program.steps[self.progress.paused.pc].place) or not line else f" ({place})"
        )
        raise self._fault(lane, f"failed the assertion `{text}`{elsewhere}")

    def _allocate(self, lane: int, size: int) -> int:
        services = self._services
        if not size or services.heap_bytes + size + 2 * GAP > HEAP_BYTES:
            return 0
        allocation = Allocation("a block from `malloc`", size)
        allocation.bytes[:] = abi.POISON
        services.heap[allocation.buffer.address] = allocation
        services.heap_bytes += size + 2 * GAP
        self._narrator.buffers.append(allocation.buffer)
        self._add_region(allocation.buffer)
        return allocation.buffer.address

    def _free(self, lane: int, address: int) -> int:
        if address in self._services.heap:
            self._runtime.sim_remove_region(self._state, address)
            buffer = self._services.heap.pop(address).buffer
            self._services.heap_bytes -= buffer.size + 2 * GAP
            self._narrator.buffers.remove(buffer)
        elif address:
            raise self._fault(
                lane, f"freed the address {address:#x}, which `malloc` did not give or which is already free"
            )
        return 0
