"""The dtype table. Dtypes are plain names; NumPy and ml_dtypes are imported only to store values."""

from functools import cache
from typing import Any, NamedTuple

from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean


class FloatFormat(NamedTuple):
    bits: int  # of the significand, the hidden one included
    min_exponent: int  # the smallest normal number is 2**min_exponent
    largest: float

    @property
    def eps(self) -> float:
        return 2.0 ** (1 - self.bits)


FLOATS = {
    "float64": FloatFormat(53, -1022, 1.7976931348623157e308),
    "float32": FloatFormat(24, -126, 3.4028234663852886e38),
    "float16": FloatFormat(11, -14, 65504.0),
    "bfloat16": FloatFormat(8, -126, 3.3895313892515355e38),
    "float8_e4m3fn": FloatFormat(4, -6, 448.0),
    "float8_e5m2": FloatFormat(3, -14, 57344.0),
    "float8_e4m3fnuz": FloatFormat(4, -7, 240.0),
    "float8_e5m2fnuz": FloatFormat(3, -15, 57344.0),
    "float8_e8m0fnu": FloatFormat(1, -127, 2.0**127),  # a block's scale: a power of two, with no sign and no zero
}
COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
NOT_IN_NUMPY = tuple(name for name in FLOATS if name == "bfloat16" or name.startswith("float8"))
NAMES = (*FLOATS, *INTEGERS, "bool", *COMPLEX_PARTS)


def is_whole(dtype: str) -> bool:
    return dtype in INTEGERS or dtype == "bool"


def real_part(dtype: str) -> str:
    return COMPLEX_PARTS.get(dtype, dtype)


def checked(name: str) -> str:
    if name not in NAMES:
        raise VerifierError(f"`{name}` is not a supported dtype.{did_you_mean(name, NAMES)}")
    return name


@cache
def to_numpy(name: str) -> Any:
    import numpy as np

    if checked(name) in NOT_IN_NUMPY:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


@cache
def from_numpy(dtype: Any) -> str:
    if dtype.name not in NAMES:
        what = {"U": "text", "S": "text", "O": "Python objects"}.get(dtype.kind, f"dtype {dtype}")
        raise VerifierError(f"the array holds {what}, not numbers of a supported dtype.")
    return str(dtype.name)
