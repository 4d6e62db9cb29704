"""`values`, `ramp`, `random` and plugins: values that are made from the spec alone."""

import math
from fractions import Fraction

import numpy as np

from verifier.arrays import convert, dtypes
from verifier.arrays.rounding import round_to, step_exponent, store, widen
from verifier.arrays.text_numbers import from_nested, token_of
from verifier.arrays.values import READ_BLOCK, Computed, InMemory, Series, ranges
from verifier.model.errors import VerifierError
from verifier.model.sources import PluginSource, RampSource, RandomSource, Typed, ValuesSource
from verifier.model.wording import counted
from verifier.sources.request import Loaded, Request
from verifier.system import plugins
from verifier.system.machine import ensure_fits

KEPT_IN_MEMORY = 1 << 16  # a longer ramp is made a block at a time
SPRINKLED_SHARE = 0.01


def load_values(source: ValuesSource, request: Request) -> Loaded:
    data = source.values.data if isinstance(source.values, Typed) else source.values
    values = from_nested(
        list(data.values()) if isinstance(data, dict) else data.tolist() if isinstance(data, np.ndarray) else data
    )
    values = values.with_traits(fills=not values.shape)
    if not isinstance(source.values, Typed):
        values = values.with_traits(half_units=None)  # a computed 1.5 may have been typed as 1.500
    if source.dtype:
        values = InMemory(store(values.whole(), source.dtype)).with_traits(fills=values.traits.fills)
    if not isinstance(data, dict):
        return Loaded(source, [values])
    from verifier.formats.tables.columns import as_steps

    steps = [token for step in data if (token := token_of(step))]
    if len(steps) < len(data) or len(values.shape) > 1:
        raise VerifierError("a mapping in `values` goes from step to number, as in {1: 5.27, 2: 4.06}.")
    return Loaded(source, [Series(as_steps(steps), values)])


def _exact(start: Fraction, increment: Fraction, positions: np.ndarray, size: int) -> np.ndarray:
    """Whole numbers as they are, and others rounded once, to float64."""
    scale = math.lcm(start.denominator, increment.denominator)
    first, step = (number.numerator * (scale // number.denominator) for number in (start, increment))
    reach = abs(first) + abs(step) * max(size - 1, 1)
    if scale == 1 and reach < 2**63:
        return first + positions * step
    if max(reach, scale) < 2**53:
        return (first + positions * step) / scale
    numerators = [first + j * step for j in positions.tolist()]
    if scale == 1 and min(first, first + step * (size - 1)) >= 0 and max(first, first + step * (size - 1)) < 2**64:
        return np.array(numerators, np.uint64)
    return np.array([numerator / scale for numerator in numerators])


def load_ramp(source: RampSource, request: Request) -> Loaded:
    shape, dtype = tuple(source.shape), source.stored_dtype
    given, size = (source.start, source.increment), math.prod(shape)
    if not all(map(math.isfinite, given)) or size >= 2**63:
        raise VerifierError("`ramp` and `increment` must be finite, and `shape` must have fewer than 2**63 elements.")
    start, increment = (Fraction(n if isinstance(n, int) else repr(n)) for n in given)  # 0.1 means a tenth
    ramp = Computed(shape, dtype, lambda positions: store(_exact(start, increment, positions, size), dtype))
    if size <= KEPT_IN_MEMORY:
        return Loaded(source, [InMemory(ramp.whole())])
    ramp.take(np.array([0, size - 1]))  # fails now if an end does not fit the dtype
    return Loaded(source, [ramp])


def _below(values: np.ndarray, high: float, dtype: str) -> np.ndarray:
    """Keep `high` exclusive, where rounding to the dtype would reach it."""
    if dtypes.is_whole(dtype):
        return np.floor(values)
    rounded = round_to(values, dtype)
    reached = rounded >= high
    inside = np.nextafter(rounded[reached], -np.inf)
    rounded[reached] -= np.ldexp(1.0, step_exponent(inside, dtypes.real_part(dtype)))
    return rounded


def _draw(generator: np.random.Generator, source: RandomSource, count: int, dtype: str) -> np.ndarray:
    if source.distribution == "normal":
        return generator.normal(source.mean, source.std, count)
    low, high = source.low, source.high
    if not (low < high and math.isfinite(high - low)):
        raise VerifierError(f"`low` ({low}) must be finite and below `high` ({high}), which is exclusive.")
    if source.distribution == "uniform":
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


def load_random(source: RandomSource, request: Request) -> Loaded:
    shape, dtype, role = tuple(source.shape), source.stored_dtype, request.role
    ensure_fits(math.prod(shape) * dtypes.to_numpy(dtype).itemsize, f"a random array of shape {list(shape)}")
    generator = np.random.default_rng(request.seed_for(role))
    array = np.empty(math.prod(shape), dtypes.to_numpy(dtype))
    for block in ranges(0, array.size, READ_BLOCK):
        drawn = _draw(generator, source, block.stop - block.start, dtype)
        if dtype in dtypes.COMPLEX_PARTS:
            drawn = drawn + 1j * _draw(generator, source, len(drawn), dtype)
        array[block] = store(drawn, dtype)
    if special := list(source.sprinkle):
        _sprinkle(array, special, dtype, request.seed_for(f"{role}/sprinkle"))
        if 0 < array.size < len(special):
            request.notes.append(f"{role} has {counted(array.size, 'element')}, too few for all of `sprinkle`")
    return Loaded(source, [InMemory(array.reshape(shape))])


def load_plugin(source: PluginSource, request: Request) -> Loaded:
    made = plugins.call(plugins.SOURCES, source.name, source.value, source.plugin_options, source.folder)
    return Loaded(source, [convert.to_value(made)])
