"""Bit patterns that no correct result holds: poison for outputs, and guard bands around buffers."""

import sys

import numpy as np

from verifier.arrays import dtypes

# A NaN, which spoils whatever is computed from it, and about 27, which `max` does not ignore and `+=` changes.
FLOAT_POISON = {
    "float64": (0x7FFD_EAD5_A5A5_A5A5, 0x403B_4B4B_4B4B_4B4B),
    "float32": (0x7FDE_AD5A, 0x41DA_5A5A),
    "float16": (0x7EA5, 0x4ED3),
    "bfloat16": (0x7FDA, 0x41DA),
    "float8_e4m3fn": (0x7F, 0x5D),
    "float8_e5m2": (0x7E, 0x4F),
}
BAND_PERIOD = 509  # elements; a prime, so that a stray copy of a band rarely lands on its own pattern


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


def band(dtype: str, buffer: int, call: int, writable: bool) -> np.ndarray:
    """The bytes of one period of a guard band.

    For floats, even calls get NaNs, so that a read out of bounds shows in the result. Odd calls get values from
    64 to 128, so that `+=` out of bounds changes them. Around what the call may write, every other one is
    negative, which a ReLU changes.
    """
    generator, part = np.random.default_rng([buffer, call]), dtypes.real_part(dtype)
    storage = dtypes.to_numpy(part)
    count = BAND_PERIOD * dtypes.to_numpy(dtype).itemsize // storage.itemsize
    bits = generator.integers(1 << 8 * storage.itemsize, size=count, dtype=f"u{storage.itemsize}")
    if part in dtypes.FLOATS:
        base = np.array(64.0 if call % 2 else np.nan).astype(storage).view(bits.dtype)
        bits = base | bits & ((1 << dtypes.FLOATS[part].bits - 1) - 1)
        bits[::2] |= writable << 8 * storage.itemsize - 1
    return bits.view(np.uint8)
