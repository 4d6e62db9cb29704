"""Measuring what correct results need, and choosing the tightest tolerance that covers it."""

import glob
from typing import Any

import numpy as np

from verifier.arrays.values import ranges
from verifier.diagnose.evidence import spread_sample
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.assess import assess
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines.reference import TILE

RTOLS = [0.0] + [float(f"{digit}e{exponent}") for exponent in range(-16, 0) for digit in (1, 1.5, 2, 3, 5, 7)]
KEPT_MODIFIERS = ("direction", "where", "same", "align", "ignore")
Measurement = dict[str, Any]


def measure(comparison: Comparison) -> list[Measurement]:
    """For each entry, the `atol` that it needs beside each of RTOLS."""
    keys, problems = comparison.keys()
    found = []
    for key in keys:
        pair, own = comparison.prepare(key)
        problems += pair.problems
        rule = Criteria((), own.precision, direction=own.direction, nan=own.nan, inf=own.inf)
        needs = np.zeros(len(RTOLS))
        for tile in ranges(0, pair.size, TILE):
            judged = assess(pair, rule, tile)
            if judged.non_finite is not None and judged.non_finite.any():
                raise VerifierError("a NaN or an infinity does not match, and no tolerance covers that.")
            error, magnitude = judged.error, np.abs(judged.e)
            for i, rtol in enumerate(RTOLS):
                left = error - rtol * magnitude
                needs[i] = max(needs[i], left.max(initial=0))
                # An element that needs no more than a later rtol already does is of no further interest.
                keep = left > needs[-1]
                if not keep.all():
                    error, magnitude = error[keep], magnitude[keep]
        magnitudes = np.abs(assess(pair, rule, spread_sample(pair.size)).e) if pair.size else np.zeros(0)
        tolerance = comparison.tolerance_for(key).written()
        modifiers = {name: tolerance[name] for name in KEPT_MODIFIERS if name in tolerance}
        treatment = {"nan": own.nan, "inf": own.inf}
        modifiers |= {name: value for name, value in treatment.items() if value != getattr(Criteria, name)}
        typical = float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 1.0
        found.append(
            {"key": key, "dtype": own.precision, "needs": needs.tolist(), "typical": typical, "modifiers": modifiers}
        )
    if problems:
        raise VerifierError(f"{problems[0]}, and no tolerance covers that.")
    return found


def tightest(measurements: list[Measurement], margin: float) -> Written:
    """Of the (atol, rtol) pairs that pass everything, the one that allows a typical value the least."""
    needs = np.max([measurement["needs"] for measurement in measurements], axis=0)
    modifiers = measurements[0]["modifiers"]
    if not needs[0]:
        return {"atol": 0} | modifiers
    costs = needs * np.mean([1 / measurement["typical"] for measurement in measurements]) + RTOLS
    # A little rtol lets a tolerance carry over to larger values, so among near-ties the largest is taken.
    best = int(np.flatnonzero(costs <= 1.1 * costs.min())[-1])
    limits = {"atol": float(needs[best]), "rtol": RTOLS[best]}
    return {
        key: rounded_up(limit * margin * (1 - 1e-9 * (margin > 1))) for key, limit in limits.items() if limit
    } | modifiers


def suggest(measurements: list[list[Measurement]], margin: float) -> Written:
    """From each case's measurements. The entries of a bundle get their own limits where all cases have the same."""
    everything = [measurement for case in measurements for measurement in case]
    keys = {tuple(measurement["key"] for measurement in case) for case in measurements}
    if len(keys) > 1 or len(names := dict.fromkeys(keys.pop())) < 2:
        return tightest(everything, margin)
    return {
        "per_key": {glob.escape(key): tightest([m for m in everything if m["key"] == key], margin) for key in names}
    }
