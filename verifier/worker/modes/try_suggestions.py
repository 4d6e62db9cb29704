"""`calibrate`, second half: really run the checks under their suggested tolerances, with the faults planted."""

from dataclasses import replace

from verifier.model.case import Case
from verifier.model.tolerance import Tolerance
from verifier.worker.modes.audit import Auditing
from verifier.worker.modes.calibrate import nothing_to_calibrate


class TryingSuggestions(Auditing):
    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        measured = [case for case in chosen if (case.spec, case.check) in self.settings.suggestions]
        return [replace(case, stop_on_failure=False) for case in measured]

    def excuse(self, case: Case) -> str | None:
        return nothing_to_calibrate(case)

    def adapt(self, case: Case) -> Case:
        suggestion = Tolerance.of(self.settings.suggestions[case.spec, case.check])
        return replace(case, tolerance=suggestion, strict=False)


MODE = TryingSuggestions
