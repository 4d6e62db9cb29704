"""The audit's section of pytest's output. A suite has thousands of lines, so it tells only those that need a look."""

from collections.abc import Iterator

from verifier.model.result import Status
from verifier.report import audited, figures, text
from verifier.report.record import Record
from verifier.report.terminal import Spans
from verifier.report.text import LineRole

MOST_TOLD, MOST_NEAR = 50, 5
NEAR_THE_LIMIT = 0.5


def _failures(record: Record) -> Iterator[Spans]:
    """A comparison that failed is explained above, with its test."""
    found = [case for case in record.cases if audited.is_survivor(case) or case.status is Status.ERROR]
    for case in found[:MOST_TOLD]:
        yield [(case.status, case.name)]
        yield from ([(role, f"  {line}")] for role, line in text.lines(case))
    if rest := found[MOST_TOLD:]:
        yield [(LineRole.NOTE, f"and {len(rest):,} more: see the reports.")]
    for case in [case for case in record.cases if case.accepted][:MOST_TOLD]:
        yield from ([(LineRole.ACCEPTED, f"{case.name}  {text.finding_line(one).text}")] for one in case.accepted)


def told(record: Record, out: str | None, with_failures: bool) -> Iterator[Spans]:
    if with_failures:
        yield from _failures(record)
    near = [case for case in record.cases if case.passed and (case.tolerance_used or 0) >= NEAR_THE_LIMIT]
    for case in sorted(near, key=lambda case: -(case.tolerance_used or 0))[:MOST_NEAR]:
        yield [(LineRole.NOTE, f"{case.name} used {figures.share(case.tolerance_used)} of its tolerance")]
    where = f" (reports: {out})" if out else ""
    if any(case.line for case in record.cases):
        yield [(record.status, audited.counts(record) + where)]
    else:
        yield [(Status.SKIPPED, f"no test made a comparison that is watched, so nothing was audited{where}")]
