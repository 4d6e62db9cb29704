"""The units of time, size and rate that programs print, and conversion between them."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from verifier.arrays.values import Computed, Dense, InMemory
from verifier.model.errors import VerifierError


class Unit(NamedTuple):
    """`GB/s` is 10^9 of `byte` per `time`, and `ms` is 1/1000 of `time` per nothing."""

    size: Fraction
    of: str
    per: str = ""

    def inverse(self) -> "Unit":
        return Unit(1 / self.size, self.per, self.of)


_TIMES = {
    "fs": Fraction(1, 10**15),
    "ps": Fraction(1, 10**12),
    "ns nsec nsecs nanosecond nanoseconds": Fraction(1, 10**9),
    "us µs μs usec usecs µsec μsec µsecs μsecs microsecond microseconds": Fraction(1, 10**6),
    "ms msec msecs millisecond milliseconds": Fraction(1, 1000),
    "s sec secs second seconds": Fraction(1),
    "min mins minute minutes": Fraction(60),
    "h hr hrs hour hours": Fraction(3600),
    "day days": Fraction(86400),
}
# These are units only in a rate: `4 it/s` is a measure, and `4 steps` is a number and a word.
_COUNTED = {
    "iteration": "it its iter iters iteration iterations",
    "step": "step steps timestep timesteps",
    "token": "t tok toks token tokens",
    "image": "img imgs image images",
    "sample": "sample samples example examples",
    "batch": "batch batches",
    "epoch": "epoch epochs",
    "request": "req reqs request requests",
    "operation": "op ops OP OPs",
    "item": "item items",
    "frame": "frame frames",
}
_PREFIXES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
_BINARY_PREFIXES = {"ki": 2**10, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}


def _prefixed(names: str, unit: Unit, prefixes: dict[str, int]) -> dict[str, Unit]:
    return {
        prefix + name: unit._replace(size=unit.size * factor)
        for name in names.split()
        for prefix, factor in prefixes.items()
    }


_ONE, _BIT = Fraction(1), Fraction(1, 8)
_ALONE = {
    **{name: Unit(size, "time") for names, size in _TIMES.items() for name in names.split()},
    **_prefixed("B byte bytes Byte Bytes", Unit(_ONE, "byte"), _PREFIXES | _BINARY_PREFIXES),
    **_prefixed("Bps", Unit(_ONE, "byte", "time"), _PREFIXES),
    **_prefixed("bps", Unit(_BIT, "byte", "time"), _PREFIXES),
    **_prefixed("FLOP FLOPs FLOPS flop flops Flop Flops", Unit(_ONE, "flop", "time"), _PREFIXES),
    **_prefixed("Hz", Unit(_ONE, "cycle", "time"), _PREFIXES),
    "fps": Unit(_ONE, "frame", "time"),
    "%": Unit(_ONE, "percent"),
    "dB": Unit(_ONE, "decibel"),
}
_IN_A_RATE = {
    **{name: unit for name, unit in _ALONE.items() if unit.of in ("time", "byte") and not unit.per},
    **_prefixed("b bit bits", Unit(_BIT, "byte"), _PREFIXES),
    **_prefixed("FLOP FLOPs FLOPS flop flops Flop Flops", Unit(_ONE, "flop"), _PREFIXES),
    **{
        name: unit
        for of, names in _COUNTED.items()
        for name, unit in _prefixed(names, Unit(_ONE, of), _PREFIXES).items()
    },
}


# Symbols that are plainly units, though we convert none of them.
_SYMBOL = (
    r"(?:[fpnuµμmckKMGT]?(?:[smgJWVAKNLB]|Pa|Hz|eV|iB|mol|bar|rad|sec|cal|(?i:flops?))|min|h|deg|°[CF]?|%|dB"
    r"|atm|psi|Torr|Å|Ha|Ry|a\.u\.|ppm|rpm|(?:second|byte|bit|nat|token|sample|count)s?)(?:\^?-?[0-9²³])?"
)
_SYMBOLS = re.compile(rf"(?:1/)?{_SYMBOL}(?:[/*·]{_SYMBOL})*")


def is_unit(name: str) -> bool:
    """One that is `known`, or a physical one such as `K` or `kJ/mol`."""
    return bool(known(name) or _SYMBOLS.fullmatch(name))


@lru_cache(4096)
def known(name: str) -> Unit | None:
    """The unit of this name, such as `ms`, `GiB`, `tok/s` or `s/it`. Letter case matters."""
    if "/" not in name:
        return _ALONE.get(name)
    top, bottom = (_IN_A_RATE.get(part) for part in name.split("/", 1))
    if not top or not bottom or "time" not in (top.of, bottom.of):
        return None
    if top.of != bottom.of:
        return Unit(top.size / bottom.size, top.of, bottom.of)
    # In `ns/day` and `hours/ns`, the shorter time is the simulation's own.
    kinds = ("simulated time", "time") if top.size < bottom.size else ("time", "simulated time")
    return Unit(top.size / bottom.size, *kinds)


def same(first: str, second: str) -> bool:
    """Whether two names mean one unit, as `sec` and `s` do. An unknown name equals only itself."""
    return first == second or (known(first) is not None and known(first) == known(second))


def _conversion(printed: str, wanted: str) -> tuple[Fraction, bool]:
    """The factor, and whether it applies to the value's reciprocal, as from `s/it` to `it/s`."""
    if same(printed, wanted):
        return _ONE, False
    source, target = known(printed), known(wanted)
    if target is None:
        raise VerifierError(
            f"`unit: {wanted}` is no known unit of time, size or rate.",
            hint="Write one such as `ms`, `GiB` or `it/s`, or convert with `transform`.",
            key="unit",
        )
    if source and (source.of, source.per) == (target.of, target.per):
        return source.size / target.size, False
    if source and (source.per, source.of) == (target.of, target.per):
        return source.inverse().size / target.size, True
    raise VerifierError(
        f"values in `{printed}` cannot be converted to `{wanted}`.",
        hint="Correct `unit`, or convert with `transform`.",
        key="unit",
    )


def converted(values: Dense, printed: str | np.ndarray, wanted: str) -> Dense:
    """The values in the unit `wanted`. `printed` is their unit, or each one's; a value with none stays as it is."""
    names = np.broadcast_to(printed, values.size)
    distinct = [printed] if isinstance(printed, str) else np.unique(names).tolist()
    conversions = {name: _conversion(name, wanted) for name in distinct if name}
    if all(conversion == (_ONE, False) for conversion in conversions.values()):
        return values
    before = values.whole().reshape(-1).astype(np.complex128 if "complex" in values.dtype else np.float64)
    after, slopes = before.copy(), np.ones(len(before))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for name, (factor, reciprocal) in conversions.items():
            at = names == name
            after[at] = float(factor) / before[at] if reciprocal else before[at] * float(factor)
            slopes[at] = np.abs(after[at] / before[at]) if reciprocal else float(factor)
    if values.traits.text and after.dtype.kind == "f":
        # 1.1 s is 1100 ms, where float64 gives 1100.0000000000002 and would break a bound of 1100.
        changed = after != before
        after[changed] = [float(f"{value:.15g}") for value in after[changed].tolist()]
    result = InMemory(after.reshape(values.shape)).with_traits(
        **vars(values.traits) | {"was_whole": False, "excess": None}
    )
    if (half_units := values.traits.half_units) is None:
        return result
    slopes[~np.isfinite(slopes)] = 0
    return result.with_traits(half_units=Computed(values.shape, "float64", lambda at: half_units.take(at) * slopes[at]))
