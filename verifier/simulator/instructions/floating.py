"""Floating-point arithmetic. The approximate instructions give the C library's result, which is closer than a GPU's."""

from verifier.simulator.instructions.forms import FLOATS, HALVES
from verifier.simulator.instructions.table import Row

F32, F64 = ("f32",), ("f64",)
NARROW = (*F32, *HALVES)
ONE, THREE = "T = T", "T = T T T"
ALL = "round ftz sat"


def _extremes(name: str, choose: str) -> list[Row]:
    plain, of_sizes = (
        f"{choose}(f32, a, b)",
        f"copysignf({choose}(f32, fabsf(a), fabsf(b)), copysignf(1, a) * copysignf(1, b))",
    )
    return [
        Row(name, F64, f"{choose}(f64, a, b)"),
        Row(name, NARROW, plain, options="ftz"),
        Row(f"{name}.NaN", NARROW, f"a != a || b != b ? NAN : {plain}", options="ftz"),
        Row(f"{name}.xorsign.abs", NARROW, of_sizes, options="ftz"),
    ]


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
    Row("div", FLOATS, "a / b", options="round ftz"),
    Row("div.full", F32, "a / b", options="ftz"),
    Row("div.approx", F32, "quick_quotient(a, b)", options="ftz"),
    Row("rcp", FLOATS, "1 / a", ONE, "round ftz"),
    Row("rcp.approx", FLOATS, "1 / a", ONE, "ftz"),
    Row("sqrt", F32, "sqrtf(a)", ONE, "round ftz"),
    Row("sqrt", F64, "sqrt(a)", ONE, "round"),
    Row("sqrt.approx", F32, "sqrtf(a)", ONE, "ftz"),
    Row("rsqrt.approx", FLOATS, "1 / sqrt(a)", ONE, "ftz"),
    Row("ex2.approx", NARROW, "exp2f(a)", ONE, "ftz", is_slow=True),
    Row("lg2.approx", F32, "log2f(a)", ONE, "ftz", is_slow=True),
    Row("sin.approx", F32, "sinf(a)", ONE, "ftz", is_slow=True),
    Row("cos.approx", F32, "cosf(a)", ONE, "ftz", is_slow=True),
    Row("tanh.approx", NARROW, "tanhf(a)", ONE, is_slow=True),
    Row("abs", NARROW, "fabsf(a)", ONE, "ftz"),
    Row("abs", F64, "fabs(a)", ONE),
    Row("neg", (*FLOATS, *HALVES), "-a", ONE, "ftz"),
    Row("copysign", F32, "copysignf(b, a)"),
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
