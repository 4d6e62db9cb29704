"""The base classes of `torch.cuda.Stream`, `Event` and `CUDAGraph`, for torch's CPU build."""

import ctypes
import itertools
from ctypes import byref, c_uint64, c_void_p
from typing import Any

import torch

from . import bridge, runtime

CUDA = 1  # c10::DeviceType
CAPTURE_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}  # cudaStreamCaptureMode
Pool = tuple[int, int]
_pool_numbers = itertools.count(1)


def call(name: str, *arguments: object) -> None:
    """A call of CUDA's runtime, which raises as torch's own would."""
    cudart = runtime.cudart()
    if code := getattr(cudart, name)(*arguments):
        cudart.cudaGetLastError()
        raise torch._C.AcceleratorError(f"CUDA error: {cudart.cudaGetErrorString(code).decode()}")


def current_stream(device: int = 0) -> int:
    """A stream's id is its handle."""
    return bridge.device().bridge_current_stream()


def is_capturing() -> bool:
    status = ctypes.c_int()
    call("cudaStreamIsCapturing", c_void_p(current_stream()), byref(status))
    return bool(status.value)


def new_pool() -> Pool:
    return 0, next(_pool_numbers)


class Stream(torch._C.Stream):
    def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **identity: int) -> "Stream":
        if stream_ptr is not None:
            identity = {"stream_id": stream_ptr, "device_index": 0, "device_type": CUDA}
        return super().__new__(cls, **identity) if identity else super().__new__(cls, "cuda:0", priority=priority)

    @property
    def cuda_stream(self) -> int:
        return self.stream_id

    @property
    def priority(self) -> int:
        priority = ctypes.c_int()
        call("cudaStreamGetPriority", c_void_p(self.cuda_stream), byref(priority))
        return priority.value

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3


class Event(torch._C.Event):
    def __new__(cls, enable_timing: bool = False, interprocess: bool = False, **_: bool) -> "Event":
        if interprocess:
            raise runtime.lack("events that are shared between processes")
        event = super().__new__(cls, "cuda:0", enable_timing=enable_timing)
        event._is_timed = enable_timing
        return event

    @property
    def cuda_event(self) -> int:
        """0 until it is recorded."""
        return self.event_id

    def elapsed_time(self, end: "Event") -> float:
        if not (self._is_timed and end._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if not (self.cuda_event and end.cuda_event):
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        milliseconds = ctypes.c_float()
        call("cudaEventElapsedTime", byref(milliseconds), c_void_p(self.cuda_event), c_void_p(end.cuda_event))
        return milliseconds.value


class _Capture:
    """What a graph holds. `torch.cuda.CUDAGraph` has a `__del__` of its own, so this frees it."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.stream = pool, c_void_p(current_stream())
        self.graph, self.executable = c_void_p(), c_void_p()
        self._cudart = runtime.cudart()  # modules are gone when Python exits

    def __del__(self) -> None:
        if self.executable:
            self._cudart.cudaGraphExecDestroy(self.executable)
        if self.graph:
            self._cudart.cudaGraphDestroy(self.graph)


class Graph:
    _capture: _Capture | None = None

    def __new__(cls, keep_graph: bool = False) -> "Graph":
        return super().__new__(cls)

    def _captured(self) -> _Capture:
        if not (self._capture and self._capture.graph):
            raise RuntimeError("The CUDAGraph was used without a preceding successful capture.")
        return self._capture

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        if self._capture:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph.")
        if not current_stream():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        call("cudaStreamBeginCapture", c_void_p(current_stream()), CAPTURE_MODES[capture_error_mode])
        self._capture = _Capture(pool or new_pool())

    def capture_end(self) -> None:
        if not self._capture or self._capture.stream.value != current_stream():
            raise RuntimeError("Capture must end on the same stream it began on.")
        call("cudaStreamEndCapture", self._capture.stream, byref(self._capture.graph))

    def instantiate(self) -> None:
        if not (capture := self._captured()).executable:
            call("cudaGraphInstantiateWithFlags", byref(capture.executable), capture.graph, c_uint64(0))

    def replay(self) -> None:
        call("cudaGraphLaunch", c_void_p(self.raw_cuda_graph_exec()), c_void_p(current_stream()))

    def reset(self) -> None:
        self._capture = None

    def pool(self) -> Pool:
        return self._captured().pool

    def raw_cuda_graph(self) -> int | None:
        return self._captured().graph.value

    def raw_cuda_graph_exec(self) -> int | None:
        self.instantiate()
        return self._captured().executable.value

    def register_generator_state(self, generator: Any) -> None:
        """Every generator is asked afresh at each replay, so none needs registering."""
