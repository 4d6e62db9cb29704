"""A line's tally, judged: its case in the reports."""

import linecache
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from verifier.model.findings import Finding, Kind, Level, SourceLine
from verifier.model.result import CaseResult, Status
from verifier.model.wording import counted, rounded_up
from verifier.report import figures
from verifier.suite.source import SuiteSource
from verifier.suite.tally import MOST_TOLERANCES, AppliedTolerance, Blind, Blindness, LineTally, Usage

MARGIN = 4  # over the largest error seen, since another seed or machine rounds otherwise
WORTH_TIGHTENING = 2  # times
EPSILON = {"float64": 2**-52, "complex128": 2**-52, "float32": 2**-23, "complex64": 2**-23}
EPSILON |= {"float16": 2**-10, "bfloat16": 2**-7}
_EMPTY = re.compile(r"\[\]|(?:zeros|ones|empty|full)\([(\[]?(?:[\w, ]*, )?0[,)\]]")  # `[]`, or a shape with a 0
_PLAINLY_ASSERTED = re.compile(r"assert\s+\w")
DISCARDED = "nothing looks at its result. Put `assert` before it, with no brackets around it and its message."
WHAT_AND_FIX = {
    Blindness.ZEROS: ("zeros would pass", "Tighten atol, or scale the inputs."),
    Blindness.ONLY_NAN: ("only NaN met NaN", "Use inputs with a finite result, or pass equal_nan=False."),
    Blindness.NOTHING: ("nothing was compared", "Give it inputs with some values."),
    Blindness.TABLE: ("the shapes were broadcast into a table", "Give both sides one shape."),
    Blindness.SAME_MEMORY: ("both sides are the same memory", "Copy the input before a call that works in place."),
}


def _given(limits: AppliedTolerance) -> str:
    return f"rtol={limits.rtol:g}, atol={limits.atol:g}" if limits.decimal is None else f"decimal={limits.decimal}"


def tighter(usage: Usage) -> AppliedTolerance | None:
    """Both terms shrink by one factor, so every value keeps the margin. Neither goes below the dtype's rounding."""
    limits = usage.limits
    if limits.dtype not in EPSILON or not usage.largest + usage.used:
        return None
    factor, rounding = MARGIN * usage.used, MARGIN * EPSILON[limits.dtype]
    rtol = min(limits.rtol, rounded_up(max(factor * limits.rtol, rounding)))
    # Where no error was seen, nothing shows how small a value can be against the terms that made it.
    least = 0 if limits.rtol and usage.used else rounding * usage.largest
    atol = min(limits.atol, rounded_up(max(factor * limits.atol, least)))
    if limits.decimal is not None and atol:
        decimal = math.floor(-math.log10(atol / 1.5))
        return limits._replace(decimal=decimal) if decimal > limits.decimal else None
    was, now = (a + r * usage.largest for a, r in ((limits.atol, limits.rtol), (atol, rtol)))
    return limits._replace(rtol=rtol, atol=atol) if 0 < WORTH_TIGHTENING * now <= was else None


def _advice(tally: LineTally) -> Iterator[str]:
    if len(tally.usages) > MOST_TOLERANCES:
        if 0 < (factor := MARGIN * (tally.used or 0)) <= 1 / WORTH_TIGHTENING:
            yield f"its tolerance varies, and {rounded_up(factor):g} times each would still have a margin of {MARGIN}"
        return
    for usage in sorted(tally.usages, key=lambda usage: (usage.limits.dtype, usage.limits[:2])):
        if limits := tighter(usage):
            which = f", for {usage.limits.dtype} with {_given(usage.limits)}" if tally.usages[1:] else ""
            yield f"tighter, with a margin of {MARGIN}: {_given(limits)}{which}"


def _rule(tally: LineTally) -> str:
    given = sorted({_given(usage.limits) for usage in tally.usages})
    return given[0] if len(given) == 1 else "each call's tolerance"


def _unmeant(tally: LineTally, source: SuiteSource) -> dict[Blindness, Blind]:
    """The blind calls, less those whose zero, NaN or emptiness is written out as the answer."""
    written = "".join(source.written_out(tally.line, through_names=True))
    meant = {
        # The sides are swapped. A name would not do: `out = zeros(n)` is what a kernel should have filled.
        Blindness.ZEROS: source.written_out(tally.line, through_names=False)[0],
        Blindness.ONLY_NAN: "nan" in written.lower(),
        Blindness.NOTHING: _EMPTY.search(written),
        Blindness.SAME_MEMORY: source.checks_an_out_argument(tally.line) or source.asserts_sharing(tally.line),
    }
    found = {kind: tally.blind[kind] for kind in Blindness if kind in tally.blind}
    return {kind: blind for kind, blind in found.items() if not (blind.may_be_meant and meant.get(kind))}


def _blindness_text(blindness: Blindness, blind: Blind) -> str:
    return WHAT_AND_FIX[blindness][0] + (f": {blind.detail}" if blind.detail else "")


def _judge_blindness(case: CaseResult, tally: LineTally, rerun: Callable[[str], str]) -> None:
    source = SuiteSource.of(tally.file)
    if tally.function.endswith(".allclose") and (source.wants_false(tally.line) or source.only_chooses(tally.line)):
        return
    blind = _unmeant(tally, source)
    is_a_bound = Blindness.ZEROS in blind and source.names_one_number(tally.line)
    if is_a_bound or sum(one.calls for one in blind.values()) < tally.calls:
        for kind, one in blind.items():
            share = f"{one.calls:,} of {counted(tally.calls, 'call')}"
            case.notes.append(f"in {share}, {_blindness_text(kind, one)}. The first was in {one.test}")
        return
    texts = [f"{_blindness_text(kind, one)}. {WHAT_AND_FIX[kind][1]}" for kind, one in blind.items()]
    _survives(case, tally, texts, rerun(next(iter(blind.values())).test), "passed")


def _survives(case: CaseResult, tally: LineTally, texts: list[str], rerun: str, verb: str) -> None:
    source = SuiteSource.of(tally.file)
    why, lines = source.acceptance(tally.line), [SourceLine(case.spec, tally.line, source.text(tally.line))]
    level = Level.FAILURE if why is None else Level.ACCEPTED
    case.findings += [Finding(Kind.SURVIVOR, text, level, lines, why=why or "") for text in texts]
    if why is None:
        case.status, case.rerun = Status.FAILED, rerun
        case.message = f"{tally.function} {verb} in {counted(tally.calls, 'call')}, and could not have caught a fault"


def _is_discarded(tally: LineTally) -> bool:
    """Most lines start with `assert`, and their file need not be parsed."""
    if not (tally.is_direct and tally.function.endswith(".allclose")):
        return False
    text = linecache.getline(tally.file, tally.line).lstrip()
    return not _PLAINLY_ASSERTED.match(text) and SuiteSource.of(tally.file).discards(tally.line)


def _measured(tally: LineTally) -> CaseResult:
    calls = f"{counted(tally.calls, 'call')} of {tally.function}"
    case = CaseResult(status=Status.PASSED, message=calls, compared=tally.compared, tolerance_used=tally.used)
    if tally.used is not None:
        case.rule, case.max_abs_error = _rule(tally), tally.error
        case.message = f"{calls}: {counted(tally.compared, 'value')} within {case.rule}"
        if tally.used >= 0.5:
            case.notes.append(f"{figures.share(tally.used)} of the tolerance was used in {tally.nearest_test}")
    if tally.negative:
        case.notes.append(f"it did not hold in {counted(tally.negative, 'call')}, which failed no test")
    if tally.unread:
        case.notes.append(f"some values were not read: {tally.unread}")
    if tally.unread and not (tally.sharp or tally.blind or tally.negative):
        case.status, case.message, case.notes = Status.SKIPPED, f"{calls}, not read: {tally.unread}", []
    elif not (tally.negative or tally.unread):
        case.notes += _advice(tally)
    return case


def case_of(tally: LineTally, file: str, position: int, rerun: Callable[[str], str]) -> CaseResult:
    """`file` is the line's file as reports name it, and `rerun` gives the command for a test."""
    if tally.failure is not None:
        others = f", and {counted(tally.failed_tests - 1, 'other test')}" if tally.failed_tests > 1 else ""
        notes = [*tally.failure.notes, f"it failed {tally.failed_test}{others}"]
        case = replace(tally.failure, notes=notes, rerun=rerun(tally.failed_test))
    else:
        case = _measured(tally)
    case.spec, case.line, case.position = file, tally.line, position
    case.name = case.check = f"{file}:{tally.line}"
    if tally.failure is None and _is_discarded(tally):
        _survives(case, tally, [DISCARDED], rerun(tally.first_test), "was ignored")
    elif tally.failure is None and tally.blind:
        _judge_blindness(case, tally, rerun)
    return case
