"""The sizes at which kernels tend to break."""

import bisect

from verifier.model.space import Axis

# Primes fit no tile at all. These lie between the edges below, from a part of a warp to a vocabulary.
PRIMES = (3, 5, 13, 37, 101, 211, 613, 1259, 2503, 5003, 10007, 50021)
SMALLEST_TILE = 48
SMALLEST_BLOCK = 16
MOST_PARTS = 64


def _edges(largest: int) -> list[int]:
    """Powers of two, and the tiles of one and a half times those: 48, 96, 192 and so on."""
    powers = [1 << exponent for exponent in range(largest.bit_length() + 1)]
    return powers + [3 * power for power in powers if 3 * power >= SMALLEST_TILE]


def families(axis: Axis) -> list[list[int]]:
    """The favoured indices, grouped by the kind of bug that each group finds.

    In range(1, 200) the size 129 is just past an edge and finds a dropped tail, 128 is on one and finds a
    full tile that is taken for an empty one, and 127 is just short and finds a missing mask.
    """
    if not isinstance(axis, range):
        return [list(range(len(axis)))]
    edges = _edges(max(axis[-1], 1))
    past = [bisect.bisect_right(axis, edge) for edge in edges if edge >= axis[0]]
    on = [axis.index(edge) for edge in edges if edge in axis]
    short = [bisect.bisect_left(axis, edge) - 1 for edge in edges if edge <= axis[-1]]
    # With `multiple_of`, a prime number of multiples does the same job.
    odd = [axis.index(prime * axis.step) for prime in (0, 1, *PRIMES) if prime * axis.step in axis]
    groups = (past, on, short, [*odd, 0, len(axis) - 1])
    return [kept for group in groups if (kept := sorted({index for index in group if 0 <= index < len(axis)}))]


def favoured(axis: Axis) -> list[int]:
    return sorted({index for family in families(axis) for index in family})


def is_by_a_block(axis: Axis, index: int) -> bool:
    """Whether it is on or beside a power of two that kernels use as a block, which is where most of them break."""
    if not isinstance(axis, range):
        return False
    near = range(axis[index] - axis.step, axis[index] + axis.step + 1)
    return near[-1] >= SMALLEST_BLOCK and 1 << (near[-1].bit_length() - 1) in near


def fractions(axis: Axis, index: int) -> list[int]:
    """The indices of a half of that size, a third and so on, from the smallest."""
    if not isinstance(axis, range) or (size := axis[index]) <= 0:
        return []
    return [
        axis.index(size // parts) for parts in range(MOST_PARTS, 1, -1) if not size % parts and size // parts in axis
    ]
