"""The dtype in which a pair is judged."""

from verifier.arrays import dtypes
from verifier.arrays.values import Dense


def own_dtype(values: Dense, other: Dense) -> str:
    """Text has no dtype of its own: it goes by the other side's."""
    if not values.traits.text:
        return values.dtype
    if not other.traits.text:
        return other.dtype
    return "int64" if dtypes.is_whole(values.dtype) and dtypes.is_whole(other.dtype) else "float64"


def less_precise(*names: str) -> str | None:
    """None between whole numbers."""
    floats = [dtypes.real_part(name) for name in names if not dtypes.is_whole(name)]
    return min(floats, key=lambda name: dtypes.FLOATS[name].bits, default=None)
