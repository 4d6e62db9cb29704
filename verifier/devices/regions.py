"""The host memory that a simulated kernel may use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier.devices.device import Extent


@dataclass(frozen=True)
class Region:
    address: int
    size: int  # in bytes
    name: str = field(compare=False)
    element_size: int = field(compare=False)


def around(name: str, array: Any, guarded: Sequence[Extent]) -> Region:
    """All of the allocation that an array or tensor lies in, since a pointer into a view may reach the rest."""
    element_size = array.itemsize
    if isinstance(array, np.ndarray):
        while isinstance(array.base, np.ndarray) and not _guarded_at(array.ctypes.data, guarded):
            array = array.base
        start, end = np.lib.array_utils.byte_bounds(array)
    else:
        storage = array.untyped_storage()
        start, end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    if extent := _guarded_at(start, guarded):
        return Region(extent.memory.ctypes.data + extent.start, extent.size, extent.name, element_size)
    return Region(start, end - start, name, element_size)


def _guarded_at(address: int, guarded: Sequence[Extent]) -> Extent | None:
    return next((extent for extent in guarded if 0 <= address - extent.memory.ctypes.data < len(extent.memory)), None)
