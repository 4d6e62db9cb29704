"""The runtime's functions for the device, streams, events and errors. All work is done at once, in the order given."""

import ctypes
from ctypes import c_float, c_int, c_void_p

from verifier.simulator.errors import CannotRun
from verifier.simulator.host.calls import Word, serves, store
from verifier.simulator.host.state import Runtime

VERSION = 13000
INVALID_DEVICE = 101
UNKNOWN = 999
ERRORS = {
    0: (b"cudaSuccess", b"no error"),
    1: (b"cudaErrorInvalidValue", b"invalid argument"),
    INVALID_DEVICE: (b"cudaErrorInvalidDevice", b"invalid device ordinal"),
    UNKNOWN: (b"cudaErrorUnknown", b"unknown error"),
}


@serves(
    *("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", "cudaDeviceSynchronize", "cudaThreadSynchronize"),
    *(
        "cudaDeviceReset",
        "cudaSetDeviceFlags",
        "cudaDeviceSetLimit",
        "cudaDeviceSetCacheConfig",
        "cudaFuncSetCacheConfig",
    ),
    *("cudaDeviceSetSharedMemConfig", "cudaFuncSetSharedMemConfig", "cudaProfilerStart", "cudaProfilerStop"),
    *("cudaStreamSynchronize", "cudaStreamQuery", "cudaStreamDestroy", "cudaStreamWaitEvent", "cudaStreamSetAttribute"),
    *("cudaEventRecord", "cudaEventRecordWithFlags", "cudaEventSynchronize", "cudaEventQuery", "cudaEventDestroy"),
    *("cudaMemPrefetchAsync", "cudaMemAdvise", "cudaStreamAttachMemAsync"),
)
def nothing_to_do(_: Runtime) -> None:
    pass


@serves("__cudaInitModule")
def module_is_ready(_: Runtime) -> int:
    return 1


@serves("cudaGetDeviceCount")
def device_count(_: Runtime, result: Word) -> None:
    store(result, 1, c_int)


@serves("cudaGetDevice", "cudaGetDeviceFlags", "cudaDeviceCanAccessPeer")
def zero(_: Runtime, result: Word) -> None:
    store(result, 0, c_int)


@serves("cudaSetDevice")
def set_device(runtime: Runtime, device: int) -> int:
    if device:
        runtime.last_error = INVALID_DEVICE
    return INVALID_DEVICE if device else 0


@serves("cudaRuntimeGetVersion", "cudaDriverGetVersion")
def version(_: Runtime, result: Word) -> None:
    store(result, VERSION, c_int)


def _library(runtime: Runtime) -> ctypes.CDLL:
    if runtime.handle is None:
        raise CannotRun("The simulator cannot describe its device while a library is still being loaded.")
    return runtime.handle


@serves("cudaGetDeviceProperties")
def properties(runtime: Runtime, result: Word) -> None:
    _library(runtime).simulated_device_properties(c_void_p(result))


@serves("cudaDeviceGetAttribute")
def attribute(runtime: Runtime, result: Word, wanted: int) -> None:
    store(result, _library(runtime).simulated_device_attribute(wanted), c_int)


@serves(
    "cudaStreamCreate",
    "cudaStreamCreateWithFlags",
    "cudaStreamCreateWithPriority",
    "cudaEventCreate",
    "cudaEventCreateWithFlags",
)
def create_handle(runtime: Runtime, result: Word) -> None:
    runtime.handles += 1
    store(result, runtime.handles)


@serves("cudaStreamIsCapturing", "cudaStreamGetFlags", "cudaStreamGetPriority", "cudaStreamGetDevice")
def zero_for_stream(_: Runtime, _stream: Word, result: Word) -> None:
    store(result, 0, c_int)


@serves("cudaDeviceGetStreamPriorityRange")
def priority_range(_: Runtime, least: Word, greatest: Word) -> None:
    store(least, 0, c_int)
    store(greatest, 0, c_int)


@serves("cudaEventElapsedTime")
def elapsed_time(_: Runtime, result: Word) -> None:
    """There are no timings. One millisecond is safe to divide by."""
    store(result, 1, c_float)


@serves("cudaLaunchHostFunc")
def call_back(_: Runtime, _stream: Word, function: Word, argument: Word) -> None:
    ctypes.CFUNCTYPE(None, c_void_p)(function)(argument)


@serves("cudaPeekAtLastError")
def peek_error(runtime: Runtime) -> int:
    return runtime.last_error


@serves("cudaGetLastError")
def take_error(runtime: Runtime) -> int:
    error, runtime.last_error = runtime.last_error, 0
    return error


@serves("cudaGetErrorName")
def error_name(_: Runtime, error: int) -> int | None:
    return ctypes.cast(ctypes.c_char_p(ERRORS.get(error, ERRORS[UNKNOWN])[0]), c_void_p).value


@serves("cudaGetErrorString")
def error_text(_: Runtime, error: int) -> int | None:
    return ctypes.cast(ctypes.c_char_p(ERRORS.get(error, ERRORS[UNKNOWN])[1]), c_void_p).value
