"""Bit patterns that no correct result holds: poison for outputs, and guard bands around buffers."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from verifier.model import dtypes, tensors

# A NaN, which spoils whatever is computed from it, and a large finite number, which `max` does not ignore.
FLOAT_POISON = {
    "float64": (0x7FFD_EAD5_A5A5_A5A5, 0xFE5A_5A5A_5A5A_5A5A),
    "float32": (0x7FDE_AD5A, 0xF95A_5A5A),
    "float16": (0x7EA5, 0xF35A),
    "bfloat16": (0x7FDA, 0xF35A),
    "float8_e4m3fn": (0x7F, 0xF5),
    "float8_e5m2": (0x7E, 0xF5),
}
BAND_PERIOD = 509  # elements; a prime, so that a stray copy of a band rarely lands on its own pattern
EMPTY_AND_KIN = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")


def poison(dtype: str, call: int) -> np.ndarray:
    """One element's bytes. Even and odd calls differ."""
    width, part = dtypes.to_numpy(dtype).itemsize, dtypes.real_part(dtype)
    if part in FLOAT_POISON:
        size = dtypes.to_numpy(part).itemsize
        return np.frombuffer(FLOAT_POISON[part][call % 2].to_bytes(size, sys.byteorder) * (width // size), np.uint8)
    return np.full(width, (1, 0)[call % 2] if dtype == "bool" else (0xA5, 0x5A)[call % 2], np.uint8)


def holds_poison(array: np.ndarray, call: int) -> np.ndarray:
    pattern = poison(dtypes.from_numpy(array.dtype), call)
    if array.itemsize > 8:
        return holds_poison(array.real, call) & holds_poison(array.imag, call)
    return array.view(f"u{array.itemsize}") == pattern.view(f"u{array.itemsize}")[0]


def band(dtype: str, buffer: int, call: int) -> np.ndarray:
    """The bytes of one period of a guard band.

    For floats, even calls get NaNs, so that a read out of bounds shows in the result. Odd calls get values from
    64 to 128, so that `+=` out of bounds changes them.
    """
    generator, part = np.random.default_rng([buffer, call]), dtypes.real_part(dtype)
    storage = dtypes.to_numpy(part)
    count = BAND_PERIOD * dtypes.to_numpy(dtype).itemsize // storage.itemsize
    bits = generator.integers(1 << 8 * storage.itemsize, size=count, dtype=f"u{storage.itemsize}")
    if part in dtypes.FLOATS:
        base = np.array(64.0 if call % 2 else np.nan).astype(storage).view(bits.dtype)
        bits = base | bits & ((1 << dtypes.FLOATS[part].bits - 1) - 1)
    return bits.view(np.uint8)


def _poison_tensor(tensor: Any, call: int) -> None:
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in dtypes.NAMES or tensor.is_meta or str(tensor.layout) != "torch.strided" or not tensor.numel():
        return
    raw = tensor.detach()
    raw = tensors.import_torch().view_as_real(raw) if raw.is_complex() else raw
    pattern = poison(dtypes.real_part(name), call)
    raw.view(tensors.same_width_integer(len(pattern))).fill_(int(pattern.view(f"i{len(pattern)}")[0]))


@contextlib.contextmanager
def _torch_allocations(call: int) -> Iterator[None]:
    torch = tensors.import_torch()

    # A function mode, not a dispatch mode: under one of those, torch.compile would quietly run eager code.
    class Poisoning(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = function(*args, **(kwargs or {}))
            if not torch.compiler.is_compiling() and getattr(function, "__name__", "") in EMPTY_AND_KIN:
                _poison_tensor(result, call)
            return result

    with Poisoning():
        yield


@contextlib.contextmanager
def _numpy_allocations(call: int) -> Iterator[None]:
    def poisoning(allocate: Any) -> Any:
        def allocate_poisoned(*args: Any, **kwargs: Any) -> np.ndarray:
            array = allocate(*args, **kwargs)
            if array.dtype.name in dtypes.NAMES and array.dtype.isnative:
                array[...] = poison(array.dtype.name, call).view(array.dtype)[0]
            return array

        return allocate_poisoned

    originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
    vars(np).update({name: poisoning(allocate) for name, allocate in originals.items()})
    try:
        yield
    finally:
        vars(np).update(originals)


@contextlib.contextmanager
def poisoned_allocations(call: int) -> Iterator[None]:
    """Memory from `torch.empty`, `np.empty` and their kin is poisoned inside the block."""
    with contextlib.ExitStack() as stack:
        if "torch" in sys.modules:
            stack.enter_context(_torch_allocations(call))
        # Numba and torch.compile recognise NumPy's functions by identity.
        if not {"numba", "torch._dynamo"} & sys.modules.keys():
            stack.enter_context(_numpy_allocations(call))
        yield
