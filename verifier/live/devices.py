"""Where a call's memory lives. `Cuda` is all of the guard that needs a GPU."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from verifier.arrays import tensors
from verifier.model.errors import VerifierError
from verifier.system import machine

ALIGNMENT = 512  # bytes, as torch's CUDA allocator gives
HEAD_START = 40_000_000  # GPU cycles, about 20 ms


class Host:
    name = "cpu"
    stream_handle = 0

    def allocate(self, nbytes: int) -> Any:
        spare = np.zeros(nbytes + ALIGNMENT, np.uint8)
        return spare[-spare.ctypes.data % ALIGNMENT :][:nbytes]

    def stage(self, image: np.ndarray) -> Any:
        """Bytes in a form that `fill` copies quickly."""
        return image

    def fill(self, memory: Any, staged: Any) -> None:
        memory[...] = staged

    def fetch(self, memory: Any) -> np.ndarray:
        return memory.copy()

    def tensor(self, memory: Any) -> Any:
        return tensors.to_torch(memory)

    def default(self) -> contextlib.AbstractContextManager[Any]:
        """Where tensors that an expression creates go."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def calling(self, fill: Callable[[], None], follows_stream: bool) -> Iterator[None]:
        """Fill the buffers, and wait for the call made inside the block."""
        fill()
        yield

    def seconds(self, work: Callable[[], Any]) -> tuple[float, Any]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result


class Cuda(Host):
    name = "cuda"

    def __init__(self) -> None:
        self.torch = tensors.import_torch()
        if not self.torch.cuda.is_available():
            raise VerifierError(
                f"this machine has a GPU, but torch {self.torch.__version__} cannot use it. Install a CUDA build."
            )
        self.stream = self.torch.cuda.Stream()
        self.stream_handle = self.stream.cuda_stream

    def allocate(self, nbytes: int) -> Any:
        return self.torch.zeros(nbytes, dtype=self.torch.uint8, device="cuda")

    def stage(self, image: np.ndarray) -> Any:
        return tensors.to_torch(image).cuda()

    def fill(self, memory: Any, staged: Any) -> None:
        memory.data.copy_(staged)

    def fetch(self, memory: Any) -> np.ndarray:
        return memory.cpu().numpy()

    def tensor(self, memory: Any) -> Any:
        return memory

    def default(self) -> contextlib.AbstractContextManager[Any]:
        return self.torch.device("cuda")

    @contextlib.contextmanager
    def calling(self, fill: Callable[[], None], follows_stream: bool) -> Iterator[None]:
        cuda = self.torch.cuda
        cuda.synchronize()
        with cuda.stream(self.stream):
            # The fill waits behind a delay. Work sent to another stream runs before it, and the poison then
            # covers whatever that work wrote.
            if follows_stream:
                cuda._sleep(HEAD_START)
            fill()
            if not follows_stream:
                cuda.synchronize()
            yield
        try:
            cuda.synchronize()
        except RuntimeError as error:
            raise VerifierError(f"the device faulted: {str(error).splitlines()[0]}") from None

    def seconds(self, work: Callable[[], Any]) -> tuple[float, Any]:
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        result = work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000, result


@cache
def device_for(name: str) -> Host:
    return Cuda() if name == "cuda" or (name == "auto" and machine.gpus()) else Host()
