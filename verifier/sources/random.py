"""`random`: seeded draws."""

import math
from typing import Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import round_to, step_exponent, store, widen
from verifier.arrays.values import READ_BLOCK, InMemory, Value, ranges
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import as_list, counted
from verifier.sources.context import Context
from verifier.system.machine import ensure_fits

SPRINKLED_SHARE = 0.01


def _below(values: np.ndarray, high: float, dtype: str) -> np.ndarray:
    """Keep `high` exclusive, where rounding to the dtype would reach it."""
    if dtypes.is_whole(dtype):
        return np.floor(values)
    rounded = round_to(values, dtype)
    reached = rounded >= high
    inside = np.nextafter(rounded[reached], -np.inf)
    rounded[reached] -= np.ldexp(1.0, step_exponent(inside, dtypes.real_part(dtype)))
    return rounded


def _draw(generator: np.random.Generator, options: dict[str, Any], count: int, dtype: str) -> np.ndarray:
    if options["random"] == "normal":
        return generator.normal(options.get("mean", 0), options.get("std", 1), count)
    low, high = options.get("low", 0), options.get("high", 1)
    if not (low < high and math.isfinite(high - low)):
        raise VerifierError(f"`low` ({low}) must be finite and below `high` ({high}), which is exclusive.")
    if options["random"] == "uniform":
        return _below(generator.uniform(low, high, count), high, dtype)
    if low < -(2**63) or high > (2**64 if low >= 0 else 2**63):
        raise VerifierError("`low` and `high` must fit in 64 bits.")
    return generator.integers(math.ceil(low), math.ceil(high), count, np.uint64 if high > 2**63 else np.int64)


def _sprinkle(array: np.ndarray, values: list[float], dtype: str, seed: int) -> None:
    """Each value gets places of its own, as far as the array has room."""
    each = max(min(round(array.size * SPRINKLED_SHARE), array.size // len(values)), 1)
    places = np.random.default_rng(seed).choice(array.size, min(each * len(values), array.size), replace=False)
    for number, value in enumerate(values):
        stored = store(np.array([value]), dtype)
        if math.isinf(value) and not np.isinf(widen(stored)).all():
            raise VerifierError(f"`sprinkle` lists {value}, which {dtype} does not have.", key="sprinkle")
        array[places[number * each : (number + 1) * each]] = stored


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    shape = tuple(as_list(options["shape"]))
    dtype = options.get("dtype", "int64" if options["random"] == "integers" else "float32")
    ensure_fits(math.prod(shape) * dtypes.to_numpy(dtype).itemsize, f"a random array of shape {list(shape)}")
    generator = np.random.default_rng(context.seed_for(role))
    array = np.empty(math.prod(shape), dtypes.to_numpy(dtype))
    for block in ranges(0, array.size, READ_BLOCK):
        drawn = _draw(generator, options, block.stop - block.start, dtype)
        if dtype in dtypes.COMPLEX_PARTS:
            drawn = drawn + 1j * _draw(generator, options, len(drawn), dtype)
        array[block] = store(drawn, dtype)
    if special := as_list(options.get("sprinkle")):
        _sprinkle(array, special, dtype, context.seed_for(f"{role}/sprinkle"))
        if 0 < array.size < len(special):
            context.notes.append(f"{role} has {counted(array.size, 'element')}, too few for all of `sprinkle`")
    return InMemory(array.reshape(shape))
