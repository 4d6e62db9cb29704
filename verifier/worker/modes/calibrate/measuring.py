"""Measuring what correct results need, and choosing the tightest tolerance that covers it.

A check that judges vectors keeps its rules and gets new limits for them. Any other gets `atol` and `rtol`.
"""

import glob
import math
from dataclasses import dataclass, field

import numpy as np

from verifier.arrays.values import ranges
from verifier.diagnose.evidence import spread_sample
from verifier.judging.judgement import Judgement
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.align import Unaligned
from verifier.numerics.assess import assess
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines.reference import TILE
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import VectorRule
from verifier.numerics.scan import scan
from verifier.worker.sides import Sides

RTOLS = [0.0] + [float(f"{digit}e{exponent}") for exponent in range(-16, 0) for digit in (1, 1.5, 2, 3, 5, 7)]
KEPT_MODIFIERS = ("direction", "where", "same", "align", "ignore")
NOT_FINITE = "a NaN or an infinity does not match, and no tolerance covers that."


@dataclass
class Measurement:
    """What one entry of one case needs."""

    key: str | None
    dtype: str | None
    kept: Written  # the keys that the suggestion takes over as they are
    atols: list[float] | None = None  # the one that is needed beside each of RTOLS
    wants_band: bool = True  # false where the check has only rules for vectors
    typical: float = 1.0  # the median magnitude of expected
    distances: dict[type[VectorRule], float] = field(default_factory=dict)  # of each rule's worst vector
    disagreeing: float = 0.0  # the share of vectors that break a rule which has no limit to raise


def measure_calls(sides: Sides) -> Judgement:
    """What tolerance each call of actual needs, unless a finding shows that it is wrong."""
    judgement = Judgement(findings=sides.findings())
    if not judgement.holds or sides.comparison is None:
        return judgement
    try:
        for actual in sides.attempt.actual.values:
            if actual is not None:
                judgement.calibration += _measure(sides.comparison_of(actual))
    except Unaligned as problem:
        raise VerifierError(f"{problem}, and no tolerance covers that.") from None
    return judgement


def _measure(comparison: Comparison) -> list[Measurement]:
    keys, problems = comparison.keys()
    found = []
    for key in keys:
        pair, criteria = comparison.prepare(key)
        problems += pair.problems
        written = comparison.tolerance_for(key).written()
        kept = {name: written[name] for name in KEPT_MODIFIERS if name in written}
        treatment = {"nan": criteria.nan, "inf": criteria.inf}
        kept |= {name: value for name, value in treatment.items() if value != getattr(Criteria, name)}
        measurement = Measurement(key, criteria.precision, kept)
        if criteria.vector_rules:
            _measure_vectors(pair, criteria, written, measurement)
        # A norm of the whole array gives way to `atol` and `rtol`, as it does where no vectors are judged.
        measurement.wants_band = criteria.judges_elements or bool(criteria.array_rules) or not criteria.vector_rules
        _measure_elements(pair, criteria, measurement)
        found.append(measurement)
    if problems:
        raise VerifierError(f"{problems[0]}, and no tolerance covers that.")
    return found


def _measure_elements(pair: Pair, own: Criteria, measurement: Measurement) -> None:
    unrounded = Criteria((), own.precision, direction=own.direction, nan=own.nan, inf=own.inf)
    needs = np.zeros(len(RTOLS))
    for tile in ranges(0, pair.size, TILE):
        judged = assess(pair, unrounded, tile)
        if judged.non_finite is not None and judged.non_finite.any():
            raise VerifierError(NOT_FINITE)
        error, magnitude = judged.error, np.abs(judged.e)
        for i, rtol in enumerate(RTOLS):
            left = error - rtol * magnitude
            needs[i] = max(needs[i], left.max(initial=0))
            # An element that needs no more than a later rtol already does is of no further interest.
            keep = left > needs[-1]
            if not keep.all():
                error, magnitude = error[keep], magnitude[keep]
    magnitudes = np.abs(assess(pair, unrounded, spread_sample(pair.size)).e) if pair.size else np.zeros(0)
    measurement.atols = needs.tolist()
    if magnitudes.any():
        measurement.typical = float(np.median(magnitudes[magnitudes > 0]))


def _measure_vectors(pair: Pair, criteria: Criteria, written: Written, measurement: Measurement) -> None:
    found = scan(pair, criteria)
    assert found.census
    if found.summary.non_finite:
        raise VerifierError(NOT_FINITE)
    if "along" in written:
        measurement.kept["along"] = written["along"]
    if not any("direction" in rule.modifiers for rule in (*criteria.vector_rules, *criteria.element_rules)):
        measurement.kept.pop("direction", None)
    for rule, spread in found.census.spreads.items():
        distance = float(rule.distance(spread.worst))
        if rule.limit_for(distance) is None:
            measurement.kept[rule.key] = written[rule.key]
            measurement.disagreeing += spread.broken / found.census.count
        elif math.isfinite(distance):
            measurement.distances[type(rule)] = distance
        else:
            raise VerifierError(f"a vector is infinitely far off by `{rule.key}`, and no limit covers that.")
    if measurement.disagreeing >= 0.99:
        raise VerifierError("next to no vector agrees, and no tolerance covers that.")


def _with_margin(limit: float, margin: float) -> float:
    """Just below the product, so that rounding up leaves a round one as it is."""
    return limit * margin * (1 - 1e-9 * (margin > 1))


def _band(measurements: list[Measurement], margin: float) -> Written:
    """Of the (atol, rtol) pairs that pass everything, the one that allows a typical value the least."""
    if not measurements:
        return {}
    needs = np.max([measurement.atols for measurement in measurements if measurement.atols], axis=0)
    if not needs[0]:
        return {"atol": 0}
    costs = needs * np.mean([1 / measurement.typical for measurement in measurements]) + RTOLS
    # A little rtol lets a tolerance carry over to larger values, so among near-ties the largest is taken.
    best = int(np.flatnonzero(costs <= 1.1 * costs.min())[-1])
    limits = {"atol": float(needs[best]), "rtol": RTOLS[best]}
    return {key: rounded_up(_with_margin(limit, margin)) for key, limit in limits.items() if limit}


def tightest(measurements: list[Measurement], margin: float, with_band: bool) -> Written:
    keys = _band([measurement for measurement in measurements if with_band or measurement.wants_band], margin)
    for kind in dict.fromkeys(kind for measurement in measurements for kind in measurement.distances):
        worst = max(measurement.distances.get(kind, 0.0) for measurement in measurements)
        keys |= kind.limit_for(_with_margin(worst, margin)) or {}
    keys |= measurements[0].kept
    if share := max(measurement.disagreeing for measurement in measurements):
        keys["allow"] = f"{min(rounded_up(100 * _with_margin(share, margin)), 99):g}%"
    return keys


def suggest(measurements: list[list[Measurement]], margin: float, with_band: bool = False) -> Written:
    """From each case's measurements. The entries of a bundle get their own limits where all cases have the same.

    `with_band` adds `atol` and `rtol` to a check that has only rules for vectors.
    """
    everything = [measurement for case in measurements for measurement in case]
    keys = {tuple(measurement.key for measurement in case) for case in measurements}
    if len(keys) > 1 or len(names := dict.fromkeys(keys.pop())) < 2:
        return tightest(everything, margin, with_band)
    by_key = {key or "": [measurement for measurement in everything if measurement.key == key] for key in names}
    return {"per_key": {glob.escape(key): tightest(own, margin, with_band) for key, own in by_key.items()}}
