"""What the causes that find the right values in the wrong places share."""

import itertools
import math

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense, Shape
from verifier.diagnose.evidence import Points, rms, spread_sample
from verifier.model.findings import Finding, Kind

FIRST_TRY = 32  # points: most moves are ruled out by these, without reading the rest


def misfit_of_move(points: Points, expected: Dense, sources: np.ndarray) -> float:
    """The misfit of "each point holds expected's value from its source". Infinite where that is not so."""
    differing = np.flatnonzero(np.abs(points.a - points.e) > points.noise)
    if len(differing) < 2:
        return math.inf
    few = differing[:: math.ceil(len(differing) / FIRST_TRY)]
    if math.isinf(points[few].misfit(widen(expected.take(sources[few])))):
        return math.inf
    misfit = points.misfit(widen(expected.take(sources)))
    # Of the hundreds of moves that are tried, one will fit three points roughly, so a few must fit to 1%.
    return misfit if len(differing) >= 16 or misfit < 0.01 else math.inf


def swapped(shape: Shape, i: int, j: int) -> Shape:
    lengths = list(shape)
    lengths[i], lengths[j] = lengths[j], lengths[i]
    return tuple(lengths)


def sources_of_swap(elements: np.ndarray, shape: Shape, i: int, j: int) -> np.ndarray:
    """Where each flat element of an array of `shape` with axes i and j swapped lies in the unswapped array."""
    index = list(np.unravel_index(elements, swapped(shape, i, j)))
    index[i], index[j] = index[j], index[i]
    return np.ravel_multi_index(index, shape)


def transposed_shape(actual: Dense, expected: Dense) -> Finding | None:
    """For two arrays whose shapes differ. No tolerance applies to them, so they must agree to 2% of their spread."""
    for i, j in itertools.combinations(range(len(expected.shape)), 2):
        if actual.size > 1 and swapped(expected.shape, i, j) == actual.shape:
            elements = spread_sample(actual.size)
            a, e = widen(actual.take(elements)), widen(expected.take(sources_of_swap(elements, expected.shape, i, j)))
            with np.errstate(all="ignore"):
                if rms(a - e) < 0.02 * rms(e - e.mean()):
                    return Finding(Kind.TRANSPOSED, f"actual is expected with axes {i} and {j} swapped.")
    return None
