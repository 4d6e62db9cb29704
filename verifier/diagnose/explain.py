"""One failed entry, explained: its samples, causes, plots and the tolerance that would pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier.arrays.rounding import widen
from verifier.diagnose import plots, rounding_level, texts, would_pass
from verifier.diagnose.causes import find_causes
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.survey import survey
from verifier.diagnose.vectors import InFailingVector, telling_elements
from verifier.model.findings import Finding, Kind
from verifier.model.plots import Plot
from verifier.model.result import LIST_ALL_BELOW, LIST_AT_LEAST, Sample
from verifier.model.wording import counted
from verifier.numerics.assess import assess
from verifier.numerics.census import MOST_LISTED
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.scan import Scan, scan
from verifier.numerics.verdict import ArrayVerdict

FEWEST_TO_PLOT = 16
LARGEST_TO_TRACE = 1 << 27  # elements: the causes of failing vectors take two more passes in NumPy
# Vectors at 1.1 times their limit are the tail of a noise that all of them have, so where they lie says nothing.
STANDS_APART = 3
OF_A_PLACE = (Kind.TAIL, Kind.SLICE, Kind.BLOCK, Kind.PERIODIC)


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


def _pointing_rule(verdict: ArrayVerdict) -> Band:
    """An element rule that marks where a broken norm's error lies: beyond what an even spread would allow."""
    summary = verdict.summary
    even = min(rule.even_error(summary.tallies[rule], summary.compared) for rule in verdict.broken_array_rules)
    return Band(min(even, math.nextafter(summary.max_error, 0)))


def explain(verdict: ArrayVerdict, axes: Sequence[str], keep: int | None, fully: bool) -> Explanation:
    """`keep` limits the samples. Causes and plots are worked out only if `fully`."""
    if verdict.census and verdict.census.failing:
        told = _of_vectors(verdict, axes, keep, fully)
    elif verdict.broken_array_rules and verdict.elements_hold:
        pointing = _pointing_rule(verdict)
        criteria = verdict.criteria.with_rules(pointing)
        told = _of_elements(verdict.pair, criteria, scan(verdict.pair, criteria), axes, keep, fully)
        blamed = f"{counted(told.mismatches, 'value')} whose error is above {pointing.atol:.3g}"
        told.notes.insert(0, f"a norm judges no single value, so the mismatches are the {blamed}")
    else:
        told = _of_elements(verdict.pair, verdict.criteria, verdict.scan, axes, keep, fully)
    if fully and (printed := texts.printed_would_pass(verdict)):
        told.would_pass, told.findings, told.notes = printed, [], [texts.LAST_DIGIT]
    elif fully:
        told.would_pass = would_pass.suggestion(verdict)
    return told


def _of_elements(
    pair: Pair, criteria: Criteria, found: Scan, axes: Sequence[str], keep: int | None, fully: bool
) -> Explanation:
    told = Explanation(found.summary.mismatches)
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
        if note := rounding_level.advice(evidence, told.findings):
            told.notes.append(note)
    return told


def _of_vectors(verdict: ArrayVerdict, axes: Sequence[str], keep: int | None, fully: bool) -> Explanation:
    """The mismatches are vectors, and each of the worst is shown by one element."""
    pair, criteria, census = verdict.pair, verdict.criteria, verdict.census
    assert census and criteria.layout
    seeks_causes = fully and pair.size <= LARGEST_TO_TRACE
    if census.failing > MOST_LISTED and (keep is None or seeks_causes):
        census = scan(pair, criteria, most_listed=None).census
        assert census
    failing, severities = census.worst_vectors()
    told = Explanation()
    if seeks_causes:
        pointing = [InFailingVector.of(criteria.layout, failing, severities)]
        marked = criteria.with_rules(*(criteria.element_rules if verdict.summary.mismatches else pointing))
        told = _of_elements(pair, marked, scan(pair, marked), axes, 0, fully)
        del told.plots[1:]  # the histogram counts elements
        if not verdict.summary.mismatches and np.median(severities) < STANDS_APART:
            told.findings = [finding for finding in told.findings if finding.kind not in OF_A_PLACE]
    most = keep if keep is None or census.failing < LIST_ALL_BELOW else min(keep, LIST_AT_LEAST)
    elements = telling_elements(pair, criteria, failing[: 1 if most == 0 else most])
    samples = samples_at(pair, criteria, elements) if len(elements) else []
    for sample in samples:
        sample.allowed = sample.allowed if criteria.judges_elements else None
    told.mismatches, told.samples, told.worst = census.failing, samples[:keep], next(iter(samples), None)
    return told
