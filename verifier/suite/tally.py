"""What is kept of each line that compares. Its size does not grow with the calls, and two tallies add up."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from verifier.model.result import CaseResult

MOST_TOLERANCES = 8  # of one line; a line that computes its tolerance may have a new one in every call


class Blindness(StrEnum):
    """Why a call could not have caught a fault."""

    SAME_MEMORY = auto()
    TABLE = auto()
    ZEROS = auto()
    ONLY_NAN = auto()
    NOTHING = auto()


class AppliedTolerance(NamedTuple):
    """A tolerance as it was applied."""

    rtol: float
    atol: float
    decimal: int | None
    dtype: str


Limits = tuple[float, float, int | None, str]  # the same fields, in a tuple that is quicker to make


@dataclass(slots=True)
class PairReading:
    """Of one pair of arrays that passed. A call on lists or mappings has several."""

    limits: AppliedTolerance
    compared: int = 0
    used: float = 0.0
    error: float = 0.0  # the largest
    largest: float = 0.0  # of expected's magnitudes
    blindness: Blindness | None = None
    detail: str = ""
    may_be_meant: bool = False  # the line's source may show that it asks for just this


@dataclass
class Usage:
    """Of one tolerance at one line."""

    limits: AppliedTolerance
    used: float
    largest: float


@dataclass
class Blind:
    """The calls of one line that were blind in one way, and the first of them."""

    calls: int
    test: str
    detail: str
    may_be_meant: bool  # all of them


@dataclass
class LineTally:
    file: str
    line: int
    function: str
    first_test: str = ""
    is_direct: bool = True  # it calls that itself, and not through a helper
    calls: int = 0
    sharp: int = 0  # calls that held, and could have failed
    negative: int = 0  # calls that did not hold
    blind: dict[Blindness, Blind] = field(default_factory=dict)
    unread: str = ""  # why a call's values could not be read
    compared: int = 0
    error: float = 0.0
    used: float | None = None
    nearest_test: str = ""  # the one that used the most
    usages: list[Usage] = field(default_factory=list)
    failed_tests: int = 0
    failed_test: str = ""
    failure: CaseResult | None = None  # the first that failed its test, explained

    def count(self, readings: list[PairReading], test: str) -> None:
        """One call that held."""
        for reading in readings:
            if reading.compared:
                self.measure(reading.limits, reading.compared, reading.used, reading.error, reading.largest, test)
        for reading in readings:
            if reading.blindness is None:
                self.sharp += 1
                return
        first = max(readings, key=lambda reading: reading.compared)
        assert first.blindness
        self._was_blind(first.blindness, Blind(1, test, first.detail, first.may_be_meant))

    def add(self, other: "LineTally") -> None:
        """The same line's tally from another process."""
        self.calls += other.calls
        self.sharp += other.sharp
        self.negative += other.negative
        self.unread = self.unread or other.unread
        if other.used is not None:
            self.compared, self.error = self.compared + other.compared, max(self.error, other.error)
            if self.used is None or other.used > self.used:
                self.used, self.nearest_test = other.used, other.nearest_test
        for usage in other.usages:
            self.measure(usage.limits, 0, usage.used, 0, usage.largest, other.nearest_test)
        for blindness, blind in other.blind.items():
            self._was_blind(blindness, blind)
        self.failed_tests += other.failed_tests
        if self.failure is None:
            self.failure, self.failed_test = other.failure, other.failed_test

    def measure(self, limits: Limits, compared: int, used: float, error: float, largest: float, test: str) -> None:
        """One pair of arrays. This runs for every call of a suite, so it seldom calls anything."""
        if used > 1:  # the library passed it, though in its own precision
            used = 1.0
        self.compared += compared
        if error > self.error:
            self.error = error
        if self.used is None or used > self.used:
            self.used, self.nearest_test = used, test
        if len(self.usages) > MOST_TOLERANCES:  # one more than that says that there were too many
            return
        for usage in self.usages:
            if usage.limits == limits:
                if used > usage.used:
                    usage.used = used
                if largest > usage.largest:
                    usage.largest = largest
                return
        self.usages.append(Usage(AppliedTolerance(float(limits[0]), float(limits[1]), *limits[2:]), used, largest))

    def _was_blind(self, blindness: Blindness, blind: Blind) -> None:
        if (known := self.blind.setdefault(blindness, blind)) is not blind:
            known.calls += blind.calls
            known.may_be_meant &= blind.may_be_meant
