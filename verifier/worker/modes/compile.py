"""`validate --compile`: build each case's kernels and check their arguments."""

from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.context import Context


class Compiling(Mode):
    executes = False

    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        return [case for case in chosen if case.is_live]

    def demands(self, case: Case) -> Demands:
        return Demands(compares=False)

    def examine(self, context: "Context") -> Judgement:
        from verifier.worker.compile_only import compile_only

        compile_only(context)
        return Judgement(remark="it compiles")


MODE = Compiling
