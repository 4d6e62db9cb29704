"""Between Python's objects (arrays, tensors, lists, mappings) and values."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from verifier.arrays import frames, sparse, tensors
from verifier.arrays.text_numbers import from_nested
from verifier.arrays.traits import Remainder, not_compared
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Series, Sparse, Value, stored_values, with_traits
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import clipped


def is_tensor(item: object) -> bool:
    return "torch" in sys.modules and isinstance(item, sys.modules["torch"].Tensor)


def is_scipy_sparse(item: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(item))


def is_array(item: object) -> bool:
    return isinstance(item, np.ndarray) or is_tensor(item) or is_scipy_sparse(item)


def _is_nested_tensor(item: Any) -> bool:
    return is_tensor(item) and bool(item.is_nested)


def _holds_arrays(item: Any) -> bool:
    """Whether its items are entries: a mapping, a jagged tensor, or lists with arrays or mappings at any depth."""
    if isinstance(item, list | tuple):
        if set(map(type, item)) <= {int, float}:  # the quick answer for a long list of numbers
            return False
        return any(is_array(x) or frames.is_pandas(x) or _holds_arrays(x) for x in item)
    return (isinstance(item, Mapping) and not is_scipy_sparse(item)) or _is_nested_tensor(item)


def leaves(item: Any, prefix: str = "", with_none: bool = False) -> Iterator[tuple[str, Any]]:
    """The leaves of nested mappings and of lists of arrays, their keys joined with dots."""
    if _holds_arrays(item):
        children = item.unbind() if _is_nested_tensor(item) else item
        for key, child in children.items() if isinstance(children, Mapping) else enumerate(children):
            yield from leaves(child, f"{prefix}.{key}" if prefix else str(key), with_none)
    elif item is not None or with_none:
        yield prefix, item


def named_leaves(item: Any, with_none: bool = False) -> dict[str, object]:
    named: dict[str, object] = {}
    for name, leaf in leaves(item, with_none=with_none):
        if name in named:
            raise VerifierError(f"two entries are both called `{name}` once nested keys are joined with dots.")
        named[name] = leaf
    return named


def none_items(named: Mapping[str, object]) -> Remainder:
    return Remainder({name: not_compared(name, "is None") for name, leaf in named.items() if leaf is None})


def _converted(item: Any, entry_for: Callable[[Any], Entry]) -> Value:
    if isinstance(item, Bundle):
        return item
    if isinstance(item, np.ndarray) and item.dtype.names:
        item = {name: item[name] for name in item.dtype.names}
    if isinstance(item, list) and item and all(is_array(x) and x.ndim == 0 for x in item):
        return InMemory(np.stack([stored_values(to_entry(x)).whole() for x in item]))  # such as each step's loss
    if not _holds_arrays(item):
        return entry_for(item)
    named = named_leaves(item, with_none=True)
    entries = {name: entry_for(leaf) for name, leaf in named.items() if leaf is not None}
    return Bundle.of(entries, remainder=none_items(named))


def to_value(item: Any) -> Value:
    """What a computation gave. A result that collapsed to one number does not stand for an array."""
    return _converted(item, to_entry)


def to_expected(item: Any) -> Value:
    """What a caller wrote as the reference, where a plain number stands for every element."""
    return _converted(item, _as_typed)


def _as_typed(item: Any) -> Entry:
    entry = to_entry(item)
    is_plain_number = isinstance(item, int | float) and not isinstance(item, np.generic)
    return with_traits(entry, fills=True) if is_plain_number else entry


def to_entry(item: Any) -> Entry:
    if isinstance(item, Dense | Sparse | Series):
        return item
    if is_tensor(item):
        return tensors.from_torch(item)
    if is_scipy_sparse(item):
        return sparse.from_scipy(item)
    if frames.is_pandas(item):
        return frames.from_pandas(item)
    if "numpy.ma" in sys.modules and isinstance(item, np.ma.MaskedArray):
        raise VerifierError("a masked array is ambiguous. Use `.filled(...)`, or its data with a `where` tolerance.")
    if hasattr(item, "__array__") or isinstance(item, complex):
        return InMemory(np.asarray(item))
    is_flat = isinstance(item, list | tuple) and all(isinstance(x, np.generic | int | float | complex) for x in item)
    if is_flat and any(isinstance(x, np.generic | complex) for x in item):
        return InMemory(np.asarray(item))
    if isinstance(item, list | tuple | range | int | float):
        return from_nested(list(item) if isinstance(item, range) else item)
    raise VerifierError(f"got {clipped(repr(item), 60)}, which is not an array, a tensor or a number.")


class Array(np.ndarray):
    """A NumPy array that also answers torch's questions, so that `x.stride(0)` works with every launcher."""

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def numel(self) -> int:
        return int(self.size)

    @property
    def size(self) -> int:
        """A number, as NumPy has it, that can also be called, as in `x.size(0)`."""
        shape = self.shape

        class Size(int):
            def __call__(self, axis: int | None = None) -> Any:
                return shape if axis is None else shape[axis]

        return Size(math.prod(shape))


def to_python(value: Value) -> Any:
    """What an expression sees for a value. Arrays are shared, not copied."""
    if isinstance(value, Bundle):
        return {name: to_python(entry) for name, entry in value.items()}
    if isinstance(value, Series):
        return value.values.whole()
    if isinstance(value, Sparse):
        scipy_sparse = import_extra("scipy.sparse", "A sparse array in an expression")
        coordinates = np.unravel_index(value.positions, value.shape)
        matrix = scipy_sparse.coo_array((value.values.whole(), coordinates), shape=value.shape)
        return matrix.asformat(value.format if value.format in ("csr", "csc") else "coo")
    return value.whole().item() if value.traits.text and not value.shape else value.whole()
