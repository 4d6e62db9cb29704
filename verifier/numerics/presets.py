"""The dtype in which a pair is judged, and what each preset stands for in it."""

from verifier.arrays import dtypes
from verifier.arrays.values import Dense
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance, Written


def own_dtype(values: Dense, other: Dense) -> str:
    """Text has no dtype of its own: it goes by the other side's."""
    if not values.traits.text:
        return values.dtype
    if not other.traits.text:
        return other.dtype
    return "int64" if dtypes.is_whole(values.dtype) and dtypes.is_whole(other.dtype) else "float64"


def less_precise(*names: str) -> str | None:
    """None between whole numbers."""
    floats = [dtypes.real_part(name) for name in names if not dtypes.is_whole(name)]
    return min(floats, key=lambda name: dtypes.FLOATS[name].bits, default=None)


# (rtol, atol), as documented for torch.testing.assert_close.
AUTO = {"float64": (1e-7, 1e-7), "float32": (1.3e-6, 1e-5), "float16": (1e-3, 1e-5), "bfloat16": (1.6e-2, 1e-5)}


def filled_in(tolerance: Tolerance, actual_dtype: str, precision: str | None) -> Tolerance:
    """With its preset's keys, except those that it gives itself."""
    if tolerance.preset is None:
        return tolerance
    return Tolerance.of(_keys(tolerance.preset, tolerance.eps, actual_dtype, precision) | tolerance.written())


def _keys(name: str, eps: float | None, actual: str, precision: str | None) -> Written:
    # float8_e8m0fnu holds only powers of two, so a single step is a factor of two.
    if name == "auto" and precision not in (None, "float8_e8m0fnu") and not dtypes.is_whole(actual):
        return dict(zip(("rtol", "atol"), AUTO[precision], strict=True)) if precision in AUTO else {"ulps": 1}
    if name in ("auto", "exact"):
        return {"atol": 0.0}
    if name == "gtest":
        return {"ulps": 4}
    if name in ("printed", "rounding"):  # rules of their own, which take no number
        return {name: True}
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
    return ({"rtol": eps} if name == "benchdnn" else {"l1": eps, "l2": eps, "linf": eps}) | {"inf": "fail"}
