"""The trial of a case with `runs`: every run of each side, and the comparison of their means."""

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
from verifier.sources.context import Context
from verifier.sources.inputs import load_inputs
from verifier.sources.runs import load_runs


class NoisyTrial:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.settings = context, settings
        case = context.case
        load_inputs(context)
        self.runs = {side: [Run(*run) for run in load_runs(context, side)] for side in case.sides}
        means = {}
        for side, runs in self.runs.items():
            try:
                means[side] = mean(runs)
            except VerifierError as error:
                raise error.within(side) from None
        scope = context.number_scope
        tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
        self.comparison = Comparison(means["actual"], means.get("expected"), tolerance, None, bounds, scope, case.axes)

    def verify(self) -> Judgement:
        entry_judge = NoisyJudge(self.runs["actual"], self.runs.get("expected", []))
        judgement = judge(self.comparison, self.context.case.axes, self.settings.show_all_errors, entry_judge)
        # Each run would say the same again.
        found: dict[tuple[Kind, str], Finding] = {(one.kind, one.text): one for one in self.context.findings}
        judgement.findings[:0] = found.values()
        return judgement
