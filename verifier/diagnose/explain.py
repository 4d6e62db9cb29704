"""One failed entry, explained: its samples, causes, plots and the tolerance that would pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier.arrays.rounding import widen
from verifier.diagnose import plots, precision, would_pass
from verifier.diagnose.causes import find_causes
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.survey import survey
from verifier.model.findings import Finding
from verifier.model.plots import Plot
from verifier.model.result import Sample
from verifier.model.wording import counted
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.scan import scan
from verifier.numerics.verdict import Verdict

FEWEST_TO_PLOT = 16


@dataclass
class Explanation:
    mismatches: int = 0
    samples: list[Sample] = field(default_factory=list)
    worst: Sample | None = None
    findings: list[Finding] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    would_pass: str = ""


def _python_numbers(values: np.ndarray) -> list[Any]:
    if values.dtype.kind in "iub":
        return [int(value) for value in values.tolist()]
    return [str(value) if isinstance(value, complex) else value for value in widen(values).tolist()]


def samples_at(pair: Pair, criteria: Criteria, elements: np.ndarray) -> list[Sample]:
    judged = assess(pair, criteria, elements)
    no_allowance = np.full(len(elements), bool(criteria.bounds)) | (
        False if judged.non_finite is None else judged.non_finite
    )
    allowed = [None if none else x for none, x in zip(no_allowance, judged.allowance().tolist(), strict=True)]
    steps = [None] * len(elements) if pair.steps is None else pair.steps[elements].tolist()
    rows = zip(
        pair.indices(elements), *map(_python_numbers, (judged.actual, judged.expected)), allowed, steps, strict=True
    )
    return [Sample(index, a, e, limit, pair.key, step=step) for index, a, e, limit, step in rows]


def _pointing_rule(verdict: Verdict) -> Band:
    """An element rule that marks where a broken norm's error lies: beyond what an even spread would allow."""
    summary = verdict.summary
    even = min(rule.even_error(summary.tallies[rule], summary.compared) for rule in verdict.broken_array_rules)
    return Band(min(even, math.nextafter(summary.max_error, 0)))


def explain(verdict: Verdict, axes: Sequence[str], keep: int | None, fully: bool) -> Explanation:
    """`keep` limits the samples. Causes and plots are worked out only if `fully`."""
    pair, criteria, found, told = verdict.pair, verdict.criteria, verdict.scan, Explanation()
    if verdict.broken_array_rules and verdict.elements_hold:
        pointing = _pointing_rule(verdict)
        criteria = criteria.with_rules(pointing)
        found = scan(pair, criteria)
        told.notes.append(
            f"a norm judges no single value, so the mismatches are the {counted(found.summary.mismatches, 'value')} "
            f"whose error is above {pointing.atol:.3g}"
        )
    told.mismatches = found.summary.mismatches
    if fully:
        told.would_pass = would_pass.suggestion(verdict)
    if not told.mismatches or not (fully or keep is None or keep > 0):
        return told
    surveyed = survey(pair, criteria, found, keep)
    listed = np.concatenate([*surveyed.first, [surveyed.worst]])
    *told.samples, told.worst = samples_at(pair, criteria, listed)
    if fully:
        evidence = Evidence(pair, criteria, found.summary, surveyed, axes)
        told.findings = find_causes(evidence)
        if not pair.is_curve and pair.size >= FEWEST_TO_PLOT:
            told.plots = [plots.heat_map(evidence)] + ([] if criteria.bounds else [plots.histogram(evidence)])
        if not told.findings and criteria.baseline is None and precision.is_rounding_level(evidence):
            told.notes.append(
                f"the errors are at the level of {criteria.precision} rounding. Add a `baseline`, a trusted "
                "implementation at the same precision, to tell rounding from a bug"
            )
    return told
