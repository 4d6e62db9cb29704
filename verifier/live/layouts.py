"""`layout`: how an array lies in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import Dense, InMemory, Shape
from verifier.model.errors import VerifierError

NAMES = ("contiguous", "transposed", "strided", "unaligned", "keep")
StatedLayout = str | Sequence[int]  # a name, or the axes from outermost to innermost


@dataclass(frozen=True)
class MemoryLayout:
    """All in elements. Rows of 3 with `strided` spacing have shape (2, 3), strides (6, 2) and a span of 11."""

    shape: Shape
    strides: Shape
    unaligned: bool = False

    @classmethod
    def in_order(cls, shape: Shape, axes: Sequence[int], spacing: int = 1, unaligned: bool = False) -> "MemoryLayout":
        strides, step = [0] * len(shape), spacing
        for axis in reversed(axes):
            strides[axis], step = step, step * max(shape[axis], 1)
        return cls(shape, tuple(strides), unaligned)

    @classmethod
    def contiguous(cls, shape: Shape) -> "MemoryLayout":
        return cls.in_order(shape, range(len(shape)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """From the lowest address to the highest."""
        return 1 + sum(map(abs, self._reaches())) if self.size else 0

    @property
    def origin(self) -> int:
        """Where in the span the first element is: past 0 only if an axis runs backwards."""
        return -sum(reach for reach in self._reaches() if reach < 0) if self.size else 0

    @property
    def is_row_major(self) -> bool:
        return self.strides == MemoryLayout.contiguous(self.shape).strides

    def elements_of(self, span: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """A view of the array's own elements, in memory that has one item of `dtype` for each place of the span."""
        strides = [stride * dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, dtype, span.view(np.uint8).data, self.origin * dtype.itemsize, strides)

    def _reaches(self) -> list[int]:
        return [(length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]


def own_layout(values: Dense) -> MemoryLayout:
    if isinstance(values, OnDevice):
        return MemoryLayout(values.shape, tuple(values.tensor.stride()))
    if isinstance(values, InMemory) and not any(stride % values.array.itemsize for stride in values.array.strides):
        return MemoryLayout(values.shape, tuple(stride // values.array.itemsize for stride in values.array.strides))
    axes = range(len(values.shape))
    return MemoryLayout.in_order(values.shape, axes[::-1] if values.order == "column" else axes)


def layout_for(stated: StatedLayout, own: MemoryLayout) -> MemoryLayout:
    """The layout that a spec asks for, for an array that has `own` now."""
    axes = list(range(len(own.shape)))
    if stated == "keep":
        return own
    if stated == "transposed":
        return MemoryLayout.in_order(own.shape, axes[:-2] + axes[-2:][::-1])
    if isinstance(stated, str):
        return MemoryLayout.in_order(own.shape, axes, 2 if stated == "strided" else 1, stated == "unaligned")
    order = [axis + len(axes) if axis < 0 else axis for axis in stated]
    if sorted(order) != axes:
        raise VerifierError(
            f"`layout` is {list(stated)}, and the array has shape {list(own.shape)}.",
            hint=f"List each of its axes once, outermost first: {axes} is contiguous.",
        )
    return MemoryLayout.in_order(own.shape, order)
