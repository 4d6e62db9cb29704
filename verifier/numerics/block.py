"""Some elements of a pair, as the rules see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.arrays.values import Dense, InMemory, Where
from verifier.numerics.pair import Pair
from verifier.numerics.sums import Sums

Place = Where | list[slice]  # flat positions: a range, a list of them, or several ranges one after another
Fold = tuple[int, int, int]  # a block as (outer, along, inner), where vectors run along the middle axis


def read(values: Dense, place: Place) -> np.ndarray:
    return np.concatenate([values[part] for part in place]) if isinstance(place, list) else values[place]


def is_sliced_freely(values: Dense) -> bool:
    """Whether a range of it is a view, which costs nothing however long it is."""
    return isinstance(values, InMemory) and values.order == "row" and values.array.dtype.isnative


@dataclass
class Block:
    """Flat arrays. Elements that are left out or not finite are zero in `a`, `e` and `error`."""

    pair: Pair
    place: Place
    actual: np.ndarray  # as read
    expected: np.ndarray
    a: np.ndarray  # widened to float64 or complex128
    e: np.ndarray
    error: np.ndarray  # |a - e|, and zero on the side that `direction` leaves free
    live: np.ndarray | None  # compared, and finite on both sides; None where all are
    non_finite: np.ndarray | None  # fails because of a NaN or an infinity
    compared: int

    def read(self, values: Dense) -> np.ndarray:
        """These same elements of another array of the pair's shape."""
        return read(values, self.place)


@dataclass
class Vectors:
    """A block as a matrix that holds one vector, or a piece of it, in each row."""

    block: Block
    fold: Fold

    @classmethod
    def as_one(cls, block: Block) -> "Vectors":
        return cls(block, (1, len(block.a), 1))

    def rows(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self.fold).swapaxes(1, 2).reshape(-1, self.fold[1])

    @cached_property
    def a(self) -> np.ndarray:
        return self.rows(self.block.a)

    @cached_property
    def e(self) -> np.ndarray:
        return self.rows(self.block.e)

    @cached_property
    def error(self) -> np.ndarray:
        return self.rows(self.block.error)

    @cached_property
    def logits(self) -> tuple[np.ndarray, np.ndarray]:
        """Actual and expected, with -inf for what is left out: it has no probability and leads nothing."""
        if self.block.live is None:
            return self.a, self.e
        live = self.rows(self.block.live)
        return np.where(live, self.a, -np.inf), np.where(live, self.e, -np.inf)

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(self.a, self.e, self.error)
