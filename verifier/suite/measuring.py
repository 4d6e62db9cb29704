"""How much of its tolerance a comparison used, and whether it could have failed.

A `Comparison` takes longer to set up than the suite's own call takes to run, so the few reductions that are needed
stand here.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from verifier.suite.calls import WatchedCall
from verifier.suite.operands import Operands, operands_of, unobserved
from verifier.suite.tally import AppliedTolerance, Blindness, PairReading

BLOCK, GPU_BLOCK = 1 << 15, 1 << 24  # elements; the first keeps the temporaries in the cache
# What float64 leaves of a sum that should cancel. Two such residues, which differ, are a comparison with zero.
RESIDUE = 1e-13
_TINIEST = {4: 1.5e-45, 8: 5e-324}  # by a magnitude's size; it makes 0 / 0 a share of 0


def _working_dtype(a: np.ndarray, e: np.ndarray) -> np.dtype:
    is_whole = a.dtype.kind in "biu" or e.dtype.kind in "biu"
    return np.result_type(a.dtype, e.dtype, np.float64 if is_whole else np.float32)


def _gpu_blocks(a: Any, e: Any) -> Iterator[tuple[Any, Any]]:
    import torch

    dtypes = (x.dtype if x.is_complex() or x.is_floating_point() else torch.float64 for x in (a, e))
    dtype = torch.promote_types(*(one if one.itemsize >= 4 else torch.float32 for one in dtypes))
    for x, y in zip(*(side.reshape(-1).split(GPU_BLOCK) for side in torch.broadcast_tensors(a, e)), strict=True):
        yield x.to(dtype), y.to(dtype)


def _blocks(a: Any, e: Any) -> Iterable[tuple[Any, Any]]:
    """Flat, of one length and one floating dtype."""
    if not isinstance(a, np.ndarray):
        return _gpu_blocks(a, e)
    if a.size <= BLOCK and a.shape == e.shape and a.dtype == e.dtype and a.dtype.char in "fdFD":
        return ((a.ravel(), e.ravel()),)
    dtype = _working_dtype(a, e)
    return np.nditer([a, e], ["buffered", "external_loop"], op_dtypes=[dtype, dtype], buffersize=BLOCK)  # type: ignore[return-value]


def _largest(values: Any) -> float:
    """NaN if there is one. On a few values `argmax` takes a fifth of the time of `max`."""
    return float(values[values.argmax()] if type(values) is np.ndarray else values.max())


def _scan(operands: Operands, reading: PairReading) -> tuple[int, int]:
    """Fills in the reading from the finite values. It returns how many are not finite, and how many are NaN."""
    rtol, atol = operands.limits[:2]
    non_finite = nans = 0
    for a, e in _blocks(operands.actual, operands.expected):
        errors, sizes = abs(a - e), abs(e)
        error = _largest(errors)
        if not math.isfinite(error):
            finite = errors < math.inf
            nans += int((e != e).sum())
            errors, sizes = errors[finite], sizes[finite]
            non_finite += len(e) - len(errors)
            if not len(errors):
                continue
            error = _largest(errors)
        reading.largest = max(reading.largest, _largest(sizes))
        if error:
            sizes *= rtol
            sizes += atol or _TINIEST.get(sizes.itemsize, 5e-324)
            errors /= sizes
            reading.used, reading.error = max(reading.used, _largest(errors)), max(reading.error, error)
    return non_finite, nans


def _zeros_would_pass(operands: Operands, reading: PairReading) -> None:
    rtol, atol, _, dtype = operands.limits
    largest = reading.largest
    if not 0 < largest <= atol + rtol * largest:
        return
    if largest <= RESIDUE and reading.error >= largest / 10 and dtype in ("float64", "complex128"):
        return
    reading.blindness, reading.may_be_meant = Blindness.ZEROS, not operands.actual.any()
    reading.detail = f"expected is at most {largest:.2g} in size, where {atol + rtol * largest:.2g} is allowed"


def _read(operands: Operands) -> PairReading:
    a, e = operands.actual, operands.expected
    shape = a.shape if a.shape == e.shape else np.broadcast_shapes(a.shape, e.shape)
    reading = PairReading(operands.limits, math.prod(shape))
    if not reading.compared:
        if not (operands.is_typed_out and a.shape == e.shape):
            reading.blindness, reading.detail = Blindness.NOTHING, f"the shapes are {[*a.shape]} and {[*e.shape]}"
            reading.may_be_meant = a.shape == e.shape
        return reading
    if operands.is_same_memory:
        reading.blindness, reading.may_be_meant = Blindness.SAME_MEMORY, True
        return reading
    non_finite, nans = _scan(operands, reading)
    if shape is not a.shape and reading.compared > max(math.prod(a.shape), math.prod(e.shape)):
        reading.blindness, reading.detail = Blindness.TABLE, f"{[*a.shape]} and {[*e.shape]} became {[*shape]}"
    elif nans == reading.compared:
        if a.shape == e.shape and not operands.is_typed_out:  # or the one NaN was written on purpose
            reading.blindness, reading.may_be_meant = Blindness.ONLY_NAN, True
    elif not non_finite:
        _zeros_would_pass(operands, reading)
    return reading


@np.errstate(all="ignore")
def _readings(call: WatchedCall) -> list[PairReading]:
    if readings := [_read(operands) for operands in operands_of(call)]:
        return readings
    return [
        PairReading(
            AppliedTolerance(0, 0, None, ""), blindness=Blindness.NOTHING, detail="both sides are None, or empty"
        )
    ]


def readings_of(call: WatchedCall) -> list[PairReading]:
    """Of a call that held. There is at least one."""
    return unobserved(_readings, call)
