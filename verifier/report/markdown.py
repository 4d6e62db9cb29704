"""A summary for a CI job's page or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from verifier import manual
from verifier.model.findings import Level
from verifier.model.result import Status
from verifier.model.wording import clipped, counted
from verifier.report import figures, text
from verifier.report.changes import RunDifference
from verifier.report.checks import BY_URGENCY, CheckSummary
from verifier.report.record import Record

MARKS = {Status.PASSED: "✅", Status.FAILED: "❌", Status.ERROR: "❌", Status.SKIPPED: "⚠️"}
# Characters for each section. Together they fit a GitHub comment, which holds 65,536.
ROOM_FOR_FAILURES, ROOM_FOR_CHECKS, ROOM_FOR_FINDINGS, ROOM_FOR_BENCHMARKS = 27_000, 14_000, 4_500, 5_000
ROOM_FOR_CHANGES, ROOM_FOR_CHANGES_ALONE = 6_000, 58_000
MOST_FAILURES, LONGEST_BODY = 20, 2500


def _fence(content: str, shortest: int) -> str:
    """More backticks than the content has in a row, so that the user's text stays text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])


def code(content: str, longest: int = 200) -> str:
    content = clipped(text.printable(content), longest).replace("\n", " ")
    fence = _fence(content, 1) if "`" in content else "`"
    return f"{fence} {content} {fence}" if content else ""


def _fitting(pieces: Iterable[str], room: int) -> list[str]:
    kept = []
    for piece in pieces:
        room -= len(piece) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def _more(count: int, noun: str) -> Iterator[str]:
    if count:
        yield f"{counted(count, f'more {noun}')} not shown."


def table(header: Sequence[str], rows: Sequence[Sequence[str]], room: int, noun: str) -> Iterator[str]:
    """As many rows as there is room for, and then how many were left out."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    if rows:
        kept = _fitting(map(line, rows), room)
        yield "\n".join([line(header), "|---" * len(header) + "|", *kept])
        yield from _more(len(rows) - len(kept), noun)


def _failures(record: Record) -> Iterator[str]:
    failures, blocks = list(record.failures()), []
    for case, pattern in failures[:MOST_FAILURES]:
        body = clipped(text.explanation(case, pattern, with_samples=False), LONGEST_BODY)
        title = f"**{case.status}** {code(case.name)} in {code(f'{case.spec}:{case.line}')}"
        blocks.append(f"{title}\n\n{_fence(body, 3)}text\n{body}\n{_fence(body, 3)}")
    kept = _fitting(blocks, ROOM_FOR_FAILURES)
    yield from kept
    yield from _more(len(failures) - len(kept), "failure")


def _checks(record: Record) -> Iterator[str]:
    checks = [CheckSummary(cases, record.command) for cases in record.checks]
    header, rows = ["Status", "Check", "Spec", "Result"], []
    if with_devices := any(case.device for case in record.cases):
        header.append("Device")
    for check in sorted(checks, key=lambda check: BY_URGENCY.index(check.status)):
        results = ["; ".join(check.details()), *check.measured()]
        if len(check.cases) == 1:
            results += [line.text for line in text.each_run(check.cases[0])]
        told = "<br>".join(code(result, 400) for result in results)
        rows.append([f"{MARKS[check.status]} {check.status}", code(check.name), code(check.cases[0].spec), told])
        if with_devices:
            rows[-1].append(code(check.devices))
    return table(header, rows, ROOM_FOR_CHECKS, "check")


def _findings(record: Record, level: Level, noun: str) -> Iterator[str]:
    """Those of the cases that are not told in full."""
    rows = [
        [code(case.name), finding.kind, code(finding.text, 400) + (f"<br>{code(finding.why)}" if finding.why else "")]
        for case in record.cases
        if not case.is_bad
        for finding in case.findings
        if finding.level is level
    ]
    if rows:
        yield f"{counted(len(rows), noun)}:"
        yield from table(["Case", "Kind", noun.capitalize()], rows, ROOM_FOR_FINDINGS, noun)


def _benchmarks(record: Record) -> Iterator[str]:
    rows = [[code(case.name), *figures.benchmark_cells(case.benchmark)] for case in record.cases if case.benchmark]
    return table(["Benchmark", *figures.BENCHMARK_COLUMNS], rows, ROOM_FOR_BENCHMARKS, "benchmark")


def _changes(difference: RunDifference, room: int, show_all: bool = False) -> Iterator[str]:
    sections = difference.listed(show_all)
    for topic, changes in sections.items():
        rows = [list(map(code, (one.name, one.spec, one.old, one.new))) for one in changes]
        yield f"**{topic.heading}** ({len(changes):,})"
        yield from table(["Case", "Spec", "Old", "New"], rows, room // len(sections), "change")
    others = [difference.others] if difference.others and not show_all else []
    yield "\n".join(f"- {line}" for line in (*others, *map(code, difference.context)))


def _against(record: Record) -> Iterator[str]:
    if record.against:
        yield f"#### Against the earlier run: {record.against.headline}"
        yield from _changes(record.against, ROOM_FOR_CHANGES)


def render_difference(difference: RunDifference, show_all: bool) -> str:
    title = f"### {MARKS[Status.FAILED if difference.is_regression else Status.PASSED]} verifier: {difference.headline}"
    return "\n\n".join([title, *_changes(difference, ROOM_FOR_CHANGES_ALONE, show_all)])


def render(record: Record) -> str:
    ending = {130: ", interrupted", 5: ", so nothing is verified"}.get(record.exit_code, "")
    title = f"### {MARKS[record.status]} verifier: {figures.counts(record.summary)}{ending}"
    compared = counted(sum(case.compared for case in record.cases), "value")
    versions = ", ".join(f"{name} {value}" for name, value in record.environment.items())
    commit = f", at {code(str(record.revision))}" if record.revision else ""
    footer = f"{compared} compared in {record.seconds:.1f} s{commit}. {code(versions, 400)}"
    findings = (*_findings(record, Level.WARNING, "warning"), *_findings(record, Level.ACCEPTED, "accepted finding"))
    sections = (*_failures(record), *_against(record), *_checks(record), *findings, *_benchmarks(record))
    if record.kinds:
        footer = f"To learn about a finding: {code(manual.command_for(record.kinds[0]))}\n\n{footer}"
    return "\n\n".join([title, *sections, footer]) + "\n"
