"""The tolerance keys that are expressions over `expected`: `where`, `relative_to` and `beta`."""

from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays.convert import to_entry
from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense, InMemory
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance
from verifier.numerics.pair import Pair
from verifier.system.machine import ensure_fits

SCALES = ("expected", "actual", "larger")


def is_expression(relative_to: object) -> bool:
    return relative_to is not None and str(relative_to) not in SCALES


def attach(pair: Pair, tolerance: Tolerance, scope: expr.Scope) -> None:
    where, relative_to, beta = tolerance.where, tolerance.relative_to, tolerance.beta
    masks = where is not None and not tolerance.stored_only
    if not (masks or is_expression(relative_to) or beta is not None):
        return
    # Whole, because `expected.std()` of one block would be silently wrong.
    ensure_fits(pair.size * 16, "an array that a tolerance's expression reads")
    whole = pair.expected.whole()
    expected = whole.copy() if whole.dtype.kind in "iub" else widen(whole).copy()
    names = {"np": np, "expected": expected} | ({} if pair.steps is None or "step" in scope else {"step": pair.steps})
    scope = expr.layered(names, scope)
    if masks:
        pair.mask = _per_element("where", where, pair, scope)
        if pair.mask.dtype != "bool":
            raise VerifierError(f"`where` must give true or false, not {pair.mask.dtype}. Write a comparison.")
    if is_expression(relative_to):
        pair.scale = _per_element("relative_to", relative_to, pair, scope)
    if beta is not None:
        pair.beta = _per_element("beta", beta, pair, scope)
    for key, values in (("relative_to", pair.scale), ("beta", pair.beta)):
        if values is not None:
            unbounded = ~np.isfinite(widen(values.whole())) & np.isfinite(expected)
            if (unbounded if pair.mask is None else unbounded & pair.mask.whole()).any():
                raise VerifierError(f"`{key}` gives NaN or infinity, which bounds nothing. Make it finite.")


def _refuse_unless_elementwise(key: str, code: object, result: Any, scope: expr.Scope) -> None:
    """For sparse arrays `expected` holds only the compared entries, so the result must not depend on the zeros."""
    stored = scope["expected"]
    again = expr.computed(code, expr.layered({"expected": np.concatenate([stored, 0 * stored, [0]])}, scope))
    if np.shape(again) != np.shape(result):
        again = again[: len(stored)]
    if not np.array_equal(again, result, equal_nan=True):
        raise VerifierError(f"`{key}` depends on the zeros that a sparse array does not store. Make it element-wise.")


def _per_element(key: str, code: object, pair: Pair, scope: expr.Scope) -> Dense:
    with np.errstate(all="ignore"):
        result = expr.computed(code, scope)
        if pair.positions is not None:
            _refuse_unless_elementwise(key, code, result, scope)
    if not isinstance(values := to_entry(np.array(result) if isinstance(result, bool | list) else result), Dense):
        raise VerifierError(f"`{key}` must give a dense array or a number.")
    try:
        if pair.positions is None or values.shape == pair.actual.shape:
            return InMemory(np.broadcast_to(values.whole(), pair.actual.shape))
        return InMemory(np.broadcast_to(values.whole(), pair.shape)).pick(pair.positions)
    except ValueError:
        raise VerifierError(
            f"`{key}` gives shape {list(values.shape)}, which does not broadcast to {list(pair.shape)}. Reshape it."
        ) from None
