"""Evaluating an expression over `expected` a block at a time, where that is sure to give the same values.

The expression is run once on a stand-in that records NumPy's element-wise operations and supports nothing else. So
`abs(expected) > 1e-3` streams, while `expected > expected.std()` raises, and its caller then uses the whole array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from verifier.arrays.values import Dense, InMemory, Shape, Where, ranges

Compute = Callable[[Where], Any]
PIECE = 1 << 16  # the temporaries of so many elements stay in the cache
# The element-wise functions that are not ufuncs, with the number of arguments that makes them so.
ELEMENT_WISE = {np.where: 3, np.clip: 3, np.isclose: 2, np.isneginf: 1, np.isposinf: 1}


class Deferred(NDArrayOperatorsMixin):
    def __init__(self, shape: Shape, compute: Compute) -> None:
        self.shape, self.compute = shape, compute

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout != 1:
            return NotImplemented
        return self._applied(ufunc, inputs)

    def __array_function__(self, function: Any, _: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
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
