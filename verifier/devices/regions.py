"""The host memory that a simulated kernel may use."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from verifier.devices.device import Extent
from verifier.simulator import Buffer


def around(name: str, array: Any, guarded: Sequence[Extent]) -> Buffer:
    """All of the allocation that an array or tensor lies in, since a pointer into a view may reach the rest."""
    if isinstance(array, np.ndarray):
        while isinstance(array.base, np.ndarray) and not _guarded_at(array.ctypes.data, guarded):
            array = array.base
        start, end = np.lib.array_utils.byte_bounds(array)
    else:
        storage = array.untyped_storage()
        start, end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    if extent := _guarded_at(start, guarded):
        return Buffer(extent.name, extent.memory.ctypes.data + extent.start, extent.size)
    return Buffer(name, start, end - start)


def _guarded_at(address: int, guarded: Sequence[Extent]) -> Extent | None:
    return next((extent for extent in guarded if 0 <= address - extent.memory.ctypes.data < len(extent.memory)), None)


class Saved:
    """What buffers hold, so that a launch that is given up midway can be made again in another way."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        views = [
            np.ctypeslib.as_array((ctypes.c_uint8 * buffer.size).from_address(buffer.address))
            for buffer in buffers
            if buffer.size
        ]
        self._copies = [(view, view.copy()) for view in views]

    def restore(self) -> None:
        for view, copy in self._copies:
            if not np.array_equal(view, copy):  # an input may be mapped read-only
                view[...] = copy
