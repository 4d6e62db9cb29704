"""`validate --compile`: build each case's kernels and check their arguments."""

from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


class Compiling(Mode):
    executes = False

    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        return [case for case in chosen if case.is_live]

    def demands(self, case: Case) -> Demands:
        return Demands(compares=False, accept=tuple(case.accept))

    def examine(self, assignment: "Assignment") -> Judgement:
        from verifier.worker.modes.compile.building import compile_all

        compile_all(assignment)
        return Judgement(remark="it compiles")


MODE = Compiling
