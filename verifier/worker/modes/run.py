"""`run`: judge the values, and time the call where the check asks for it."""

from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


class Running(Mode):
    def examine(self, assignment: "Assignment") -> Judgement:
        from verifier.worker import sides, verifying

        if assignment.case.is_noisy:
            from verifier.worker import noisy

            return noisy.verify(noisy.run_all(assignment), self.settings)
        both = sides.with_references(sides.run_actual(assignment))
        if assignment.case.benchmark:
            from verifier.worker.benchmark import verify_and_time

            return verify_and_time(both, self.settings)
        return verifying.verify(both, self.settings)


MODE = Running
