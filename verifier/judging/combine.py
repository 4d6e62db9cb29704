"""Putting judgements together: a bundle's entries, a case's ranks, a search's examples."""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace

from verifier.judging.judgement import Judgement
from verifier.model.findings import Finding, Kind, Level, unchecked
from verifier.model.result import Sample, listed
from verifier.model.wording import listing

MOST_PLOTS = 6


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _urgency(part: Judgement) -> tuple[bool, bool]:
    return part.holds, not part.compared


def _tightest(parts: list[Judgement]) -> Judgement:
    return max(parts, key=lambda part: part.tolerance_used or 0)


def severity(part: Judgement) -> tuple[bool, float, float]:
    """Orders parts by how far out their worst value is. A word that differs is beyond any tolerance."""
    used = math.inf if part.tolerance_used is None else part.tolerance_used
    return bool(part.mismatches) and not part.holds, used, part.max_abs_error or 0


def worst_of(parts: Iterable[Judgement]) -> Sample | None:
    told = [part for part in parts if part.worst]
    return max(told, key=severity).worst if told else None


def combine(parts: list[Judgement], show_all: bool) -> Judgement:
    """The totals of all parts, with the story of the first that does not hold."""
    if not parts:
        return Judgement(is_empty=True)
    if len(parts) == 1:
        whole = copy.copy(parts[0])  # several times quicker than `replace`, and every case comes here
        whole.samples = listed(whole.samples, whole.mismatches, show_all)
        return whole
    by_urgency = sorted(parts, key=_urgency)
    mismatches, compared = sum(part.mismatches for part in parts), sum(part.compared for part in parts)
    whole = replace(
        by_urgency[0],
        compared=compared,
        mismatches=mismatches,
        max_abs_error=_largest(part.max_abs_error for part in parts),
        max_rel_error=_largest(part.max_rel_error for part in parts),
        tolerance_used=_largest(part.tolerance_used for part in parts),
        engine=", ".join(_distinct(part.engine for part in parts)),
        samples=listed([sample for part in parts for sample in part.samples], mismatches, show_all),
        notes=_distinct(note for part in parts for note in part.notes),
        plots=[plot for part in by_urgency for plot in part.plots][:MOST_PLOTS],
        lines_up=all(part.lines_up for part in parts),
        disagrees=any(part.disagrees for part in parts),
        is_empty=all(part.is_empty for part in parts),
        empty_entries=_distinct(key for part in parts for key in part.empty_entries),
        calibration=[measurement for part in parts for measurement in part.calibration],
        runs=by_urgency[0].runs if not by_urgency[0].holds else _tightest(parts).runs,
        value=by_urgency[0].value if compared == 1 else None,
    )
    if any(part.measures for part in parts):
        from verifier.numerics.census import merged_measures  # late, since the parent seldom needs NumPy

        whole.measures = merged_measures([part.measures for part in parts])
    if compared:
        whole.mean_abs_error = sum((part.mean_abs_error or 0) * part.compared for part in parts) / compared
    if whole.holds and len({part.rule for part in parts if part.compared}) > 1:
        whole.rule = "each entry's own limits"
    return whole


def _findings_by_rank(parts: list[Judgement], first_failing: int | None) -> list[Finding]:
    """Each finding once, with the ranks that have it. Causes are those of the first failing rank alone."""
    holders: dict[tuple[Kind, str], tuple[Finding, list[int]]] = {}
    for rank, part in enumerate(parts):
        for finding in part.findings:
            if finding.level is not Level.CAUSE or rank == first_failing:
                holders.setdefault((finding.kind, finding.text), (finding, []))[1].append(rank)
    return [replace(finding, text=f"on rank {listing(ranks)}, {finding.text}") for finding, ranks in holders.values()]


def across_ranks(parts: list[Judgement], show_all: bool) -> Judgement:
    for rank, part in enumerate(parts):
        for sample in filter(None, (*part.samples, part.worst)):
            sample.rank = rank
    whole = combine(parts, show_all)
    whole.worst = worst_of(parts)
    failing = [rank for rank, part in enumerate(parts) if not part.holds]
    whole.findings = _findings_by_rank(parts, failing[0] if failing else None)
    # A rank that gave None has no rule, and was excused by the spec.
    idle = [rank for rank, part in enumerate(parts) if part.rule and not part.compared and not part.is_empty]
    if idle and whole.compared:
        advice = "Where a rank has nothing to compare, make `expected` None."
        whole.findings.append(
            unchecked(f"nothing was compared on rank {listing(idle)}: `where` selects nothing. {advice}")
        )
    if objecting := [rank for rank, part in enumerate(parts) if part.objection]:
        others = f" (rank {listing(objecting[1:])} too)" if objecting[1:] else ""
        whole.objection = f"rank {objecting[0]}{others}: {parts[objecting[0]].objection}"
    if timed := [part.benchmark for part in parts if part.benchmark]:
        whole.benchmark = max(timed, key=lambda timing: timing.p50)  # a collective is as slow as its slowest rank
    return whole
