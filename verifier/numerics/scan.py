"""One pass over a pair, on the fastest engine that can do it."""

import os
from dataclasses import dataclass, field
from typing import Protocol

from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import ranges
from verifier.model.errors import VerifierError
from verifier.numerics.block import is_sliced_freely
from verifier.numerics.census import MOST_LISTED, Census
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines import native
from verifier.numerics.engines.limits import limits_for
from verifier.numerics.engines.reference import Reference
from verifier.numerics.layout import SHORTEST_IN_MEMORY, SHORTEST_PIECE, Tile
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import Peak
from verifier.numerics.threads import in_order
from verifier.numerics.totals import ScanTotals

BLOCK = 1 << 20


class Engine(Protocol):
    """One that runs on the host, made for one pair and its criteria."""

    @property
    def name(self) -> str: ...

    def summarise(self, block: slice) -> ScanTotals: ...

    def summarise_vectors(self, tile: Tile) -> ScanTotals:
        """With the counts and tallies of each vector in the tile."""


@dataclass
class Scan:
    engine: str
    summary: ScanTotals = field(default_factory=ScanTotals)
    failing: list[slice] = field(default_factory=list)  # blocks that hold all the mismatches
    census: Census | None = None  # where vectors are judged

    def include(self, block: slice, summary: ScanTotals) -> None:
        self.summary.add(summary)
        if summary.mismatches:
            self.failing.append(block)


def scan(pair: Pair, criteria: Criteria, most_listed: int | None = MOST_LISTED) -> Scan:
    """`most_listed` is how many of the worst vectors to remember."""
    choice = os.environ.get("VERIFIER_ENGINE") or "auto"
    if choice not in ("auto", "numpy", "portable", "avx2"):
        raise VerifierError(f"VERIFIER_ENGINE is `{choice}`. Set it to auto, numpy, portable or avx2.")
    choice = "numpy" if pair.has_excess else choice
    if choice != "numpy" and (on_gpu := _on_gpu(pair, criteria)):
        return on_gpu
    fast = (
        None
        if choice == "numpy"
        else native.engine_for(pair, criteria, at_most="avx512" if choice == "auto" else choice)
    )
    engine, layout = fast or Reference(pair, criteria), fast.layout if fast else criteria.layout
    if layout is None:
        result = _by_block(engine, pair)
    else:
        in_memory = fast and all(map(is_sliced_freely, (fast.pair.actual, fast.pair.expected))) and pair.mask is None
        shortest = SHORTEST_IN_MEMORY if in_memory else SHORTEST_PIECE
        tiles = layout.tiles(BLOCK, max([shortest, *(rule.kept for rule in criteria.vector_rules)]))
        result = _by_vector(engine, list(tiles), Census(criteria.vector_rules, most_listed))
    if result.summary.mismatches and (layout or (fast and fast.is_reordered)):
        result.failing = list(ranges(0, pair.size, BLOCK))
    return result


def _on_gpu(pair: Pair, criteria: Criteria) -> Scan | None:
    actual, expected = pair.actual, pair.expected
    if not (isinstance(actual, OnDevice) and isinstance(expected, OnDevice) and (limits := limits_for(pair, criteria))):
        return None
    from verifier.numerics.engines import gpu

    if not gpu.can_scan(actual, expected):
        return None
    result = Scan("gpu")
    for block, summary in gpu.scan(actual, expected, limits):
        result.include(block, summary)
    result.summary.tallies[criteria.rules[0]] = Peak(result.summary.max_error, result.summary.max_used)
    return result


def _by_block(engine: Engine, pair: Pair) -> Scan:
    result, blocks = Scan(engine.name), list(ranges(0, pair.size, BLOCK))
    for block, summary in zip(blocks, in_order(engine.summarise, blocks), strict=True):
        result.include(block, summary)
    if pair.unstored:
        element, count = pair.unstored
        result.summary.add(engine.summarise(slice(element, element + 1)).repeated(count - 1))
    return result


def _by_vector(engine: Engine, tiles: list[Tile], census: Census) -> Scan:
    result, panel = Scan(engine.name, census=census), ScanTotals()
    for tile, summary in zip(tiles, in_order(engine.summarise_vectors, tiles), strict=True):
        panel.add(summary)
        if tile.ends_panel:
            counts, tallies = panel.take_vectors(census.rules)
            census.include(tile.first_vector, counts, tallies)
            result.summary.add(panel)
            panel = ScanTotals()
    return result
