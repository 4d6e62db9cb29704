"""`record`: write each missing golden, and with --update each failing one."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.sources.paths import paths_of
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.context import Context


class Recording(Mode):
    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        # Recording a file that another source names would change another case.
        named = Counter(path for case in everything for source in case.sources() for path in paths_of(source, case))
        self.settings.shared_paths = frozenset(path for path, count in named.items() if count > 1)
        return chosen

    def excuse(self, case: Case) -> str | None:
        expected = case.sides.get("expected")
        if expected is None or expected.kind != "file" or expected.command:
            return "`expected` is not a stored file"
        if case.must_fail or case.xfail:
            return "actual is declared wrong by `must_fail` or `xfail`"
        if case.search or case.is_noisy:
            return "with `fuzz` or `runs` there is no one result to keep"
        return None

    def demands(self, case: Case) -> Demands:
        return replace(super().demands(case), strict=False)  # a warning is no reason to keep an old golden

    def examine(self, context: "Context") -> Judgement:
        from verifier.worker.recording import record
        from verifier.worker.trial import Trial

        trial = Trial(context, self.settings)
        return record(trial.actuals[0], context, self.settings, trial.verify)


MODE = Recording
