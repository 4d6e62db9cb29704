"""How often a planted fault gets its own finding, and how often a finding is wrong.

Each trial draws a shape, a dtype, a distribution and a fault, and adds rounding noise. Usage: diagnosis.py [SEED]
Tune thresholds on seed 0 only. The default seed, which CI runs, is kept for measuring.
Exits 1 below 95% hits, or at 1% false claims.
"""

import sys
from collections import Counter

import ml_dtypes
import numpy as np

import verifier
from verifier.arrays.values import InMemory, Series

TRIALS = 150  # for each fault
HELD_OUT_SEED = 2
DTYPES = {"float64": 1e-9, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}  # with the tolerance for each


def along(array, axis, where):
    return array[(slice(None),) * axis + (where,)]


def spoil(region, rng):
    """Zeros, other values, or the right ones far out."""
    region[...] = [0 * region, rng.normal(0, 3, region.shape), 3 * region + 1][rng.integers(3)]


def tail(e, rng):
    axis = rng.integers(e.ndim)
    spoil(along(e, axis, slice(-rng.integers(1, max(e.shape[axis] // 3, 2)) - (e.ndim == 1), None)), rng)


def slice_(e, rng):
    axis = rng.integers(e.ndim)
    at = rng.integers(e.shape[axis] - 1)
    spoil(along(e, axis, slice(at, at + 1)), rng)


def block(e, rng):
    for axis in rng.permutation(e.ndim)[:2]:
        length = rng.integers(3, e.shape[axis] // 2 + 1) + 4 * (e.ndim == 1)
        start = rng.integers(e.shape[axis] - length - 2)
        e = along(e, axis, slice(start, start + length))
    spoil(e, rng)


def slices(e, rng):
    """Two to four, none beside another, and not evenly spaced."""
    axis = np.argmax(e.shape)
    while True:
        chosen = np.sort(rng.choice(e.shape[axis], rng.integers(2, 5), replace=False))
        if np.diff(chosen).min() > 1 and (len(chosen) == 2 or np.gcd.reduce(np.diff(chosen)) == 1):
            break
    for at in chosen:
        spoil(along(e, axis, slice(at, at + 1)), rng)


def blocks(e, rng):
    """Two to four of the tiles that a chessboard has in one colour."""
    grid = [(row, column) for row in range(4) for column in range(4) if (row + column) % 2]
    i, j = rng.permutation(e.ndim)[:2]
    height, width = e.shape[i] // 4, e.shape[j] // 4
    for row, column in rng.choice(grid, rng.integers(2, 5), replace=False):
        rows = along(e, i, slice(row * height, (row + 1) * height))
        spoil(along(rows, j, slice(column * width, (column + 1) * width)), rng)


def periodic(e, rng):
    axis = np.argmax(e.shape)
    period = rng.integers(2, min(e.shape[axis] // 4, 32) + 1)
    spoil(along(e, axis, slice(rng.integers(period), None, period)), rng)


def transposed(e, rng):
    return e.swapaxes(*rng.permutation(e.ndim)[:2]).reshape(e.shape)


def shifted(e, rng):
    axis, by = rng.integers(e.ndim), rng.choice([-3, -2, -1, 1, 2, 3])
    moved = np.roll(e, by, axis)
    along(moved, axis, slice(by) if by > 0 else slice(by, None))[...] *= rng.integers(2)
    return moved


def permuted(e, rng):
    """Every value, the indices of one axis, each vector on its own, or a reversal."""
    axis, way = rng.integers(e.ndim), rng.integers(4)
    if way == 0:
        return rng.permutation(e.ravel()).reshape(e.shape)
    if way == 1:
        return rng.permutation(e, axis)
    return rng.permuted(e, axis=axis) if way == 2 else np.flip(e, axis)


def for_each_vector(e, rng, low, high):
    shape = list(e.shape)
    shape[rng.integers(e.ndim)] = 1
    return rng.uniform(low, high, shape)


def normalisation(e, rng):
    return e * for_each_vector(e, rng, *[(0.5, 0.9), (0.7, 1.4), (2, 50), (0.01, 0.3)][rng.integers(4)])


def by_value(e, rng):
    """A wrong slope, a clamp, a branch for large or for small values, or a wrong value at zero."""
    way, limit = rng.integers(4), np.quantile(e[e > 0], rng.uniform(0.4, 0.8))
    if way == 0 and e.min() < 0:
        return np.where(e < 0, e * rng.choice([0, 0.1, 10, -1]), e)
    if way == 0 and e.min() == 0:
        return np.where(e == 0, rng.normal(0, 1, e.shape), e)
    if way == 1:
        return np.clip(e, -limit, limit)
    return np.where((e > limit) if way == 2 else (np.abs(e) < limit), e + rng.normal(0, 3, e.shape), e)


def triangle(e, rng):
    """As a causal mask that is left out."""
    rows, columns = e.shape[-2:]
    return e + rng.normal(0, 3, e.shape) * (np.arange(columns) / columns > np.arange(rows)[:, None] / rows)


def non_finite(e, rng):
    e.flat[rng.integers(e.size, size=rng.integers(1, 6))] = rng.choice([np.nan, np.inf, -np.inf])


def scattered(e, rng):
    e.flat[rng.choice(e.size, rng.integers(1, e.size // rng.choice([2, 10, 50]) + 2), replace=False)] += 20


def curve(first, last):
    def plant(e, rng):
        start = rng.integers(2, e.size - 12)
        stop = None if last is None else start + rng.integers(first, last)
        e[start:stop] *= 1 + rng.choice([-1, 1]) * rng.uniform(0.03, 0.4, e[start:stop].shape)

    return plant


# Each changes its array in place or returns another. A name in brackets has no cause to be named.
FAULTS = {
    "tail": tail,
    "slice": slice_,
    "slice: several": slices,
    "block": block,
    "block: several": blocks,
    "periodic": periodic,
    "transposed": transposed,
    "shifted": shifted,
    "permuted": permuted,
    "scaled": lambda e, rng: e * rng.choice([-1, 0.125, 0.5, 2**0.5, 2, 1.2, 64]),
    "offset": lambda e, rng: e + rng.choice([-1, 1]) * rng.uniform(0.5, 4),
    "normalisation": normalisation,
    "by_value": by_value,
    "zeros": lambda e, rng: 0 * e,
    "non_finite": non_finite,
    "precision": lambda e, rng: e.astype([np.float16, ml_dtypes.bfloat16][rng.integers(2)]).astype(float),
    "drift": curve(1, None),
    "spike": curve(1, 5),
    "(redrawn)": lambda e, rng: rng.choice(e.ravel(), e.shape),
    "(relative noise)": lambda e, rng: e * (1 + rng.normal(0, rng.choice([1e-5, 4e-3, 3e-2, 0.3]), e.shape)),
    "(faint noise)": lambda e, rng: e + rng.normal(0, rng.choice([1e-5, 4e-3, 3e-2]), e.shape),
    "(vector offsets)": lambda e, rng: e + for_each_vector(e, rng, -3, 3),
    "(triangle)": triangle,
    "(noise)": lambda e, rng: e + rng.normal(0, rng.choice([0.2, 1, 5]), e.shape),
    "(scattered)": scattered,
    "(noisy curve)": lambda e, rng: e * (1 + rng.normal(0, rng.choice([0.02, 0.05, 0.2]), e.shape)),
}
NEED_TWO_AXES = ("slice", "slice: several", "block: several", "transposed", "normalisation")
NEED_TWO_AXES += ("(vector offsets)", "(triangle)")


def trial(name, rng):
    if name in ("drift", "spike", "(noisy curve)"):
        steps = np.arange(1, rng.integers(30, 400))
        expected = 10 / steps**0.3 * (1 + 0.02 * rng.standard_normal(steps.shape))
        actual = expected * (1 + 0.002 * rng.standard_normal(steps.shape))
        actual = actual if (returned := FAULTS[name](actual, rng)) is None else returned
        return verifier.compare(Series(steps, InMemory(actual)), Series(steps, InMemory(expected)), percent=1)
    axes = rng.integers(2 if name in NEED_TWO_AXES else 1, 5)
    shape = rng.integers(12, [0, 5000, 200, 40, 18][axes], axes) + 100 * (axes == 1)
    dtype = rng.choice(list(DTYPES)[: 2 if name == "precision" else 4])
    normal = rng.standard_normal(shape)
    expected = [normal, rng.uniform(0.5, 4, shape), np.maximum(normal, 0), np.exp(normal / 2)][rng.integers(4)]
    actual = expected * (1 + 0.05 * DTYPES[dtype] * rng.standard_normal(shape))
    actual = actual if (returned := FAULTS[name](actual, rng)) is None else returned
    return verifier.compare(actual.astype(dtype), expected, rtol=DTYPES[dtype], atol=DTYPES[dtype])


def main(seed):
    totals = Counter()
    print(f"{'fault':<18}{'failures':>10}{'hits':>8}{'false claims':>14}")
    for number, name in enumerate(FAULTS):
        results = (trial(name, np.random.default_rng([seed, number, i])) for i in range(TRIALS))
        claims = [{f.kind for f in result.findings if f.level == "cause"} for result in results if not result.passed]
        cause = name.partition(":")[0]
        hits, false = sum(cause in kinds for kinds in claims), sum(bool(kinds - {cause}) for kinds in claims)
        totals.update(failures=len(claims), planted=len(claims) * name[0].isalpha(), hits=hits, false=false)
        print(f"{name:<18}{len(claims):>10}{hits if name[0].isalpha() else '':>8}{false:>14}")
    hit_rate, false_rate = totals["hits"] / totals["planted"], totals["false"] / totals["failures"]
    print(f"\nhits: {hit_rate:.2%} of {totals['planted']:,}; false claims: {false_rate:.2%} of {totals['failures']:,}")
    return int(hit_rate < 0.95 or false_rate >= 0.01)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else HELD_OUT_SEED))
