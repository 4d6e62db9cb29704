"""`run`: judge the values, and time the call where the check asks for it."""

from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.context import Context


class Run(Mode):
    def examine(self, context: "Context") -> Judgement:
        if context.case.is_noisy:
            from verifier.worker.noisy_trial import NoisyTrial

            return NoisyTrial(context, self.settings).verify()
        from verifier.worker.trial import Trial

        return Trial(context, self.settings).verify(timed=context.case.benchmark)


MODE = Run
