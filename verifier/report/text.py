"""A case in words: the same lines serve the terminal, JUnit, Markdown, HTML and `assert_close`."""

import re
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import CaseResult, Excerpt, Sample
from verifier.model.wording import ESCAPES, number
from verifier.report import figures, layers
from verifier.report.rerun import to_paste

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SILENT = re.compile("[\x07\x0e\x0f]")  # a bell, and the shifts of character set
_LINE_ENDS = re.compile("\r+\n?|[\u2028\u2029]")
# These turn the text around them or hide in it, so that it reads as something else.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# What a CI server obeys in a job's log: `::error::` at a line's start, and `##[error]` or `##vso[...]` anywhere.
_CI_COMMANDS = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso|teamcity)?\[)", re.MULTILINE | re.IGNORECASE)


class LineRole(StrEnum):
    """What a line is, for a report to style. The first four are the levels of findings."""

    FAILURE = auto()
    CAUSE = auto()
    WARNING = auto()
    ACCEPTED = auto()
    MESSAGE = auto()
    DETAIL = auto()
    NOTE = auto()
    TITLE = auto()


class StyledLine(NamedTuple):
    role: str  # a LineRole, or a Status
    text: str


def _backspaced(text: str) -> str:
    """Without what a progress counter has typed over."""
    first, *rest = text.split("\b")
    for piece in rest:
        first = (first if first.endswith("\n") else first[:-1]) + piece
    return first


def printable(text: str) -> str:
    """Without colours and control characters, one of which would cost a CI server the whole report."""
    if text.isprintable():
        return text
    text = _backspaced(_LINE_ENDS.sub("\n", _SILENT.sub("", ESCAPES.sub("", text))))
    return _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", _UNPRINTABLE.sub("\ufffd", text))


def for_terminal(text: str) -> str:
    """Printable, and with a space put into anything that a CI server would take for a command.

    Whatever prints a name, a path or a line that came from the user goes through this, a whole line at a time.
    """
    return _CI_COMMANDS.sub(r"\1\2 ", printable(text))


def finding_label(finding: Finding) -> str:
    if finding.level in (Level.WARNING, Level.ACCEPTED):
        return f"{finding.level} ({finding.kind})"
    return finding.kind if finding.level is Level.FAILURE or finding.kind is Kind.INCONCLUSIVE else "Looks like"


def finding_line(finding: Finding) -> StyledLine:
    why = f" Accepted because: {finding.why}" if finding.why else ""
    return StyledLine(LineRole(finding.level), f"{finding_label(finding)}: {finding.text}{why}")


def findings(case: CaseResult) -> Iterator[StyledLine]:
    for finding in case.findings:
        yield finding_line(finding)
        for line in finding.source:
            yield StyledLine(LineRole.DETAIL, f"  {figures.source_place(line)} | {line.text.strip()}")


def measurements(case: CaseResult) -> Iterator[str]:
    """What a case measured, pass or fail, each in a few words."""
    if case.value is not None and (case.passed or not case.worst or case.runs):  # or the worst element gives it
        yield f"value {number(case.value)}"
    if case.passed:
        yield from layers.summary(case)
    if case.measures:
        yield figures.measures_text(case.measures)
    if case.runs:
        yield figures.interval_text(case.runs, case.axes)


def each_run(case: CaseResult) -> Iterator[StyledLine]:
    if case.runs:
        for side, values in (("actual", case.runs.actual), ("expected", case.runs.expected)):
            if values:
                yield StyledLine(LineRole.NOTE, figures.runs_text(side, values))


def remarks(case: CaseResult) -> Iterator[StyledLine]:
    if case.would_pass:
        yield StyledLine(LineRole.DETAIL, f"would pass with tolerance: {case.would_pass}")
    if case.audit:
        is_blind = case.audit.smallest_scale_error is None
        yield StyledLine(LineRole.WARNING if is_blind else LineRole.NOTE, f"audit: {figures.audit_text(case.audit)}")
    yield from (StyledLine(LineRole.NOTE, f"note: {note}") for note in case.notes)


def _excerpt(side: str, excerpt: Excerpt | None) -> Iterator[str]:
    if excerpt is None:
        yield f"{side:<8} {'':>5} | (the text has ended)"
        return
    yield f"{side:<8} {excerpt.line:>5} | {excerpt.text}"
    carets = ""
    for mark in sorted(excerpt.marks):
        start, stop = (len(printable(excerpt.text[:end])) for end in mark)
        carets = carets.ljust(start).ljust(max(stop, start + 1), "^")
    if carets:
        yield f"{'':<8} {'':>{max(5, len(str(excerpt.line)))}} | {carets}"


def text_difference(sample: Sample) -> Iterator[StyledLine]:
    if sample.actual_line or sample.expected_line:
        for line in (*_excerpt("actual", sample.actual_line), *_excerpt("expected", sample.expected_line)):
            yield StyledLine(LineRole.DETAIL, f"  {line}")


def worst_text(worst: Sample, case: CaseResult) -> str:
    if case.compared == 1 and worst.step is None and not worst.key and not worst.line and not any(worst.index):
        return figures.both_values(worst)  # the only value has no place to name
    return f"worst at {figures.sample_text(worst, case.axes)}"


def story(case: CaseResult, pattern: str | None = None) -> Iterator[StyledLine]:
    """What is known about a case, but for its message, samples and rerun line."""
    if case.counterexample:
        yield StyledLine(LineRole.CAUSE, f"Smallest failing example: {figures.assignments(case.counterexample)}")
    yield from findings(case)
    yield from (StyledLine(LineRole.DETAIL, f"  {row}") for row in layers.table(case))
    if pattern:
        yield StyledLine(LineRole.CAUSE, f"In this matrix: {pattern}.")
    if case.worst and not case.passed:
        yield StyledLine(LineRole.DETAIL, worst_text(case.worst, case))
        yield from text_difference(case.worst)
    yield from (StyledLine(LineRole.DETAIL, measured) for measured in measurements(case))
    yield from each_run(case)
    yield from remarks(case)
    if case.device not in ("", "cpu"):
        yield StyledLine(LineRole.NOTE, f"device: {case.device}")


def samples_title(case: CaseResult, shown: int) -> str:
    if "agreeing_share" in case.measures:  # the rules along an axis count vectors
        return f"the worst {shown} of {case.mismatches:,} vectors" if shown < case.mismatches else "vectors"
    return f"the first {shown} of {case.mismatches:,} mismatches" if shown < case.mismatches else "mismatches"


def lines(case: CaseResult, pattern: str | None = None, with_samples: bool = True) -> Iterator[StyledLine]:
    yield from (StyledLine(LineRole.MESSAGE, line) for line in case.message.split("\n"))
    yield from story(case, pattern)
    if with_samples and case.samples and case.samples != [case.worst]:
        yield StyledLine(LineRole.NOTE, f"{samples_title(case, len(case.samples))}:")
        yield from (StyledLine(LineRole.NOTE, f"  {figures.sample_text(sample, case.axes)}") for sample in case.samples)
    if case.output:
        yield StyledLine(LineRole.NOTE, "its output ends:")
        yield from (StyledLine(LineRole.NOTE, f"  {line}") for line in case.output.split("\n"))
    if case.rerun:
        yield StyledLine(LineRole.DETAIL, f"rerun: {to_paste(case.rerun)}")


def explanation(case: CaseResult, pattern: str | None = None, with_samples: bool = True) -> str:
    return printable("\n".join(line.text for line in lines(case, pattern, with_samples)))
