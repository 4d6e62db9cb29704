"""The rules that the C engine declares: how each enters its plan, and how each gets its tally back.

The table is by exact class, since a subclass may change anything. Any other rule sends the whole scan to NumPy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from verifier.numerics.engines.binding import SCALES, Found, ScanFormat, ScanPlan
from verifier.numerics.rules.band import Band
from verifier.numerics.rules.base import Peak, Rule
from verifier.numerics.rules.baseline import Baseline, BaselineAlong, Peaks
from verifier.numerics.rules.bounds import Bounds
from verifier.numerics.rules.cosine import Cosine
from verifier.numerics.rules.kl import KullbackLeibler, Softmaxes
from verifier.numerics.rules.norms import L1, L2, Linf
from verifier.numerics.rules.top_k import Leaders, TopK
from verifier.numerics.rules.ulps import Ulps
from verifier.numerics.sums import NO_EXPONENT, Magnitudes, Sums


class Tallying(NamedTuple):
    found: Found
    is_whole: bool  # the rule takes all the rows as one vector
    trusted: Found | None  # the baseline's scan, where a rule needs one


class Declaration(NamedTuple):
    enter: Callable[[Any, ScanPlan], bool]  # false where the plan cannot hold this rule after all
    tally: Callable[[Any, Tallying], Any]


def _enter_band(rule: Band, plan: ScanPlan) -> bool:
    if plan.has_band or rule.scale not in SCALES:
        return False
    plan.has_band, plan.atol, plan.rtol = True, rule.atol, rule.rtol
    plan.take_max, plan.scale = rule.take_max, SCALES.index(rule.scale)
    return True


def _enter_bounds(rule: Bounds, plan: ScanPlan) -> bool:
    plan.has_bounds, (plan.low, plan.high) = True, rule.interval
    return _enter_band(Band(0.0), plan)


def _band_peak(_: Rule, tallying: Tallying) -> Peak:
    return Peak(tallying.found.totals.max_error, tallying.found.totals.max_used)


def _enter_ulps(rule: Ulps, plan: ScanPlan) -> bool:
    plan.has_ulps, plan.ulps, plan.ulp_format = True, rule.limit, ScanFormat.of(rule.precision)
    return True


def _ulps_peak(rule: Ulps, tallying: Tallying) -> Peak:
    steps = tallying.found.totals.max_ulps
    with np.errstate(all="ignore"):
        return Peak(steps, float(np.fmax(np.divide(steps, rule.limit), 0)))


def _enter_sums(_: Rule, plan: ScanPlan) -> bool:
    plan.has_sums = True
    return True


def _sums(_: Rule, tallying: Tallying) -> Sums:
    rows = tallying.found.rows
    (peaks, totals, squares), products = rows["magnitudes"].T, rows["products"]
    if tallying.is_whole:
        peaks, products = peaks.max(axis=1, keepdims=True), products.sum(keepdims=True)
        totals, squares = totals.sum(axis=1, keepdims=True), squares.sum(axis=1, keepdims=True)
    fractions, exponents = np.frexp(peaks)
    units = np.ldexp(1.0, -exponents)
    scaled = np.where(peaks > 0, exponents, NO_EXPONENT), fractions, totals * units, squares * units * units
    error, actual, expected = (Magnitudes(*parts) for parts in zip(*scaled, strict=True))
    return Sums(error, actual, expected, products * units[1] * units[2])


def _baseline_peaks(_: Rule, tallying: Tallying) -> Peaks:
    assert tallying.trusted
    error, _, expected = tallying.found.peaks
    return Peaks(error, tallying.trusted.peaks[0], expected)


def _enter_softmax(_: Rule, plan: ScanPlan) -> bool:
    plan.has_softmax = True
    return True


def _enter_top_k(rule: TopK, plan: ScanPlan) -> bool:
    plan.top_k = rule.kept
    return True


DECLARED: dict[type[Rule], Declaration] = {
    Band: Declaration(_enter_band, _band_peak),
    Baseline: Declaration(lambda rule, plan: _enter_band(Band(rule.limit), plan), _band_peak),
    Bounds: Declaration(_enter_bounds, _band_peak),
    Ulps: Declaration(_enter_ulps, _ulps_peak),
    **dict.fromkeys((L1, L2, Linf, Cosine), Declaration(_enter_sums, _sums)),
    BaselineAlong: Declaration(_enter_sums, _baseline_peaks),
    KullbackLeibler: Declaration(_enter_softmax, lambda _, tallying: Softmaxes(*tallying.found.rows["softmaxes"].T)),
    TopK: Declaration(_enter_top_k, lambda rule, tallying: Leaders(rule.kept, *tallying.found.leaders)),
}
