"""`calibrate`: find each check the tightest tolerance that its correct results pass.

`search` leads, in the parent. It runs the checks under several seeds, for which this mode takes `measuring`'s
measurements. Then it runs them with `Settings.suggestions`, and this mode audits each under its suggestion.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.model.settings import Settings
from verifier.worker.modes import Mode
from verifier.worker.modes.audit import Auditing

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


class Calibrating(Mode):
    """What both halves share."""

    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        return [replace(case, stop_on_failure=False) for case in chosen]

    def excuse(self, case: Case) -> str | None:
        if case.bounds is not None or case.must_fail or case.xfail:
            return "it has `bounds`, `must_fail` or `xfail`, so there is nothing to calibrate"
        if case.is_noisy:
            return "with `runs`, the tolerance is the regression that you would accept, which no measurement can choose"
        return None


class Measuring(Calibrating):
    def demands(self, case: Case) -> Demands:
        return Demands(require=self.settings.require, compares=False, accept=tuple(case.accept))

    def examine(self, assignment: "Assignment") -> Judgement:
        from verifier.worker.modes.calibrate.measuring import measure_calls
        from verifier.worker.sides import run_actual, with_references

        return measure_calls(with_references(run_actual(assignment)))


class TryingSuggestions(Calibrating, Auditing):
    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        measured = [case for case in chosen if (case.spec, case.check) in self.settings.suggestions]
        return super().select(measured, everything)

    def adapt(self, case: Case) -> Case:
        return replace(case, tolerance=self.settings.suggestions[case.spec, case.check], strict=False)


def _half(settings: Settings) -> Mode:
    return TryingSuggestions(settings) if settings.suggestions else Measuring(settings)


MODE = _half
