"""Which points of a space to try, and in what order."""

import itertools
import math
import random
from collections.abc import Callable, Iterator

from verifier.model.space import Axis, Point, Space
from verifier.search import sizes

DRAWS_PER_EXAMPLE = 200  # before giving up on a `when` that seldom holds
LISTED_WHOLE = 20_000  # a space this small is gone through, so that even its one valid point is found
ORDINARY_EVERY = 6  # one size in this many is any size, for the bugs that sit at no edge


def _corners(axes: list[Axis], rng: random.Random) -> Iterator[Point]:
    """The smallest and the largest, and then the other corners in a seeded order."""
    for bits in itertools.chain((0, -1), _corner_numbers(len(axes), rng)):
        yield tuple(len(axis) - 1 if bits >> i & 1 else 0 for i, axis in enumerate(axes))


def _corner_numbers(dimensions: int, rng: random.Random) -> list[int]:
    count = 1 << min(dimensions, 30)
    return rng.sample(range(count), min(count, 1000))


def _deck(indices: list[int], rng: random.Random) -> Iterator[int]:
    """Each once before any repeats."""
    while True:
        yield from rng.sample(indices, len(indices))


def _indices(axis: Axis, rng: random.Random) -> Iterator[int]:
    decks = [_deck(family, rng) for family in sizes.families(axis)]
    for turn, family in enumerate(_deck(list(range(len(decks))), rng), rng.randrange(ORDINARY_EVERY)):
        is_ordinary = isinstance(axis, range) and turn % ORDINARY_EVERY == 0
        yield rng.randrange(len(axis)) if is_ordinary else next(decks[family])


def _candidates(axes: list[Axis], count: int, rng: random.Random) -> Iterator[Point]:
    # Corners grow as 2^n, and must leave most of the examples for the sizes between them.
    yield from itertools.islice(dict.fromkeys(_corners(axes, rng)), max(2, count // 3))
    yield from itertools.islice(zip(*(_indices(axis, rng) for axis in axes), strict=True), count * DRAWS_PER_EXAMPLE)
    if math.prod(map(len, axes)) <= LISTED_WHOLE:
        yield from itertools.product(*(range(len(axis)) for axis in axes))


def draw(space: Space, count: int, seed: int, allowed: Callable[[Point], bool]) -> list[Point]:
    """Up to `count` different points. The same arguments give the same points."""
    axes = list(space.values())
    size = math.prod(map(len, axes))
    seen: set[Point] = set()
    chosen: list[Point] = []
    for point in _candidates(axes, count, random.Random(seed)):
        if point not in seen and allowed(point):
            chosen.append(point)
        seen.add(point)
        if len(chosen) == count or len(seen) == size:
            break
    return chosen
