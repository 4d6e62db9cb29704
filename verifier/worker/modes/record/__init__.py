"""`record`: write each missing golden, and with --update each failing one."""

import os
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.model.sources import FileSource, LogSource, Source, Typed, ValuesSource
from verifier.sources.paths import paths_of
from verifier.worker.modes import Mode

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


def _real_paths(source: Source, case: Case) -> list[str]:
    return [os.path.realpath(path) for path in paths_of(source, case)]


def _own_entries(cases: list[Case]) -> frozenset[tuple[str, str]]:
    """Each file and `key` that one source alone reads."""
    readers: Counter[tuple[str, str | None]] = Counter()
    for case in cases:
        for source in case.sources():
            key = source.key
            readers.update(
                (path, key.casefold() if isinstance(key, str) else None) for path in _real_paths(source, case)
            )
    return frozenset(
        (path, key) for (path, key), count in readers.items() if key and count == 1 and (path, None) not in readers
    )


def _is_snapshot_of_a_log(case: Case) -> bool:
    """What `init` writes. Any other numbers in a spec are known answers, which no run may overwrite."""
    actual, expected = case.sides["actual"], case.sides["expected"]
    typed = expected.values if isinstance(expected, ValuesSource) and len(expected.stated) == 1 else None
    is_series = isinstance(typed, Typed) and isinstance(typed.data, list | dict)
    is_as_printed = isinstance(actual, LogSource) and actual.transform is None and actual.reduce is None
    return is_series and is_as_printed and not case.params and not case.ranks


class Recording(Mode):
    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        # Recording a file that another source names would change another case.
        named = Counter(path for case in everything for source in case.sources() for path in _real_paths(source, case))
        self.settings.shared_paths = frozenset(path for path, count in named.items() if count > 1)
        self.settings.own_entries = _own_entries(everything)
        return chosen

    def excuse(self, case: Case) -> str | None:
        expected = case.sides.get("expected")
        if expected and _is_snapshot_of_a_log(case):
            if not self.settings.update:
                return "`expected` is not a stored file; `--update` would refresh its numbers in the spec"
        elif not isinstance(expected, FileSource) or expected.command:
            return "`expected` is not a stored file"
        if case.must_fail or case.xfail:
            return "actual is declared wrong by `must_fail` or `xfail`"
        if case.search or case.is_noisy:
            return "with `fuzz` or `runs` there is no one result to keep"
        return None

    def demands(self, case: Case) -> Demands:
        return replace(super().demands(case), strict=False)  # a warning is no reason to keep an old golden

    def examine(self, assignment: "Assignment") -> Judgement:
        from verifier.worker.modes.record.recording import GoldenRecorder
        from verifier.worker.sides import run_actual

        return GoldenRecorder(run_actual(assignment), self.settings).record()


MODE = Recording
