# mypy: disable-error-code=no-untyped-def
"""The common scan in Triton. Triton reads annotations as types of its own, so only `constexpr` is annotated.

The codes for types, scales, directions and infinities are those of `engines/__init__.py`.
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
def _larger(candidate, peak):
    return tl.where(candidate > peak, candidate, peak)  # ignores the NaN of 0/0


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
    mismatches = tl.zeros([LANES], tl.int32)
    non_finite, nonzero, zero_passes = mismatches, mismatches, mismatches
    zero = tl.zeros([LANES], tl.float64)
    sum_error, max_error, max_relative, max_used, max_expected = zero, zero, zero, zero, zero
    for start in range(0, share, LANES):
        offsets = tl.program_id(0) * share + start + tl.arange(0, LANES)
        # Lanes past the end load zero on both sides, which adds nothing to any statistic.
        a = _load(actual, offsets, offsets < count, ACTUAL_TYPE)
        e = _load(expected, offsets, offsets < count, EXPECTED_TYPE)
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
        passes = _error(-e, DIRECTION) <= _allowed(zero, magnitude, atol, rtol, SCALE, TAKE_MAX)
        non_finite += tl.where(accepted, 0, 1)
        mismatches += tl.where(accepted & (error <= allowed), 0, 1)
        nonzero += tl.where(magnitude > 0, 1, 0)
        zero_passes += tl.where(passes & (magnitude > 0), 1, 0)
        sum_error += error
        max_error = _larger(error, max_error)
        max_relative = _larger(tl.where(magnitude > 0, error / magnitude, zero), max_relative)
        max_used = _larger(error / allowed, max_used)
        max_expected = _larger(magnitude, max_expected)
    row = rows + tl.program_id(0) * 9
    tl.store(row, tl.sum(mismatches).to(tl.float64))
    tl.store(row + 1, tl.sum(non_finite).to(tl.float64))
    tl.store(row + 2, tl.sum(nonzero).to(tl.float64))
    tl.store(row + 3, tl.sum(zero_passes).to(tl.float64))
    tl.store(row + 4, tl.sum(sum_error))
    tl.store(row + 5, tl.max(max_error))
    tl.store(row + 6, tl.max(max_relative))
    tl.store(row + 7, tl.max(max_used))
    tl.store(row + 8, tl.max(max_expected))
