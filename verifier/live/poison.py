"""Bit patterns that no correct result holds: poison for outputs, and guard bands around buffers."""

import sys

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense
from verifier.live import bits

# A NaN, which spoils whatever is computed from it, and about 27, which `max` does not ignore and `+=` changes.
FLOAT_POISON = {
    "float64": (0x7FFD_EAD5_A5A5_A5A5, 0x403B_4B4B_4B4B_4B4B),
    "float32": (0x7FDE_AD5A, 0x41DA_5A5A),
    "float16": (0x7EA5, 0x4ED3),
    "bfloat16": (0x7FDA, 0x41DA),
    "float8_e4m3fn": (0x7F, 0x5D),
    "float8_e5m2": (0x7E, 0x4F),
    "float8_e4m3fnuz": (0x80, 0x65),
    "float8_e5m2fnuz": (0x80, 0x53),
    "float8_e8m0fnu": (0xFF, 0x84),
}
WHOLE_POISON = (0xA5, 0x5A)  # in every byte
BOOL_POISON = (0xA5, 0)  # true and false, but no computed true has that byte
BAND_PERIOD = 509  # elements; a prime, so that a stray copy of a band rarely lands on its own pattern


def poison(dtype: str, call: int) -> np.ndarray:
    """One element's bytes. Even and odd calls differ."""
    width, part = dtypes.to_numpy(dtype).itemsize, dtypes.real_part(dtype)
    if part in FLOAT_POISON:
        size = dtypes.to_numpy(part).itemsize
        return np.frombuffer(FLOAT_POISON[part][call % 2].to_bytes(size, sys.byteorder) * (width // size), np.uint8)
    return np.full(width, (BOOL_POISON if dtype == "bool" else WHOLE_POISON)[call % 2], np.uint8)


def as_integer(dtype: str, call: int) -> int:
    """The bits of the poison, or of each part of a complex one, as a signed integer."""
    return int.from_bytes(poison(dtypes.real_part(dtype), call).tobytes(), sys.byteorder, signed=True)


def holds_poison(values: Dense, call: int) -> np.ndarray | None:
    """Which elements do, or None where none does."""
    real, *imaginary = (part == as_integer(values.dtype, call) for part in bits.as_integers(values))
    held = real & imaginary[0] if imaginary else real
    return bits.on_host(held) if held.any() else None


def may_be_chance(dtype: str) -> bool:
    """One random byte in 256 looks like poison, so two calls do not settle it for a large array of bytes."""
    return dtype != "bool" and dtypes.to_numpy(dtype).itemsize == 1


def band(dtype: str, buffer: int, call: int, writable: bool) -> np.ndarray:
    """The bytes of one period of a guard band.

    For floats, even calls get NaNs, so that a read out of bounds shows in the result. Odd calls get values from
    64 to 128, so that `+=` out of bounds changes them. Around what the call may write, every other one is
    negative, which a ReLU changes.
    """
    generator, part = np.random.default_rng([buffer, call]), dtypes.real_part(dtype)
    storage = dtypes.to_numpy(part)
    count = BAND_PERIOD * dtypes.to_numpy(dtype).itemsize // storage.itemsize
    pattern = generator.integers(1 << 8 * storage.itemsize, size=count, dtype=f"u{storage.itemsize}")
    if part in dtypes.FLOATS:
        base = np.array(64.0 if call % 2 else np.nan).astype(storage).view(pattern.dtype)
        pattern = base | pattern & ((1 << dtypes.FLOATS[part].bits - 1) - 1)
        pattern[::2] |= writable << 8 * storage.itemsize - 1
        if call % 2 == 0 and storage.itemsize == 1:  # some of these have only one NaN
            pattern = np.where(np.isnan(pattern.view(storage)), pattern, base)
    return pattern.view(np.uint8)
