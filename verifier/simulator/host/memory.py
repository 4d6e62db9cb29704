"""The runtime's functions for allocating, copying and filling memory."""

import ctypes
import struct

from verifier.simulator.abi import POISON
from verifier.simulator.errors import InvalidLaunch
from verifier.simulator.host.calls import Word, serves, store
from verifier.simulator.host.state import Runtime
from verifier.simulator.names import title_of
from verifier.simulator.records import Buffer
from verifier.simulator.variables import Allocation

HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
DEVICE_MEMORY = 2
PITCH = 512
TOTAL_BYTES = 40 << 30


@serves("cudaMalloc", "cudaMallocAsync", "cudaMallocManaged", "cudaMallocHost", "cudaHostAlloc")
def allocate(runtime: Runtime, result: Word, size: Word) -> None:
    """New memory is NaN, so that relying on its contents shows."""
    if not size:
        return store(result, 0)
    allocation = Allocation("the launcher's own allocation", size)
    allocation.bytes[:] = POISON
    runtime.allocations[allocation.buffer.address] = allocation
    runtime.add(allocation.buffer)
    store(result, allocation.buffer.address)


@serves("cudaMallocPitch")
def allocate_pitched(runtime: Runtime, result: Word, pitch: Word, width: Word, height: Word) -> None:
    padded = width + -width % PITCH
    store(pitch, padded)
    allocate(runtime, result, Word(padded * height))


@serves("cudaFree", "cudaFreeAsync", "cudaFreeHost", "cudaHostUnregister")
def free(runtime: Runtime, address: Word) -> None:
    if address in runtime.buffers:
        runtime.remove(address)
    elif address:
        raise InvalidLaunch(f"The host code frees the address {address:#x}, which is not a live allocation.")


@serves("cudaHostRegister")
def register_host_memory(runtime: Runtime, address: Word, size: Word) -> None:
    runtime.add(Buffer("the launcher's registered memory", address, size))


@serves("cudaHostGetDevicePointer")
def device_pointer(_: Runtime, result: Word, address: Word) -> None:
    store(result, address)


@serves("cudaPointerGetAttributes")
def pointer_attributes(runtime: Runtime, result: Word, address: Word) -> None:
    fields = (DEVICE_MEMORY, 0, address, 0) if runtime.buffers_at(address) else (0, 0, 0, address)
    ctypes.memmove(result, struct.pack("iiPP", *fields), 24)


@serves("cudaMemGetInfo")
def memory_left(runtime: Runtime, free: Word, total: Word) -> None:
    store(free, max(TOTAL_BYTES - sum(buffer.size for buffer in runtime.buffers.values()), 0))
    store(total, TOTAL_BYTES)


def _check(runtime: Runtime, doing: str, address: int, size: int, on_device: bool) -> None:
    """Nothing is known of the host's own memory, so that is trusted."""
    buffer = max(runtime.buffers_at(address), key=lambda buffer: buffer.end, default=None)
    if buffer is None and (on_device or not address):
        raise InvalidLaunch(f"The host code's {doing} {size:,} bytes at {address:#x}, which is not device memory.")
    if buffer and address + size > buffer.end:
        raise InvalidLaunch(
            f"The host code's {doing} {size:,} bytes from byte {address - buffer.address:,} "
            f"of {title_of(buffer.name)}, which has {buffer.size:,}."
        )


@serves("cudaMemcpy", "cudaMemcpyAsync")
def copy(runtime: Runtime, to: Word, source: Word, size: Word, kind: int) -> None:
    if size:
        _check(runtime, "`cudaMemcpy` writes", to, size, kind in (HOST_TO_DEVICE, DEVICE_TO_DEVICE))
        _check(runtime, "`cudaMemcpy` reads", source, size, kind in (DEVICE_TO_HOST, DEVICE_TO_DEVICE))
        ctypes.memmove(to, source, size)


@serves("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_rows(
    runtime: Runtime, to: Word, to_pitch: Word, source: Word, pitch: Word, width: Word, height: Word, kind: int
) -> None:
    for row in range(height):
        copy(runtime, Word(to + row * to_pitch), Word(source + row * pitch), width, kind)


@serves("cudaMemset", "cudaMemsetAsync")
def fill(runtime: Runtime, to: Word, value: int, size: Word) -> None:
    if size:
        _check(runtime, "`cudaMemset` writes", to, size, on_device=True)
        ctypes.memset(to, value, size)


@serves("cudaMemset2D", "cudaMemset2DAsync")
def fill_rows(runtime: Runtime, to: Word, pitch: Word, value: int, width: Word, height: Word) -> None:
    for row in range(height):
        fill(runtime, Word(to + row * pitch), value, width)


# ---- `__device__` and `__constant__` variables


@serves("__cudaRegisterVar")
def register_variable(runtime: Runtime, module: Word, shadow: Word, name: Word) -> None:
    runtime.symbols[shadow] = (runtime.modules[module - 1], ctypes.string_at(name).decode())


@serves("__cudaRegisterManagedVar")
def register_managed_variable(runtime: Runtime, module: Word, pointer: Word, name: Word) -> None:
    register_variable(runtime, module, pointer, name)
    address = _symbol(runtime, pointer).address
    runtime.symbols[address] = runtime.symbols[pointer]
    store(pointer, address)


def _symbol(runtime: Runtime, shadow: int) -> Buffer:
    module, name = runtime.symbols.get(shadow, (None, ""))
    if module is None or name not in module.source.variables:
        raise InvalidLaunch(f"The host code gave CUDA the address {shadow:#x} as a device variable, and it is not one.")
    return module.variables.buffer(module.source.variables[name])


@serves("cudaGetSymbolAddress")
def symbol_address(runtime: Runtime, result: Word, shadow: Word) -> None:
    store(result, _symbol(runtime, shadow).address)


@serves("cudaGetSymbolSize")
def symbol_size(runtime: Runtime, result: Word, shadow: Word) -> None:
    store(result, _symbol(runtime, shadow).size)


@serves("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def copy_to_symbol(runtime: Runtime, shadow: Word, source: Word, size: Word, offset: Word) -> None:
    copy(runtime, Word(_symbol(runtime, shadow).address + offset), source, size, HOST_TO_DEVICE)


@serves("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def copy_from_symbol(runtime: Runtime, to: Word, shadow: Word, size: Word, offset: Word) -> None:
    copy(runtime, to, Word(_symbol(runtime, shadow).address + offset), size, DEVICE_TO_HOST)
