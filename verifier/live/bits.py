"""Copying and comparing values bit for bit, where they are: a GPU's never cross to the host for this."""

from dataclasses import replace
from typing import Any

import numpy as np

from verifier.arrays import tensors
from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, constant, entries_of, ranges, stored_values
from verifier.live.layouts import own_layout
from verifier.model.wording import counted

HOST_BLOCK, DEVICE_BLOCK = 1 << 20, 1 << 26  # bytes compared at once: within the cache, and worth a launch


def same_bytes(first: Any, second: Any) -> bool:
    """For two flat arrays, or two flat tensors."""
    step = HOST_BLOCK if isinstance(first, np.ndarray) else DEVICE_BLOCK
    return all(bool((first[block] == second[block]).all()) for block in ranges(0, len(first), step))


def as_integers(values: Dense) -> list[Any]:
    """The values' bits as signed integers of their shape: one array or tensor, or two for complex numbers."""
    if isinstance(values, OnDevice):
        tensor = values.tensor.resolve_conj().resolve_neg()
        parts = [tensor.real, tensor.imag] if tensor.is_complex() else [tensor]
        return [part.view(tensors.same_width_integer(part.element_size())) for part in parts]
    array = values.whole()
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    return [part.view(f"i{part.itemsize}") for part in parts]


def on_host(mask: Any) -> np.ndarray:
    return np.asarray(mask) if isinstance(mask, np.ndarray | np.generic) else tensors.to_numpy(mask)


def changed(first: Dense, later: Dense) -> Any:
    """Which elements differ, as an array or tensor. Both have one shape and dtype."""
    if isinstance(first, OnDevice) != isinstance(later, OnDevice):
        first, later = InMemory(first.whole()), InMemory(later.whole())
    real, *imaginary = (old != new for old, new in zip(as_integers(first), as_integers(later), strict=True))
    return real | imaginary[0] if imaginary else real


def _outline(entries: dict[str, Entry]) -> list[object]:
    return [(name, getattr(entry, "shape", None), stored_values(entry).shape) for name, entry in entries.items()]


def difference(first: Value | None, later: Value | None) -> str | None:
    """How two values differ in their bits, if they do."""
    old, new = dict(entries_of(first)), dict(entries_of(later))
    if _outline(old) != _outline(new):
        return "results of different shapes"
    pairs = [(stored_values(old[name]), stored_values(new[name])) for name in old]
    if any(before.dtype != after.dtype for before, after in pairs):
        return "results of different dtypes"
    count = sum(int(mask.sum()) for mask in (changed(*pair) for pair in pairs) if mask.any())
    return f"different bits in {counted(count, 'value')}" if count else None


def _with_its_strides(values: Dense) -> Dense:
    layout = own_layout(values)
    if isinstance(values, OnDevice):
        span = values.tensor.as_strided((layout.span,), (1,)).clone()
        return OnDevice(span.as_strided(layout.shape, layout.strides))
    array = values.whole()
    copy = layout.elements_of(np.zeros(layout.span, array.dtype), array.dtype)
    copy[...] = array
    return InMemory(copy)


def _compact(values: Dense) -> Dense:
    return OnDevice(values.tensor.clone()) if isinstance(values, OnDevice) else InMemory(values.whole().copy(order="K"))


def snapshot(value: Value, keep_strides: bool = False) -> Value:
    """A copy, which the next call cannot change. Its axes keep their order, and with `keep_strides` their gaps."""

    def copied(entry: Entry) -> Entry:
        values = stored_values(entry)
        copy = (_with_its_strides if keep_strides else _compact)(values).with_traits(**vars(values.traits))
        return copy if isinstance(entry, Dense) else replace(entry, values=copy)

    if isinstance(value, Bundle):
        return replace(value, loaders={name: constant(copied(entry)) for name, entry in value.items()})
    return copied(value)
