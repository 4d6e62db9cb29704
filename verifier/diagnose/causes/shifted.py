"""`shifted`: actual is expected moved along an axis, or in memory.

What moves in at the edge is not judged: it may be wrapped, zero or anything.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verifier.arrays.rounding import widen
from verifier.diagnose.evidence import Evidence, Points
from verifier.diagnose.moved import misfit_of_move
from verifier.model.findings import Finding, Kind
from verifier.model.wording import counted

FURTHEST = 256
ANCHORS = 12  # every shift is tried on this many mismatches, and only the best few on all the points
BEST_FEW = 3


@dataclass(frozen=True)
class Line:
    """A direction that a shift can take."""

    wording: str
    length: int
    stride: int

    def has_source(self, elements: np.ndarray, shift: np.ndarray | int) -> np.ndarray:
        origin = elements // self.stride % self.length - shift
        return (origin >= 0) & (origin < self.length)


def find(evidence: Evidence) -> Finding | None:
    points, wrong = evidence.points, evidence.wrong_points
    if evidence.pair.positions is not None or len(wrong) < 3:
        return None
    anchors = wrong[np.random.default_rng(0).permutation(len(wrong))[:ANCHORS]]  # evenly spaced ones can share a column
    best, smallest = None, math.inf
    for line in _lines(evidence):
        for shift in _likely_shifts(evidence, anchors, line):
            kept = points[line.has_source(points.elements, shift)]
            # Rounded, so that of two shifts that fit alike the one tried first wins: along an axis before in memory.
            misfit = round(misfit_of_move(kept, evidence.pair.expected, kept.elements - shift * line.stride), 3)
            if misfit < smallest:
                way = "forward" if shift > 0 else "back"
                text = f"actual is expected moved {way} by {counted(abs(shift), 'place')}{line.wording}."
                best, smallest = Finding(Kind.SHIFTED, text), misfit
    return best


def _lines(evidence: Evidence) -> Iterator[Line]:
    shape = evidence.pair.shape
    if evidence.is_vector:
        yield Line("", evidence.pair.size, 1)
        return
    for axis in reversed(evidence.long_axes):
        noun = evidence.noun(axis)
        wording = f" across the {noun}s" if noun else f" along {evidence.axis(axis)}"
        yield Line(wording, shape[axis], math.prod(shape[axis + 1 :]))
    yield Line(" in memory", evidence.pair.size, 1)


def _likely_shifts(evidence: Evidence, anchors: Points, line: Line) -> list[int]:
    """Those that take away at least 70% of the anchors' error, best first."""
    distances = np.arange(1, min(line.length // 2, FURTHEST) + 1)
    shifts = np.stack([distances, -distances], axis=1).reshape(-1, 1)  # 1, -1, 2, -2: a row for each
    inside = line.has_source(anchors.elements, shifts)
    moved = widen(evidence.pair.expected.take((anchors.elements - shifts * line.stride)[inside]))
    gaps = np.zeros(inside.shape)
    gaps[inside] = np.abs(moved - np.broadcast_to(anchors.a, inside.shape)[inside])
    mean_gaps = np.where(inside.sum(axis=1) >= 2, gaps.sum(axis=1) / inside.sum(axis=1), np.inf)
    limit = 0.3 * np.abs(anchors.a - anchors.e).mean()
    return [int(shifts[row, 0]) for row in np.argsort(mean_gaps, kind="stable")[:BEST_FEW] if mean_gaps[row] <= limit]
