"""A table's column whose rows each have a unit of their own."""

import numpy as np

from verifier.arrays import units
from verifier.arrays.values import Dense
from verifier.model.errors import VerifierError


def measure_of(unit: str) -> frozenset[str] | None:
    """What a known unit measures. It is alike for `ms` and `s`, and for `it/s` and `s/it`."""
    known = units.known(unit)
    return frozenset((known.of, known.per)) if known else None


def refuse_mixed(values: Dense) -> None:
    """`900 ms` and `1.5 s` have no mean, and no one limit suits both."""
    rows = values.traits.rows
    if rows is None or rows.units is None:
        return
    seen: dict[frozenset[str], str] = {}
    for unit in dict.fromkeys(rows.units[rows.places].tolist()):
        if (measure := measure_of(unit)) and not units.same(first := seen.setdefault(measure, unit), unit):
            raise VerifierError(f"some values are in {first} and some in {unit}.", hint=f"Add `unit: {first}`.")


def converted(values: Dense, printed: np.ndarray, wanted: str) -> tuple[Dense, np.ndarray]:
    """The values and each one's unit, with those that can be converted in `wanted`."""
    if not units.known(wanted):  # which is an error unless the values are in it already
        return units.converted(values, printed, wanted), printed
    fitting = [unit for unit in set(printed.tolist()) if measure_of(unit) and measure_of(unit) == measure_of(wanted)]
    fits = np.isin(printed.astype(str), fitting)
    return units.converted(values, np.where(fits, printed, ""), wanted), np.where(fits, wanted, printed)
