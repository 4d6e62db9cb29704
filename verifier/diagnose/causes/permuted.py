"""`permuted`: the right values in another order.

Sorting both sides is not proof enough, because any two large samples of one distribution are nearly equal once they
are sorted. So the sorted mismatches must also agree far better than fresh draws do, and than noise of their size does.
"""

import math

import numpy as np

from verifier.diagnose.evidence import Evidence, Points, rms
from verifier.diagnose.moved import misfit_of_move
from verifier.model.findings import Finding, Kind

MOST_SORTED = 1 << 18  # of more mismatches than this, each side's largest stand for them all
# Sorted values are averaged in this many runs, in which rounding cancels and a different sample does not.
RUNS = 16
# Two draws of 40,000 normal values differ by about 0.01 in those averages. A shuffle in bfloat16 differs by 0.0002.
FAR_BETTER = 4
VECTORS = 32


def find(evidence: Evidence) -> Finding | None:
    wrong = evidence.wrong_points
    if not evidence.is_array or len(wrong) < 2 or not _have_one_distribution(wrong):
        return None
    if how := _reversal(evidence):
        return Finding(Kind.PERMUTED, f"actual holds the right values in another order: {how}.")
    a, e = _sorted_mismatches(evidence)
    if not _agree(a, e, evidence.points) or not _is_beyond_chance(a, e, evidence):
        return None
    return Finding(Kind.PERMUTED, f"actual holds the right values in another order{_within(evidence)}.")


def _ranked(values: np.ndarray) -> np.ndarray:
    """Complex numbers have no order, so an arbitrary mix of their parts stands in."""
    return values.real + 0.618 * values.imag if np.iscomplexobj(values) else values


def _have_one_distribution(points: Points) -> bool:
    """A cheap first test, on the sample: the means of 4,096 draws are within 5 / 64 of their spread."""
    for a, e in ((points.a, points.e), (np.abs(points.a), np.abs(points.e))):
        if abs((a - e).mean()) > 5 * rms(a - e) / math.sqrt(len(a)) + points.noise.mean():
            return False
    return True


def _sorted_mismatches(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    def largest(kept: np.ndarray, more: np.ndarray) -> np.ndarray:
        values = np.concatenate([kept, _ranked(more)])
        return np.partition(values, -MOST_SORTED)[-MOST_SORTED:] if len(values) > 2 * MOST_SORTED else values

    a, e = np.empty(0), np.empty(0)
    for points in evidence.all_mismatches():
        a, e = largest(a, points.a), largest(e, points.e)
    return np.sort(a)[-MOST_SORTED:], np.sort(e)[-MOST_SORTED:]


def _agree(a: np.ndarray, e: np.ndarray, sample: Points) -> bool:
    """Whether sorted values agree within the noise that the sample has at values of their size."""
    size = rms(sample.e)
    share = np.median(sample.noise / (np.abs(sample.e) + size))
    return bool((np.abs(a - e) <= 2 * share * (np.abs(e) + size)).all())


def _is_beyond_chance(a: np.ndarray, e: np.ndarray, evidence: Evidence) -> bool:
    if np.array_equal(a, e) and len(np.unique(e)) >= 3:
        return True  # [2, 9, 4, 7] for [9, 2, 7, 4]. Two flipped bits, one each way, are no permutation

    def distance(values: np.ndarray) -> float:
        return rms(np.array([run.mean() for run in np.array_split(np.sort(values) - e, min(RUNS, len(e)))]))

    # Drawn from themselves, two or three values would soon come out the same.
    pool = e if len(e) >= 64 else _ranked(evidence.points.e)
    error = rms(evidence.wrong_points.a - evidence.wrong_points.e)
    generator, draws = np.random.default_rng(0), 4 if len(e) > 4096 else 64
    limit = FAR_BETTER * distance(a)
    return all(
        distance(generator.choice(pool, len(e))) > limit and distance(generator.normal(e, error)) > limit
        for _ in range(draws)
    )


def _reversal(evidence: Evidence) -> str | None:
    points, shape = evidence.points, evidence.pair.shape
    for axis in evidence.long_axes:
        index = list(np.unravel_index(points.elements, shape))
        index[axis] = shape[axis] - 1 - index[axis]
        if misfit_of_move(points, evidence.pair.expected, np.ravel_multi_index(index, shape)) < 0.05:
            return (
                f"the {noun}s are reversed" if (noun := evidence.noun(axis)) else f"{evidence.axis(axis)} is reversed"
            )
    return None


def _within(evidence: Evidence) -> str:
    """Says so if no value leaves its own row, or its vector along some other axis."""
    for axis in [] if evidence.is_vector else reversed(evidence.long_axes):
        vectors = evidence.vectors(axis, VECTORS)
        is_whole = vectors.a.shape[1] == evidence.pair.shape[axis]
        if is_whole and _agree(np.sort(_ranked(vectors.a)), np.sort(_ranked(vectors.e)), evidence.points):
            return f", within each {evidence.vector_along(axis)}"
    return ""
