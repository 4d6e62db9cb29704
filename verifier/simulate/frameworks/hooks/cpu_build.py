"""What `torch._C` has only in torch's CUDA build, and `torch.cuda` calls."""

import ctypes
import enum
import os
import uuid
from collections.abc import Callable
from ctypes import byref
from functools import cache
from importlib import import_module
from types import ModuleType, SimpleNamespace

import torch

from . import bridge, runtime, settings
from .cpu_build_streams import CUDA, Event, Graph, Stream, call, current_stream, is_capturing, new_pool

# The fields of `torch.cuda.get_device_properties`, by their numbers in cudaDeviceAttr.
ATTRIBUTES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "is_integrated": 18,
    "pci_bus_id": 33,
    "pci_device_id": 34,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "pci_domain_id": 50,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "is_multi_gpu_board": 84,
    "shared_memory_per_block_optin": 97,
}
NAME_BYTES, PROPERTIES_BYTES = 256, 4096  # a cudaDeviceProp starts with the name and the UUID, in every version
ARCHITECTURES = "sm_75 sm_80 sm_89 sm_90"
_state = SimpleNamespace(started_in=None)  # the process


class _Error(enum.IntEnum):
    success = 0


class _CudaDeviceProperties(SimpleNamespace):
    pass


def _memory_info(device: int = 0) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cudaMemGetInfo", byref(free), byref(total))
    return free.value, total.value


def _attribute(number: int) -> int:
    value = ctypes.c_int()
    call("cudaDeviceGetAttribute", byref(value), number, 0)
    return value.value


@cache
def _properties(device: int) -> _CudaDeviceProperties:
    record = ctypes.create_string_buffer(PROPERTIES_BYTES)
    call(
        "cudaGetDeviceProperties" if settings.cuda_version() >= 13000 else "cudaGetDeviceProperties_v2", record, device
    )
    return _CudaDeviceProperties(
        name=record.value.decode(),
        gcnArchName=record.value.decode(),
        uuid=uuid.UUID(bytes=record.raw[NAME_BYTES : NAME_BYTES + 16]),
        total_memory=_memory_info()[1],
        **{name: _attribute(number) for name, number in ATTRIBUTES.items()},
    )


def _start() -> None:
    generator = torch.Generator("cuda:0")
    generator.seed()
    bridge.device().bridge_set_default_generator(ctypes.c_void_p(generator._cdata))
    torch.cuda.default_generators, torch.cuda._get_device_properties = (generator,), _properties
    _state.started_in = os.getpid()


def _exchange_device(device: int) -> int:
    if device > 0:
        call("cudaSetDevice", device)
    return -1 if device < 0 else 0


def _memory_stats(device: int) -> object:
    return torch._C._accelerator_getDeviceStats(device)


def _nothing(*args: object, **kwargs: object) -> None:
    pass


def _lacking(what: str) -> Callable[..., None]:
    def refuse(*args: object, **kwargs: object) -> None:
        raise runtime.lack(what)

    return refuse


def _module(name: str, **members: object) -> ModuleType:
    module = ModuleType(f"torch._C.{name}")
    vars(module).update(members)
    return module


def _distinct(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """Dynamo files its rules for these under the functions themselves."""

    def named(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    named.__name__ = named.__qualname__ = name
    named.__module__ = "torch._C"
    return named


def _cudart() -> ModuleType:
    def host_register(address: int, size: int, flags: int) -> int:
        return runtime.cudart().cudaHostRegister(ctypes.c_void_p(address), ctypes.c_size_t(size), flags)

    return _module(
        "_cudart",
        cudaError=_Error,
        cudaMemGetInfo=_memory_info,
        cudaProfilerStart=lambda: _Error.success,
        cudaProfilerStop=lambda: _Error.success,
        cudaHostRegister=host_register,
        cudaHostUnregister=lambda address: runtime.cudart().cudaHostUnregister(ctypes.c_void_p(address)),
    )


def _functions() -> dict[str, Callable[..., object]]:
    """Each is `torch._C._cuda_NAME`."""
    c, device = torch._C, bridge.device()
    return {
        "init": _start,
        "isInBadFork": lambda: _state.started_in not in (None, os.getpid()),
        "getCompiledVersion": settings.cuda_version,
        "getArchFlags": lambda: ARCHITECTURES,
        "getDeviceCount": lambda: 1,
        "getDevice": lambda: 0,
        "setDevice": _exchange_device,
        "exchangeDevice": _exchange_device,
        "maybeExchangeDevice": _exchange_device,
        "hasPrimaryContext": lambda index: _state.started_in is not None,
        "canDeviceAccessPeer": lambda index, peer: False,
        "synchronize": lambda: call("cudaDeviceSynchronize"),
        "get_sync_debug_mode": device.bridge_sync_debug_mode,
        "set_sync_debug_mode": device.bridge_set_sync_debug_mode,
        "getCurrentRawStream": current_stream,
        "getCurrentStream": lambda index: (current_stream(), 0, CUDA),
        "getDefaultStream": lambda index: (0, 0, CUDA),
        "getStreamFromExternal": lambda handle, index: (handle, 0, CUDA),
        "setStream": lambda **identity: c._accelerator_setStream(c.Stream(**identity)),
        "isCurrentStreamCapturing": is_capturing,
        "memoryStats": _memory_stats,
        "resetPeakMemoryStats": c._accelerator_resetPeakStats,
        "resetAccumulatedMemoryStats": c._accelerator_resetAccumulatedStats,
        "hostMemoryStats": dict,
        "getAllocatorBackend": lambda: "native",
        "getMemoryFraction": lambda index: 1.0,
        "cudaCachingAllocator_is_enabled": lambda: True,
        "isHistoryEnabled": lambda: False,
        "jiterator_compile_and_launch_kernel": _lacking("torch's jiterator"),
        **dict.fromkeys(("memorySnapshot", "record_memory_history"), _lacking("torch's history of allocations")),
        **dict.fromkeys(("customAllocator", "getAllocator"), _lacking("other allocators than torch's own")),
        # Work takes no time here, and nothing is cached.
        **dict.fromkeys(("sleep", "emptyCache", "ipc_collect", "clearCublasWorkspaces", "setMemoryFraction"), _nothing),
        **dict.fromkeys(("resetPeakHostMemoryStats", "resetAccumulatedHostMemoryStats"), _nothing),
        **dict.fromkeys(("cudaCachingAllocator_enable", "attach_out_of_memory_observer"), _nothing),
    }


def fill_in() -> None:
    version = settings.cuda_version()
    import_module("torch.version").cuda = f"{version // 1000}.{version % 1000 // 10}"  # type: ignore[attr-defined]
    ranges = dict.fromkeys(("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA"), lambda *args: 0)
    vars(torch._C).update(
        {f"_cuda_{name}": _distinct(f"_cuda_{name}", function) for name, function in _functions().items()},
        _has_cuda=True,
        _cudart=_cudart(),
        _nvtx=_module("_nvtx", **ranges),
        _CudaDeviceProperties=_CudaDeviceProperties,
        _CudaStreamBase=Stream,
        _CudaEventBase=Event,
        _CUDAGraph=Graph,
        _graph_pool_handle=new_pool,
        _host_emptyCache=_nothing,
    )
