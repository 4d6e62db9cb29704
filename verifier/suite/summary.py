"""The audit's section of pytest's output. A suite has thousands of lines, so it tells only those that need a look."""

from collections.abc import Iterator

from verifier.model.findings import Kind
from verifier.model.result import CaseResult, Status
from verifier.model.wording import counted
from verifier.report import figures, text
from verifier.report.record import Record
from verifier.report.terminal import Spans
from verifier.report.text import LineRole

MOST_TOLD, MOST_NEAR = 50, 5
NEAR_THE_LIMIT = 0.5


def _is_survivor(case: CaseResult) -> bool:
    return case.is_bad and any(finding.kind is Kind.SURVIVOR for finding in case.findings)


def _failures(record: Record) -> Iterator[Spans]:
    """A comparison that failed is explained above, with its test."""
    found = [case for case in record.cases if _is_survivor(case) or case.status is Status.ERROR]
    for case in found[:MOST_TOLD]:
        yield [(case.status, case.name)]
        yield from ([(role, f"  {line}")] for role, line in text.lines(case))
    if rest := found[MOST_TOLD:]:
        yield [(LineRole.NOTE, f"and {len(rest):,} more: see the reports.")]
    for case in [case for case in record.cases if case.accepted][:MOST_TOLD]:
        yield from ([(LineRole.ACCEPTED, f"{case.name}  {text.finding_line(one).text}")] for one in case.accepted)


def _counts(record: Record) -> str:
    survivors = sum(map(_is_survivor, record.cases))
    counts = {
        "could never catch a fault": survivors,
        "failed": record.summary[Status.FAILED] - survivors,
        "passed": record.summary[Status.PASSED],
        "not read": record.summary[Status.SKIPPED],
    }
    lines = counted(sum(counts.values()), "line compares", "lines compare")
    return f"{lines}: " + ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def told(record: Record, out: str | None, with_failures: bool) -> Iterator[Spans]:
    if with_failures:
        yield from _failures(record)
    near = [case for case in record.cases if case.passed and (case.tolerance_used or 0) >= NEAR_THE_LIMIT]
    for case in sorted(near, key=lambda case: -(case.tolerance_used or 0))[:MOST_NEAR]:
        yield [(LineRole.NOTE, f"{case.name} used {figures.share(case.tolerance_used)} of its tolerance")]
    where = f" (reports: {out})" if out else ""
    if any(case.line for case in record.cases):
        yield [(record.status, _counts(record) + where)]
    else:
        yield [(Status.SKIPPED, f"no test made a comparison that is watched, so nothing was audited{where}")]
