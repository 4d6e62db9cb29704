"""`calibrate`, first half: measure what tolerance the correct results need."""

from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.context import Context


def nothing_to_calibrate(case: Case) -> str | None:
    if case.bounds is not None or case.must_fail or case.xfail:
        return "it has `bounds`, `must_fail` or `xfail`, so there is nothing to calibrate"
    if case.is_noisy:
        return "with `runs`, the tolerance is the regression that you would accept, which no measurement can choose"
    return None


class Calibrating(Mode):
    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        return [replace(case, stop_on_failure=False) for case in chosen]

    def excuse(self, case: Case) -> str | None:
        return nothing_to_calibrate(case)

    def demands(self, case: Case) -> Demands:
        return Demands(require=self.settings.require, compares=False)

    def examine(self, context: "Context") -> Judgement:
        from verifier.worker.trial import Trial

        return Trial(context, self.settings).measure()


MODE = Calibrating
