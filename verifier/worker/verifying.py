"""From a case's sides to its judgement."""

from collections.abc import Sequence
from dataclasses import replace

from verifier.arrays.values import Value
from verifier.judging.judge import judge
from verifier.judging.judgement import Judgement
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.settings import Settings
from verifier.model.sources import FileSource
from verifier.worker.sides import Sides


def verify(sides: Sides, settings: Settings) -> Judgement:
    judgement = judge_values(sides, sides.attempt.actual.values, settings)
    expected = sides.references.get("expected")
    if judgement.objection and expected and isinstance(expected.source, FileSource):
        from verifier.sources.stored import changes_since_recording

        judgement.findings += changes_since_recording(expected.source, sides.attempt.request.case)
    return with_findings(judgement, sides.findings())


def judge_values(sides: Sides, actuals: Sequence[Value | None], settings: Settings) -> Judgement:
    """Every call's value must meet the tolerance."""
    assignment = sides.attempt.request.assignment
    if len({actual is None for actual in actuals}) > 1:
        raise VerifierError("some calls gave None, and others gave values.")
    if sides.comparison is None:
        return Judgement(notes=[f"rank {assignment.rank} has nothing to compare"] if assignment.case.ranks else [])
    earlier: list[Judgement] = []
    for actual in actuals:
        assert actual is not None
        judgement = judge(replace(sides.comparison, actual=actual), assignment.case.axes, settings.show_all_errors)
        if not judgement.holds:
            if earlier:
                judgement.notes.append("the first call passed; this is a later one")
            return judgement
        earlier.append(judgement)
    return max(earlier, key=lambda judgement: judgement.tolerance_used or 0)


def with_findings(judgement: Judgement, found: list[Finding]) -> Judgement:
    """Add what the sources and the guard found, and take out what that makes misleading."""
    misleading = set()
    if found and not Judgement(findings=found).holds:
        misleading.add(Kind.WEAK)
        judgement.would_pass = ""
    if any(finding.kind is Kind.UNWRITTEN and finding.level is Level.FAILURE for finding in found):
        # The NaNs are the poison, which says nothing more.
        misleading.add(Kind.NON_FINITE)
        judgement.objection = ""
    judgement.findings = found + [finding for finding in judgement.findings if finding.kind not in misleading]
    return judgement
