"""A case's values, obtained once, and the things that the modes do with them."""

from dataclasses import replace
from functools import partial

from verifier import expr
from verifier.arrays.values import Value
from verifier.judging.judge import judge
from verifier.judging.judgement import Judgement
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Audit
from verifier.model.settings import Settings
from verifier.numerics import keys
from verifier.numerics.align import Unaligned
from verifier.numerics.comparison import Comparison
from verifier.sources import loading, reference, review
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.sources.inputs import load_inputs, redraw


def with_findings(judgement: Judgement, context: Context) -> Judgement:
    """Add what the sources and the guard found, and take out what that makes misleading."""
    found = context.findings
    failures = {finding.kind for finding in found if finding.level is Level.FAILURE}
    misleading = set()
    if failures:
        misleading.add(Kind.WEAK)
        judgement.would_pass = ""
    if Kind.UNWRITTEN in failures:
        # The NaNs are the poison, which says nothing more.
        misleading.add(Kind.NON_FINITE)
        judgement.objection = ""
    judgement.findings = found + [finding for finding in judgement.findings if finding.kind not in misleading]
    return judgement


class Trial:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.case, self.settings = context, context.case, settings
        load_inputs(context)
        # The first call's result, and that of each later call whose bits differ.
        self.actuals = loading.load_all(self.case.sides["actual"], context, "actual")
        self.comparison: Comparison | None = None  # stays None where this rank has nothing to compare

    def _side(self, name: str, instead: SourceSpec | None = None) -> Value | None:
        source = instead or self.case.sides.get(name)
        return loading.load(source, self.context, name) if source else None

    def _load_reference(self) -> None:
        case, context, actual = self.case, self.context, self.actuals[0]
        scope = context.number_scope
        tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
        by_rounding = bounds is None and tolerance.uses_preset("rounding")
        # `rounding` never needs expected in the inputs' own dtype, for which it may have no kernel.
        expected = self._side("expected", reference.widened(context) if by_rounding else None)
        if actual is None and expected is not None and case.ranks:
            advice = "Where a rank has nothing to compare, make `expected` None too."
            raise VerifierError("actual is None, and expected has values.", hint=advice)
        if actual is None or (expected is None and bounds is None):
            return
        baseline = self._side("baseline")
        if baseline is None and "baseline" in case.sides:
            raise VerifierError("the baseline gave None.")
        self.comparison = Comparison(
            actual, expected, tolerance, baseline, bounds, scope, case.axes, inputs=context.inputs
        )
        if by_rounding:
            from verifier.worker import sensitivity

            measured = sensitivity.measure(partial(reference.in_float64, context))
            self.comparison.sensitivity = measured.sensitivity
            context.notes += measured.notes
        review.update(context, self.comparison)

    def _judge_calls(self, actuals: list[Value | None]) -> Judgement:
        """Every call must meet the tolerance."""
        if len({actual is None for actual in actuals}) > 1:
            raise VerifierError("some calls gave None, and others gave values.")
        if self.comparison is None:
            return Judgement(notes=[f"rank {self.context.rank} has nothing to compare"] if self.case.ranks else [])
        earlier: list[Judgement] = []
        for actual in actuals:
            assert actual is not None
            judgement = judge(replace(self.comparison, actual=actual), self.case.axes, self.settings.show_all_errors)
            if not judgement.holds:
                if earlier:
                    judgement.notes.append("the first call passed; this is a later one")
                return judgement
            earlier.append(judgement)
        return max(earlier, key=lambda judgement: judgement.tolerance_used or 0)

    def _has_failed(self, judgement: Judgement) -> bool:
        """On any rank, since all must make the same calls."""
        from verifier.live import group

        failed = not judgement.holds or any(finding.level is Level.FAILURE for finding in self.context.findings)
        return group.on_any_rank(failed) if self.case.ranks else failed

    def _timed(self, judgement: Judgement) -> Judgement:
        context, live = self.context, self.context.live_actual
        if live is None or self._has_failed(judgement):
            return judgement
        timings, last = live.timed()
        review.update(context, self.comparison)
        judgement = self._judge_calls([self.actuals[0], last])
        if not self._has_failed(judgement) and redraw(context):
            self.actuals = [live.on_new_inputs()]
            self._load_reference()
            if not (fresh := self._judge_calls(self.actuals)).holds:
                fresh.notes.append("the timed calls passed; this one, on fresh inputs, came after. Is a result cached?")
                return fresh
        if judgement.holds:
            judgement.benchmark = timings
        return judgement

    def _changes_since_recording(self) -> list[Finding]:
        from verifier.worker.modes.record.goldens import changes_since_recording

        if (expected := self.case.sides.get("expected")) is None or expected.kind != "file":
            return []
        name = expr.resolve(expected.options["file"], self.context.number_scope)
        return changes_since_recording(self.case, path_of(expected, name))

    def verify(self, timed: bool = False) -> Judgement:
        self._load_reference()
        judgement = self._judge_calls(self.actuals)
        if timed:
            judgement = self._timed(judgement)
        if judgement.objection:
            judgement.findings += self._changes_since_recording()
        return with_findings(judgement, self.context)

    def audit(self) -> tuple[Audit, list[Finding]]:
        """After `verify`: what became of the planted faults, and a finding for each survivor."""
        from verifier.trust.audit import audit

        assert self.comparison
        return audit(self.comparison, self.case.accept_faults)

    def measure(self) -> Judgement:
        """What tolerance each call needs."""
        from verifier.trust.calibration import measure

        self._load_reference()
        judgement = with_findings(Judgement(), self.context)
        if not judgement.holds:
            return judgement
        try:
            for actual in self.actuals:
                if self.comparison and actual is not None:
                    judgement.calibration += measure(replace(self.comparison, actual=actual))
        except Unaligned as problem:
            raise VerifierError(f"{problem}, and no tolerance covers that.") from None
        return judgement
