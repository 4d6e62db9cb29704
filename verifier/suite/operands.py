"""A call's two sides as pairs of arrays, read without a trace: no gradient follows, and no dispatch mode sees it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from verifier.suite.calls import WatchedCall
from verifier.suite.tally import AppliedTolerance

T = TypeVar("T")
LARGEST_MADE_DENSE = 1 << 24  # elements of a sparse tensor
_NUMBERS = frozenset({int, float, complex})


class Unreadable(Exception):
    """Says what the values are."""


@dataclass(slots=True)
class Operands:
    """Two NumPy arrays, or two tensors on one GPU, whose shapes broadcast."""

    actual: Any
    expected: Any
    limits: AppliedTolerance
    is_same_memory: bool = False
    is_typed_out: bool = False  # one side is Python's own number or list, and the other is not


def unobserved(work: Callable[[WatchedCall], T], call: WatchedCall) -> T:
    """A test may count or forbid torch's operations, and ours are not its own."""
    if not call.is_torch:
        return work(call)
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return work(call)


@cache
def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _array(item: Any) -> np.ndarray:
    if type(item) is not np.ndarray:
        if getattr(type(item), "__array_function__", None) not in (None, np.ndarray.__array_function__):
            raise Unreadable(f"a {type(item).__name__}")  # such as a quantity, whose numbers mean nothing alone
        item = np.asarray(item)
    if item.dtype.kind in "biufc":
        return item
    try:
        if item.dtype.kind in "OV":  # such as fractions, or bfloat16 from ml_dtypes
            return item.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise Unreadable(f"of dtype {item.dtype}")


def _is_same_array(a: np.ndarray, e: np.ndarray) -> bool:
    if a is not e and ((a.base is None and e.base is None) or not np.may_share_memory(a, e)):
        return False
    return a.dtype == e.dtype and a.size == e.size and _layout(a) == _layout(e)


def _layout(array: np.ndarray) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    squeezed = array.squeeze()
    return array.__array_interface__["data"][0], squeezed.shape, squeezed.strides


def _of_numpy(call: WatchedCall) -> Operands:
    actual, expected = call.actual, call.expected
    a, e = _array(actual), _array(expected)
    if not {type(call.rtol), type(call.atol)} <= _NUMBERS and (np.ndim(call.rtol) or np.ndim(call.atol)):
        raise Unreadable("judged by an array of tolerances")
    coarser = a.dtype if a.dtype.kind in "fc" and (e.dtype.kind not in "fc" or a.itemsize < e.itemsize) else e.dtype
    limits = AppliedTolerance(float(call.rtol), float(call.atol), call.decimal, _name(coarser))
    is_same = _is_same_array(a, e)
    if a is actual and e is expected:
        return Operands(a, e, limits, is_same)
    if masks := [side.mask for side in (actual, expected) if hasattr(side, "filled") and hasattr(side, "mask")]:
        a, e, *masks = np.broadcast_arrays(a, e, *masks)
        kept = ~np.logical_or.reduce(masks)
        a, e = a[kept], e[kept]
    return Operands(a, e, limits, is_same, hasattr(actual, "shape") != hasattr(expected, "shape"))


def _dense(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if type(tensor) is torch.Tensor and tensor.layout is torch.strided and tensor.is_cpu and not tensor.is_quantized:
        return tensor.detach() if tensor.requires_grad else tensor  # the usual case, kept short
    if tensor.is_nested and tensor.layout == torch.jagged:
        tensor = tensor._values
    if tensor.is_meta or type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Unreadable("on the meta device" if tensor.is_meta else f"a {type(tensor).__name__}")
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        if tensor.numel() > LARGEST_MADE_DENSE:
            raise Unreadable("a large sparse tensor")
        return tensor.to_dense()
    return tensor.dequantize() if tensor.is_quantized else tensor


def _on_the_host(tensor: Any) -> np.ndarray:
    is_narrow = tensor.is_floating_point() and tensor.itemsize < 4  # NumPy lacks most, and is slow with float16
    plain = (tensor.float() if is_narrow else tensor).cpu().resolve_conj().resolve_neg()
    return np.from_dlpack(plain)  # after `.numpy()`, the test could no longer resize its tensor


@cache
def default_tolerance(*dtypes: Any) -> tuple[float, float]:
    return sys.modules["torch"].testing._comparison.default_tolerances(*dtypes)


def _of_tensors(call: WatchedCall, actual: Any, expected: Any) -> Operands:
    a, e = _dense(actual), _dense(expected)
    rtol, atol = default_tolerance(actual.dtype, expected.dtype) if call.rtol is None else (call.rtol, call.atol)
    limits = AppliedTolerance(float(rtol), float(atol), None, _name(a.dtype if a.itemsize < e.itemsize else e.dtype))
    is_same = a.data_ptr() == e.data_ptr() and _view(a) == _view(e)
    if a.is_cuda and a.device == e.device:  # a copy to the host would cost far more than the test's own comparison
        return Operands(a, e, limits, is_same)
    return Operands(_on_the_host(a), _on_the_host(e), limits, is_same)


def _view(tensor: Any) -> tuple[object, ...]:
    squeezed = tensor.squeeze()
    return tensor.device, tensor.dtype, tensor.is_conj(), tensor.is_neg(), squeezed.shape, squeezed.stride()


def _of_torch(call: WatchedCall, actual: Any, expected: Any) -> Iterator[Operands]:
    """`assert_close` also takes numbers and NumPy's arrays, and lists and mappings of them all."""
    torch = sys.modules["torch"]
    if isinstance(actual, torch.Tensor):
        yield _of_tensors(call, actual, expected)
    elif isinstance(actual, Mapping):
        for key in actual:
            yield from _of_torch(call, actual[key], expected[key])
    elif isinstance(actual, Sequence) and not (actual and {*map(type, actual), *map(type, expected)} <= _NUMBERS):
        for pair in zip(actual, expected, strict=True):
            yield from _of_torch(call, *pair)
    elif actual is not None:
        arrays = (np.asarray(side.item() if isinstance(side, np.generic) else side) for side in (actual, expected))
        yield _of_tensors(call, *map(torch.as_tensor, arrays))


def operands_of(call: WatchedCall) -> list[Operands]:
    """Call it through `unobserved`."""
    return list(_of_torch(call, call.actual, call.expected)) if call.is_torch else [_of_numpy(call)]


def copied_to_the_host(array: Any) -> np.ndarray:
    return np.array(array if isinstance(array, np.ndarray) else _on_the_host(array))
