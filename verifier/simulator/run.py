"""One machine over host memory, driven from Python with no CUDA runtime between."""

import ctypes
import time
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from verifier.simulator import abi
from verifier.simulator.abi import SimStatus, SimUse
from verifier.simulator.build import Toolchain, machine_library
from verifier.simulator.cards import DEFAULT_CARD, Card, card_bytes
from verifier.simulator.errors import CannotRun, DeviceFault, InvalidLaunch, NeverEnds, OverBudget, SimulatorError
from verifier.simulator.module import Module
from verifier.simulator.names import demangled
from verifier.simulator.records import Buffer, Dim3, Fault, Place

ERRORS: dict[SimStatus, type[SimulatorError]] = {
    **dict.fromkeys((SimStatus.ASSERTED, SimStatus.TRAPPED, SimStatus.FAULTED), DeviceFault),
    SimStatus.TOO_LARGE: OverBudget,
    SimStatus.NEVER_ENDS: NeverEnds,
    SimStatus.OUT_OF_MEMORY: CannotRun,
}  # the others are refusals
_OnFinding = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(abi.SimFinding))
_OnOutput = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


@cache
def _library(path: Path) -> ctypes.CDLL:
    """Its calls keep Python's lock, so that a launch can ask Python whether a signal has come."""
    library = ctypes.PyDLL(str(path))
    abi.declare(library)
    return library


def _dim3(sizes: Sequence[int]) -> Dim3:
    if not 1 <= len(sizes) <= 3:
        raise InvalidLaunch(f"A grid or a block has one to three sizes, not {list(sizes)}.")
    x, y, z = (*(min(max(int(size), 0), 2**32 - 1) for size in sizes), 1, 1)[:3]
    return x, y, z


def _fault(found: abi.SimFinding) -> Fault:
    places = (abi.SimPlace * (found.place_count - found.context_count)).from_address(found.places)
    kind, text, kernel, memory = (
        each.decode(errors="replace") for each in (found.kind, found.text, found.kernel, found.memory)
    )
    return Fault(
        kind,
        text,
        kernel,
        tuple(Place(at.file.decode(errors="replace"), at.line) for at in places),
        memory or None,
        found.threads,
    )


class Run:
    """`order` chooses the order of blocks, warps and lanes: 0 is ascending, 1 descending, and others are mixed.

    `budget` bounds the work of all launches together. That is counted in thread-instructions, with a warp's idle lanes
    included and slow instructions weighted. `deadline` is a value of `time.monotonic()`, and 0 `workers` are all the
    cores. The results stay readable after an exception.
    """

    def __init__(
        self,
        toolchain: Toolchain,
        card: Card = DEFAULT_CARD,
        *,
        order: int = 0,
        budget: int | None = None,
        deadline: float | None = None,
        workers: int = 0,
    ) -> None:
        self.card, self.instructions, self.work, self.launches = card, 0, 0, 0
        self.footprint: list[abi.SimSpan] = []  # of the last launch
        self._order, self._budget, self._deadline, self._workers = order, budget, deadline, workers
        self._buffers: list[Buffer] = []
        self._modules: dict[Module, int] = {}
        self._kernels: dict[tuple[Module, str], int] = {}
        findings = self._findings = dict[object, Fault]()
        output = self._output = bytearray()

        def keep(fault: Fault) -> None:
            findings.setdefault((fault.kind, frozenset(fault.places), fault.kind != "race" and fault.memory), fault)

        self._callbacks = (
            _OnFinding(lambda _, found: keep(_fault(found.contents))),
            _OnOutput(lambda _, text, size: output.extend(ctypes.string_at(text, size))),
            ctypes.pythonapi.PyErr_CheckSignals,
        )
        on_finding, on_output, should_stop = (ctypes.cast(each, ctypes.c_void_p) for each in self._callbacks)
        listener = abi.SimListener(on_finding=on_finding, on_output=on_output, should_stop=should_stop)
        self._library = _library(machine_library(toolchain))
        self._machine = self._library.sim_create(card_bytes(card), ctypes.byref(listener))
        weakref.finalize(self, self._library.sim_destroy, self._machine)

    @property
    def findings(self) -> list[Fault]:
        """One of a kind for each set of lines and array, however many launches had it."""
        return list(self._findings.values())

    @property
    def output(self) -> str:
        """Of `printf`."""
        return self._output.decode(errors="replace")

    def add(self, buffer: Buffer) -> None:
        """Lets later launches use this memory, which the caller keeps alive. Views that overlap become one buffer."""
        overlapped = [known for known in self._buffers if known.address < buffer.end and buffer.address < known.end]
        if overlapped == [buffer]:
            return
        for known in overlapped:
            self._buffers.remove(known)
            self._library.sim_forget_buffer(self._machine, known.address)
            first = min(known, buffer, key=lambda each: each.address)
            buffer = replace(
                first, size=max(known.end, buffer.end) - first.address, writable=known.writable or buffer.writable
            )
        given = abi.SimBuffer(
            address=buffer.address,
            size=buffer.size,
            data=buffer.address,
            element_size=buffer.element_size,
            is_writable=buffer.writable,
            is_initialised=buffer.initialised,
            name=buffer.name.encode()[: abi.SIM_NAME_BYTES - 1],
        )
        self._library.sim_add_buffer(self._machine, ctypes.byref(given))
        self._buffers.append(buffer)

    def free(self, buffer: Buffer) -> None:
        """Makes any later use of this memory a finding."""
        self._buffers.remove(buffer)
        self._library.sim_free_buffer(self._machine, buffer.address)

    def use(self, buffer: Buffer, use: SimUse = SimUse.COMPARED) -> None:
        """Makes an uninitialised value in it a finding."""
        self._library.sim_host_used(self._machine, buffer.address, buffer.size, use, b"a result", None)

    def limit(self, stack_bytes: int, heap_bytes: int) -> None:
        self._library.sim_set_limits(self._machine, stack_bytes, heap_bytes)

    def reset(self, module: Module) -> None:
        """Gives the module's variables their initial values again."""
        if module in self._modules:
            self._library.sim_reset_module(self._modules[module])

    def _message(self) -> str:
        return self._library.sim_message(self._machine).decode(errors="replace")

    def _loaded(self, module: Module, kernel: str) -> int:
        if module not in self._modules:
            self._modules[module] = self._library.sim_create_module(self._machine)
        if (module, kernel) not in self._kernels:
            image = module.image(kernel)
            if not (loaded := self._library.sim_load(self._modules[module], image, len(image))):
                raise CannotRun(self._message())
            self._kernels[module, kernel] = loaded
        return self._kernels[module, kernel]

    def _packed(self, loaded: int, kernel: str, arguments: Sequence[bytes]) -> bytes:
        info = abi.SimKernelInfo.from_address(self._library.sim_kernel_info(loaded))
        parameters = (abi.SimParameter * info.parameter_count).from_address(info.parameters)
        if (sizes := [parameter.size for parameter in parameters]) != (given := list(map(len, arguments))):
            raise InvalidLaunch(f"`{demangled(kernel)}` takes arguments of {sizes} bytes, and was given {given}.")
        packed = bytearray(info.parameter_bytes)
        for parameter, argument in zip(parameters, arguments, strict=True):
            packed[parameter.offset : parameter.offset + parameter.size] = argument
        return bytes(packed)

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
        cluster: Sequence[int] | None = None,
        overlaps: bool = False,
    ) -> None:
        """Runs a kernel to its end. `arguments` has the bytes of each parameter.

        `cooperative` allows `grid.sync()`, and `overlaps` makes it a programmatic dependent launch of the last one.
        `CannotRun`, `Rejected` and `InvalidLaunch` are raised before anything is written, the others midway.
        """
        loaded = self._loaded(module, kernel)
        packed = ctypes.create_string_buffer(self._packed(loaded, kernel, arguments))
        unfinished = (abi.SimSpan * (len(self.footprint) * overlaps))(*self.footprint * overlaps)
        request = abi.SimLaunch(
            grid=_dim3(grid),
            block=_dim3(block),
            cluster=_dim3(cluster) if cluster else (0, 0, 0),
            dynamic_shared=shared_bytes,
            arguments=ctypes.addressof(packed),
            is_cooperative=cooperative,
            unfinished=ctypes.addressof(unfinished),
            unfinished_count=len(unfinished),
            order=self._order,
            workers=self._workers,
            budget=0 if self._budget is None else max(self._budget - self.work, 1),
            seconds=0 if self._deadline is None else max(self._deadline - time.monotonic(), 1e-9),
        )
        outcome = abi.SimOutcome()
        status = SimStatus(self._library.sim_launch(loaded, ctypes.byref(request), ctypes.byref(outcome)))
        self.launches += 1
        self.instructions, self.work = self.instructions + outcome.instructions, self.work + outcome.work
        spans = ctypes.string_at(outcome.footprint or 0, outcome.footprint_count * ctypes.sizeof(abi.SimSpan))
        self.footprint = list((abi.SimSpan * outcome.footprint_count).from_buffer_copy(spans))
        if status is not SimStatus.FINISHED:
            raise ERRORS.get(status, InvalidLaunch)(self._message())
