"""An array in a layout, between guard bands. Its bytes are prepared and inspected on the host, wherever it lives."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifier.arrays import convert, dtypes, tensors
from verifier.arrays.values import Shape
from verifier.live import poison
from verifier.live.devices import ALIGNMENT, Host
from verifier.model.errors import VerifierError
from verifier.model.wording import counted
from verifier.system.machine import ensure_fits

SMALLEST_BAND, LARGEST_BAND = 1 << 16, 1 << 22  # bytes on each side
COPIES = 4  # the memory, its image before the call, its image after, and the values


def strides_for(shape: Shape, layout: str) -> Shape:
    """In elements."""
    order = list(range(len(shape)))
    if layout == "transposed":
        order[-2:] = reversed(order[-2:])
    strides, step = [0] * len(shape), 2 if layout == "strided" else 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


@dataclass
class Buffer:
    name: str
    shape: Shape
    dtype: str
    device: Host
    layout: str = "contiguous"
    initial: np.ndarray | None = None  # None is poison
    writable: bool = False
    number: int = 0  # makes its bands differ from those of the other buffers

    def __post_init__(self) -> None:
        self.storage = dtypes.to_numpy(self.dtype)
        self.width, self.strides = self.storage.itemsize, strides_for(self.shape, self.layout)
        self.nbytes = math.prod(self.shape) * self.width
        self.span = self.nbytes * (2 if self.layout == "strided" else 1)
        ensure_fits(self.span * COPIES, f"the buffer `{self.name}`, with its copies,")
        margin = min(max(self.nbytes, SMALLEST_BAND), LARGEST_BAND) // ALIGNMENT * ALIGNMENT
        self.start = margin + (self.width if self.layout == "unaligned" else 0)
        self.memory = self.device.allocate(self.start + self.span + margin)

    def values_in(self, image: np.ndarray) -> np.ndarray:
        return np.ndarray(self.shape, self.storage, image.data, self.start, [s * self.width for s in self.strides])

    def image_for(self, call: int) -> np.ndarray:
        period = poison.band(self.dtype, self.number, call, self.writable)
        image = np.tile(period, -(-len(self.memory) // len(period)))[: len(self.memory)]
        fresh = poison.poison(self.dtype, call).view(self.storage)[0] if self.initial is None else self.initial
        self.values_in(image)[...] = fresh
        return image

    def argument(self, as_torch: bool) -> Any:
        if not as_torch:
            return self.values_in(self.memory)
        flat = self.device.tensor(self.memory)[self.start :].view(getattr(tensors.import_torch(), self.dtype))
        return flat.as_strided(self.shape, self.strides).detach()

    def damage(self, before: np.ndarray, after: np.ndarray) -> tuple[str | None, np.ndarray | None]:
        """What changed outside the array, and the flat positions that changed inside an input."""
        if not self.writable and np.array_equal(before, after):
            return None, None
        end = self.start + self.span
        places = []
        for offsets, wording in (
            (self._changed(before[: self.start], after[: self.start]) - self.start // self.width, "before its start"),
            (self._changed(before[end:], after[end:]) + self.span // self.width, "past its end"),
        ):
            if offsets.size:
                places.append(
                    f"{counted(offsets.size, 'element')} {wording} (offsets {offsets[0]:,} to {offsets[-1]:,})"
                )
        if self.layout == "strided":
            gaps = np.count_nonzero(self._changed(before[self.start : end], after[self.start : end]) % 2)
            places += [f"{counted(int(gaps), 'element')} in the gaps between its strided elements"] * bool(gaps)
        inside = None
        if not self.writable:
            old, new = (
                np.ascontiguousarray(self.values_in(image)).reshape(-1).view(np.uint8) for image in (before, after)
            )
            inside = self._changed(old, new)
        return " and ".join(places) or None, inside

    def _changed(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.unique(np.flatnonzero(before != after) // self.width)


def laid_out(value: Any, layout: str, device: Host, as_torch: bool) -> Any:
    """An array or tensor again, in another layout."""
    if not (isinstance(value, np.ndarray) or convert.is_tensor(value)):
        raise VerifierError("`layout` needs a dense array.")
    array = tensors.to_numpy(value) if as_torch else value
    buffer = Buffer("input", array.shape, dtypes.from_numpy(array.dtype), device, layout, array)
    device.fill(buffer.memory, device.stage(buffer.image_for(0)))
    return buffer.argument(as_torch)
