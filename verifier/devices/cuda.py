"""An NVIDIA GPU: torch holds its memory and streams, and the driver API launches kernels."""

import contextlib
import ctypes
import os
import time
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from verifier.arrays import tensors
from verifier.devices.compilers import cuda
from verifier.devices.compilers.host import CodeFile
from verifier.devices.cpu import function_in
from verifier.devices.device import Allowance, Device, Function, Geometry, Kernel, Visit
from verifier.devices.simulation import NAME as SIMULATOR
from verifier.devices.simulation import Simulation
from verifier.model.errors import VerifierError, import_extra
from verifier.model.findings import Finding, Kind, Level
from verifier.simulate import variables

CYCLES_A_SECOND = 2.5e9  # about the fastest clock, so that a delay is never much shorter than was asked
STREAM_DELAY = (0.02, 1.0)  # seconds, the least and the most
TIMING_DELAY = (0.0002, 0.01)
BLOCKING = "CUDA_LAUNCH_BLOCKING"  # with it no launch returns until it is done, so no stream can be held back
UNCHECKED_STREAMS = Finding(
    Kind.UNCHECKED,
    f"the call's use of streams was not checked, since CUDA was started with {BLOCKING} set. Unset it.",
    Level.FAILURE,
)


def usable_torch() -> Any:
    torch = tensors.import_torch()
    if not torch.cuda.is_initialized():
        os.environ.pop(BLOCKING, None)
    if not torch.cuda.is_available():
        raise VerifierError(
            f"this machine has a GPU, but torch {torch.__version__} cannot use it.",
            hint="Install a CUDA build, or hide the GPU with an empty CUDA_VISIBLE_DEVICES.",
        )
    return torch


@cache
def own_stream(index: int) -> Any:
    """One for the process, since torch keeps freed memory apart for each stream. It does not block the default one."""
    return tensors.import_torch().cuda.Stream(index)


def _checked(result: tuple[Any, ...], doing: str) -> Any:
    if int(result[0]):
        raise VerifierError(f"{doing} failed with {getattr(result[0], 'name', result[0])}.")
    return result[1] if result[1:] else None


class Cuda(Device):
    name = torch_device = "cuda"
    is_gpu = True

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self.torch = usable_torch()
        self.index = self.torch.cuda.current_device()
        self.stream = own_stream(self.index)
        self.stream_handle = self.stream.cuda_stream
        self._delayed = False
        self._host_seconds = 0.0  # how long the host took to queue the last call
        self._simulation = None
        if variables.is_simulated():  # the GPU that it sees is not one
            self._simulation, self.ran_on = Simulation(self), SIMULATOR
            self._simulation.card = None

    def _watched(self, number: int = 0) -> contextlib.AbstractContextManager[None]:
        """Under `verifier simulate`, what the simulator finds belongs to the case."""
        return self._simulation.call(number) if self._simulation else contextlib.nullcontext()

    @property
    def _sm(self) -> int:
        """Of this rank's GPU, which need not be like the first."""
        major, minor = self.torch.cuda.get_device_capability(self.index)
        return 10 * major + minor

    def allocate(self, nbytes: int) -> Any:
        return self.torch.zeros(nbytes, dtype=self.torch.uint8, device=self.torch_device)

    def stage(self, image: np.ndarray) -> Any:
        return tensors.to_torch(image).to(self.torch_device)

    def fill(self, memory: Any, staged: Any) -> None:
        memory.data.copy_(staged)

    def fetch(self, memory: Any) -> np.ndarray:
        return memory.to("cpu", copy=True).numpy()

    def tensor(self, memory: Any) -> Any:
        return memory

    @contextlib.contextmanager
    def default(self) -> Iterator[None]:
        with self._watched(), self.torch.device(self.torch_device):
            yield

    def load_kernel(self, source: CodeFile, name: str) -> Kernel:
        driver = import_extra("cuda.bindings.driver", "A `cuda` source")
        signature, image = cuda.kernel_image(source, name, self._sm)
        self.allocate(1)  # makes torch's context current on this thread
        module = _checked(driver.cuModuleLoadData(image), "loading the compiled kernel")
        function = _checked(driver.cuModuleGetFunction(module, signature.symbol.encode()), "finding the kernel")

        @lru_cache(maxsize=1)
        def allow_shared(size: int) -> None:
            """Above 48 KiB, static and dynamic together, a kernel must opt in. Each call replaces the last limit."""
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            _checked(driver.cuFuncSetAttribute(function, limit, size), f"asking for {size:,} bytes of shared memory")

        def launch(geometry: Geometry, arguments: list[bytes]) -> None:
            grid, block, shared = geometry.grid, geometry.block, geometry.shared_bytes
            if shared:
                allow_shared(shared)
            slots = [ctypes.create_string_buffer(item, len(item)) for item in arguments]
            pointers = (ctypes.c_void_p * len(slots))(*map(ctypes.addressof, slots))
            parameters = ctypes.addressof(pointers) if slots else 0
            launched = driver.cuLaunchKernel(function, *grid, *block, shared, self.stream_handle, parameters, 0)
            _checked(launched, f"launching {signature} with grid {list(grid)} and block {list(block)}")

        return Kernel(signature, launch)

    def load_launcher(self, source: CodeFile, name: str, count: int) -> Function:
        built = cuda.library(source, name, count, self._sm)
        library = built.open()
        function, last_error = function_in(library, built), library[cuda.LAST_ERROR]
        last_error.restype = ctypes.c_char_p

        def call(arguments: list[Any]) -> None:
            function.call(arguments)
            if error := last_error():
                raise VerifierError(f"{name} left a CUDA error: {error.decode()}.")

        return Function(built.signature, call)

    def _delay(self, limits: tuple[float, float]) -> None:
        """Holds the current stream for longer than the host needs to queue the call behind it."""
        least, most = limits
        self.torch.cuda._sleep(int(min(least + 2 * self._host_seconds, most) * CYCLES_A_SECOND))

    def _wait(self) -> None:
        try:
            self.torch.cuda.synchronize()
        except RuntimeError as error:
            raise VerifierError(f"the device faulted: {str(error).splitlines()[0]}") from None

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        """In a delayed visit, work on another stream runs before the fill: it reads zeros, and is then overwritten.

        Zeros, because they are safe as indices. The visits before it have compiled and loaded all that it needs.
        """
        self._delayed = visit.delayed
        if visit.delayed:
            if os.environ.get(BLOCKING) == "1" and not self._simulation and UNCHECKED_STREAMS not in self.findings:
                self.findings.append(UNCHECKED_STREAMS)
            for buffer in visit.buffers:
                buffer.memory.data.zero_()
        self._wait()
        # Code that is given no stream uses the default one, so that is where it is timed.
        stream = self.stream if visit.follows_stream else self.torch.cuda.default_stream()
        with self._watched(visit.number), self.torch.cuda.stream(stream):
            if visit.delayed:
                self._delay(STREAM_DELAY)
            visit.fill()
            if not visit.delayed:
                self._wait()
            start = time.perf_counter()
            yield
            self._host_seconds = time.perf_counter() - start
        self._wait()

    def late(self, gradient: Any) -> Any:
        """The forward pass has used the first delay up by now, or may have."""
        if not self._delayed:
            return gradient
        held = self.torch.zeros_like(gradient)
        self._wait()
        self._delay(STREAM_DELAY)
        return held.copy_(gradient)

    @cached_property
    def _cache_filler(self) -> Any:
        return self.allocate(2 * self.torch.cuda.get_device_properties(self.index).L2_cache_size)

    def seconds(self, work: Callable[[], Any]) -> tuple[float, Any]:
        """From a cold L2 cache. The work is queued behind a delay, so the GPU never waits for the host's launch."""
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._cache_filler.zero_()
        self._delay(TIMING_DELAY)
        start.record()
        self._host_seconds, result = super().seconds(work)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000, result


DEVICE = Cuda
