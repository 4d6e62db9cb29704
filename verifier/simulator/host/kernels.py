"""The runtime's functions for registering, launching and asking about kernels."""

import ctypes
import re
import struct
import threading
from ctypes import c_int, c_size_t

from verifier.simulator.errors import CannotRun, InvalidLaunch
from verifier.simulator.geometry import MAX_SHARED, MAX_THREADS
from verifier.simulator.host.calls import LINKED_BINARY, Dim3, Word, serves, store, word_at
from verifier.simulator.host.state import Configuration, HostKernel, Runtime
from verifier.simulator.module import Module
from verifier.simulator.names import demangled

DEFAULT_SHARED = 48 * 1024
MULTIPROCESSOR_THREADS, MULTIPROCESSOR_BLOCKS = 2048, 32
MAX_DYNAMIC_SHARED_ATTRIBUTE, COOPERATIVE_ATTRIBUTE, CLUSTER_ATTRIBUTE = 8, 2, 4
INVALID_VALUE = 1


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_int * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", Dim3),
        ("block", Dim3),
        ("shared_bytes", c_size_t),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", ctypes.c_uint),
    )


@serves("__cudaRegisterFatBinary")
def register_module(runtime: Runtime, wrapper: Word) -> int:
    binary = word_at(wrapper + 8)
    _, _, header_size, size = struct.unpack("IHHQ", ctypes.string_at(binary, 16))
    if not (ptx := re.search(rb"\.version \d[^\0]*", ctypes.string_at(binary + header_size, size))):
        raise CannotRun("The simulator cannot run a library that holds no plain PTX.")
    runtime.modules.append(Module(ptx[0].decode(errors="replace")))
    return len(runtime.modules)


@serves(LINKED_BINARY)
def register_relocatable_module(runtime: Runtime, register_kernels: Word, wrapper: Word) -> None:
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(register_kernels)(register_module(runtime, wrapper))


@serves("__cudaRegisterFunction")
def register_kernel(runtime: Runtime, module: Word, stub: Word, name: Word) -> None:
    runtime.kernels[stub] = HostKernel(runtime.modules[module - 1], ctypes.string_at(name).decode())


@serves("__cudaGetKernel", "cudaGetKernel")
def get_kernel(_: Runtime, result: Word, stub: Word) -> None:
    store(result, stub)


@serves("__cudaPushCallConfiguration")
def push_configuration(runtime: Runtime, grid: Dim3, block: Dim3, shared_bytes: Word) -> None:
    runtime.configurations.setdefault(threading.get_ident(), []).append(
        Configuration(grid.sizes, block.sizes, shared_bytes)
    )


@serves("__cudaPopCallConfiguration")
def pop_configuration(runtime: Runtime, grid: Word, block: Word, shared_bytes: Word, stream: Word) -> None:
    configuration = runtime.configurations[threading.get_ident()].pop()
    ctypes.memmove(grid, struct.pack("3I", *configuration.grid), 12)
    ctypes.memmove(block, struct.pack("3I", *configuration.block), 12)
    store(shared_bytes, configuration.shared_bytes)
    store(stream, 0)


def _kernel(runtime: Runtime, stub: int) -> HostKernel:
    if stub not in runtime.kernels:
        raise InvalidLaunch(f"The host code gave CUDA the address {stub:#x} as a kernel, and it is not one.")
    return runtime.kernels[stub]


def _static_shared(kernel: HostKernel) -> int:
    return kernel.module.program(kernel.name).static_shared


def _dynamic_shared_limit(kernel: HostKernel) -> int:
    return max(DEFAULT_SHARED - _static_shared(kernel), kernel.opted_shared or 0)


def _launch(runtime: Runtime, stub: int, configuration: Configuration, arguments: int, cooperative: bool) -> None:
    kernel, shared = _kernel(runtime, stub), configuration.shared_bytes
    if shared > (limit := _dynamic_shared_limit(kernel)):
        raise InvalidLaunch(
            f"`{demangled(kernel.name)}` cannot be launched with {shared:,} bytes of dynamic shared memory. "
            f"Its limit is {limit:,}, unless `cudaFuncSetAttribute` raises it."
        )
    parameters = kernel.module.kernels[kernel.name].parameters
    values = [ctypes.string_at(word_at(arguments + 8 * i), parameter.size) for i, parameter in enumerate(parameters)]
    runtime.run.launch(
        kernel.module, kernel.name, configuration.grid, configuration.block, values, shared, cooperative=cooperative
    )


@serves("__cudaLaunchKernel", "cudaLaunchKernel")
def launch(runtime: Runtime, stub: Word, grid: Dim3, block: Dim3, arguments: Word, shared_bytes: Word) -> None:
    _launch(runtime, stub, Configuration(grid.sizes, block.sizes, shared_bytes), arguments, cooperative=False)


@serves("cudaLaunchCooperativeKernel")
def launch_cooperative(
    runtime: Runtime, stub: Word, grid: Dim3, block: Dim3, arguments: Word, shared_bytes: Word
) -> None:
    _launch(runtime, stub, Configuration(grid.sizes, block.sizes, shared_bytes), arguments, cooperative=True)


@serves("cudaLaunchKernelExC")
def launch_configured(runtime: Runtime, address: Word, stub: Word, arguments: Word) -> None:
    config = LaunchConfig.from_address(address)
    attributes = {attribute.id: attribute.value for attribute in config.attributes[: config.attribute_count]}
    if max(attributes.get(CLUSTER_ATTRIBUTE, [1])[:3]) > 1:
        raise CannotRun("The simulator cannot run a launch with clusters of blocks.")
    configuration = Configuration(config.grid.sizes, config.block.sizes, config.shared_bytes)
    _launch(runtime, stub, configuration, arguments, bool(attributes.get(COOPERATIVE_ATTRIBUTE, [0])[0]))


@serves("cudaFuncSetAttribute")
def set_attribute(runtime: Runtime, stub: Word, attribute: int, value: int) -> int:
    kernel = _kernel(runtime, stub)
    if attribute == MAX_DYNAMIC_SHARED_ATTRIBUTE:
        if not 0 <= value <= MAX_SHARED - _static_shared(kernel):
            runtime.last_error = INVALID_VALUE
            return INVALID_VALUE
        kernel.opted_shared = value
    return 0


@serves("cudaFuncGetAttributes")
def get_attributes(runtime: Runtime, result: Word, stub: Word) -> None:
    """The start of cudaFuncAttributes, which every version has."""
    kernel = _kernel(runtime, stub)
    threads = kernel.module.kernels[kernel.name].max_threads or MAX_THREADS
    memory, registers, version = (_static_shared(kernel), 0, 0), 32, 80
    fields = struct.pack("3N7i", *memory, threads, registers, version, version, 0, _dynamic_shared_limit(kernel), -1)
    ctypes.memmove(result, fields, len(fields))


@serves("cudaOccupancyMaxActiveBlocksPerMultiprocessor", "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def occupancy(runtime: Runtime, result: Word, stub: Word, threads: int, shared_bytes: Word) -> None:
    """Registers are not counted, since only the real compiler's back end knows them."""
    shared = _static_shared(_kernel(runtime, stub)) + shared_bytes
    by_threads = MULTIPROCESSOR_THREADS // (threads + -threads % 32) if 0 < threads <= MAX_THREADS else 0
    store(result, min(by_threads, MULTIPROCESSOR_BLOCKS, MAX_SHARED // max(shared, 1)), c_int)
