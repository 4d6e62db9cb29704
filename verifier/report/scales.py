"""A plot's axes. Places are percentages of the plot, so that it stretches to any width and its text does not."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LARGEST = 1e300  # beyond it, a range's width would overflow
NEAR = 3  # a value further than this many ranges from the bulk is off the scale


class Tick(NamedTuple):
    at: float
    label: str


def finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def _labels(ticks: list[float]) -> list[str]:
    """Whole numbers in full, so that steps 1,200,000 and 1,200,050 differ. Others with enough digits."""
    if all(float(tick).is_integer() and abs(tick) < 1e10 for tick in ticks):
        return [f"{int(tick):,}" for tick in ticks]
    for digits in (3, 6, 9, 15):
        labels = [f"{tick:.{digits}g}" for tick in ticks]
        if len(set(labels)) == len(labels) and all(map(math.isclose, map(float, labels), ticks)):
            break
    return labels


@dataclass
class Scale:
    low: float
    high: float
    is_logarithmic: bool = False

    @classmethod
    def over(cls, values: Iterable[float | None], margin: float = 0.0, is_logarithmic: bool = False) -> "Scale":
        if is_logarithmic:
            decades = cls.over((math.log10(value) for value in finite(values) if value > 0), margin)
            middle = (decades.low + decades.high) / 2
            low, high = min(decades.low, middle - 0.5), max(decades.high, middle + 0.5)  # so that it has a tick
            return cls(10 ** max(low, -320), 10 ** min(high, 308), is_logarithmic)
        known = [max(-LARGEST, min(value, LARGEST)) for value in finite(values)] or [0.0]
        low, high = min(known), max(known)
        is_flat = high - low <= max(1e-12 * abs(low), 1 / LARGEST)
        pad = (abs(low) * 0.01 if abs(low) > 1 / LARGEST else 1.0) if is_flat else (high - low) * margin
        return cls(low - pad, high + pad)

    def across(self, value: float) -> float:
        """From the left. What is off the scale is put at its edge."""
        value, low, high = min(max(value, self.low), self.high), self.low, self.high
        if self.is_logarithmic:
            value, low, high = map(math.log10, (value, low, high))
        return round(100 * ((value - low) / (high - low)), 2)

    def down(self, value: float) -> float:
        """From the top."""
        return round(100 - self.across(value), 2)

    def _round_values(self, most: float, whole: bool) -> list[float]:
        if self.is_logarithmic:
            decades = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**decade for decade in decades[:: math.ceil(len(decades) / most) or 1]]
        rough = max((self.high - self.low) / most, 1 if whole else 0)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next((unit * factor for factor in (1, 2, 5) if unit * factor >= rough), unit * 10)
        return [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]

    def x_ticks(self, whole: bool = False) -> list[Tick]:
        """As many as fit a phone."""
        for most in (7, 4, 2.5):
            values = self._round_values(most, whole)
            labels = _labels(values)
            if sum(len(label) + 1 for label in labels) <= 40:
                break
        return list(map(Tick, map(self.across, values), labels))

    def y_ticks(self) -> list[Tick]:
        values = self._round_values(6, whole=False)
        labels = [f"{value:g}" for value in values] if self.is_logarithmic else _labels(values)
        return list(map(Tick, map(self.down, values), labels))


def _inner(values: Sequence[float]) -> list[float]:
    """Without the twentieth at each end, and at least one value there if there are five."""
    cut = max(len(values) // 20, 1) if len(values) >= 5 else 0
    return sorted(values)[cut : len(values) - cut]


def around_the_bulk(reference: list[float], actual: list[float], limits: list[float]) -> Scale:
    """A scale that one blow-up does not flatten.

    A loss that falls from 5 to 3 and reads 1e9 at one step gets a scale of about 3 to 5. A residual that falls from
    1 to 1e-9 gets a logarithmic one. `reference` is where the curve should lie. `limits` are shown if near.
    """
    bulk = _inner(reference) + ([statistics.median_low(actual)] if actual else [])
    if not bulk:
        return Scale.over(limits, 0.06)
    low, high = min(bulk), max(bulk)
    if min(reference + actual) > 0 and reference and max(_inner(reference)) > 1e3 * min(_inner(reference)):
        return Scale.over(reference + actual, 0.04, is_logarithmic=True)
    # A flat reference has no range of its own: then the usual distance from it serves.
    distances = [abs(value - low) for value in actual + limits if value != low]
    reach = NEAR * (high - low or (statistics.median_low(distances) if distances else 0))
    shown = [value for value in reference + actual + limits if low - reach <= value <= high + reach]
    # A drift is no blow-up. Where a tenth of the curve lies a little further out, the scale takes it in.
    low, high = min(shown, default=low), max(shown, default=high)
    reach = NEAR * (high - low)
    further = [value for value in actual if low - reach <= value < low or high < value <= high + reach]
    return Scale.over(shown + further if 10 * len(further) >= len(actual) else shown, 0.06)
