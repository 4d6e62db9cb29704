"""Where a curve steps from one level to another."""

import heapq
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

FEWEST_BEFORE, FEWEST_AFTER = 3, 2  # one run at another level may be an outlier
FEWEST_BETWEEN = 4  # two steps; a shorter stay is a few outliers in a row
MOST_CUTS, NEIGHBOURS = 24, 20
WORTH_A_CUT = 12  # variances of the noise that a cut must explain
# In standard errors. A few runs can agree by chance and so hide their noise, which the second term allows for.
CERTAIN, DOUBT_OF_FEW = 6.0, 150.0
CLEAR_OF_THE_NOISE = 3.5  # standard deviations; less than this, a noisy slope is full of steps
SHARPER_THAN_A_SLOPE = 14  # variances by which a step must fit better than a line


class LevelStep(NamedTuple):
    at: int  # the first point of the new level
    before: float
    after: float


def best_cut(y: np.ndarray, fewest: int = 1) -> tuple[float, int]:
    """How much of the sum of squares two levels explain, and where the second starts."""
    sizes = np.arange(fewest, len(y) - fewest + 1)
    if not len(sizes):
        return 0.0, 0
    gains = np.cumsum(y - y.mean())[sizes - 1] ** 2 * len(y) / (sizes * (len(y) - sizes))
    return float(gains.max()), int(sizes[gains.argmax()])


def squares(y: np.ndarray) -> float:
    centred = y - y.mean()
    return float(centred @ centred)


def _cuts(y: np.ndarray) -> list[int]:
    """Binary segmentation, the best cut first. The noise is taken from neighbours' differences, which steps spare."""
    noise = max(float(np.median(np.abs(np.diff(y)))) / 0.954, 1e-9 * float(np.abs(y).max()))
    cuts: list[int] = []
    waiting: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        gain, at = best_cut(y[start:stop], FEWEST_AFTER)
        if gain > WORTH_A_CUT * noise**2:
            heapq.heappush(waiting, (-gain, start, start + at, stop))

    consider(0, len(y))
    while waiting and len(cuts) < MOST_CUTS:
        _, start, at, stop = heapq.heappop(waiting)
        cuts.append(at)
        consider(start, at)
        consider(at, stop)
    return sorted(cuts)


def _is_step(before: np.ndarray, after: np.ndarray) -> bool:
    if len(before) < FEWEST_BEFORE:
        return False
    both = np.concatenate([before, after])
    unexplained, freedom = squares(before) + squares(after), len(both) - 2
    variance = unexplained / freedom
    error = math.sqrt(variance * (1 / len(before) + 1 / len(after)))
    x = np.arange(len(both)) - (len(both) - 1) / 2
    left_by_a_line = squares(both) - float(x @ both) ** 2 / float(x @ x)
    least = max((CERTAIN + DOUBT_OF_FEW / freedom**2) * error, CLEAR_OF_THE_NOISE * math.sqrt(variance))
    return (
        bool(abs(after.mean() - before.mean()) > least)
        and left_by_a_line - unexplained > SHARPER_THAN_A_SLOPE * variance
    )


def _is_rare(y: np.ndarray, start: int, at: int, stop: int) -> bool:
    """Noise with long tails, or with only a few values, now and then repeats itself.

    So a short stay at a level counts only if the rest of the curve is seldom there.
    """
    short, long = sorted((y[start:at], y[at:stop]), key=len)
    beyond = (y - (np.median(short) + np.median(long)) / 2) * np.sign(np.median(short) - np.median(long)) > 0
    crossings = np.count_nonzero(beyond[1:] != beyond[:-1])
    # Steady noise that crosses the middle this often would have such a stay somewhere, with about this chance.
    return bool(crossings <= 2 or len(y) * (crossings / len(y)) ** len(short) < 1e-4)


def steps(y: np.ndarray) -> Iterator[LevelStep]:
    """The values are finite. Each step is judged by the points near it, so that it shows on a slope too."""
    if len(y) < FEWEST_BEFORE + FEWEST_AFTER:
        return
    edges = [0, *_cuts(y), len(y)]
    for (start, at), stop in zip(pairwise(edges), edges[2:], strict=False):
        before, after = y[max(start, at - NEIGHBOURS) : at], y[at : min(stop, at + NEIGHBOURS)]
        is_blip = (start and len(before) < FEWEST_BETWEEN) or (stop < len(y) and len(after) < FEWEST_BETWEEN)
        if not is_blip and _is_step(before, after) and _is_rare(y, start, at, stop):
            yield LevelStep(at, float(np.median(before)), float(np.median(after)))
