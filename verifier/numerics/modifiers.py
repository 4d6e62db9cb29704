"""What gives each element something of its own: `where`, `relative_to`, `beta`, and a format's missing values."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from verifier import expr
from verifier.arrays.convert import to_entry
from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Dense, InMemory, Mapped, Shape, Where, ranges
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance
from verifier.numerics.pair import Pair
from verifier.system.machine import ensure_fits

Compute = Callable[[Where], Any]
PIECE = 1 << 16  # the temporaries of so many elements stay in the cache
# The element-wise functions that are not ufuncs, with the number of arguments that makes them so.
ELEMENT_WISE = {np.where: 3, np.clip: 3, np.isclose: 2, np.isneginf: 1, np.isposinf: 1}


class Deferred(NDArrayOperatorsMixin):
    """Evaluates an expression over `expected` a block at a time, where that is sure to give the same values.

    The expression is run once on this, which records NumPy's element-wise operations and supports nothing else.
    So `abs(expected) > 1e-3` streams, while `expected > expected.std()` raises, and the whole array is then used.
    """

    def __init__(self, shape: Shape, compute: Compute) -> None:
        self.shape, self.compute = shape, compute

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout != 1:
            return NotImplemented
        return self._applied(ufunc, inputs)

    def __array_function__(self, function: Any, _: Any, args: tuple[Any, ...], options: Mapping[str, object]) -> Any:
        if options or ELEMENT_WISE.get(function) != len(args):
            return NotImplemented
        return self._applied(function, args)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("the whole array is needed")

    def __bool__(self) -> bool:
        raise TypeError("the whole array is needed")

    def _applied(self, function: Callable[..., Any], inputs: tuple[Any, ...]) -> "Deferred":
        operands = [self._operand(item) for item in inputs]
        return Deferred(self.shape, lambda where: function(*(operand(where) for operand in operands)))

    def _operand(self, item: Any) -> Compute:
        if isinstance(item, Deferred):
            return item.compute
        if item is None or np.ndim(item) == 0:
            return lambda _: item
        return InMemory(np.broadcast_to(item, self.shape)).__getitem__


class Evaluated(Dense):
    """Raises at once if the operations do not suit the dtypes."""

    def __init__(self, deferred: Deferred) -> None:
        self.compute = deferred.compute
        super().__init__(deferred.shape, InMemory(self.take(np.zeros(1, int))).dtype)

    def read(self, start: int, stop: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.concatenate([self.compute(piece) for piece in ranges(start, stop, PIECE)])

    def take(self, positions: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.compute(positions)


SCALES = ("expected", "actual", "larger")
LARGEST_HELD = 1 << 16  # elements: over more, an expression is streamed if it can be


def is_expression(relative_to: object) -> bool:
    return relative_to is not None and str(relative_to) not in SCALES


def leave_out_missing(pair: Pair, is_bounded: bool) -> None:
    """Values that a format marks as missing match only each other, and are then not compared. They read as NaN."""
    actual, expected = pair.actual.traits.missing, pair.expected.traits.missing
    if actual is not None and (expected is not None or is_bounded):
        pair.narrow(Mapped("bool", lambda *sides: ~np.all(sides, axis=0), actual, expected or actual))
    if actual is not None and expected is not None:
        pair.lone_missing = Mapped("bool", np.not_equal, actual, expected)
    elif not is_bounded:
        pair.lone_missing = actual or expected


def attach(pair: Pair, tolerance: Tolerance, scope: expr.Scope) -> None:
    if tolerance.where is not None and not tolerance.stored_only:
        pair.mask = _per_element("where", tolerance.where, pair, scope)
        if pair.mask.dtype != "bool":
            raise VerifierError(f"`where` must give true or false, not {pair.mask.dtype}. Write a comparison.")
    if is_expression(tolerance.relative_to):
        pair.scale = _bounded("relative_to", tolerance.relative_to, pair, scope)
    if tolerance.beta is not None:
        pair.beta = _bounded("beta", tolerance.beta, pair, scope)


def _bounded(key: str, code: object, pair: Pair, scope: expr.Scope) -> Dense:
    values = _per_element(key, code, pair, scope)
    for block in ranges(0, pair.size, READ_BLOCK):
        unbounded = ~np.isfinite(widen(values[block])) & np.isfinite(widen(pair.expected[block]))
        if (unbounded if pair.mask is None else unbounded & pair.mask[block]).any():
            raise VerifierError(f"`{key}` gives NaN or infinity, which bounds nothing. Make it finite.")
    return values


def _as_seen(values: np.ndarray) -> np.ndarray:
    """Expressions see floats widened, and whole numbers as they are."""
    return values if values.dtype.kind in "iub" else widen(values)


def _with_expected(expected: object, pair: Pair, scope: expr.Scope) -> expr.Scope:
    steps = {} if pair.steps is None or "step" in scope else {"step": pair.steps}
    return expr.layered({"np": np, "expected": expected} | steps, scope)


def _evaluated(key: str, code: object, pair: Pair, scope: expr.Scope) -> Any:
    if pair.positions is None and pair.size > LARGEST_HELD:
        expected = pair.expected
        stand_in = Deferred(expected.shape, lambda where: _as_seen(expected[where]))
        # If the expression is at fault, and not the stand-in, the whole array raises the same below.
        with contextlib.suppress(TypeError, ValueError):
            result = expr.computed(code, _with_expected(stand_in, pair, scope))
            return Evaluated(result) if isinstance(result, Deferred) else result
    ensure_fits(pair.size * 16, "an array that a tolerance's expression reads")
    scope = _with_expected(_as_seen(pair.expected.whole()).copy(), pair, scope)
    result = expr.computed(code, scope)
    if pair.positions is not None:
        _refuse_unless_elementwise(key, code, result, scope)
    return result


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
        result = _evaluated(key, code, pair, scope)
    if isinstance(result, Evaluated):
        return result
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
