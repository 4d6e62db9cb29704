"""Cutting an array into tiles, so that the vectors along any of its axes are judged in bounded memory.

The array is seen as (outer, length, inner), and a vector runs along the middle. Vectors are numbered in the order of
their other indices. A panel is some neighbouring vectors, and its tiles hold one piece of each after another. So logits
of [100,000, 150,000] along the last axis are panels of 6 whole rows, and along the first, panels of 8,192 columns in
tiles of 128 rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verifier.arrays.values import Shape, ranges
from verifier.numerics.block import Fold, Place

# Merging a tile's tallies costs as much as a hundred elements of each vector, which speaks for long pieces. But they
# make a panel narrow, and each of its rows is a read of its own unless the array is in memory.
SHORTEST_PIECE, SHORTEST_IN_MEMORY = 128, 1000
MOST_VECTORS = 1 << 15  # in a panel


@dataclass(frozen=True)
class Tile:
    start: int  # the flat position of its first element
    fold: Fold
    stride: int  # between the elements of a vector
    first_vector: int = 0
    ends_panel: bool = True

    @classmethod
    def flat(cls, span: slice) -> "Tile":
        return cls(span.start, (1, span.stop - span.start, 1), 1)

    @property
    def span(self) -> slice:
        """From its first element to its last."""
        outer, length, inner = self.fold
        return slice(self.start, self.start + (outer * length - 1) * self.stride + inner)

    @property
    def place(self) -> Place:
        _, length, inner = self.fold
        if inner == self.stride:
            return self.span
        return [slice(at, at + inner) for at in range(self.start, self.start + length * self.stride, self.stride)]


@dataclass(frozen=True)
class Layout:
    shape: Shape
    axis: int

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def inner(self) -> int:
        return math.prod(self.shape[self.axis + 1 :])

    @property
    def outer(self) -> int:
        return math.prod(self.shape[: self.axis])

    @property
    def count(self) -> int:
        return self.outer * self.inner

    def tiles(self, size: int, shortest: int) -> Iterator[Tile]:
        """Of about `size` elements. Vectors that must be cut are cut into pieces of at least `shortest`."""
        length, inner = self.length, self.inner
        if not length or not self.count:
            return
        if length * inner <= size and inner <= MOST_VECTORS:
            for slabs in ranges(0, self.outer, min(size // (length * inner), MOST_VECTORS // inner)):
                fold = (slabs.stop - slabs.start, length, inner)
                yield Tile(slabs.start * length * inner, fold, inner, slabs.start * inner)
            return
        shortest = min(shortest, length)
        width = max(min(inner, MOST_VECTORS, size // shortest), 1)
        for slab in range(self.outer):
            for columns in ranges(0, inner, width):
                for piece in ranges(0, length, max(size // width, shortest)):
                    start = (slab * length + piece.start) * inner + columns.start
                    fold = (1, piece.stop - piece.start, columns.stop - columns.start)
                    yield Tile(start, fold, inner, slab * inner + columns.start, ends_panel=piece.stop == length)

    def elements_of(self, vectors: np.ndarray) -> np.ndarray:
        """The flat positions of these vectors' elements, one vector after another."""
        slab, column = np.divmod(vectors, self.inner)
        return ((slab * self.length * self.inner + column)[:, None] + np.arange(self.length) * self.inner).reshape(-1)

    def vectors_of(self, elements: np.ndarray) -> np.ndarray:
        return elements // (self.length * self.inner) * self.inner + elements % self.inner

    def index_of(self, vector: int) -> list[int | str]:
        """As it would be sliced: [3, ':', 7]."""
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        index: list[int | str] = [int(i) for i in np.unravel_index(vector, others)]
        index.insert(self.axis, ":")
        return index
