"""The trial of a case with `runs`: every run of each side, and the comparison of their means."""

from dataclasses import replace

from verifier import expr
from verifier.judging.judge import judge
from verifier.judging.judgement import Judgement
from verifier.judging.means import Run, mean
from verifier.judging.noisy import NoisyJudge
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind
from verifier.model.settings import Settings
from verifier.numerics import keys
from verifier.numerics.comparison import Comparison
from verifier.sources import review
from verifier.sources.context import Context
from verifier.sources.inputs import load_inputs
from verifier.sources.runs import load_runs, refuse_repeated_files
from verifier.worker.trial import with_findings


class NoisyTrial:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.settings = context, settings
        case = context.case
        if case.tolerance.uses_preset("rounding"):
            advice = "Give the difference of the means that you would accept, as `atol` or `percent`."
            raise VerifierError("`rounding` allows nothing for the scatter of `runs`.", hint=advice)
        refuse_repeated_files(case)
        load_inputs(context)
        self.loaded = {side: list(load_runs(context, side)) for side in case.sides}
        self.runs = {side: [Run(run.name, run.value) for run in runs] for side, runs in self.loaded.items()}
        means = {}
        for side, runs in self.runs.items():
            try:
                means[side] = mean(runs)
            except VerifierError as error:
                raise error.within(side) from None
        scope = context.number_scope
        tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
        self.comparison = Comparison(means["actual"], means.get("expected"), tolerance, None, bounds, scope, case.axes)

    def _findings_of_runs(self) -> list[Finding]:
        """A fault in any one run counts. Each kind is told from the first run that has it."""
        found: dict[Kind, list[Finding]] = {}
        for side, runs in self.loaded.items():
            for run in runs:
                own = replace(self.comparison, actual=run.value) if side == "actual" else self.comparison
                review.update(run.context, own)
                place = f"in {run.name}, " if len(runs) > 1 else ""
                told = [replace(finding, text=place + finding.text) for finding in run.context.findings]
                for finding in told:
                    found.setdefault(finding.kind, [other for other in told if other.kind is finding.kind])
        return [finding for findings in found.values() for finding in findings]

    def verify(self) -> Judgement:
        self.context.findings += self._findings_of_runs()
        entry_judge = NoisyJudge(self.runs["actual"], self.runs.get("expected", []))
        judgement = judge(self.comparison, self.context.case.axes, self.settings.show_all_errors, entry_judge)
        if judgement.compared and not entry_judge.has_seen_scatter:
            judgement.notes.append("the runs are all alike, so the interval has no width. Do they depend on `seed`?")
        return with_findings(judgement, self.context)
