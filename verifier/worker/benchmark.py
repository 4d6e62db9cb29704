"""`benchmark`: timing a call that has passed, and making sure that what was timed is still right."""

from dataclasses import dataclass
from typing import NamedTuple

from verifier.arrays.values import Value, entries_of, stored_values
from verifier.judging.judgement import Judgement
from verifier.live import bits, group
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.settings import Settings
from verifier.sources.inputs import redraw, scramble
from verifier.sources.request import Request, Timeable
from verifier.worker.sides import Attempt, Sides, distinct, with_references
from verifier.worker.verifying import judge_values, verify, with_findings

IS_CACHED = "the timed calls passed; this one, on fresh inputs, came after. Is a result cached?"


def _varies(value: Value | None) -> bool:
    """One that does not, such as an error of 0, may well be the same for all inputs."""
    blocks = (block for _, entry in entries_of(value) for block in stored_values(entry).blocks())
    return any((block != block[0]).any() for block in blocks)


class Later(NamedTuple):
    """One more call, after the timed ones."""

    judgement: Judgement
    findings: list[Finding]


@dataclass
class Timing:
    sides: Sides
    call: Timeable
    settings: Settings

    def __post_init__(self) -> None:
        self.request = self.sides.attempt.request

    def on_any_rank(self, holds: object) -> bool:
        """All ranks must make the same calls."""
        return group.on_any_rank(bool(holds)) if self.request.case.ranks else bool(holds)

    def _judged_on(self, fresh: Request) -> tuple[Later, Value | None]:
        again = with_references(Attempt(fresh, self.call.once_more(fresh)))
        later = judge_values(again, again.attempt.actual.values, self.settings)
        if not later.holds:
            later.notes.append(IS_CACHED)
        return Later(later, again.findings()), again.attempt.actual.value

    def _on_scrambled_inputs(self, last: Value | None) -> Later | None:
        """They may be invalid, so only the very same result counts against the call."""
        if not self.on_any_rank(fresh := scramble(self.request, "expected")):
            return None
        try:
            later, value = self._judged_on(fresh or self.request)
        except VerifierError:
            if self.request.case.ranks:  # the others may be waiting for this one
                raise
            return None
        return later if later.judgement.objection and not bits.difference(last, value) else None

    def _without_a_reference(self, last: Value | None) -> Later | None:
        """Nothing says what other inputs should give, but it should not be the same."""
        if not self.on_any_rank(fresh := redraw(self.request, "actual")):
            return None
        value = self.call.once_more(fresh or self.request).value
        if not fresh or bits.difference(last, value) or not _varies(last):
            return None
        advice = "If it does not depend on their values, add `accept: [unchecked]`."
        text = f"fresh inputs gave the very same result. Is it cached? {advice}"
        return Later(Judgement(), [Finding(Kind.UNCHECKED, text, Level.FAILURE)])

    def on_other_inputs(self, last: Value | None) -> Later | None:
        """A call that remembers its result passes every timed call, and fails this one."""
        references = [source for role, source in self.request.case.sides.items() if role != "actual"]
        if not references or not all(source.is_computed for source in references):
            return self._without_a_reference(last)
        if self.on_any_rank(fresh := redraw(self.request, "expected")):
            return self._judged_on(fresh or self.request)[0]
        return self._on_scrambled_inputs(last)


def verify_and_time(sides: Sides, settings: Settings) -> Judgement:
    actual, judgement = sides.attempt.actual, verify(sides, settings)
    if actual.timeable is None:
        return judgement
    timing = Timing(sides, actual.timeable, settings)
    if timing.on_any_rank(not judgement.holds):
        return judgement
    timings, last = actual.timeable.timed()
    judgement, findings = judge_values(sides, [actual.value, last], settings), sides.findings()
    has_failed = timing.on_any_rank(not (judgement.holds and Judgement(findings=findings).holds))
    if not has_failed and (later := timing.on_other_inputs(last)):
        findings = distinct([*later.findings, *findings])
        if not later.judgement.holds:
            return with_findings(later.judgement, findings)
    if judgement.holds:
        judgement.benchmark = timings
    return with_findings(judgement, findings)
