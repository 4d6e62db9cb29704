"""`ramp`: element j is `ramp + j*increment`, made a block at a time."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from verifier.arrays.rounding import store
from verifier.arrays.values import Computed, InMemory, Value
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import as_list
from verifier.sources.context import Context

KEPT_IN_MEMORY = 1 << 16


def _exact(start: Fraction, increment: Fraction, positions: np.ndarray, size: int) -> np.ndarray:
    """Whole numbers as they are, and others rounded once, to float64."""
    scale = math.lcm(start.denominator, increment.denominator)
    first, step = (number.numerator * (scale // number.denominator) for number in (start, increment))
    reach = abs(first) + abs(step) * max(size - 1, 1)
    if scale == 1 and reach < 2**63:
        return first + positions * step
    if max(reach, scale) < 2**53:
        return (first + positions * step) / scale
    numerators = [first + j * step for j in positions.tolist()]
    if scale == 1 and min(first, first + step * (size - 1)) >= 0 and max(first, first + step * (size - 1)) < 2**64:
        return np.array(numerators, np.uint64)
    return np.array([numerator / scale for numerator in numerators])


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    shape, dtype = tuple(as_list(options["shape"])), options.get("dtype", "float32")
    given, size = (options["ramp"], options.get("increment", 1)), math.prod(shape)
    if not all(map(math.isfinite, given)) or size >= 2**63:
        raise VerifierError("`ramp` and `increment` must be finite, and `shape` must have fewer than 2**63 elements.")
    start, increment = (Fraction(n if isinstance(n, int) else repr(n)) for n in given)  # 0.1 means a tenth
    ramp = Computed(shape, dtype, lambda positions: store(_exact(start, increment, positions, size), dtype))
    if size <= KEPT_IN_MEMORY:
        return InMemory(ramp.whole())
    ramp.take(np.array([0, size - 1]))  # fails now if an end does not fit the dtype
    return ramp
