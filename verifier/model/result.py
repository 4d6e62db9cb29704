"""The one record of what happened to a case. `schemas/results.schema.json` describes its JSON form."""

from dataclasses import dataclass, field, fields
from enum import StrEnum, auto
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from verifier.model.findings import Finding, Level
from verifier.model.plain import plain
from verifier.model.plots import Plot

if TYPE_CHECKING:
    from verifier.model.case import Case

LIST_ALL_BELOW, LIST_AT_LEAST = 100, 20


class Status(StrEnum):
    PASSED = auto()
    FAILED = auto()
    ERROR = auto()
    SKIPPED = auto()

    @property
    def is_bad(self) -> bool:
        return self in (Status.FAILED, Status.ERROR)


@dataclass
class Excerpt:
    """One line of a text, with the parts that differ marked."""

    line: int  # from 1
    text: str
    marks: list[tuple[int, int]] = field(default_factory=list)  # each is text[start:stop]


@dataclass
class Sample:
    """One element. In a text it is one word or number, and `line` is actual's."""

    index: list[int]
    actual: Any
    expected: Any
    allowed: float | None = None
    key: str | None = None
    rank: int | None = None
    step: int | float | None = None
    line: int | None = None
    actual_line: Excerpt | None = None  # None where that side has no such line
    expected_line: Excerpt | None = None


@dataclass
class Entry:
    """One row for each entry of a bundle."""

    key: str
    status: Status
    compared: int = 0
    mismatches: int = 0
    max_abs_error: float | None = None
    tolerance_used: float | None = None
    own_error: float | None = None  # with `isolate`: what this layer adds itself, in epsilons of its dtype
    total_error: float | None = None  # with `isolate`: that and all that it inherits, in the same unit
    missing_from: str | None = None  # "actual" or "expected", where only the other side has it


@dataclass
class Benchmark:
    """Times are in seconds, and bandwidth in bytes a second at the median."""

    bytes: int
    elements: int
    iterations: int
    min: float
    p50: float
    p99: float
    max: float
    bandwidth: float
    device: str
    ranks: int = 1


@dataclass
class Audit:
    """The planted faults, by what became of them."""

    caught: list[str]
    accepted: list[str]  # survivors that `accept_faults` lists
    survived: list[str]
    smallest_scale_error: float | None  # None where not even 100% is caught


@dataclass
class Runs:
    """Noisy runs, at the element that came nearest to failing or failed most.

    The case passes where `interval` lies within `limits`. Against `bounds` there is nothing to subtract:
    `expected` is empty, and `difference` and `interval` are of actual's mean itself.
    """

    actual: list[float]  # each run's value
    expected: list[float]  # one value where it is fixed
    difference: float  # actual's mean less expected's
    interval: tuple[float, float]  # the two one-sided confidence limits of `difference`
    limits: tuple[float, float]  # what the tolerance allows; infinite on an open side
    confidence: float
    index: list[int] = field(default_factory=list)
    key: str | None = None
    step: int | float | None = None


@dataclass(kw_only=True)
class Details:
    """All that running a case measures."""

    seconds: float = 0.0
    device: str = ""  # where it ran: cpu, cuda, simulator or interpreter
    value: Any = None  # actual, where that is one number; a complex one is text
    compared: int = 0
    mismatches: int = 0
    max_abs_error: float | None = None
    mean_abs_error: float | None = None
    max_rel_error: float | None = None
    tolerance_used: float | None = None
    measures: dict[str, float] = field(default_factory=dict)  # what the rules measured, by name
    direction: str | None = None  # at_most or at_least; the errors above are then those on that side alone
    runs: Runs | None = None
    counterexample: dict[str, Any] = field(default_factory=dict)  # each fuzzed name, at the smallest failure
    rule: str = ""
    engine: str = ""
    worst: Sample | None = None
    samples: list[Sample] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    would_pass: str = ""
    notes: list[str] = field(default_factory=list)
    output: str = ""
    entries: list[Entry] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    benchmark: Benchmark | None = None
    audit: Audit | None = None


@dataclass(repr=False)
class CaseResult(Details):
    """A case's outcome, and which case it is."""

    spec: str = ""
    name: str = ""
    status: Status = Status.ERROR  # nothing passes by default
    message: str = ""
    line: int = 0
    check: str = ""
    position: int = 0
    params: dict[str, Any] = field(default_factory=dict)  # read back from JSON, and msgspec takes no recursive alias
    description: str = ""
    axes: list[str] = field(default_factory=list)
    rerun: str = ""
    not_run: bool = False
    invalid_spec: bool = False
    calibration: list[Any] = field(default_factory=list)  # for `calibrate`; not part of the record

    @property
    def passed(self) -> bool:
        return self.status == Status.PASSED

    @property
    def is_bad(self) -> bool:
        return self.status.is_bad

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == Level.FAILURE]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == Level.WARNING]

    @property
    def accepted(self) -> list[Finding]:
        """The findings that `accept` lets pass."""
        return [finding for finding in self.findings if finding.level == Level.ACCEPTED]

    def __bool__(self) -> bool:
        """So that `assert verifier.compare(a, b)` cannot pass by accident."""
        return self.passed

    def __repr__(self) -> str:
        return f"<{self.status}: {self.message}>"

    def about(self, case: "Case") -> "CaseResult":
        self.spec, self.name, self.line, self.check = case.spec, case.name, case.line, case.check
        self.position, self.params, self.description = case.position, case.params, case.description
        self.axes, self.invalid_spec = case.axes, case.is_invalid_spec
        return self

    def to_json(self) -> dict[str, Any]:
        """Strict JSON. Optional keys that hold nothing are left out."""
        values = zip(_FIELDS, _values_of(self), strict=True)
        # Zero is a measurement, not an absence.
        return {
            name: plain(v)
            for name, v in values
            if v or name in _ALWAYS or isinstance(v, float) or (name == "value" and v is not None)
        }


_DETAILS = [item.name for item in fields(Details)]
# Identity first, so that a line of results.json begins with the case's name and status.
_FIELDS = [item.name for item in fields(CaseResult) if item.name not in (*_DETAILS, "calibration")] + _DETAILS
_values_of = attrgetter(*_FIELDS)
_ALWAYS = frozenset(
    "spec name status message line check position compared mismatches max_abs_error samples findings".split()  # noqa: SIM905
)


def listed(samples: list[Sample], mismatches: int, show_all: bool) -> list[Sample]:
    return samples if show_all or mismatches < LIST_ALL_BELOW else samples[:LIST_AT_LEAST]
