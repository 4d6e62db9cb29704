"""`transposed` and `shifted`: the right values in the wrong places."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense, Shape
from verifier.diagnose.evidence import Evidence, Points, rms, spread_sample
from verifier.model.findings import Finding, Kind
from verifier.model.wording import counted

FURTHEST_SHIFT = 256
ANCHORS = 12


def _explains(points: Points, expected: Dense, sources: np.ndarray) -> float | None:
    """The misfit of "each point holds expected's value from its source", tried on a few points first."""
    differing = np.flatnonzero(np.abs(points.a - points.e) > points.noise)
    if len(differing) < 2:
        return None
    few = differing[:: -(-len(differing) // 32)]
    if points[few].misfit(widen(expected.take(sources[few]))) is None:
        return None
    misfit = points.misfit(widen(expected.take(sources)))
    return misfit if misfit is not None and (len(differing) >= 16 or misfit < 0.01) else None


def _swapped(shape: Shape, i: int, j: int) -> Shape:
    lengths = list(shape)
    lengths[i], lengths[j] = lengths[j], lengths[i]
    return tuple(lengths)


def _sources(elements: np.ndarray, shape: Shape, i: int, j: int) -> np.ndarray:
    """Where each flat element of an array of `shape` with axes i and j swapped lies in the unswapped array."""
    index = list(np.unravel_index(elements, _swapped(shape, i, j)))
    index[i], index[j] = index[j], index[i]
    return np.ravel_multi_index(index, shape)


def transposed(evidence: Evidence) -> Finding | None:
    shape, points = evidence.pair.shape, evidence.points
    if not evidence.is_matrix_like:
        return None
    for i, j in itertools.combinations([axis for axis, length in enumerate(shape) if length > 1][-6:], 2):
        # With unequal lengths a swap shows as memory written, or read, in the other order.
        for stored in dict.fromkeys((shape, _swapped(shape, i, j))):
            if _explains(points, evidence.pair.expected, _sources(points.elements, stored, i, j)) is not None:
                how = "" if shape[i] == shape[j] else " in memory, under the same shape"
                text = f"actual is expected with {evidence.axis(i)} and {evidence.axis(j)} swapped{how}."
                return Finding(Kind.TRANSPOSED, text)
    return None


def transposed_shape(actual: Dense, expected: Dense) -> Finding | None:
    """For two arrays whose shapes differ."""
    for i, j in itertools.combinations(range(len(expected.shape)), 2):
        if actual.size > 1 and _swapped(expected.shape, i, j) == actual.shape:
            elements = spread_sample(actual.size)
            a, e = widen(actual.take(elements)), widen(expected.take(_sources(elements, expected.shape, i, j)))
            with np.errstate(all="ignore"):
                if rms(a - e) < 0.02 * rms(e - e.mean()):
                    return Finding(Kind.TRANSPOSED, f"actual is expected with axes {i} and {j} swapped.")
    return None


def _lines(evidence: Evidence) -> Iterator[tuple[str, int, int]]:
    """Each direction that a shift can take: its wording, length and stride."""
    shape = evidence.pair.shape
    long = [axis for axis, length in enumerate(shape) if length > 1]
    if len(long) > 1:
        for axis in reversed(long):
            name = {"row": "across the rows", "column": "across the columns"}.get(evidence.noun(axis) or "")
            yield f" {name or 'along ' + evidence.axis(axis)}", shape[axis], math.prod(shape[axis + 1 :])
    yield " in memory" * (len(long) > 1), evidence.pair.size, 1


def shifted(evidence: Evidence) -> Finding | None:
    """What moves in at the edge is not judged: it may be wrapped, zero or anything."""
    pair, points, wrong = evidence.pair, evidence.points, evidence.wrong_points
    if pair.positions is not None or len(wrong.a) < 3:
        return None
    anchors = wrong[np.unique(np.linspace(0, len(wrong.a) - 1, ANCHORS).astype(int))]
    fits: list[tuple[float, int, int, str]] = []
    for wording, length, stride in _lines(evidence):
        reach = np.arange(1, min(length // 2, FURTHEST_SHIFT) + 1)
        shifts = np.stack([reach, -reach], axis=1).reshape(-1, 1)
        origin = anchors.elements // stride % length - shifts
        inside = (origin >= 0) & (origin < length)
        seen = widen(pair.expected.take((anchors.elements - shifts * stride)[inside]))
        gaps = np.zeros(inside.shape)
        gaps[inside] = np.abs(seen - np.broadcast_to(anchors.a, inside.shape)[inside])
        scores = np.where(inside.sum(axis=1) >= 2, gaps.sum(axis=1) / inside.sum(axis=1), np.inf)
        for best in np.argsort(scores, kind="stable")[:3]:
            if not scores[best] <= 0.3 * np.abs(anchors.a - anchors.e).mean():
                break
            shift = int(shifts[best, 0])
            origin = points.elements // stride % length - shift
            kept = points[(origin >= 0) & (origin < length)]
            if (misfit := _explains(kept, pair.expected, kept.elements - shift * stride)) is not None:
                fits.append((round(misfit, 3), len(fits), shift, wording))
    if not fits:
        return None
    *_, shift, wording = min(fits)
    way = "forward" if shift > 0 else "back"
    return Finding(Kind.SHIFTED, f"actual is expected moved {way} by {counted(abs(shift), 'place')}{wording}.")
