"""Floating-point arithmetic. The approximate instructions keep to PTX's bounds, but do not give a GPU's bits."""

from verifier.simulator.instructions.forms import FLOATS, HALVES
from verifier.simulator.instructions.table import TableRow

F32, F64 = ("f32",), ("f64",)
NARROW = (*F32, *HALVES)
ONE, THREE = "T = T", "T = T T T"
ALL = "round ftz sat"


def _extremes(name: str, choose: str) -> list[TableRow]:
    plain = f"{choose}(f32, a, b)"
    of_sizes = f"copysignf({choose}(f32, fabsf(a), fabsf(b)), copysignf(1, a) * copysignf(1, b))"
    return [
        TableRow(name, F64, f"{choose}(f64, a, b)"),
        TableRow(name, NARROW, plain, options="ftz"),
        TableRow(f"{name}.NaN", NARROW, f"a != a || b != b ? NAN : {plain}", options="ftz"),
        TableRow(f"{name}.xorsign.abs", NARROW, of_sizes, options="ftz"),
        TableRow(f"{name}.NaN.xorsign.abs", NARROW, f"a != a || b != b ? NAN : {of_sizes}", options="ftz"),
    ]


def _zero_outside_the_tensor(half: str) -> TableRow:
    is_fill = " || ".join(f"f32_bits({factor}) == f32_bits({half}_value(FILL_NAN))" for factor in "ab")
    return TableRow("fma.rn.oob", (half, f"{half}x2"), f"{is_fill} ? 0 : odd_fma(a, b, c)", THREE, "ftz sat relu")


ROWS = (
    TableRow("add", FLOATS, "a + b", options=ALL),
    TableRow("sub", FLOATS, "a - b", options=ALL),
    TableRow("mul", FLOATS, "a * b", options=ALL),
    # A float has over twice the digits of a half, so rounding twice gives the same as rounding once.
    *(
        TableRow(name + rounding, HALVES, f"a {operator} b", options="ftz sat")
        for name, operator in (("add", "+"), ("sub", "-"), ("mul", "*"))
        for rounding in ("", ".rn")
    ),
    *(TableRow(name, F32, "fmaf(a, b, c)", THREE, ALL) for name in ("fma", "mad")),
    *(TableRow(name, F64, "fma(a, b, c)", THREE, "round") for name in ("fma", "mad")),
    TableRow("fma.rn", HALVES, "odd_fma(a, b, c)", THREE, "ftz sat relu"),
    *map(_zero_outside_the_tensor, ("f16", "bf16")),
    TableRow("div", FLOATS, "a / b", options="round ftz"),
    TableRow("div.full", F32, "a / b", options="ftz"),
    TableRow("div.approx", F32, "quick_quotient(a, b)", options="ftz"),
    TableRow("rcp", FLOATS, "1 / a", ONE, "round ftz"),
    TableRow("rcp.approx", F32, "1 / a", ONE, "ftz"),
    TableRow("rcp.approx", F64, "upper_word(1 / upper_word(a))", ONE, "ftz"),
    TableRow("sqrt", F32, "sqrtf(a)", ONE, "round ftz"),
    TableRow("sqrt", F64, "sqrt(a)", ONE, "round"),
    TableRow("sqrt.approx", F32, "sqrtf(a)", ONE, "ftz"),
    TableRow("rsqrt.approx", F32, "1 / sqrtf(a)", ONE, "ftz"),
    TableRow("rsqrt.approx", F64, "1 / sqrt(a)", ONE),
    TableRow("rsqrt.approx.ftz", F64, "upper_word(1 / sqrt(upper_word(f64_value(f64_flushed(f64_bits(a))))))", ONE),
    TableRow("ex2.approx", NARROW, "power_of_two(a)", ONE, "ftz"),
    TableRow("lg2.approx", F32, "binary_logarithm(a)", ONE, "ftz"),
    TableRow("sin.approx", F32, "quick_sine(a)", ONE, "ftz"),
    TableRow("cos.approx", F32, "quick_cosine(a)", ONE, "ftz"),
    TableRow("tanh.approx", NARROW, "hyperbolic_tangent(a)", ONE),
    TableRow("abs", NARROW, "fabsf(a)", ONE, "ftz"),
    TableRow("abs", F64, "fabs(a)", ONE),
    TableRow("neg", (*FLOATS, *HALVES), "-a", ONE, "ftz"),
    TableRow("copysign", F32, "copysignf(b, a)", keeps_payload=True),
    TableRow("copysign", F64, "copysign(b, a)"),
    *_extremes("min", "SMALLER"),
    *_extremes("max", "LARGER"),
    TableRow("testp.finite", FLOATS, "isfinite(a)", "pred = T"),
    TableRow("testp.infinite", FLOATS, "isinf(a)", "pred = T"),
    TableRow("testp.number", FLOATS, "a == a", "pred = T"),
    TableRow("testp.notanumber", FLOATS, "a != a", "pred = T"),
    TableRow("testp.normal", FLOATS, "isnormal(a) || a == 0", "pred = T"),
    TableRow("testp.subnormal", FLOATS, "fpclassify(a) == FP_SUBNORMAL", "pred = T"),
)
