"""scan.h, as Python sees it."""

from ctypes import Structure, c_double, c_int, c_longlong
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen

if TYPE_CHECKING:  # a suite's audit loads the library, and has no time for the rest of the package
    from verifier.numerics.block import Fold

INTERFACE = 5
# The positions in these tuples are the codes of scan.h. Every dtype of one byte comes after them, as BYTE.
TYPES = ("float64", "float32", "float16", "bfloat16", "int16", "uint16", "int32", "uint32", "int64", "uint64")
SCALES = ("expected", "actual", "larger", "benchdnn")
INSTRUCTION_SETS = ("portable", "avx2", "avx512")


def _fields(kind: type, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ScanFormat(Structure):
    """`Format` in scan.h."""

    _fields_ = _fields(c_int, "bits min_exponent")

    @classmethod
    def of(cls, dtype: str | None) -> "ScanFormat":
        return cls(dtypes.FLOATS[dtype].bits, dtypes.FLOATS[dtype].min_exponent) if dtype else cls()


class ScanPlan(Structure):
    """`Plan` in scan.h."""

    _fields_ = (
        *_fields(c_int, "direction nan_equal infinity"),
        *_fields(c_double, "largest"),
        *_fields(ScanFormat, "round_actual round_expected"),
        *_fields(c_int, "has_bounds"),
        *_fields(c_double, "low high"),
        *_fields(c_int, "has_band take_max scale"),
        *_fields(c_double, "atol rtol"),
        *_fields(c_int, "has_ulps"),
        *_fields(ScanFormat, "ulp_format"),
        *_fields(c_double, "ulps"),
        *_fields(c_int, "has_sums has_softmax top_k"),
    )


class Totals(Structure):
    _fields_ = (
        *_fields(c_longlong, "compared mismatches non_finite nonzero zero_passes"),
        *_fields(c_double, "sum_error max_error max_relative max_used max_expected max_ulps"),
        *_fields(c_int, "declined"),
    )


ROW = np.dtype(
    [
        *_fields(float, "live wrong"),
        ("magnitudes", float, (3, 3)),  # of error, actual and expected: the peak, the total and the squares
        ("products", float),
        ("softmaxes", float, 5),
    ]
)


@dataclass(frozen=True)
class Found:
    totals: Totals
    rows: np.ndarray  # of ROW
    leaders: np.ndarray  # [3, rows, top_k]

    @property
    def peaks(self) -> np.ndarray:
        """Of each row's error, actual and expected."""
        return self.rows["magnitudes"][:, :, 0].T


@dataclass(frozen=True)
class ScanLibrary:
    module: Any
    instruction_set: str

    def scan(self, plan: ScanPlan, actual: np.ndarray, expected: np.ndarray, mask: np.ndarray | None) -> Found:
        """Of contiguous matrices of one shape."""
        count, length = actual.shape
        totals, rows, leaders = Totals(), np.empty(count, ROW), np.empty((count, 3, plan.top_k))
        sides = [(side.view(np.uint8), *_coding(side.dtype)) for side in (actual, expected)]
        which = INSTRUCTION_SETS.index(self.instruction_set)
        self.module.scan(plan, *sides, mask, count, length, totals, rows, leaders, which)
        return Found(totals, rows, leaders.swapaxes(0, 1))

    def vectors_of(self, flat: np.ndarray, fold: "Fold", stride: int) -> np.ndarray:
        """A matrix with one vector in each row. In `flat`, the elements of a vector are `stride` apart."""
        flat = np.ascontiguousarray(flat)
        if stride == 1:
            return flat.reshape(-1, fold[1])
        rows = np.empty((fold[0] * fold[2], fold[1]), flat.dtype)
        self.module.transpose(flat.view(np.uint8), stride, rows.view(np.uint8), fold, flat.itemsize)
        return rows


@cache
def _coding(storage: np.dtype) -> tuple[int, np.ndarray | None]:
    if storage.itemsize > 1:
        return TYPES.index(dtypes.from_numpy(storage)), None
    every_byte = np.arange(256, dtype=np.uint8)
    return len(TYPES), widen(every_byte != 0 if storage.kind == "b" else every_byte.view(storage))


@cache
def library(at_most: str = INSTRUCTION_SETS[-1]) -> ScanLibrary | None:
    """None where the package was installed with no compiler, or its build is older than these sources."""
    try:
        module = import_module("verifier.numerics.engines._scan")
    except ImportError:
        return None
    if getattr(module, "INTERFACE", None) != INTERFACE:
        return None
    return ScanLibrary(module, INSTRUCTION_SETS[min(module.WIDEST, INSTRUCTION_SETS.index(at_most))])
