"""What a case can be found to have, besides values that agree or not."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean


class Level(StrEnum):
    FAILURE = auto()  # fails the case, whatever its values
    CAUSE = auto()  # explains a failure
    WARNING = auto()  # hides no wrong result, and so fails the case only under `strict`
    ACCEPTED = auto()  # would have failed or warned, and `accept` lets it pass


class Kind(StrEnum):
    """Each has an entry in `verifier/manual/`, which says when it is claimed."""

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


# These say that the check proves too little, and nothing against the values or the code.
DOUBTS = (Kind.UNCHECKED, Kind.NARROW, Kind.WEAK)
# These never fail a case by themselves, so `must_fail` cannot name them.
_ONLY_WARN = {Kind.WEAK, Kind.COARSE_EXPECTED, Kind.PROVENANCE, Kind.LEAK}
FAILING_KINDS = tuple(kind for kind in Kind if kind not in _ONLY_WARN and kind is not Kind.SURVIVOR)
# The others describe values that disagree, which nothing excuses.
ACCEPTABLE_KINDS = tuple(
    kind for kind in list(Kind)[list(Kind).index(Kind.WEAK) :] if kind not in (Kind.SURVIVOR, Kind.INCONCLUSIVE)
)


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
    why: str = ""  # of an accepted finding: the reason that `accept` gave


@dataclass(frozen=True)
class Acceptance:
    """One item of `accept`."""

    kind: Kind
    at: str = ""  # FILE or FILE:LINE, among a finding's `source`; empty for everywhere
    why: str = ""

    @classmethod
    def of(cls, kind: str, at: str = "", why: str = "") -> "Acceptance":
        """From what the user wrote."""
        if kind == Kind.SURVIVOR:
            raise VerifierError("`accept` cannot name `survivor`.", hint="List the fault in `accept_faults`.")
        if kind in list(Kind) and kind not in ACCEPTABLE_KINDS:
            problem = f"`{kind}` describes values that disagree, which `accept` never excuses."
            raise VerifierError(problem, hint="Change the tolerance, or mark a known bug with `xfail`.")
        if kind not in ACCEPTABLE_KINDS:
            raise VerifierError(f"`{kind}` is no kind of finding.", hint=did_you_mean(kind, ACCEPTABLE_KINDS))
        file, line = _file_and_line(at)
        if at and (not file or ":" in posixpath.basename(file) or line == 0):
            raise VerifierError(f"`{at}` is no place to accept a finding at.", hint="Give FILE or FILE:LINE.")
        return cls(Kind(kind), at, why)

    @classmethod
    def parse(cls, text: str) -> "Acceptance":
        """From `race` or `race@nms.cu:32`."""
        kind, sign, at = text.partition("@")
        if sign and not at.strip():
            raise VerifierError(f"`{text}` has no place after the `@`.", hint="Give FILE or FILE:LINE.")
        return cls.of(kind.strip(), at.strip())

    def __str__(self) -> str:
        return f"{self.kind}@{self.at}" if self.at else str(self.kind)

    def covers(self, finding: Finding) -> bool:
        if finding.kind is not self.kind or finding.level not in (Level.FAILURE, Level.WARNING):
            return False
        if not self.at:
            return True
        file, line = _file_and_line(self.at)
        tail = posixpath.normpath(file).split("/")
        while tail[1:] and tail[0] == "..":
            del tail[0]
        return any(
            posixpath.normpath(place.file).split("/")[-len(tail) :] == tail and line in (None, place.line)
            for place in finding.source
        )


def _file_and_line(at: str) -> tuple[str, int | None]:
    file, colon, line = at.rpartition(":")
    return (file, int(line)) if colon and line.isdecimal() else (at, None)


def with_accepted(findings: Iterable[Finding], accept: Sequence[Acceptance]) -> list[Finding]:
    """The same findings, where those that `accept` covers no longer fail or warn."""

    def judged(finding: Finding) -> Finding:
        covering = [item for item in accept if item.covers(finding)]
        why = next((item.why for item in covering if item.why), "")
        return replace(finding, level=Level.ACCEPTED, why=why) if covering else finding

    return [judged(finding) for finding in findings]


def unchecked(text: str) -> Finding:
    """Says that something which the spec points at was not compared, and which key settles that."""
    return Finding(Kind.UNCHECKED, text, Level.FAILURE)
