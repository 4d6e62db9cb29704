"""A tolerance resolved for two dtypes: presets become plain limits."""

from dataclasses import dataclass
from typing import Any

from verifier.arrays import dtypes
from verifier.arrays.values import Dense
from verifier.model.errors import VerifierError
from verifier.model.tolerance import NORMS, SCALES, Tolerance

# (rtol, atol), as documented for torch.testing.assert_close.
AUTO = {"float64": (1e-7, 1e-7), "float32": (1.3e-6, 1e-5), "float16": (1e-3, 1e-5), "bfloat16": (1.6e-2, 1e-5)}
SCALE_TEXT = {
    "expected": "|expected|",
    "actual": "|actual|",
    "larger": "max(|actual|, |expected|)",
    "benchdnn": "max(|expected| if above 1e-5 else 1, |expected - beta|)",
}


@dataclass(frozen=True)
class Rule:
    precision: str | None = None  # the less precise float dtype; None between whole numbers
    atol: float | None = None  # both limits are set, or neither
    rtol: float = 0.0
    combine: str = "sum"
    scale: str = "expected"  # a key of SCALE_TEXT, or the text of the user's expression
    ulps: float | None = None
    printed: bool = False
    baseline_factor: float | None = None
    baseline_limit: float | None = None  # this and the next are known once the baseline has been scanned
    baseline_error: float = 0.0
    norms: tuple[tuple[str, float], ...] = ()  # l1, l2, linf and cosine
    direction: str | None = None
    allow: int | str = 0
    nan: str = "fail"
    inf: str = "equal"
    round_actual: str | None = None
    round_expected: str | None = None
    bounds: tuple[float | None, float | None] | None = None

    @property
    def judges_elements(self) -> bool:
        return self.atol is not None or self.ulps is not None or self.printed or self.baseline_factor is not None

    @property
    def norms_accept_zero(self) -> bool:
        return all(limit <= 0 if name == "cosine" else limit >= 1 for name, limit in self.norms)

    def element_formula(self) -> str:
        if self.bounds:
            low, high = self.bounds
            if low is None and high is None:
                return "the finite numbers"
            return f"{'' if low is None else f'{low} <= '}value{'' if high is None else f' <= {high}'}"
        error = {"at_most": "actual - expected", "at_least": "expected - actual"}.get(
            self.direction or "", "|actual - expected|"
        )
        limits = []
        if self.atol is not None:
            terms = [f"{self.atol:g}"] * (self.atol > 0 or not self.rtol)
            terms += [f"{self.rtol:g}*{SCALE_TEXT.get(self.scale, f'|{self.scale}|')}"] * (self.rtol > 0)
            limits.append(f"max({', '.join(terms)})" if self.combine == "max" and terms[1:] else " + ".join(terms))
        if self.ulps is not None:
            limits.append(f"{self.ulps:g} ulps" + (f" of {self.precision}" if self.precision else ""))
        if self.printed:
            limits.append("half a unit of the last printed digit")
        if self.baseline_limit is not None:
            limits.append(f"{self.baseline_limit:.3g} ({self.baseline_factor:g} x the baseline's max error + 1 ulp)")
        return " and ".join(f"{error} <= {limit}" for limit in limits)

    def formula(self) -> str:
        parts = [self.element_formula()] * self.judges_elements
        parts += [norm_formula(name, limit) for name, limit in self.norms]
        return " and ".join(parts) + (f", except for {self.allow} of the values" if self.allow else "")


def norm_formula(name: str, limit: float) -> str:
    if name == "cosine":
        return f"cosine(actual, expected) >= {limit:g}"
    return f"{name}(actual - expected) / {name}(expected) <= {limit:g}"


def own_dtype(values: Dense, other: Dense) -> str:
    """Text has no dtype of its own: it goes by the other side's."""
    if not values.traits.text:
        return values.dtype
    if not other.traits.text:
        return other.dtype
    return "int64" if dtypes.is_whole(values.dtype) and dtypes.is_whole(other.dtype) else "float64"


def less_precise(*names: str) -> str | None:
    floats = [dtypes.real_part(name) for name in names if not dtypes.is_whole(name)]
    return min(floats, key=lambda name: dtypes.FLOATS[name].bits, default=None)


def _preset_keys(name: str, eps: float | None, actual: str, precision: str | None) -> dict[str, Any]:
    if name == "auto" and precision and not dtypes.is_whole(actual):
        return dict(zip(("rtol", "atol"), AUTO[precision], strict=True)) if precision in AUTO else {"ulps": 1}
    if name in ("auto", "exact"):
        return {"atol": 0.0}
    if name == "gtest":
        return {"ulps": 4}
    if name == "printed":
        return {"printed": True}
    if name == "paddle":
        eps = (1e-10 if precision == "float64" else 1e-3) if eps is None else eps
        return {"atol": eps, "rtol": eps / 10, "combine": "max"}
    if name == "xla":
        eps = 0.1 if eps is None else eps
        inf = "saturate" if precision == "float16" else "equal"
        return {"atol": eps, "rtol": eps, "relative_to": "larger", "nan": "equal", "inf": inf}
    if eps is None:
        if actual not in ("float32", "float16", "bfloat16"):
            raise VerifierError(f"`{name}` has no constant for {actual}. Give one: {{preset: {name}, eps: 1e-6}}.")
        eps = 5e-7 * 2.0 ** (24 - dtypes.FLOATS[actual].bits)
    return ({"rtol": eps} if name == "benchdnn" else dict.fromkeys(NORMS, eps)) | {"inf": "fail"}


def resolve(tolerance: Tolerance, actual: Dense, expected: Dense) -> Rule:
    actual_dtype, expected_dtype = own_dtype(actual, expected), own_dtype(expected, actual)
    precision = less_precise(actual_dtype, expected_dtype)
    preset = tolerance.get("preset")
    keys = (_preset_keys(preset, tolerance.get("eps"), actual_dtype, precision) if preset else {}) | tolerance
    if "percent" in keys:
        keys["rtol"] = keys["percent"] / 100
    if "direction" in keys and {actual.dtype, expected.dtype} & dtypes.COMPLEX_PARTS.keys():
        raise VerifierError("complex numbers have no order, so `direction` cannot apply. Use `transform: abs(value)`.")
    rounded = precision if preset == "exact" and actual.traits.text != expected.traits.text else None
    return Rule(
        precision=precision,
        atol=float(keys.get("atol", 0)) if "atol" in keys or "rtol" in keys else None,
        rtol=float(keys.get("rtol", 0)),
        combine=keys.get("combine", "sum"),
        scale=str(keys.get("relative_to", "benchdnn" if preset == "benchdnn" else "expected")),
        ulps=keys.get("ulps"),
        printed=keys.get("printed", False),
        baseline_factor=keys.get("baseline_factor"),
        norms=tuple((name, float(keys[name])) for name in (*NORMS, "cosine") if name in keys),
        direction=keys.get("direction"),
        allow=keys.get("allow", 0),
        nan=keys.get("nan", "fail"),
        inf=keys.get("inf", "equal"),
        round_actual=rounded,
        round_expected=less_precise(actual_dtype) if preset == "benchdnn" else rounded,
    )


def for_bounds(bounds: dict[str, Any], actual: Dense) -> Rule:
    low, high = bounds.get("min"), bounds.get("max")
    if low != low or high != high or (low is not None and high is not None and low > high):
        raise VerifierError(f"no value lies between min {low} and max {high}. Correct `bounds`.")
    if actual.dtype in dtypes.COMPLEX_PARTS and (low is not None or high is not None):
        raise VerifierError("complex numbers have no order, so `bounds` cannot apply. Use `transform: abs(value)`.")
    return Rule(precision=less_precise(actual.dtype), atol=0.0, inf="fail", bounds=(low, high))


def is_expression(relative_to: object) -> bool:
    return relative_to is not None and str(relative_to) not in SCALES
