"""The simulator, for a `cuda` source's kernels and launchers. Its memory is the host's, lent for each call."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Callable, Iterator
from ctypes import byref, c_void_p
from typing import Any, TypeVar

from verifier.devices import regions
from verifier.devices.compilers import cuda, simulated
from verifier.devices.compilers.host import CodeFile
from verifier.devices.compilers.signature import Signature
from verifier.devices.cpu import HostMemory
from verifier.devices.device import Allowance, Function, Geometry, Kernel, Visit
from verifier.devices.regions import Region
from verifier.devices.simulation import Simulation
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate.fatbin import with_register_limit
from verifier.simulate.process import VerifierSpan

Built = TypeVar("Built")
NON_BLOCKING, MAX_DYNAMIC_SHARED = 1, 8  # CUDA's flag for a stream, and its attribute of a kernel


class Simulator(HostMemory):
    name = "simulator"
    moves_addresses = True

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self._simulation = Simulation(self, counts_copies=True)
        self._has_code = False  # a `c` source may never need the runtime
        self._visit = Visit()
        self._lent: dict[Region, int] = {}  # with the address that kernels know each by
        self._live_bytes = 0  # when the call began
        self._has_grown = False  # whether the last call kept more memory than it found

    @property
    def _cuda(self) -> ctypes.CDLL:
        return self._simulation.runtime.library

    def _built(self, source: CodeFile, build: Callable[[str], Built]) -> Built:
        """For the first card that it compiles for. Of several errors, the first is the one to show."""
        errors = []
        for target in simulated.targets_for(source, self.allowance.gpu):
            try:
                built = build(target.architecture)
            except Unavailable as missing:
                raise self._simulation.lacking(missing) from None
            except VerifierError as error:
                errors.append(error)
                continue
            self._simulation.card, self._has_code = target.card.name, True
            if int(target.architecture.rstrip("af")) > target.card.sm:
                self.note(f"code for sm_{target.architecture} ran with the limits of the {target.card.name}")
            return built
        raise errors[0]

    def with_members(self, signature: Signature, source: CodeFile) -> Signature:
        return self._built(source, lambda name: cuda.with_members(signature, source, int(name.rstrip("af"))))

    def load_kernel(self, source: CodeFile, name: str) -> Kernel:
        self.ran_on = self.name
        signature, ptx = self._built(source, lambda architecture: cuda.kernel_ptx(source, name, architecture))
        module, function = c_void_p(), c_void_p()
        with self._simulation.call(0):
            if not self._cuda.cuModuleLoadData(byref(module), with_register_limit(ptx, source.flags).encode()):
                weakref.finalize(self, self._cuda.cuModuleUnload, module).atexit = False
                self._cuda.cuModuleGetFunction(byref(function), module, signature.symbol.encode())
                self._cuda.cuFuncLoad(function)

        def launch(geometry: Geometry, arguments: list[bytes]) -> None:
            pointers = (ctypes.c_char_p * len(arguments))(*arguments)
            shape = *geometry.grid, *geometry.block, geometry.shared_bytes
            if max(shape) >= 1 << 31:
                raise VerifierError(f"CUDA cannot launch {name} with a size of {max(shape):,}.")
            if self._cuda.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, geometry.shared_bytes) or (
                self._cuda.cuLaunchKernel(function, *shape, None, pointers, None)
            ):
                raise VerifierError(" ".join(self._simulation.refused_calls()))

        return Kernel(signature, launch)

    def load_launcher(self, source: CodeFile, name: str, count: int) -> Function:
        try:
            cuda.require_nvcc()
        except Unavailable as missing:
            raise self._simulation.lacking(missing) from None
        runtime = self._simulation.runtime.libraries
        built = self._built(source, lambda architecture: simulated.library(source, name, count, architecture, runtime))
        with self._simulation.call(0):  # its constructors may call CUDA
            # Its calls must reach the stand-in even where torch has loaded a real driver.
            library = built.open(os.RTLD_LOCAL | os.RTLD_DEEPBIND)
            self._cuda.cudaStreamCreateWithFlags(byref(stream := c_void_p()), NON_BLOCKING)
        self.stream_handle = stream.value or 0
        address = c_void_p.in_dll(library, simulated.GUARDED_VARIABLE).value or 0

        def call(arguments: list[Any]) -> None:
            self._announce("the caller's filling of its arguments", VerifierSpan.WRITES)
            ctypes.CFUNCTYPE(None, *map(type, arguments))(address)(*arguments)
            self._check_ending(name, ctypes.c_char_p.in_dll(library, simulated.ENDING_VARIABLE).value)
            self._announce("the caller's next use of its arguments", VerifierSpan.MOVES)
            self._check_growth(name)

        return Function(built.signature, call)

    def _announce(self, work: str, use: int) -> None:
        """On the stream that the launcher is given, so that any of its own work that ignores that stream shows."""
        if self._visit.follows_stream:
            spans = [VerifierSpan(address, region.size, 0, 0, use) for region, address in self._lent.items()]
            listed = (VerifierSpan * len(spans))(*spans)
            self._cuda.verifier_operation(work.encode(), self.stream_handle, listed, len(spans))

    def _check_ending(self, name: str, ending: bytes | None) -> None:
        if ending:
            problem = f"{name} {ending.decode(errors='replace')}."
        elif error := self._cuda.cudaGetLastError():
            problem = f"{name} left a CUDA error: {self._cuda.cudaGetErrorString(error).decode()}."
        else:
            return
        raise VerifierError(" ".join([problem, *self._simulation.refused_calls()[-1:]]))

    def _check_growth(self, name: str) -> None:
        """A workspace that the first call makes is no leak."""
        has_grown = self._simulation.runtime.counts().live_bytes > self._live_bytes
        if has_grown and self._has_grown:
            self._cuda.verifier_check_leak(name.encode())
        self._has_grown = has_grown

    def expose(self, name: str, array: Any, hides: bool = False) -> int:
        region = regions.around(name, array, self._visit.buffers)
        if region not in self._lent:
            self._lent[region] = self._simulation.runtime.lend(region.address, region.size, region.name, hides)
            self._cuda.verifier_name(self._lent[region], region.name.encode(), region.element_size)
        return self._lent[region] - region.address if self._lent[region] else 0

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        visit.fill()
        if not self._has_code:
            yield
            return
        runtime, self._visit = self._simulation.runtime, visit
        with self._simulation.call(visit.number):
            self._live_bytes = runtime.counts().live_bytes
            try:
                yield
                for region, address in self._lent.items():
                    if region.name in self.compared:
                        runtime.compare(address, region.size, region.name)
            finally:
                self._cuda.cudaDeviceSynchronize()
                for address in self._lent.values():
                    runtime.take_back(address)
                self._visit, self._lent = Visit(), {}  # so that the buffers can be freed


DEVICE = Simulator
