"""An array in a layout, between guard bands. It is inspected where it lives, and only damage is fetched."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier.arrays import convert, dtypes, tensors
from verifier.arrays.values import Dense, InMemory, Shape, ranges
from verifier.devices.device import ALIGNMENT, Device, Extent
from verifier.live import bits, poison
from verifier.live.layouts import MemoryLayout
from verifier.model.errors import VerifierError
from verifier.system.machine import ensure_fits

SMALLEST_BAND, LARGEST_BAND = 1 << 16, 1 << 22  # bytes on each side
LONGEST_PATTERN = 1 << 22  # bytes; one value fills a larger buffer in pieces of this size
COPIES = 2  # the memory, and what it is filled from or copied to


def _nowhere() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass
class Damage:
    """What a call changed that it should not have, in elements."""

    before: np.ndarray  # offsets from the array's start, so negative
    after: np.ndarray  # offsets from the array's start
    gaps: int = 0  # between strided elements
    inside: np.ndarray = field(default_factory=_nowhere)  # an input's flat positions


class Stretch:
    """Some of a buffer's bytes, and the pattern that they hold when a call begins. A short pattern repeats."""

    def __init__(self, device: Device, memory: Any, pattern: np.ndarray) -> None:
        self.device, self.memory, self.pattern = device, memory, pattern
        self.staged = device.stage(pattern)

    def _pieces(self) -> Iterator[tuple[Any, Any]]:
        for piece in ranges(0, len(self.memory), max(len(self.pattern), 1)):
            yield self.memory[piece], self.staged[: piece.stop - piece.start]

    def fill(self) -> None:
        for memory, staged in self._pieces():
            self.device.fill(memory, staged)

    def is_intact(self) -> bool:
        return all(bits.same_bytes(memory, staged) for memory, staged in self._pieces())

    def changed(self, width: int) -> np.ndarray:
        """For each element of `width` bytes, whether it differs from the pattern."""
        differs = self.device.fetch(self.memory) != np.resize(self.pattern, len(self.memory))
        return np.asarray(differs.reshape(-1, width).any(axis=1))


@dataclass
class Buffer:
    name: str
    layout: MemoryLayout
    dtype: str
    device: Device
    initial: np.ndarray | None = None  # all the values or one for all; None is poison
    writable: bool = False
    number: int = 0  # makes its bands differ from those of the other buffers

    def __post_init__(self) -> None:
        self.storage = dtypes.to_numpy(self.dtype)
        self.width = self.storage.itemsize
        self.nbytes, span = self.layout.size * self.width, self.layout.span * self.width
        ensure_fits(span * COPIES, f"the buffer `{self.name}`, with its copy,")
        margin = min(max(self.nbytes, SMALLEST_BAND), LARGEST_BAND) // ALIGNMENT * ALIGNMENT
        self.start = margin + (self.width if self.layout.unaligned else 0)
        self.end = self.start + span
        self.memory = self.device.allocate(self.end + margin)
        self._staged_from: np.ndarray | None = None

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def extent(self) -> Extent:
        return Extent(self.name, self.memory, self.start, self.end - self.start)

    def prepare(self, call: int) -> None:
        """Choose what `fill` writes for this call."""
        band = poison.band(self.dtype, self.number, call, self.writable)
        self.front = Stretch(self.device, self.memory[: self.start], np.resize(band, self.start))
        is_alike_each_call = self.initial is not None and self.layout.span <= self.layout.size
        if not (is_alike_each_call and self._staged_from is self.initial):  # so an input crosses to a GPU only once
            self.body = Stretch(self.device, self.memory[self.start : self.end], self._body_for(call, band))
            self._staged_from = self.initial
        self.back = Stretch(self.device, self.memory[self.end :], np.resize(band, len(self.memory) - self.end))

    def _body_for(self, call: int, band: np.ndarray) -> np.ndarray:
        size = self.end - self.start
        if self.initial is None:
            return np.tile(poison.poison(self.dtype, call), min(size, LONGEST_PATTERN) // self.width)
        if not self.initial.ndim:
            return np.tile(self.initial.reshape(1).view(np.uint8), min(size, LONGEST_PATTERN) // self.width)
        if self.layout.is_row_major:
            return np.ascontiguousarray(self.initial).reshape(-1).view(np.uint8)
        image = np.resize(band, size)  # which stays in the gaps
        self.layout.elements_of(image, self.storage)[...] = self.initial
        return image

    def fill(self) -> None:
        for stretch in (self.front, self.body, self.back):
            stretch.fill()

    def argument(self, as_torch: bool) -> Any:
        if not as_torch:
            return self.layout.elements_of(self.memory[self.start :], self.storage)
        if self.layout.origin:
            raise VerifierError(
                f"`{self.name}` has a negative stride, which a tensor cannot have.", hint="Remove `layout: keep`."
            )
        flat = self.device.tensor_at(self.extent).view(getattr(tensors.import_torch(), self.dtype))
        return flat.as_strided(self.shape, self.layout.strides).detach()

    def values(self) -> Dense:
        """A view of what it holds now."""
        if isinstance(self.memory, np.ndarray):
            return InMemory(self.argument(as_torch=False))
        return tensors.OnDevice(self.argument(as_torch=True))

    def take_back(self, tensor: Any) -> None:
        """`share_memory_()` moved an argument's storage, bands and all. Bring its bytes back to be inspected."""
        torch = tensors.import_torch()
        self.memory[...] = torch.zeros(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()

    def damage(self) -> Damage:
        before, after = (
            _nowhere() if band.is_intact() else np.flatnonzero(band.changed(self.width))
            for band in (self.front, self.back)
        )
        damage = Damage(before - self.start // self.width, after + self.layout.span)
        may_all_change = self.writable and self.layout.span <= self.layout.size
        if may_all_change or self.body.is_intact():
            return damage
        changed = self.body.changed(self.width)
        own = self.layout.elements_of(changed, changed.dtype)
        if not self.writable:
            damage.inside = np.flatnonzero(own)
        own[...] = False
        damage.gaps = int(np.count_nonzero(changed))
        return damage


def laid_out(value: Any, layout: MemoryLayout, device: Device) -> Any:
    """An array or tensor again, in another layout."""
    as_torch = convert.is_tensor(value)
    array = tensors.to_numpy(value) if as_torch else value
    buffer = Buffer("input", layout, dtypes.from_numpy(array.dtype), device, array)
    buffer.prepare(0)
    buffer.fill()
    return buffer.argument(as_torch)
