"""`benchmark`: timing a call that has passed, and making sure that what was timed is still right."""

from verifier.judging.judgement import Judgement
from verifier.live import group
from verifier.model.settings import Settings
from verifier.sources.inputs import redraw
from verifier.worker.sides import Attempt, Sides, distinct, with_references
from verifier.worker.verifying import judge_values, verify, with_findings


def verify_and_time(sides: Sides, settings: Settings) -> Judgement:
    request, actual = sides.attempt.request, sides.attempt.actual

    def has_failed(holds: bool) -> bool:
        """On any rank, since all must make the same calls."""
        return group.on_any_rank(not holds) if request.case.ranks else not holds

    judgement = verify(sides, settings)
    if actual.timeable is None or has_failed(judgement.holds):
        return judgement
    timings, last = actual.timeable.timed()
    judgement, findings = judge_values(sides, [actual.value, last], settings), sides.findings()
    if not has_failed(judgement.holds and Judgement(findings=findings).holds) and (fresh := redraw(request)):
        again = with_references(Attempt(fresh, actual.timeable.once_more(fresh)))
        findings = distinct([*again.findings(), *findings])
        if not (later := judge_values(again, again.attempt.actual.values, settings)).holds:
            later.notes.append("the timed calls passed; this one, on fresh inputs, came after. Is a result cached?")
            return with_findings(later, findings)
    if judgement.holds:
        judgement.benchmark = timings
    return with_findings(judgement, findings)
