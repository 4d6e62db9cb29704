"""Turning inputs and `args` into what a call receives."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Sparse, Value, stored_values
from verifier.devices.device import Device
from verifier.model.errors import VerifierError

MOST_THREADS = 1024


@dataclass(frozen=True)
class Built:
    """An argument that a Python function makes from the inputs, where a spec has an expression."""

    names: frozenset[str]
    value: Callable[[expr.Scope], Any]
    text: str = ""


def upcast_dtype(dtype: str, upcast: str | None) -> str:
    """`upcast` only widens, and only floats."""
    if (
        upcast is None
        or dtypes.is_whole(dtype)
        or dtypes.FLOATS[dtypes.real_part(dtype)].bits >= dtypes.FLOATS[upcast].bits
    ):
        return dtype
    return "complex128" if dtype in dtypes.COMPLEX_PARTS else upcast


def array_of(values: Dense, upcast: str | None) -> np.ndarray:
    array, dtype = values.whole(), upcast_dtype(values.dtype, upcast)
    return (array if dtype == values.dtype else widen(array)).astype(dtypes.to_numpy(dtype), copy=False)


def is_number(value: Value) -> bool:
    """A number typed in the spec reaches a call as a Python number."""
    return isinstance(value, Dense) and value.traits.text and not value.shape


def own_copy(value: Value, upcast: str | None, device: Device, as_torch: bool) -> Any:
    if isinstance(value, Bundle):
        return {name: own_copy(entry, upcast, device, as_torch) for name, entry in value.items()}
    if is_number(value):
        return convert.to_python(value)
    array = array_of(stored_values(value), upcast).copy()
    if not isinstance(value, Sparse):
        return tensors.to_torch(array).to(device.torch_device) if as_torch else array
    if not as_torch:
        return convert.to_python(value).astype(array.dtype)
    indices = tensors.to_torch(np.stack(np.unravel_index(value.positions, value.shape)))
    with warnings.catch_warnings(action="ignore"):
        listed = tensors.import_torch().sparse_coo_tensor(indices, tensors.to_torch(array), value.shape).coalesce()
        return (getattr(listed, f"to_sparse_{value.format}")() if value.format in ("csr", "csc") else listed).to(
            device.torch_device
        )


def type_and_item(item: Any) -> tuple[str | None, Any]:
    """`{int32: n}` gives `("int32", n)`, and `{text: mean}` gives `("text", "mean")`."""
    if isinstance(item, dict) and len(item) == 1 and (key := next(iter(item))) in (*dtypes.NAMES, "text"):
        return key, item[key]
    return None, item


def evaluated(item: Any, scope: expr.Scope) -> Any:
    stated, item = type_and_item(item)
    if stated == "text":
        return str(item)
    if isinstance(item, list):
        return [evaluated(part, scope) for part in item]
    if isinstance(item, dict):
        return {key: evaluated(part, scope) for key, part in item.items()}
    return item.value(scope) if isinstance(item, expr.Code | Built) else item


def codes_in(tree: Any) -> Iterator[expr.Code | Built]:
    return (item for item in _expressions_in(tree) if isinstance(item, expr.Code | Built))


def names_in(tree: Any) -> set[str]:
    """The names in every expression of some keys."""
    return {name for item in _expressions_in(tree) for name in item.names}


def _expressions_in(tree: Any) -> Iterator[expr.Field | Built]:
    if isinstance(tree, expr.Field | Built):
        yield tree
    elif isinstance(tree, list | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _expressions_in(item)


def address_of(value: Any) -> int | None:
    """Where an array's first element is, or None for anything else."""
    if convert.is_tensor(value):
        return int(value.data_ptr())
    return int(value.ctypes.data) if isinstance(value, np.ndarray) and (value.ndim or value.base is not None) else None


def scalar_bytes(value: Any, dtype: str) -> bytes:
    """A number as a C value of that type. One that would wrap or lose its fraction is refused."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(value, int | float | complex):
        raise VerifierError(f"needs a number of type {dtype}, and got {type(value).__name__}")
    storage = dtypes.to_numpy(dtype)
    if dtypes.is_whole(dtype):
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(storage).min, np.iinfo(storage).max)
        if isinstance(value, complex) or not (low <= value <= high and value == int(value)):
            raise VerifierError(f"is {dtype}, which cannot hold {value}")
    with np.errstate(over="ignore"):
        return np.array(value).astype(storage).tobytes()


def dimensions(item: Any, scope: expr.Scope, key: str) -> tuple[int, int, int]:
    """`grid` or `block`, as three whole numbers."""
    value = evaluated(item, scope)
    sizes = list(value) if isinstance(value, list | tuple) else [value]
    try:
        x, y, z = [expr.Wanted(("integer",), 0).convert(size) for size in sizes] + [1] * (3 - len(sizes))
    except VerifierError as error:
        raise VerifierError(f"`{key}`: {error}") from None
    except ValueError:
        raise VerifierError(f"`{key}` has {len(sizes)} numbers. Give one to three.") from None
    if key == "block" and not 1 <= x * y * z <= MOST_THREADS:
        raise VerifierError(f"`block` has {x * y * z:,} threads, and CUDA allows 1 to {MOST_THREADS:,}.")
    return x, y, z
