"""One call of a comparison, whichever library it belongs to. Each function here has its namesake's signature."""

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class WatchedCall:
    """It passes where |actual - expected| <= atol + rtol * |expected|."""

    function: str
    actual: Any
    expected: Any
    rtol: Any  # None leaves both to torch, which chooses by dtype
    atol: Any
    equal_nan: bool
    is_torch: bool = False
    decimal: int | None = None  # where atol comes from that

    @property
    def raises(self) -> bool:
        """Otherwise it returns a truth, which the test may want either way."""
        return not self.function.endswith(".allclose")


def torch_assert_close(
    actual: Any, expected: Any, *, rtol: Any = None, atol: Any = None, equal_nan: bool = False, **_: Any
) -> WatchedCall:
    return WatchedCall("torch.testing.assert_close", actual, expected, rtol, atol, equal_nan, is_torch=True)


def torch_allclose(input: Any, other: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> WatchedCall:
    return WatchedCall("torch.allclose", input, other, rtol, atol, equal_nan, is_torch=True)


def numpy_assert_allclose(
    actual: Any, desired: Any, rtol: Any = 1e-7, atol: Any = 0, equal_nan: bool = True, *_: Any, **__: Any
) -> WatchedCall:
    return WatchedCall("numpy.testing.assert_allclose", actual, desired, rtol, atol, equal_nan)


def numpy_assert_array_almost_equal(actual: Any, desired: Any, decimal: int = 6, *_: Any, **__: Any) -> WatchedCall:
    return WatchedCall(
        "numpy.testing.assert_array_almost_equal", actual, desired, 0, 1.5 * 10.0**-decimal, True, decimal=decimal
    )


def numpy_allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> WatchedCall:
    return WatchedCall("numpy.allclose", a, b, rtol, atol, equal_nan)
