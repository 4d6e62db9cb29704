"""The few rows, columns or other slices that hold some mismatches, even where they cross."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verifier.arrays.values import Shape
from verifier.diagnose.places import FILLED, Span

FEWEST = 3  # mismatches that it takes to name a slice


class Slice(NamedTuple):
    axis: int
    at: int


def outside(indices: np.ndarray, slices: Sequence[Slice]) -> np.ndarray:
    """`indices` has a row for each axis and a column for each mismatch. These columns are in none of the slices."""
    for axis, at in slices:
        indices = indices[:, indices[axis] != at]
    return indices


def filled_slices(indices: np.ndarray, shape: Shape, weight: float, most: int) -> list[Slice]:
    """The fullest first, each counted without those before it. None at all where there are more than `most`.

    In a sample, each mismatch stands for `weight` of them.
    """

    def fullest(axis: int) -> tuple[float, int, Slice]:
        places, counts = np.unique(indices[axis], return_counts=True)
        count = int(counts.max())
        fill = min(count * weight * shape[axis] / math.prod(shape), 1) if count >= FEWEST else 0
        return fill, count, Slice(axis, int(places[counts.argmax()]))

    found: list[Slice] = []
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    while indices.size and axes and len(found) <= most:
        fill, _, best = max(map(fullest, axes))
        if fill < FILLED:
            break
        found.append(best)
        indices = outside(indices, [best])
    return found if len(found) <= most else []


def covered(slices: Sequence[Slice], shape: Shape) -> int:
    """How many elements lie in at least one of them."""
    free = (length - sum(one.axis == axis for one in slices) for axis, length in enumerate(shape))
    return math.prod(shape) - math.prod(free)


def as_spans(slices: Sequence[Slice]) -> list[Span]:
    """In order, with neighbours joined."""
    spans: list[Span] = []
    for axis, at in sorted(slices):
        continues = spans and (spans[-1].axis, spans[-1].high) == (axis, at - 1)
        spans.append(Span(axis, spans.pop().low if continues else at, at))
    return spans
