"""What a case can be found to have, besides values that agree or not."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Level(StrEnum):
    FAILURE = auto()  # fails the case, whatever its values
    CAUSE = auto()  # explains a failure
    WARNING = auto()  # fails the case only under `strict`
    ACCEPTED = auto()  # would have failed or warned, and `accept` lets it pass


class Kind(StrEnum):
    """`docs/findings.md` says when each is claimed."""

    # What a failure looks like.
    TAIL = auto()
    SLICE = auto()
    BLOCK = auto()
    PERIODIC = auto()
    TRANSPOSED = auto()
    SHIFTED = auto()
    PERMUTED = auto()
    SCALED = auto()
    OFFSET = auto()
    NORMALISATION = auto()
    BY_VALUE = auto()
    ZEROS = auto()
    NON_FINITE = auto()
    PRECISION = auto()
    DRIFT = auto()
    SPIKE = auto()
    FIRST_DIVERGENCE = auto()
    OWN_ERROR = auto()
    # How far the check itself can be trusted.
    WEAK = auto()
    COARSE_EXPECTED = auto()
    NARROW = auto()
    UNCHECKED = auto()
    PROVENANCE = auto()
    SURVIVOR = auto()
    INCONCLUSIVE = auto()
    # From the guard.
    UNWRITTEN = auto()
    OUT_OF_BOUNDS = auto()
    INPUT_MODIFIED = auto()
    NONDETERMINISTIC = auto()
    STREAM = auto()
    # From the simulator.
    MISALIGNED = auto()
    RACE = auto()
    BARRIER = auto()
    UNINITIALISED = auto()
    HOST_ACCESS = auto()
    USE_AFTER_FREE = auto()
    LEAK = auto()


# These never explain or cause a failure of the values, so `must_fail` cannot name them.
_ONLY_WARN = {Kind.WEAK, Kind.COARSE_EXPECTED, Kind.NARROW, Kind.UNCHECKED, Kind.PROVENANCE, Kind.LEAK}
FAILING_KINDS = tuple(kind for kind in Kind if kind not in _ONLY_WARN and kind is not Kind.SURVIVOR)


@dataclass
class SourceLine:
    """A line of the user's code that a finding names."""

    file: str
    line: int
    text: str


@dataclass
class Finding:
    kind: Kind
    text: str
    level: Level = Level.CAUSE
    source: list[SourceLine] = field(default_factory=list)


@dataclass(frozen=True)
class Acceptance:
    """One item of `accept`."""

    kind: Kind
    at: str = ""  # FILE or FILE:LINE, among a finding's `source`; empty for everywhere
    why: str = ""


def unchecked(text: str) -> Finding:
    """Says that something which the spec points at was not compared."""
    return Finding(Kind.UNCHECKED, text, Level.WARNING)
