"""Which points of a space to try, and in what order."""

import itertools
import math
import random
from collections.abc import Callable, Iterator

from verifier.fuzz import sizes
from verifier.model.space import Axis, Point, Space

DRAWS_PER_EXAMPLE = 200  # before giving up on a `when` that seldom holds
LISTED_WHOLE = 20_000  # a space this small is gone through, so that even its one valid point is found
SQUARE_EVERY = 10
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


def _by_priority(axis: Axis, family: list[int], rng: random.Random) -> Iterator[int]:
    """There are more favoured sizes than examples. The largest tile is a multiple of the rest, and stands for them."""
    shuffled = rng.sample(family, len(family))
    largest = max((index for index in family if not sizes.is_by_a_block(axis, index)), default=None)
    yield from sorted(shuffled, key=lambda index: (index != largest, not sizes.is_by_a_block(axis, index)))
    yield from _deck(family, rng)


def _indices(axis: Axis, rng: random.Random) -> Iterator[int]:
    decks = [_by_priority(axis, family, rng) for family in sizes.families(axis)]
    turns = [*range(len(decks)), *range(len(decks) - 1)]  # the last family, the primes, comes half as often
    for turn, family in enumerate(_deck(turns, rng), rng.randrange(ORDINARY_EVERY)):
        is_ordinary = isinstance(axis, range) and turn % ORDINARY_EVERY == 0
        yield rng.randrange(len(axis)) if is_ordinary else next(decks[family])


def _squared(axes: list[Axis], point: Point, rng: random.Random) -> Point:
    """With one size in another's place, if it fits there. Some bugs show only where two sizes are equal."""
    ranges = [(number, axis) for number, axis in enumerate(axes) if isinstance(axis, range)]
    for (source, given), (target, taking) in rng.sample(pairs := list(itertools.permutations(ranges, 2)), len(pairs)):
        if (size := given[point[source]]) > 1 and size in taking:
            return (*point[:target], taking.index(size), *point[target + 1 :])
    return point


def _candidates(axes: list[Axis], count: int, rng: random.Random) -> Iterator[Point]:
    # Corners grow as 2^n, and must leave most of the examples for the sizes between them.
    yield from itertools.islice(dict.fromkeys(_corners(axes, rng)), max(2, count // 3))
    favoured = zip(*(_indices(axis, rng) for axis in axes), strict=True)
    for turn, point in enumerate(itertools.islice(favoured, count * DRAWS_PER_EXAMPLE), 1):
        yield point
        if turn % SQUARE_EVERY == 0:
            yield _squared(axes, point, rng)
    if math.prod(map(len, axes)) <= LISTED_WHOLE:
        yield from itertools.product(*(range(len(axis)) for axis in axes))
    else:  # for a `when` that no favoured size meets
        yield from (tuple(rng.randrange(len(axis)) for axis in axes) for _ in range(LISTED_WHOLE))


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
