"""`audit`: plant faults in a passing actual, and fail the check that would let one through."""

from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.model.findings import Finding, Kind
from verifier.model.result import Audit
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


def _objection(survived: list[str], has_tolerance: bool) -> str:
    how = " (`verifier calibrate` suggests how)" if has_tolerance else ""
    advice = f"Tighten it{how}, or list them in `accept_faults`"
    return f"the check cannot tell actual from: {', '.join(survived)}. {advice}" if survived else ""


class Auditing(Mode):
    def examine(self, assignment: "Assignment") -> Judgement:
        from verifier.worker import noisy, sides, verifying
        from verifier.worker.modes.audit.planting import audit

        case = assignment.case
        both: noisy.NoisySides | sides.Sides
        if case.is_noisy:
            both = noisy.run_all(assignment)
            judgement = noisy.verify(both, self.settings)
        else:
            both = sides.with_references(sides.run_actual(assignment))
            judgement = verifying.verify(both, self.settings)
        if both.comparison and judgement.holds and not (case.must_fail or case.xfail):
            judgement.audit, survivors = audit(both.comparison, case.accept_faults)
            judgement.findings += survivors
            judgement.objection = _objection(judgement.audit.survived, case.bounds is None)
        return judgement

    def spoils_search(self, example: Judgement) -> bool:
        return not (example.audit and example.audit.survived)

    def across_examples(self, examples: list[Judgement]) -> Judgement:
        """One example that catches a fault turns the case red, so a fault survives only where none does."""
        audits: list[Audit] = [example.audit for example in examples if example.audit]
        caught = list(dict.fromkeys(fault for audit in audits for fault in audit.caught))
        survivors: dict[str, Finding] = {}
        cleared = []
        for example in examples:
            own = [finding for finding in example.findings if finding.kind is Kind.SURVIVOR]
            survivors |= dict(zip(example.audit.survived if example.audit else (), own, strict=True))
            others = [finding for finding in example.findings if finding.kind is not Kind.SURVIVOR]
            cleared.append(replace(example, objection="", findings=others))
        whole = super().across_examples(cleared)
        if audits:
            survived = [fault for fault in survivors if fault not in caught]
            accepted = dict.fromkeys(fault for audit in audits for fault in audit.accepted if fault not in caught)
            errors = [audit.smallest_scale_error for audit in audits if audit.smallest_scale_error is not None]
            whole.audit = Audit(caught, list(accepted), survived, min(errors, default=None))
            whole.findings = [*whole.findings, *(survivors[fault] for fault in survived)]
            whole.objection = _objection(survived, whole.tolerance_used is not None)
        return whole


MODE = Auditing
