"""Putting results together (a bundle's entries, a case's ranks), and the case's final outcome."""

from dataclasses import replace
from typing import Any

from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import CaseResult, listed
from verifier.model.wording import counted, listing

MOST_PLOTS = 6


def _largest(parts: list[CaseResult], name: str) -> Any:
    return max((value for part in parts if (value := getattr(part, name)) is not None), default=None)


def combine(parts: list[CaseResult], show_all: bool) -> CaseResult:
    """The totals of all parts, with the story of the first that did not pass."""
    if not parts:
        return CaseResult(is_empty=True)
    if len(parts) == 1:
        result = parts[0]
    else:
        by_urgency = sorted(parts, key=lambda part: (part.passed, not part.compared))
        result = replace(by_urgency[0], is_empty=all(part.is_empty for part in parts))
        result.compared, result.mismatches = (
            sum(getattr(p, name) for p in parts) for name in ("compared", "mismatches")
        )
        for name in ("max_abs_error", "max_rel_error", "tolerance_used"):
            setattr(result, name, _largest(parts, name))
        if result.compared:
            result.mean_abs_error = sum((part.mean_abs_error or 0) * part.compared for part in parts) / result.compared
        if result.passed and len({part.rule for part in parts if part.compared}) > 1:
            result.rule = "each entry's own limits"
        result.engine = ", ".join(dict.fromkeys(part.engine for part in parts if part.engine))
        result.samples = [sample for part in parts for sample in part.samples]
        result.notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        result.plots = [plot for part in by_urgency for plot in part.plots][:MOST_PLOTS]
    result.samples = listed(result.samples, result.mismatches, show_all)
    return result


def across_ranks(parts: list[CaseResult], show_all: bool) -> CaseResult:
    for rank, part in enumerate(parts):
        for sample in filter(None, (*part.samples, part.worst)):
            sample.rank = rank
    result = combine(parts, show_all)
    result.disagrees = any(part.disagrees for part in parts)
    result.empty_entries = list(dict.fromkeys(key for part in parts for key in part.empty_entries))
    result.calibration = [measurement for part in parts for measurement in part.calibration]
    holders: dict[tuple[Kind, str, Level], list[int]] = {}
    failing = [rank for rank, part in enumerate(parts) if not part.passed]
    for rank, part in enumerate(parts):
        for finding in part.findings:
            if finding.level != Level.CAUSE or rank == failing[0]:
                holders.setdefault((finding.kind, finding.text, finding.level), []).append(rank)
    result.findings = [
        Finding(kind, f"on rank {listing(ranks)}, {text}", level) for (kind, text, level), ranks in holders.items()
    ]
    if failing:
        others = f" (rank {listing(failing[1:])} too)" if failing[1:] else ""
        result.message = f"rank {failing[0]}{others}: {result.message}"
    if timed := [part.benchmark for part in parts if part.benchmark]:
        result.benchmark = max(timed, key=lambda timing: timing["p50"])  # a collective is as slow as its slowest rank
    return result


def conclude(
    result: CaseResult, allow_empty: bool = False, must_fail: bool = False, xfail: str | None = None
) -> CaseResult:
    if result.passed and not result.compared and not (allow_empty and result.is_empty):
        why = (
            "the arrays are empty. Set `allow_empty: true` if they should be"
            if result.is_empty
            else (
                "expected is empty, or `where` selects nothing"
                if result.rule
                else "a side gave None. Return the result, or declare `outputs` or `inplace`"
            )
        )
        result.status, result.message = "error", f"no values were compared: {why}."
    if result.passed and result.empty_entries and not allow_empty:
        advice = "Drop it with `keys`, or set `allow_empty: true`"
        result.status, result.message = "error", f"the entry {listing(result.empty_entries, 5)} is empty. {advice}."
    if result.passed and not result.message:
        result.message = f"{counted(result.compared, 'value')} within {result.rule}"
        if result.mismatches:
            result.message += f"; {result.mismatches:,} outside, which `allow` excuses"
    if result.status not in ("passed", "failed") or not (must_fail or xfail):
        return result
    guard_failed = any(finding.level == Level.FAILURE for finding in result.findings)
    if result.passed:
        what = "`must_fail` is set" if must_fail else f"`xfail` says `{xfail}`. If that is mended, remove it"
        result.status, result.message = "failed", f"the values agree, but {what}."
    elif must_fail and result.disagrees:
        result.status, result.message = "passed", f"disagrees, as it must: {result.message}"
        result.tolerance_used, result.would_pass = None, ""
    elif xfail and not guard_failed:
        result.status, result.message = "skipped", f"known bug ({xfail}): {result.message}"
    return result
