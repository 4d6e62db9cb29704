"""Pointing at the elements of failing vectors, so that they can be listed and explained as mismatches are."""

from dataclasses import dataclass

import numpy as np

from verifier.numerics.assess import assess
from verifier.numerics.block import Block, Vectors
from verifier.numerics.criteria import Criteria
from verifier.numerics.layout import Layout
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import ElementRule, Numbers

BATCH = 1 << 20  # elements
LONGEST = 1 << 24  # a vector is held whole while its element is chosen


def telling_elements(pair: Pair, criteria: Criteria, vectors: np.ndarray) -> np.ndarray:
    """For each vector, its worst wrong element, or else the one that the first rule which it breaks blames most."""
    layout = criteria.layout
    assert layout
    if not len(vectors) or layout.length > LONGEST:
        return np.zeros(0, int)
    batches = np.array_split(vectors, min(-(-len(vectors) * layout.length // BATCH), len(vectors)))
    return np.concatenate([_telling(pair, criteria, layout, batch) for batch in batches])


def _telling(pair: Pair, criteria: Criteria, layout: Layout, numbers: np.ndarray) -> np.ndarray:
    elements = layout.elements_of(numbers)
    judged = assess(pair, criteria, elements)
    vectors = Vectors(judged, (len(numbers), layout.length, 1))
    chosen = vectors.rows(judged.used()).argmax(axis=1)
    settled = vectors.rows(judged.wrong()).any(axis=1)
    with np.errstate(all="ignore"):
        for rule in criteria.vector_rules:
            broken = ~rule.holds(rule.value(rule.tally(vectors)))
            chosen = np.where(broken & ~settled, rule.blame(vectors).argmax(axis=1), chosen)
            settled |= broken
    return vectors.rows(elements)[np.arange(len(numbers)), chosen]


@dataclass(frozen=True, eq=False)
class InFailingVector(ElementRule):
    """Each element that differs is as wrong as its vector."""

    layout: Layout
    severities: np.ndarray  # of every vector: zero where it agrees, else how many times its limit it takes

    @classmethod
    def of(cls, layout: Layout, failing: np.ndarray, severities: np.ndarray) -> "InFailingVector":
        everywhere = np.zeros(layout.count)
        everywhere[failing] = np.maximum(severities, np.nextafter(1, 2))
        return cls(layout, everywhere)

    def measure(self, block: Block) -> tuple[np.ndarray, Numbers]:
        place = block.place
        elements = np.arange(place.start, place.stop) if isinstance(place, slice) else np.asarray(place)
        return np.where(block.error > 0, self.severities[self.layout.vectors_of(elements)], 0.0), 1.0

    def allowance(self, block: Block) -> Numbers:
        return np.inf

    def formula(self, error: str) -> str:
        return "its vector agrees"
