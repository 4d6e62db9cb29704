"""What running a case showed. It has no status: `status.conclude` alone gives one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from verifier.model.errors import Unavailable
from verifier.model.findings import DOUBTS, Finding, Level
from verifier.model.result import Details


@dataclass(frozen=True)
class Obstacle:
    """Why there are no values to judge."""

    reason: str
    is_excused: bool = False  # the case is skipped for it, where any other obstacle is an error
    requirement: str | None = None  # what this machine lacks, which --require can insist on
    not_run: bool = False  # its turn never came

    @classmethod
    def lacking(cls, missing: Unavailable) -> "Obstacle":
        return cls(str(missing), is_excused=True, requirement=missing.requirement)


@dataclass(kw_only=True)
class Judgement(Details):
    obstacle: Obstacle | None = None
    objection: str = ""  # why the values are not right; empty where they are
    lines_up: bool = True  # the sides have the same names, shapes and steps
    disagrees: bool = False  # with a finite reference: what a negative control has to show
    is_empty: bool = False
    empty_entries: list[str] = field(default_factory=list)
    remark: str = ""  # what a pass says, where that is more than its values' agreement
    calibration: list[Any] = field(default_factory=list)

    @classmethod
    def of_error(cls, error: object, output: str = "") -> "Judgement":
        return cls(obstacle=Obstacle(str(error)), output=output)

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is Level.FAILURE]

    @property
    def holds(self) -> bool:
        """Nothing speaks against it so far. It may still have compared nothing, or too little to pass."""
        return not (self.obstacle or self.objection or any(found.kind not in DOUBTS for found in self.failures))

    def reword(self, change: Callable[[str], str]) -> None:
        if self.obstacle:
            self.obstacle = replace(self.obstacle, reason=change(self.obstacle.reason))
        self.objection, self.notes = change(self.objection), [change(note) for note in self.notes]
        self.findings = [replace(finding, text=change(finding.text)) for finding in self.findings]

    def object_to(self, *reasons: str) -> None:
        self.objection = "; ".join(filter(None, (*reasons, self.objection)))
