"""`slice` and `block`, where the mismatches fill two to four separate regions.

The box around the mismatches is cut in two wherever that leaves out much more right space than chance would, and so
on for each half. Pieces that touch are joined again: a triangle cuts into a staircase, and is not four blocks.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from verifier.diagnose.causes.box import FEWEST
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import FILLED, UNLIKELY_ANYWHERE, Span, Whereabouts, is_chance_margin, log_choose, volume
from verifier.model.findings import Kind

MOST_REGIONS = 4
MOST_PIECES = 2 * MOST_REGIONS  # a cut between two regions may pass through a third
MOST_OF_THE_ARRAY = 0.75  # where only row 123 of 188 is right, "rows 0 to 122 and 124 to 187" is an accident


@dataclass(frozen=True)
class Cluster:
    """Some mismatches, as a row of indices for each, and the box around them."""

    indices: np.ndarray

    @property
    def low(self) -> np.ndarray:
        return self.indices.min(axis=0)

    @property
    def high(self) -> np.ndarray:
        return self.indices.max(axis=0)

    @property
    def volume(self) -> int:
        return math.prod((self.high - self.low + 1).tolist())

    def joined(self, other: "Cluster") -> "Cluster":
        return Cluster(np.concatenate([self.indices, other.indices]))


@dataclass
class WrongRegion:
    low: np.ndarray
    high: np.ndarray
    count: int


def find(evidence: Evidence) -> Whereabouts | None:
    if evidence.survey.count < 2 * FEWEST:
        return None
    drawn = Cluster(np.stack(evidence.drawn_indices, axis=1))
    clusters = _rejoined(_pieces(drawn))
    if not 2 <= len(clusters) <= MOST_REGIONS:
        return None
    regions = [WrongRegion(cluster.low, cluster.high, len(cluster.indices)) for cluster in clusters]
    if len(drawn.indices) < evidence.survey.count:
        regions = _with_every_mismatch(evidence, regions)
    regions.sort(key=lambda region: region.low.tolist())
    boxes = [_spans(evidence, region) for region in regions]
    for region, spans in zip(regions, boxes, strict=True):
        if not spans or region.count < max(FEWEST, FILLED * volume(evidence, spans)):
            return None
    if sum(volume(evidence, spans) for spans in boxes) > MOST_OF_THE_ARRAY * evidence.pair.size:
        return None
    listed = "; ".join(", ".join(span.text(evidence) for span in spans) for spans in boxes)
    if all(span.width == 1 for spans in boxes for span in spans):
        return Whereabouts(Kind.SLICE, f"only {len(boxes)} slices are wrong: {listed}.")
    return Whereabouts(Kind.BLOCK, f"only {len(boxes)} blocks are wrong: {listed}.")


def _pieces(whole: Cluster) -> list[Cluster]:
    """None at all where there would be too many."""
    done, waiting = [], [whole]
    while waiting:
        cluster = waiting.pop()
        halves = _tightest_cut(cluster)
        if halves and _are_apart(*halves):
            waiting += halves
        else:
            done.append(cluster)
        if len(done) + len(waiting) > MOST_PIECES:
            return []
    return done


def _tightest_cut(cluster: Cluster) -> tuple[Cluster, Cluster] | None:
    """The cut, across any axis, whose two boxes hold the fewest elements."""

    def growing_volumes(indices: np.ndarray) -> np.ndarray:
        return np.prod(np.maximum.accumulate(indices) - np.minimum.accumulate(indices) + 1, axis=1)

    best, smallest = None, cluster.volume
    for axis in range(cluster.indices.shape[1]):
        ordered = cluster.indices[np.argsort(cluster.indices[:, axis], kind="stable")]
        cuts = np.flatnonzero(np.diff(ordered[:, axis])) + 1
        volumes = growing_volumes(ordered)[cuts - 1] + growing_volumes(ordered[::-1])[::-1][cuts]
        if cuts.size and volumes.min() < smallest:
            cut, smallest = cuts[volumes.argmin()], volumes.min()
            best = Cluster(ordered[:cut]), Cluster(ordered[cut:])
    return best


def _are_apart(one: Cluster, other: Cluster) -> bool:
    """Whether mismatches strewn over the box around both would hardly ever leave the rest of it empty.

    Two runs of 8 with a gap of 1 happen once in 17 times, so they are one run. With a gap of 30 it is once in 10**12.
    """
    both = one.joined(other)
    count, inside = len(both.indices), one.volume + other.volume
    if inside >= both.volume:
        return False
    log_chance = log_choose(max(inside, count), count) - log_choose(both.volume, count)
    # The cut was chosen to look good: each half could start or end anywhere on each axis.
    log_choices = 2 * math.log(both.volume)
    return log_chance + log_choices < math.log(UNLIKELY_ANYWHERE)


def _touch(one: Cluster, other: Cluster) -> bool:
    """Tiles on a diagonal meet only at a corner, which does not count."""
    gaps = np.maximum(one.low, other.low) - np.minimum(one.high, other.high) - 1
    return bool((gaps <= 0).all() and np.count_nonzero(gaps == 0) <= 1)


def _rejoined(clusters: list[Cluster]) -> list[Cluster]:
    for one, other in itertools.combinations(clusters, 2):
        if _touch(one, other) or not _are_apart(one, other):
            rest = [cluster for cluster in clusters if cluster is not one and cluster is not other]
            return _rejoined([*rest, one.joined(other)])
    return clusters


def _with_every_mismatch(evidence: Evidence, sampled: list[WrongRegion]) -> list[WrongRegion]:
    """A sample misses edges and strays, so each region grows to hold all the mismatches that are nearest to it."""
    regions = [WrongRegion(region.low, region.high, 0) for region in sampled]
    for points in evidence.all_mismatches():
        indices = np.stack(np.unravel_index(points.elements, evidence.pair.shape))
        outside = [np.maximum(box.low[:, None] - indices, indices - box.high[:, None]).clip(0) for box in sampled]
        nearest = np.argmin([distances.sum(axis=0) for distances in outside], axis=0)
        for number, region in enumerate(regions):
            if (own := indices[:, nearest == number]).size:
                region.low = np.minimum(region.low, own.min(axis=1))
                region.high = np.maximum(region.high, own.max(axis=1))
                region.count += own.shape[1]
    return regions


def _spans(evidence: Evidence, region: WrongRegion) -> list[Span]:
    """Along the axes that the region does not span."""
    spans = (Span(axis, int(region.low[axis]), int(region.high[axis])) for axis in range(len(region.low)))
    return [span for span in spans if not is_chance_margin(evidence.pair.shape[span.axis], span.width, region.count)]
