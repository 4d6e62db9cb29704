"""Widening to float64, and rounding from it in one step."""

import numpy as np

from verifier.arrays import dtypes
from verifier.model.errors import VerifierError


def widen(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a signalling NaN is still just a NaN
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def step_exponent(values: np.ndarray, dtype: str) -> np.ndarray:
    """log2 of the distance between neighbouring values of `dtype`, at each value."""
    form = dtypes.FLOATS[dtype]
    return np.frexp(np.maximum(np.abs(values), 2.0**form.min_exponent))[1] - form.bits


def _cast(values: np.ndarray, dtype: str) -> np.ndarray | None:
    """The processor rounds float64 to float32 as `round_to` would, and far sooner. None where it may not serve."""
    if dtype != "float32" or values.dtype != np.float64:
        return None
    with np.errstate(all="ignore"):
        narrow = np.asarray(values).astype(np.float32)
    return narrow if np.isfinite(narrow).all() else None


def round_to(values: np.ndarray, dtype: str) -> np.ndarray:
    """Round float64 to the precision of `dtype`, ties to even. A finite value stays finite, however large."""
    dtype = dtypes.real_part(dtype)
    if dtype == "float64":
        return values
    if values.dtype.kind == "c":
        return round_to(np.ascontiguousarray(values).view(np.float64), dtype).view(np.complex128).reshape(values.shape)
    if (narrow := _cast(values, dtype)) is not None:
        return widen(narrow)
    with np.errstate(all="ignore"):
        exponent = step_exponent(values, dtype)
        rounded = np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
    return np.where(np.isfinite(rounded), rounded, values)


def store(values: np.ndarray, dtype: str) -> np.ndarray:
    """Round numbers to `dtype`. One that does not fit is an error, not a wrap or an infinity."""
    target = dtypes.to_numpy(dtype)
    if dtype == "bool":
        return values != 0
    if (narrow := _cast(values, dtype)) is not None:
        return narrow
    if dtype in dtypes.INTEGERS:
        rounded = np.rint(values) if values.dtype.kind == "f" else values
        limits = np.iinfo(target)
        beyond = ~((rounded >= limits.min) & (rounded < limits.max + 1))
    else:
        rounded = round_to(widen(values), dtype)
        beyond = np.isfinite(rounded) & (np.abs(rounded) > dtypes.FLOATS[dtypes.real_part(dtype)].largest)
        if dtype == "float8_e8m0fnu":
            beyond |= rounded <= 0
    if beyond.any():
        raise VerifierError(f"{values[beyond].flat[0]} does not fit in {dtype}. Use a wider `dtype`.")
    return np.asarray(rounded).astype(target)
