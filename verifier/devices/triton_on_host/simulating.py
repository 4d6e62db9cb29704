"""Launching a compiled Triton kernel in the simulator, on host memory that is lent for that launch alone."""

import contextlib
import ctypes
from collections.abc import Iterable, Iterator, Sequence
from ctypes import byref, c_uint32, c_uint64, c_void_p
from dataclasses import replace
from functools import cache

import numpy as np

from verifier.devices.regions import Region
from verifier.devices.triton_on_host.launches import PtxLaunch, TensorMap
from verifier.simulate.process import Runtime

MAX_DYNAMIC_SHARED = 8  # a kernel's attribute
MAP_BYTES, MAP_ALIGNMENT = 128, 64


def merged(regions: Iterable[Region]) -> list[Region]:
    """Tensors that were made from views of one NumPy array have storages that overlap."""
    found: list[Region] = []
    for region in sorted(regions, key=lambda region: region.address):
        if found and region.address < found[-1].address + found[-1].size:
            found[-1] = replace(found[-1], size=max(found[-1].size, region.address + region.size - found[-1].address))
        elif region.size:
            found.append(region)
    return found


class Saved:
    """What regions hold, so that a launch that is given up midway can be made again in another way."""

    def __init__(self, regions: Sequence[Region]) -> None:
        views = [np.ctypeslib.as_array((ctypes.c_uint8 * area.size).from_address(area.address)) for area in regions]
        self._copies = [(view, view.copy()) for view in views]

    def restore(self) -> None:
        for view, copy in self._copies:
            if not np.array_equal(view, copy):  # an input may be mapped read-only
                view[...] = copy


@contextlib.contextmanager
def lent(runtime: Runtime, regions: Sequence[Region]) -> Iterator[None]:
    """torch may free a tensor right after the launch, and give its memory to another."""
    with contextlib.ExitStack() as stack:
        for region in regions:
            if address := runtime.lend(region.address, region.size, region.name):
                stack.callback(runtime.take_back, address)
                runtime.library.verifier_name(address, region.name.encode(), region.element_size)
        yield


@cache
def _function(runtime: Runtime, ptx: str, symbol: str) -> c_void_p:
    """Null if it cannot be loaded. Triton keeps every kernel that it compiles, and so does this."""
    module, function = c_void_p(), c_void_p()
    if not runtime.library.cuModuleLoadData(byref(module), ptx.encode()):
        runtime.library.cuModuleGetFunction(byref(function), module, symbol.encode())
    return function


def _encoded(runtime: Runtime, wanted: TensorMap) -> bytes | None:
    spare = ctypes.create_string_buffer(MAP_BYTES + MAP_ALIGNMENT)
    start, rank = ctypes.addressof(spare) + -ctypes.addressof(spare) % MAP_ALIGNMENT, len(wanted.shape)
    sizes = (c_uint64 * rank)(*wanted.shape), (c_uint64 * rank)(*wanted.pitches)
    box = (c_uint32 * rank)(*wanted.box), (c_uint32 * rank)(*[1] * rank)  # and its steps
    manner = 0, wanted.swizzle, 0, wanted.pads_with_nan  # with no interleaving, and no promotion to L2
    encode = runtime.library.cuTensorMapEncodeTiled
    failed = encode(c_void_p(start), wanted.element_type, rank, c_void_p(wanted.address), *sizes, *box, *manner)
    return None if failed else ctypes.string_at(start, MAP_BYTES)


def run(runtime: Runtime, launch: PtxLaunch) -> bool:
    """Whether it ran. Otherwise the runtime has recorded why not."""
    cuda, (grid, block, shared_bytes, is_cooperative) = runtime.library, launch.geometry
    runtime.choose(launch.card.name)
    function = _function(runtime, launch.ptx, launch.symbol)
    if not function:
        _function.cache_clear()  # so that the next try records its reason too
    arguments = [_encoded(runtime, item) if isinstance(item, TensorMap) else item for item in launch.arguments]
    if not function or None in arguments or cuda.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, shared_bytes):
        return False
    start = cuda.cuLaunchCooperativeKernel if is_cooperative else cuda.cuLaunchKernel
    pointers = (ctypes.c_char_p * len(arguments))(*arguments)
    return not (start(function, *grid, *block, shared_bytes, None, pointers, None) or cuda.cuCtxSynchronize())
