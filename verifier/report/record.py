"""The record of a whole run: what `results.json` holds, and all that a report may read."""

import itertools
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from verifier.diagnose.matrix import shared_by_failures
from verifier.model.findings import Kind
from verifier.model.plain import plain
from verifier.model.result import CaseResult, Status
from verifier.report.changes import RunDifference
from verifier.report.placeholder import VERSION
from verifier.system import environment
from verifier.system.revision import Revision


@dataclass
class Shard:
    index: int  # from 1
    count: int  # of shards
    cases: int  # in the whole plan
    plan: str  # a digest of the whole case list
    specs: dict[str, str] = field(default_factory=dict)  # a digest of each spec's text; older results lack it


@dataclass
class Pattern:
    """What the failing cases of a matrix share."""

    spec: str
    check: str
    text: str


@dataclass(kw_only=True)
class Record:
    version: int
    command: str
    complete: bool  # false in the placeholder that stands until a run ends
    interrupted: bool
    started: str
    seconds: float
    environment: dict[str, str]
    options: dict[str, str]
    shard: Shard | None
    patterns: list[Pattern]
    cases: list[CaseResult]
    commit: str | None = None  # none outside a repository, and in older results
    dirty: bool = False
    against: RunDifference | None = None  # what changed since the run that --against names

    @property
    def revision(self) -> Revision | None:
        return Revision(self.commit, self.dirty) if self.commit else None

    @property
    def started_to_the_second(self) -> str:
        return re.sub(r"\.[0-9]+", "", self.started)

    @cached_property
    def summary(self) -> dict[Status, int]:
        counts = Counter(case.status for case in self.cases)
        return {status: counts[status] for status in Status}

    @cached_property
    def checks(self) -> list[list[CaseResult]]:
        return list(_by_check(self.cases))

    @cached_property
    def _pattern_texts(self) -> dict[tuple[str, str], str]:
        return {(pattern.spec, pattern.check): pattern.text for pattern in self.patterns}

    def pattern_of(self, case: CaseResult) -> str | None:
        return self._pattern_texts.get((case.spec, case.check))

    @cached_property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if any(case.invalid_spec for case in self.cases):
            return 2
        if self.summary[Status.FAILED] or self.summary[Status.ERROR]:
            return 1
        # One shard cannot tell whether anything passed in the others. `merge` does.
        is_part = self.shard is not None and self.shard.cases > len(self.cases)
        return 0 if self.summary[Status.PASSED] or is_part else 5

    @property
    def status(self) -> Status:
        """The colour of the run as a whole."""
        return {0: Status.PASSED, 5: Status.SKIPPED}.get(self.exit_code, Status.FAILED)

    @property
    def engines(self) -> list[str]:
        return sorted({engine for case in self.cases for engine in case.engine.split(", ") if engine})

    @cached_property
    def kinds(self) -> list[Kind]:
        """Of the findings, those of failing cases first."""
        cases = sorted(self.cases, key=lambda case: not case.is_bad)
        return list(dict.fromkeys(finding.kind for case in cases for finding in case.findings))

    def failures(self) -> Iterator[tuple[CaseResult, str | None]]:
        """The cases to tell in full, the first of each matrix with its pattern.

        Of those that never ran, one stands for all that have its reason.
        """
        reasons = set()
        for cases in self.checks:
            pattern = self.pattern_of(cases[0])
            for case in cases:
                if case.is_bad and not case.not_run:
                    yield case, pattern
                    pattern = None
                elif case.is_bad and case.message not in reasons:
                    reasons.add(case.message)
                    yield case, None

    def to_json(self) -> dict[str, Any]:
        head = ("version", "command", "complete", "interrupted", "started", "seconds", "commit", "dirty")
        rest = ("environment", "options", "shard", "summary", "patterns")
        written = {name: plain(getattr(self, name)) for name in (*head, *rest)}
        if self.against:
            written["against"] = {"changes": plain(self.against.changes), "context": self.against.context}
        return written | {"cases": [case.to_json() for case in self.cases]}


def _by_check(cases: list[CaseResult]) -> Iterator[list[CaseResult]]:
    return (list(group) for _, group in itertools.groupby(cases, lambda case: (case.spec, case.check)))


def _patterns(cases: list[CaseResult]) -> Iterator[Pattern]:
    for group in _by_check(cases):
        passing = [case.params for case in group if case.passed]
        failing = [case.params for case in group if case.is_bad and not case.not_run]
        not_run = [case.params for case in group if case.not_run or case.status == Status.SKIPPED]
        if text := shared_by_failures(passing, failing, not_run):
            yield Pattern(group[0].spec, group[0].check, text)


def build(
    cases: list[CaseResult],
    command: str,
    started: float,
    options: dict[str, str] | None = None,
    shard: Shard | None = None,
    interrupted: bool = False,
    revision: Revision | None = None,
) -> Record:
    """The record of a run that ends now, on this machine."""
    return Record(
        version=VERSION,
        command=command,
        complete=True,
        interrupted=interrupted,
        started=datetime.fromtimestamp(started, UTC).isoformat(timespec="milliseconds"),  # `history` orders by it
        seconds=round(time.time() - started, 3),
        environment=environment.describe(),
        options=options or {},
        shard=shard,
        patterns=list(_patterns(cases)),
        cases=cases,
        commit=revision.commit if revision else None,
        dirty=bool(revision and revision.dirty),
    )
