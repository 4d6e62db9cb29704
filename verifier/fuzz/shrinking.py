"""From a failing point to the simplest one that fails in the same way."""

import itertools
from collections.abc import Callable

from verifier.fuzz import sizes
from verifier.model.space import Point, Space

Fails = Callable[[Point], bool | None]  # None for a point that could not be tried, as where `when` is false
NEIGHBOURS = 64  # how far to look past such a point for one that can


def _with(point: Point, axis: int, index: int) -> Point:
    return (*point[:axis], index, *point[axis + 1 :])


def _lowered(point: Point, axis: int, favoured: list[int], fails: Fails) -> Point:
    """Failures are seldom monotonic in a size, so the favoured sizes go first, and bisection only fills one gap.

    A kernel that breaks above 300 passes at 257 and fails at 383, and bisecting those gives 301. One that
    breaks at multiples of 512 fails first at 512; plain bisection from 4,096 would get no lower than 2,048.
    """
    passing, failing = -1, point[axis]
    for index in favoured:
        if index >= failing:
            break
        outcome = fails(_with(point, axis, index))
        if outcome:
            failing = index
        elif outcome is not None:
            passing = index
    while failing - passing > 1:
        middle = (passing + failing) // 2
        # Under `when: n % 8 == 0` most midpoints cannot be tried, and the next one that can stands in.
        nearby = range(middle, min(failing, middle + NEIGHBOURS))
        tried = next((index for index in nearby if fails(_with(point, axis, index)) is not None), None)
        if tried is not None and fails(_with(point, axis, tried)):
            failing = tried
        else:
            passing = middle if tried is None else tried
    return _with(point, axis, failing)


def _divided(point: Point, space: Space, fails: Fails) -> Point:
    """A kernel that breaks at 2,500 and at no favoured size may break at every multiple of 100."""
    for axis, values in enumerate(space.values()):
        for index in sizes.fractions(values, point[axis]):
            if fails(_with(point, axis, index)):
                return _with(point, axis, index)
    return point


def _lowered_together(point: Point, space: Space, fails: Fails) -> Point:
    """Two equal sizes may have to stay equal, for `when: m == n` or for a bug of square matrices."""
    axes = list(space.values())
    for first, second in itertools.combinations(range(len(axes)), 2):
        one, other = axes[first], axes[second]
        if not (isinstance(one, range) and isinstance(other, range) and one[point[first]] == other[point[second]]):
            continue
        for index in sizes.favoured(one):
            if index < point[first] and one[index] in other:
                candidate = _with(_with(point, first, index), second, other.index(one[index]))
                if fails(candidate):
                    return candidate
    return point


def shrink(point: Point, space: Space, fails: Fails) -> Point:
    """Each step lowers an index, so this ends. `fails` is asked about a point many times, and should remember."""
    favoured = [sizes.favoured(axis) for axis in space.values()]
    while True:
        before = point
        for axis in range(len(point)):
            point = _lowered(point, axis, favoured[axis], fails)
        for step in (_lowered_together, _divided):
            point = step(point, space, fails) if point == before else point
        if point == before:
            return point
