"""What the processes of a run have found, and what went wrong in them."""

import linecache
import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto

from verifier.model.findings import Finding, Kind, Level, SourceLine
from verifier.model.wording import shown
from verifier.simulate.places import HostLine

MOST_PROBLEMS = 20  # of one kind, in one process


class ProblemKind(StrEnum):
    LACKS = auto()  # the code needs something that the simulator does not have, and may be correct
    TOO_LARGE = auto()  # for the budget, the time or the memory
    ERROR = auto()  # the code cannot be simulated, or a GPU would reject it
    LAUNCH = auto()  # CUDA refused a launch, or a thread stopped one. The program is told only if it asks
    REFUSED = auto()  # a call returned one of CUDA's errors, as it would on a GPU


@dataclass
class Problem:
    kind: ProblemKind
    text: str
    fails: bool  # a program that asks about a failed launch has taken it into its own hands


@dataclass
class Taken:
    findings: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass
class Activity:
    launches: int = 0
    framework_calls: int = 0
    library_calls: int = 0
    device_calls: int = 0
    builds: int = 0  # calls of nvcc

    @property
    def has_launched(self) -> bool:
        return bool(self.launches or self.library_calls)

    @property
    def used_device(self) -> bool:
        return self.has_launched or bool(self.framework_calls or self.device_calls)


@dataclass
class SimulatedRun:
    """What a command did on the device."""

    activity: Activity = field(default_factory=Activity)
    reported: Taken = field(default_factory=Taken)


def _source_lines(places: Iterable[HostLine]) -> list[SourceLine]:
    lines = []
    for file, line in sorted(set(places)):
        linecache.checkcache(file)
        if line and (text := linecache.getline(file, line).rstrip()):
            lines.append(SourceLine(shown(file), line, text))
    return lines


@dataclass
class Page:
    """Each fault once, as it was first met."""

    findings: dict[Hashable, Finding] = field(default_factory=dict)
    problems: dict[str, Problem] = field(default_factory=dict)

    def add(self, other: "Page") -> None:
        for key, finding in other.findings.items():
            self.findings.setdefault(key, finding)
        for text, problem in other.problems.items():
            if problem.fails or text not in self.problems:
                self.problems[text] = problem

    def taken(self) -> Taken:
        return Taken(list(self.findings.values()), list(self.problems.values()))


class Ledger:
    """Of one process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._new, self._earlier = Page(), Page()

    def add_finding(self, kind: Kind, text: str, subject: str, places: list[HostLine], context: list[HostLine]) -> None:
        key = kind, subject, frozenset(places)
        with self._lock:
            # What a kernel that never ran should have written is no fault of its own.
            is_echo = kind is Kind.UNINITIALISED and any(problem.fails for problem in self._new.problems.values())
            if key not in self._new.findings and not is_echo:
                level = Level.WARNING if kind is Kind.LEAK else Level.FAILURE
                self._new.findings[key] = Finding(kind, text, level, _source_lines([*places, *context]))

    def add_problem(self, kind: ProblemKind, text: str) -> None:
        with self._lock:
            problems, fails = self._new.problems, kind is not ProblemKind.REFUSED
            alike = [problem for problem in problems.values() if (problem.kind, problem.fails) == (kind, fails)]
            if len(alike) < MOST_PROBLEMS:
                problems[text] = Problem(kind, text, fails)

    def heed(self) -> None:
        with self._lock:
            for problem in self._new.problems.values():
                problem.fails &= problem.kind is not ProblemKind.LAUNCH

    def take(self, claim: bool) -> Taken:
        """What is new since the last time. What is claimed no longer counts against the run."""
        with self._lock:
            page, self._new = self._new, Page()
            if not claim:
                self._earlier.add(page)
            return page.taken()

    def add_to(self, page: Page) -> None:
        with self._lock:
            page.add(self._earlier)
            page.add(self._new)
