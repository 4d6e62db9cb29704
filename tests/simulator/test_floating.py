"""Floating-point arithmetic, comparisons and conversions. Rounding is checked against exact fractions."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from simulator.lanewise import Case, dtype_of, run_all
from simulator.rig import ptx_kernel


def wide(values):
    return values.astype(np.float64)


def rounded(value, type_, mode):
    info, step_to = (
        ml_dtypes.finfo(dtype_of(type_)),
        {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode],
    )
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    size, sign = abs(step_to(value / step) * step), 1 if value > 0 else -1
    if size > float(info.max):
        return sign * (math.inf if mode in ("rn", "rp" if sign > 0 else "rm") else float(info.max))
    return sign * float(size)


def correctly(function, type_, mode="rn"):
    """Computed exactly, and rounded once."""

    def one(*values):
        if not all(map(math.isfinite, values)) or (function is operator.truediv and not values[1]):
            return float(function(*map(np.longdouble, values)))
        if exact := function(*map(Fraction, values)):
            return rounded(exact, type_, mode)
        cancels = mode == "rm" and function is operator.add
        return -function(*(-value for value in values)) if cancels else float(function(*values))

    return lambda *arrays: np.array(list(map(one, *((a if a.dtype == object else wide(a)).tolist() for a in arrays))))


def fused(a, b, c):
    return a * b + c


def same(a):
    return a


def flushed(values):
    return np.where(abs(values) < np.finfo(values.dtype).smallest_normal, values * 0, values)


def saturated(values):
    return np.where(values > 0, np.minimum(values, 1), 0)


def smaller(a, b):
    return np.where(a == b, np.where(np.signbit(wide(a)), a, b), np.fmin(wide(a), wide(b)))


def not_zero(a, b, c):
    return wide(a) * wide(b) != -wide(c)


def arithmetic(t):
    one, two, element = f"{t} {t}", f"{t} {t} {t}", t.removesuffix("x2")
    if element != "bf16":  # which sm_80 does with fma
        yield Case(f"add.{t}", two, np.add)
        yield Case(f"sub.{t}", two, np.subtract)
        yield Case(f"mul.{t}", two, np.multiply)
    yield Case(f"fma.rn.{t}", f"{t} {two}", correctly(fused, element))
    yield Case(f"neg.{t}", one, np.negative)
    yield Case(f"abs.{t}", one, np.abs)
    yield Case(f"min.{t}", two, smaller)
    yield Case(f"max.{t}", two, lambda a, b: -smaller(-a, -b))


def directed(t, mode):
    yield Case(f"add.{mode}.{t}", f"{t} {t} {t}", correctly(operator.add, t, mode))
    yield Case(f"div.{mode}.{t}", f"{t} {t} {t}", correctly(operator.truediv, t, mode))
    yield Case(f"fma.{mode}.{t}", f"{t} {t} {t} {t}", correctly(fused, t, mode), where=not_zero)


def approximate(name, function, low, high, **close):
    return Case(f"{name}.approx.f32", "f32 f32", lambda a: function(wide(a)), lambda a: (a >= low) & (a <= high), close)


def to_whole(to, source, mode):
    info, function = (
        np.iinfo(dtype_of(to)),
        {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}[mode],
    )
    from_nan = 2 ** (info.bits - 1) if "64" in to + source else 0

    def one(value):
        return from_nan if math.isnan(value) else max(info.min, min(info.max, function(max(-1e30, min(1e30, value)))))

    return Case(
        f"cvt.{mode}.{to}.{source}", f"{to} {source}", lambda a: np.array(list(map(one, wide(a).tolist())), object)
    )


def halves(high, low, dtype):
    return np.stack([low, high], 1).astype(dtype).ravel()


def tf32(values):
    return ((values.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


F32, F32_TWO = "f32 f32", "f32 f32 f32"
TESTS = {"eq": np.equal, "lt": np.less, "ge": np.greater_equal, "ne": lambda a, b: (a < b) | (a > b)}
TESTS |= {"neu": np.not_equal, "ltu": lambda a, b: ~(a >= b), "nan": lambda a, b: np.isnan(a) | np.isnan(b)}
NARROWINGS = [
    ("f16", "f32"),
    ("f32", "f64"),
    ("f16", "f64"),
    ("f32", "s32"),
    ("f32", "u32"),
    ("f32", "u64"),
    ("f64", "s64"),
    ("f16", "s64"),
    ("f16", "s32"),
]
CASES = [
    *(case for t in ("f32", "f64", "f16", "f16x2", "bf16", "bf16x2") for case in arithmetic(t)),
    *(case for t, mode in (("f32", "rz"), ("f32", "rm"), ("f32", "rp"), ("f64", "rm")) for case in directed(t, mode)),
    Case("div.rn.f64", "f64 f64 f64", np.divide),
    Case("rcp.rn.f32", F32, np.reciprocal),
    Case("sqrt.rn.f32", F32, np.sqrt),
    Case("sqrt.rn.f64", "f64 f64", np.sqrt),
    Case("mul.ftz.f32", F32_TWO, lambda a, b: flushed(flushed(a) * flushed(b))),
    Case("add.ftz.f16", "f16 f16 f16", lambda a, b: flushed(flushed(a) + flushed(b))),
    Case("add.sat.f32", F32_TWO, lambda a, b: saturated(a + b)),
    Case("fma.rn.relu.f16x2", "f16x2 " * 4, lambda *abc: np.maximum(correctly(fused, "f16")(*abc), 0) + 0.0),
    Case("max.NaN.f32", F32_TWO, np.maximum, where=np.not_equal),
    Case("copysign.f32", F32_TWO, lambda a, b: np.copysign(b, a)),
    Case("testp.finite.f64", "pred f64", np.isfinite),
    Case("testp.subnormal.f32", "pred f32", lambda a: (a != 0) & (flushed(a) == 0)),
    Case("div.full.f32", F32_TWO, np.divide, close={"rtol": 3e-7, "atol": 1e-44}),
    Case(
        "div.approx.f32",
        F32_TWO,
        np.divide,
        lambda a, b: (abs(b) > 1e-30) & (abs(b) < 1e30),
        {"rtol": 3e-7, "atol": 1e-37},
    ),
    Case("ex2.approx.f32", F32, lambda a: np.exp2(wide(a)), close={"rtol": 2**-22, "atol": 2**-148}),
    Case("ex2.approx.f16x2", "f16x2 f16x2", lambda a: np.exp2(wide(a)), close={"rtol": 2**-9.9, "atol": 2**-24}),
    Case("lg2.approx.f32", F32, lambda a: np.log2(wide(a)), close={"rtol": 2**-22, "atol": 2**-22}),
    approximate("sin", np.sin, -6.28, 6.28, atol=2**-20.5),
    approximate("cos", np.cos, -314, 314, atol=2**-14.7),
    Case("rcp.approx.ftz.f64", "f64 f64", lambda a: flushed(1 / flushed(a)), close={"rtol": 2**-18, "atol": 3e-308}),
    Case("rsqrt.approx.ftz.f64", "f64 f64", lambda a: 1 / np.sqrt(flushed(a)), close={"rtol": 2**-18}),
    approximate("tanh", np.tanh, -np.inf, np.inf, rtol=1e-3),
    approximate("rsqrt", lambda a: a**-0.5, 1e-30, 1e30, rtol=5e-7),
    # Comparisons
    *(Case(f"setp.{name}.f32", "pred f32 f32", test) for name, test in TESTS.items()),
    *(
        Case(f"setp.{name}.{t}", f"pred {t} {t}", TESTS[name])
        for name, t in (("lt", "s16"), ("ge", "u32"), ("lt", "s64"), ("ne", "b64"), ("ltu", "f16"), ("ge", "f64"))
    ),
    Case("setp.hi.u64", "pred u64 u64", np.greater),
    Case("setp.eq.ftz.f32", "pred f32 f32", lambda a, b: flushed(a) == flushed(b)),
    Case("setp.lt.and.s32 p0|d, a, b, !c", "pred s32 s32 pred", lambda a, b, c: (a >= b) & ~c),
    Case("setp.lt.f16x2 p0|d, a, b", "pred f16x2 f16x2", lambda a, b: (a < b)[1::2]),
    Case("set.lt.u32.f32", "s32 f32 f32", lambda a, b: -1 * (a < b)),
    Case("set.ge.f32.s32", "f32 s32 s32", lambda a, b: a >= b),
    Case("set.eq.f16x2.f16x2", "f16x2 f16x2 f16x2", np.equal),
    Case("set.lt.u32.f16x2", "s16x2 f16x2 f16x2", lambda a, b: -1 * (a < b)),
    Case("selp.b64", "b64 b64 b64 pred", lambda a, b, c: np.where(c, a, b)),
    Case("slct.u32.f32", "u32 u32 u32 f32", lambda a, b, c: np.where(c >= 0, a, b)),
    # Conversions
    *(
        Case(f"cvt.{to}.{source}", f"{to} {source}", same)
        for to, source in (
            ("s64", "s32"),
            ("u64", "s16"),
            ("u16", "u64"),
            ("s32", "s8"),
            ("f64", "f32"),
            ("f32", "f16"),
            ("f32", "bf16"),
        )
    ),
    Case("cvt.s32.s8 d, a", "s32 u32", lambda a: (a + 128) % 256 - 128),
    Case("cvt.s8.s32 d, a", "s64 s32", lambda a: (a + 128) % 256 - 128),
    Case("cvt.sat.u8.s32", "u8 s32", lambda a: np.clip(a, 0, 255)),
    Case("cvt.sat.s32.u64", "s32 u64", lambda a: np.minimum(a, 2**31 - 1)),
    Case("cvt.pack.sat.s16.s32", "s16x2 s32 s32", lambda a, b: np.clip(halves(a, b, object), -32768, 32767)),
    *(
        Case(f"cvt.{mode}.{to}.{source}", f"{to} {source}", correctly(same, to, mode))
        for to, source in NARROWINGS
        for mode in ("rn", "rz", "rm")
    ),
    *(Case(f"cvt.{mode}.bf16.f32", "bf16 f32", correctly(same, "bf16", mode)) for mode in ("rn", "rz")),
    *(to_whole("s32", "f32", mode) for mode in ("rni", "rzi", "rmi", "rpi")),
    *(
        to_whole(to, source, "rzi")
        for to, source in (
            ("u32", "f32"),
            ("s64", "f32"),
            ("u64", "f64"),
            ("s32", "f64"),
            ("s16", "f16"),
            ("u8", "f32"),
        )
    ),
    Case("cvt.rni.f32.f32", F32, np.rint),
    Case("cvt.rmi.f64.f64", "f64 f64", np.floor),
    Case("cvt.sat.f32.f32", F32, saturated),
    Case("cvt.ftz.f64.f32", "f64 f32", flushed),
    Case("cvt.rn.f16x2.f32", "f16x2 f32 f32", lambda a, b: halves(a, b, np.float16)),
    Case("cvt.rn.bf16x2.f32", "bf16x2 f32 f32", lambda a, b: halves(a, b, ml_dtypes.bfloat16)),
    Case("cvt.rna.tf32.f32", F32, tf32, where=np.isfinite),
    Case("mov.b64 d, {a, b}", "b64 b32 b32", lambda a, b: b << 32 | a),
    Case("mov.b32 {_, d}, a", "b16 b32", lambda a: a >> 16),
    Case("add.f32 d, a, 0f3FC00000", F32, lambda a: a + np.float32(1.5)),
    Case("mul.f64 d, a, -2.5e-1", "f64 f64", lambda a: a * -0.25),
]


def with_xor_of_signs(a, b):
    return np.copysign(np.maximum(abs(a), abs(b)), np.copysign(1, a) * np.copysign(1, b))


def float8_pair(dtype, largest):
    return lambda a, b: np.clip(halves(a, b, np.float32), -largest, largest).astype(dtype).view(np.uint16)


def are_numbers(a, b):
    return ~np.isnan(a) & ~np.isnan(b)


HOPPERS_CASES = [
    Case("add.s16x2", "s16x2 " * 3, lambda a, b: a + b),
    Case("min.u16x2", "u16x2 " * 3, np.minimum),
    Case("max.s16x2", "s16x2 " * 3, np.maximum),
    Case("min.s16x2.relu", "s16x2 " * 3, lambda a, b: np.maximum(np.minimum(a, b), 0)),
    Case("max.relu.s32", "s32 " * 3, lambda a, b: np.maximum(np.maximum(a, b), 0)),
    Case("lop3.or.b32 _|d, a, b, b, 0xc0, c", "pred b32 b32 pred", lambda a, b, c: (a & b != 0) | c),
    Case("add.bf16x2", "bf16x2 " * 3, np.add),
    Case("fma.rn.oob.f16", "f16 " * 4, correctly(fused, "f16")),
    Case("max.NaN.xorsign.abs.f32", F32_TWO, with_xor_of_signs),
    Case("cvt.rna.satfinite.tf32.f32", F32, lambda a: tf32(np.clip(a, -3.4011e38, 3.4011e38)), lambda a: a == a),
    Case("cvt.rn.satfinite.e4m3x2.f32", "b16 f32 f32", float8_pair(ml_dtypes.float8_e4m3fn, 448), are_numbers),
    Case("cvt.rn.satfinite.e5m2x2.f32", "b16 f32 f32", float8_pair(ml_dtypes.float8_e5m2, 57344), are_numbers),
]


@pytest.fixture(scope="module")
def hoppers_results(simulator):
    return run_all(simulator, HOPPERS_CASES, "sm_90")


@pytest.fixture(scope="module")
def results(device):
    return run_all(device, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.instruction)
def test_instruction(results, case):
    case.check(results[case])


@pytest.mark.parametrize("case", HOPPERS_CASES, ids=lambda case: case.instruction)
def test_instruction_of_hopper(hoppers_results, case):
    case.check(hoppers_results[case])


@pytest.mark.parametrize("name, dtype", [("e4m3", ml_dtypes.float8_e4m3fn), ("e5m2", ml_dtypes.float8_e5m2)])
def test_every_float16_goes_to_float8_and_back(simulator, name, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    largest = float(ml_dtypes.finfo(dtype).max)
    with np.errstate(invalid="ignore"):
        expected = np.clip(wide(values), -largest, largest).astype(dtype).astype(np.float16)
    body = f"mad.wide.u32 x, t, 4, x; ld.b32 r2, [x]; cvt.rn.satfinite.{name}x2.f16x2 h0, r2; cvt.rn.f16x2.{name}x2 r2, h0; st.b32 [x], r2;"
    simulator.launch(ptx_kernel(body, "x", target="sm_89"), grid=128, block=256, x=values)
    np.testing.assert_array_equal(values, expected)


def each_gives(device, instruction, values):
    """For an instruction from r2 to r2."""
    x = np.array(values)
    device.launch(
        ptx_kernel(f"mad.wide.u32 x, t, 4, x; ld.b32 r2, [x]; {instruction}; st.b32 [x], r2;", "x"), block=len(x), x=x
    )
    return x


@pytest.mark.parametrize(
    "instruction, keeps_payload",
    [
        ("add.f32 r2, r2, r2", False),
        ("fma.rn.f32 r2, r2, r2, r2", False),
        ("max.f32 r2, r2, r2", False),
        ("sqrt.rn.f32 r2, r2", False),
        ("sin.approx.f32 r2, r2", False),
        ("add.f16x2 r2, r2, r2", False),
        ("mov.f32 r2, r2", True),
        ("copysign.f32 r2, r2, r2", True),
    ],
)
def test_arithmetic_gives_the_cards_own_nan(device, instruction, keeps_payload):
    nans = np.array([0x7FC07E01, 0xFFC1FE00, 0x7F817C01], np.uint32)
    expected = nans if keeps_payload else 0x7FFF7FFF if "f16" in instruction else 0x7FFFFFFF
    np.testing.assert_array_equal(each_gives(device, instruction, nans), expected)


def test_the_quick_sine_loses_accuracy_as_the_angle_grows(device):
    angles = np.linspace(9_000, 10_000, 256, dtype=np.float32)
    assert 1e-4 < abs(each_gives(device, "sin.approx.f32 r2, r2", angles) - np.sin(wide(angles))).max() < 1e-2


def test_the_callers_flushing_of_subnormals_does_not_reach_the_kernel(simulator):
    torch = pytest.importorskip("torch")
    x = np.array([1e-40], np.float32)
    torch.set_flush_denormal(True)
    try:
        simulator.launch(ptx_kernel("ld.f32 r2, [x]; add.f32 r2, r2, r2; st.f32 [x], r2;", "x"), block=1, x=x)
    finally:
        torch.set_flush_denormal(False)
    assert x[0] == 2 * np.float32(1e-40) > 0
