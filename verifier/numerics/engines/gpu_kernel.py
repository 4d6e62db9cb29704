# mypy: disable-error-code=no-untyped-def
"""The common scan in Triton. Triton reads annotations as types of its own, so only `constexpr` is annotated.

The codes for types, scales, directions and infinities are those of `limits.py`.
"""

import triton
import triton.language as tl


@triton.jit
def _load(pointer, offsets, inside, TYPE: tl.constexpr):
    values = tl.load(pointer + offsets, mask=inside, other=0)
    if TYPE == 3:  # bfloat16 arrives as int16, which the interpreter also gets right
        values = (values.to(tl.int32) << 16).to(tl.float32, bitcast=True)
    elif TYPE == 2:
        values = values.to(tl.float32)
    return values.to(tl.float64)


@triton.jit
def _error(difference, DIRECTION: tl.constexpr):
    if DIRECTION == 0:
        error = tl.abs(difference)
    elif DIRECTION == 1:
        error = tl.maximum(difference, 0.0)
    else:
        error = tl.maximum(-difference, 0.0)
    return error


@triton.jit
def _allowed(a, e, atol, rtol, SCALE: tl.constexpr, TAKE_MAX: tl.constexpr):
    if SCALE == 0:
        relative = rtol * e
    elif SCALE == 1:
        relative = rtol * a
    else:
        relative = rtol * tl.maximum(a, e)
    return tl.maximum(relative, atol) if TAKE_MAX else relative + atol


@triton.jit
def _saturated(values, largest):
    return tl.where(tl.abs(values) == float("inf"), tl.where(values > 0, largest, -largest), values)


@triton.jit
def _raised(peak, candidates):
    return tl.max(tl.where(candidates > peak, candidates, peak))  # ignores the NaN of 0/0


@triton.jit
def scan_kernel(
    actual,
    expected,
    scalars,
    rows,
    count,
    share,
    ACTUAL_TYPE: tl.constexpr,
    EXPECTED_TYPE: tl.constexpr,
    TAKE_MAX: tl.constexpr,
    SCALE: tl.constexpr,
    DIRECTION: tl.constexpr,
    NAN_EQUAL: tl.constexpr,
    INFINITY: tl.constexpr,
    LANES: tl.constexpr,
):
    atol, rtol, largest = tl.load(scalars), tl.load(scalars + 1), tl.load(scalars + 2)
    nonzero, zero_passes = tl.zeros([LANES], tl.int32), tl.zeros([LANES], tl.int32)
    zero = tl.zeros([LANES], tl.float64)
    sum_error = zero
    mismatches, non_finite = tl.full([], 0, tl.int32), tl.full([], 0, tl.int32)
    max_error = tl.full([], 0, tl.float64)
    max_relative, max_used, max_expected = max_error, max_error, max_error
    for start in range(0, share, LANES):
        offsets = tl.program_id(0) * share + start + tl.arange(0, LANES)
        # Lanes past the end load zero on both sides, which adds nothing to any statistic.
        a = _load(actual, offsets, offsets < count, ACTUAL_TYPE)
        e = _load(expected, offsets, offsets < count, EXPECTED_TYPE)
        magnitude, error = tl.abs(e), _error(a - e, DIRECTION)
        allowed = _allowed(tl.abs(a), magnitude, atol, rtol, SCALE, TAKE_MAX)
        # An ordinary element is finite, passes, and sets no record. Of n steps, about ln(n) set each record.
        # Products take the place of quotients here, so a record that is higher only in its last bit may be missed.
        ordinary = (tl.abs(a) < float("inf")) & (magnitude <= max_expected) & (error <= max_error)
        ordinary &= (error <= max_relative * magnitude) | (magnitude == 0)
        ordinary &= error <= tl.minimum(max_used, 1.0) * allowed
        if tl.min(ordinary.to(tl.int32)) == 0:
            if INFINITY == 1:
                a, e = _saturated(a, largest), _saturated(e, largest)
            finite = (tl.abs(a) < float("inf")) & (tl.abs(e) < float("inf"))
            accepted = finite
            if NAN_EQUAL:
                accepted = accepted | ((a != a) & (e != e))
            if INFINITY == 0:
                accepted = accepted | (a == e)
            a, e = tl.where(finite, a, zero), tl.where(finite, e, zero)
            magnitude, error = tl.abs(e), _error(a - e, DIRECTION)
            allowed = _allowed(tl.abs(a), magnitude, atol, rtol, SCALE, TAKE_MAX)
            non_finite += tl.sum(tl.where(accepted, 0, 1))
            mismatches += tl.sum(tl.where(accepted & (error <= allowed), 0, 1))
            max_error = _raised(max_error, error)
            max_relative = _raised(max_relative, tl.where(magnitude > 0, error / magnitude, zero))
            max_used = _raised(max_used, error / allowed)
            max_expected = _raised(max_expected, magnitude)
        passes = magnitude <= _allowed(zero, magnitude, atol, rtol, SCALE, TAKE_MAX)
        nonzero += tl.where(magnitude > 0, 1, 0)
        zero_passes += tl.where(passes & (magnitude > 0), 1, 0)
        sum_error += error
    row = rows + tl.program_id(0) * 9
    tl.store(row, mismatches.to(tl.float64))
    tl.store(row + 1, non_finite.to(tl.float64))
    tl.store(row + 2, tl.sum(nonzero).to(tl.float64))
    tl.store(row + 3, tl.sum(zero_passes).to(tl.float64))
    tl.store(row + 4, tl.sum(sum_error))
    tl.store(row + 5, max_error)
    tl.store(row + 6, max_relative)
    tl.store(row + 7, max_used)
    tl.store(row + 8, max_expected)
