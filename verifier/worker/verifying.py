"""From a case's sides to its judgement."""

from collections.abc import Sequence

from verifier.arrays.values import Value
from verifier.judging.judge import judge
from verifier.judging.judgement import Judgement
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.settings import Settings
from verifier.model.sources import FileSource, LiveSource
from verifier.numerics.comparison import Comparison
from verifier.worker.sides import Sides


def verify(sides: Sides, settings: Settings) -> Judgement:
    judgement = judge_values(sides, sides.attempt.actual.values, settings)
    expected = sides.references.get("expected")
    if judgement.objection and expected and isinstance(expected.source, FileSource):
        from verifier.sources.stored import changes_since_recording

        judgement.findings += changes_since_recording(expected.source, sides.attempt.request.case)
    return with_findings(judgement, sides.findings())


def _judged(comparison: Comparison, case: Case, settings: Settings) -> Judgement:
    if case.isolate:
        from verifier import isolation

        assert isinstance(comparison, isolation.Isolated)
        return isolation.judge(comparison, case.axes, settings.show_all_errors)
    judgement = judge(comparison, case.axes, settings.show_all_errors)
    if judgement.objection and _could_isolate(case):
        judgement.notes.append(
            "an error spreads, so the first layer to fail is seldom the faulty one. `isolate: true` judges each layer "
            "by the error that it makes itself"
        )
    return judgement


def _could_isolate(case: Case) -> bool:
    actual, expected = case.sides["actual"], case.sides.get("expected")
    if not isinstance(actual, LiveSource) or not isinstance(expected, LiveSource):
        return False
    return bool(actual.layers and expected.layers and expected.init is not None)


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
        judgement = _judged(sides.comparison_of(actual), assignment.case, settings)
        if not judgement.holds:
            # An autotuned kernel's configuration says more than the number of the call.
            named = sides.attempt.actual.configurations[len(earlier) :]
            if named and named[0]:
                judgement.notes.append(named[0])
            elif earlier:
                judgement.notes.append("the first call passed; this is a later one")
            return judgement
        earlier.append(judgement)
    return max(earlier, key=lambda judgement: (bool(judgement.failures), judgement.tolerance_used or 0))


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
