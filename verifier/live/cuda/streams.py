"""The stream check: a result must not change when the stream that the call was given is held back."""

import math
from collections.abc import Callable

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense, Value, entries_of, stored_values
from verifier.live import bits
from verifier.model.findings import Finding, Kind, Level

NOISE_FACTOR = 16
LEAST_SHARE, LEAST_STEPS = 1e-4, 4  # of the largest value, and of the dtype's steps there


def _distance(first: Dense, other: Dense | None) -> float:
    """The largest difference, as a share of the first's largest value. A new NaN or shape is infinitely far."""
    if other is None or first.shape != other.shape:
        return math.inf
    a, b = (widen(values.whole()) * 1.0 for values in (first, other))
    finite = np.isfinite(a)
    if not np.array_equal(finite, np.isfinite(b)):
        return math.inf
    largest, difference = (float(np.abs(x).max(initial=0)) for x in (a[finite], a[finite] - b[finite]))
    return difference / largest if largest else math.inf if difference else 0.0


def _distances(first: Value | None, other: Value | None) -> dict[str, float]:
    """By entry, leaving out those that another order of additions explains."""
    if not bits.difference(first, other):  # the usual case, which copies nothing from the GPU
        return {}
    others = {name: stored_values(entry) for name, entry in entries_of(other)}
    found = {}
    for name, entry in entries_of(first):
        values = stored_values(entry)
        part = dtypes.real_part(values.dtype)
        rounding = 0.0 if dtypes.is_whole(part) else max(LEAST_SHARE, LEAST_STEPS * dtypes.FLOATS[part].eps)
        if (distance := _distance(values, others.get(name))) > rounding:
            found[name] = distance
    return found


def check(first: Value | None, call: Callable[[bool], Value | None], in_group: bool) -> Finding | None:
    """`call(delayed)` makes the first call again.

    A sum by atomics moves by 1e-7 from call to call, delayed or not. One on the wrong stream moves by 1 when delayed.
    """
    delayed = _distances(first, call(True))
    # Ranks must all make the same number of calls.
    noise = _distances(first, call(False)) if delayed or in_group else {}
    changed = [name for name, distance in delayed.items() if distance > NOISE_FACTOR * noise.get(name, 0.0)]
    if not changed:
        return None
    what = f"`{changed[0]}`" if changed[0] else "the result"
    text = (
        f"{what} changed when the call's stream was held back, so some of its work runs on another stream and does "
        "not wait. Launch on the stream that the call is given, or order the two with an event."
    )
    return Finding(Kind.STREAM, text, Level.FAILURE)
