"""Floating-point arithmetic. The approximate instructions keep to PTX's bounds, but do not give a GPU's bits."""

from verifier.simulator.instructions.forms import FLOATS, HALVES
from verifier.simulator.instructions.table import Row

F32, F64 = ("f32",), ("f64",)
NARROW = (*F32, *HALVES)
ONE, THREE = "T = T", "T = T T T"
ALL = "round ftz sat"


def _extremes(name: str, choose: str) -> list[Row]:
    plain = f"{choose}(f32, a, b)"
    of_sizes = f"copysignf({choose}(f32, fabsf(a), fabsf(b)), copysignf(1, a) * copysignf(1, b))"
    return [
        Row(name, F64, f"{choose}(f64, a, b)"),
        Row(name, NARROW, plain, options="ftz"),
        Row(f"{name}.NaN", NARROW, f"a != a || b != b ? NAN : {plain}", options="ftz"),
        Row(f"{name}.xorsign.abs", NARROW, of_sizes, options="ftz"),
        Row(f"{name}.NaN.xorsign.abs", NARROW, f"a != a || b != b ? NAN : {of_sizes}", options="ftz"),
    ]


def _zero_outside_the_tensor(half: str) -> Row:
    is_fill = " || ".join(f"f32_bits({factor}) == f32_bits({half}_value(FILL_NAN))" for factor in "ab")
    return Row("fma.rn.oob", (half, f"{half}x2"), f"{is_fill} ? 0 : odd_fma(a, b, c)", THREE, "ftz sat relu")


ROWS = (
    Row("add", FLOATS, "a + b", options=ALL),
    Row("sub", FLOATS, "a - b", options=ALL),
    Row("mul", FLOATS, "a * b", options=ALL),
    # A float has over twice the digits of a half, so rounding twice gives the same as rounding once.
    *(
        Row(name + rounding, HALVES, f"a {operator} b", options="ftz sat")
        for name, operator in (("add", "+"), ("sub", "-"), ("mul", "*"))
        for rounding in ("", ".rn")
    ),
    *(Row(name, F32, "fmaf(a, b, c)", THREE, ALL) for name in ("fma", "mad")),
    *(Row(name, F64, "fma(a, b, c)", THREE, "round") for name in ("fma", "mad")),
    Row("fma.rn", HALVES, "odd_fma(a, b, c)", THREE, "ftz sat relu"),
    *map(_zero_outside_the_tensor, ("f16", "bf16")),
    Row("div", FLOATS, "a / b", options="round ftz"),
    Row("div.full", F32, "a / b", options="ftz"),
    Row("div.approx", F32, "quick_quotient(a, b)", options="ftz"),
    Row("rcp", FLOATS, "1 / a", ONE, "round ftz"),
    Row("rcp.approx", F32, "1 / a", ONE, "ftz"),
    Row("rcp.approx", F64, "upper_word(1 / upper_word(a))", ONE, "ftz"),
    Row("sqrt", F32, "sqrtf(a)", ONE, "round ftz"),
    Row("sqrt", F64, "sqrt(a)", ONE, "round"),
    Row("sqrt.approx", F32, "sqrtf(a)", ONE, "ftz"),
    Row("rsqrt.approx", F32, "1 / sqrtf(a)", ONE, "ftz"),
    Row("rsqrt.approx", F64, "1 / sqrt(a)", ONE),
    Row("rsqrt.approx.ftz", F64, "upper_word(1 / sqrt(upper_word(f64_value(f64_flushed(f64_bits(a))))))", ONE),
    Row("ex2.approx", NARROW, "power_of_two(a)", ONE, "ftz"),
    Row("lg2.approx", F32, "binary_logarithm(a)", ONE, "ftz"),
    Row("sin.approx", F32, "quick_sine(a)", ONE, "ftz"),
    Row("cos.approx", F32, "quick_cosine(a)", ONE, "ftz"),
    Row("tanh.approx", NARROW, "hyperbolic_tangent(a)", ONE),
    Row("abs", NARROW, "fabsf(a)", ONE, "ftz"),
    Row("abs", F64, "fabs(a)", ONE),
    Row("neg", (*FLOATS, *HALVES), "-a", ONE, "ftz"),
    Row("copysign", F32, "copysignf(b, a)", keeps_payload=True),
    Row("copysign", F64, "copysign(b, a)"),
    *_extremes("min", "SMALLER"),
    *_extremes("max", "LARGER"),
    Row("testp.finite", FLOATS, "isfinite(a)", "pred = T"),
    Row("testp.infinite", FLOATS, "isinf(a)", "pred = T"),
    Row("testp.number", FLOATS, "a == a", "pred = T"),
    Row("testp.notanumber", FLOATS, "a != a", "pred = T"),
    Row("testp.normal", FLOATS, "isnormal(a) || a == 0", "pred = T"),
    Row("testp.subnormal", FLOATS, "fpclassify(a) == FP_SUBNORMAL", "pred = T"),
)
