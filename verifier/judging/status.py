"""The one place that decides a status."""

from dataclasses import dataclass, fields, replace
from operator import attrgetter

from verifier.judging.judgement import Judgement, Obstacle
from verifier.model.case import Case
from verifier.model.findings import DOUBTS, Acceptance, Kind, Level, with_accepted
from verifier.model.result import CaseResult, Details, Status
from verifier.model.settings import Settings
from verifier.model.wording import counted, listing

_DETAILS = [item.name for item in fields(Details)]
_details_of = attrgetter(*_DETAILS)
# Of a weak check, its values say more.
_DOUBTS_IN_WORDS = {Kind.UNCHECKED: "something is left unchecked", Kind.NARROW: "the check proves too little: narrow"}


@dataclass(frozen=True)
class Demands:
    """What the check and the command line ask of a judgement."""

    allow_empty: bool = False
    must_fail: bool | Kind = False
    xfail: str | None = None
    strict: bool = False
    require: tuple[str, ...] = ()
    compares: bool = True  # false for a mode that compares no values, such as compiling
    accept: tuple[Acceptance, ...] = ()

    @classmethod
    def of(cls, case: Case, settings: Settings) -> "Demands":
        strict = case.strict or settings.strict
        return cls(case.allow_empty, case.must_fail, case.xfail, strict, settings.require, accept=tuple(case.accept))

    @property
    def plain(self) -> "Demands":
        """As if the case were expected to pass."""
        return replace(self, must_fail=False, xfail=None)


def _result(status: Status, message: str) -> CaseResult:
    return CaseResult(status=status, message=message)


def _stopped(obstacle: Obstacle, require: tuple[str, ...]) -> CaseResult:
    if not obstacle.is_excused:
        return _result(Status.ERROR, obstacle.reason)
    if obstacle.requirement and ("all" in require or obstacle.requirement in require):
        return _result(Status.ERROR, f"{obstacle.reason}; --require makes that an error")
    return _result(Status.SKIPPED, obstacle.reason)


def _kinds(judgement: Judgement, level: Level) -> list[Kind]:
    # An audit's survivors are already told in its objection.
    found = (finding.kind for finding in judgement.findings if finding.level is level)
    return list(dict.fromkeys(kind for kind in found if kind is not Kind.SURVIVOR))


def _against_findings(judgement: Judgement, strict: bool) -> list[str]:
    reasons, failures = [], _kinds(judgement, Level.FAILURE)
    if faults := [kind for kind in failures if kind not in DOUBTS]:
        finder = "the simulator" if judgement.device == "simulator" else "the guard"
        reasons.append(f"{finder} found: {listing(faults)}")
    reasons += [_DOUBTS_IN_WORDS[kind] for kind in failures if kind in _DOUBTS_IN_WORDS]
    if strict and (warnings := _kinds(judgement, Level.WARNING)):
        reasons.append(f"`strict` allows no warning, and there is: {listing(warnings)}")
    return reasons


def _why_nothing_was_compared(judgement: Judgement, allow_empty: bool) -> str | None:
    if judgement.compared:
        if judgement.empty_entries and not allow_empty:
            names = listing(judgement.empty_entries, 5)
            return f"the entry {names} is empty. Drop it with `keys`, or set `allow_empty: true`."
        return None
    if judgement.is_empty:
        if allow_empty:
            return None
        why = "the arrays are empty. Set `allow_empty: true` if they should be"
    elif judgement.rule:
        why = "expected is empty, every value is missing, or `where` selects nothing"
    else:
        why = "a side gave None. Return the result, or declare `outputs` or `inplace`"
    return f"no values were compared: {why}."


def _agreement(judgement: Judgement) -> str:
    if judgement.remark:
        return judgement.remark
    message = f"{counted(judgement.compared, 'value')} within {judgement.rule}"
    return f"{message}; {judgement.mismatches:,} outside, which `allow` excuses" if judgement.mismatches else message


def _on_its_merits(judgement: Judgement, demands: Demands) -> CaseResult:
    if judgement.obstacle:
        return _stopped(judgement.obstacle, demands.require)
    # Having compared nothing is worse than a warning, and no reason to let `strict` or `xfail` speak first.
    gap = _why_nothing_was_compared(judgement, demands.allow_empty) if demands.compares else None
    if gap and judgement.holds:
        return _result(Status.ERROR, gap)
    reasons = [*_against_findings(judgement, demands.strict), judgement.objection]
    if any(reasons):
        return _result(Status.FAILED, "; ".join(filter(None, reasons)))
    if judgement.disagrees or not judgement.lines_up:  # a finding spoke for the values, and it was accepted
        return _result(Status.FAILED, "the values disagree, which `accept` never excuses")
    accepted = listing(_kinds(judgement, Level.ACCEPTED))
    return _result(Status.PASSED, _agreement(judgement) + (f"; accepted: {accepted}" if accepted else ""))


def _as_negative_control(own: CaseResult, judgement: Judgement, demands: Demands) -> CaseResult:
    if own.status is Status.PASSED:
        return _result(Status.FAILED, "the values agree, but `must_fail` is set.")
    if isinstance(demands.must_fail, Kind):
        counting = (Level.FAILURE, Level.CAUSE, Level.WARNING) if demands.strict else (Level.FAILURE, Level.CAUSE)
        if any(finding.kind is demands.must_fail and finding.level in counting for finding in judgement.findings):
            return _result(Status.PASSED, f"fails with `{demands.must_fail}`, as it must: {own.message}")
        return _result(Status.FAILED, f"`must_fail` asks for `{demands.must_fail}`, which was not found: {own.message}")
    if not judgement.lines_up:
        return _result(Status.FAILED, f"`must_fail` needs values that line up, and these do not: {own.message}")
    if judgement.disagrees:
        return _result(Status.PASSED, f"disagrees, as it must: {own.message}")
    if judgement.objection:
        return _result(Status.FAILED, f"`must_fail` needs a disagreement where expected is finite: {own.message}")
    return _result(Status.FAILED, f"{own.message}; the values agree. To expect that, name the finding in `must_fail`")


def _as_known_bug(own: CaseResult, judgement: Judgement, demands: Demands) -> CaseResult:
    if own.status is Status.PASSED:
        advice = "If that is mended, remove it."
        return _result(Status.FAILED, f"the values agree, but `xfail` says `{demands.xfail}`. {advice}")
    if _against_findings(judgement, demands.strict):
        return own
    return _result(Status.SKIPPED, f"known bug ({demands.xfail}): {own.message}")


def _after_accept(judgement: Judgement, demands: Demands) -> Judgement:
    if not demands.accept:
        return judgement
    return replace(judgement, findings=with_accepted(judgement.findings, demands.accept))


def decide(judgement: Judgement, demands: Demands) -> CaseResult:
    """Only the status and the message."""
    judgement = _after_accept(judgement, demands)
    own = _on_its_merits(judgement, demands)
    if own.status in (Status.ERROR, Status.SKIPPED):
        return own
    if demands.must_fail:
        return _as_negative_control(own, judgement, demands)
    return _as_known_bug(own, judgement, demands) if demands.xfail else own


def conclude(judgement: Judgement, demands: Demands) -> CaseResult:
    judgement = _after_accept(judgement, demands)
    result = decide(judgement, demands)
    vars(result).update(zip(_DETAILS, _details_of(judgement), strict=True))
    result.findings = sorted(result.findings, key=lambda finding: finding.level is not Level.FAILURE)
    result.calibration = judgement.calibration
    if obstacle := judgement.obstacle:
        result.not_run = obstacle.not_run or (obstacle.is_excused and result.status is Status.ERROR)
    if demands.must_fail and result.passed:
        result.tolerance_used, result.would_pass = None, ""  # neither means anything for a control
    return result
