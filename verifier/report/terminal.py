"""The terminal report: progress while cases run, then checks, benchmarks, and the failures last."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from verifier import manual
from verifier.model.result import CaseResult, Status
from verifier.model.wording import counted
from verifier.report import figures, text
from verifier.report.changes import RunDifference
from verifier.report.checks import CheckSummary
from verifier.report.record import Record
from verifier.report.text import LineRole

Spans = Sequence[tuple[str, str]]  # one line, in pieces: each has a role or a status, and its text
LABELS = {status: status.upper().ljust(7) for status in Status}
STYLES: dict[str, str] = {
    Status.PASSED: "green",
    Status.FAILED: "bold red",
    Status.ERROR: "bold magenta",
    Status.SKIPPED: "yellow",
    LineRole.FAILURE: "red",
    LineRole.CAUSE: "bold cyan",
    LineRole.WARNING: "yellow",
    LineRole.ACCEPTED: "blue",
    LineRole.NOTE: "dim",
    LineRole.TITLE: "bold",
}
FAILURES_WITH_SAMPLES, FAILURES_IN_FULL = 5, 50
MOST_REMARKS, MOST_RECORDED = 6, 50  # under one check
MOST_CHANGES = 50  # of each topic
FIRST_PROGRESS, LOG_PROGRESS_EVERY = 1.0, 20.0  # seconds


def _harmless(spans: Spans) -> Spans:
    """Two pieces can spell a CI server's command that neither holds. Such a line takes its first piece's style."""
    pieces = [(role, text.for_terminal(piece)) for role, piece in spans]
    line = "".join(piece for _, piece in pieces)
    whole = text.for_terminal(line)
    return pieces if whole == line else [(pieces[0][0], whole)]


def show(rows: Iterable[Spans]) -> None:
    cleaned = [_harmless(spans) for spans in rows]
    if os.environ.get("NO_COLOR") or not (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        print("\n".join("".join(piece for _, piece in spans) for spans in cleaned))
        return
    from rich.console import Console
    from rich.text import Text

    styled = (Text.assemble(*((piece, STYLES.get(role, "")) for role, piece in spans)) for spans in cleaned)
    Console(soft_wrap=True).print(Text("\n").join(styled))


class Progress:
    """A bar on a terminal, and a line now and then in a CI log. A short run shows neither."""

    def __init__(self) -> None:
        self.started = self.last_line = time.monotonic()
        self.done = self.bad = 0
        self.bar: Any = None

    def __call__(self, total: int, result: CaseResult | None) -> None:
        if result is not None:
            self.done += 1
            self.bad += result.is_bad
        now = time.monotonic()
        state = f"{self.done:,} of {counted(total, 'case')} done" + (f", {self.bad:,} not passing" if self.bad else "")
        if self.bar is None and now > self.started + FIRST_PROGRESS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
            from rich.progress import Progress as Bar

            columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
            self.bar = Bar(*columns, console=Console(stderr=True), transient=True)
            self.bar.add_task(state, total=total)
            self.bar.start()
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=self.done, description=state)
        elif now > self.last_line + LOG_PROGRESS_EVERY:
            self.last_line = now
            print(f"[{now - self.started:.0f} s] {state}", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()


def _remarks(check: CheckSummary) -> list[tuple[str, str]]:
    """What there is to say about a check's passing cases. The others are told in full further down."""
    is_recording = check.command == "record"
    found: list[tuple[str, str]] = []
    if is_recording and len(check.cases) > 1:
        found += [(LineRole.NOTE, case.message) for case in check.passing]
    for case in check.passing:
        found += [line for line in text.findings(case) if line.role != LineRole.CAUSE]
        found += text.remarks(case)
    found = list(dict.fromkeys(found))[: MOST_RECORDED if is_recording else MOST_REMARKS]
    if len(check.cases) == 1 and check.passing:
        found += text.each_run(check.cases[0])
    return found + [(LineRole.NOTE, line) for line in check.measured()]


def _check(check: CheckSummary, width: int, with_device: bool) -> Iterator[Spans]:
    details, status = check.details(), check.status
    if with_device and check.devices:
        details.append(f"on {check.devices}")
    yield [(status, f"  {LABELS[status]} "), ("", f"{check.name:<{width}}  "), (LineRole.NOTE, "; ".join(details))]
    yield from ([(role, f"          {remark}")] for role, remark in _remarks(check))


def _benchmark(cases: list[CaseResult]) -> Iterator[Spans]:
    timed = {case.name.removeprefix(case.check) or case.name: case.benchmark for case in cases if case.benchmark}
    if not timed:
        return
    yield []
    yield [(LineRole.TITLE, f"Benchmark  {cases[0].spec}  {cases[0].check}")]
    devices = "/".join(sorted({timing.device for timing in timed.values()}))
    ranks = "/".join(map(str, sorted({timing.ranks for timing in timed.values()})))
    yield [("", f"  Options: device {devices}, ranks {ranks}, verified before timing")]
    rows = [["case", *figures.BENCHMARK_COLUMNS]]
    rows += [[label, *figures.benchmark_cells(timing)] for label, timing in timed.items()]
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        yield [("", "  " + "  ".join([label.ljust(label_width), *map(str.rjust, cells, widths)]))]


def told(case: CaseResult, title: str, pattern: str | None = None, with_samples: bool = True) -> Iterator[Spans]:
    """One case in full."""
    yield [(case.status, f"{LABELS[case.status]} "), (LineRole.TITLE, title)]
    yield from ([(role, f"  {line}")] for role, line in text.lines(case, pattern, with_samples))


def _failures(record: Record, show_all: bool) -> Iterator[Spans]:
    failures = list(record.failures())
    for number, (case, pattern) in enumerate(failures if show_all else failures[:FAILURES_IN_FULL]):
        yield []
        where = f"{case.spec}:{case.line}  " if case.line and not case.invalid_spec else ""
        yield from told(case, f"{where}{case.name}", pattern, show_all or number < FAILURES_WITH_SAMPLES)
    if not show_all and (rest := failures[FAILURES_IN_FULL:]):
        yield []
        yield [(LineRole.NOTE, f"{counted(len(rest), 'more failure')}: see the reports, or use --show-all-errors.")]


def changes(difference: RunDifference, show_all: bool = False, how_to_see_all: str = "use --all") -> Iterator[Spans]:
    for topic, found in difference.listed(show_all).items():
        yield [(Status.FAILED if topic.is_regression else LineRole.TITLE, f"{topic.heading} ({len(found):,})")]
        shown = found if show_all else found[:MOST_CHANGES]
        for change in shown:
            yield [(LineRole.NOTE, f"  {change.spec}  "), ("", f"{change.name}  {change.old} -> {change.new}")]
        if len(shown) < len(found):
            yield [(LineRole.NOTE, f"  {counted(len(found) - len(shown), 'more change')}: {how_to_see_all}.")]
    if difference.others and not show_all:
        yield [("", f"{difference.others}: {how_to_see_all}.")]
    yield from ([(LineRole.NOTE, line)] for line in difference.context)
    yield [(Status.FAILED if difference.is_regression else Status.PASSED, difference.headline)]


def _last_line(record: Record, out: str | None) -> Spans:
    details = []
    if accepted := sum(len(case.accepted) for case in record.cases):
        details.append(counted(accepted, "accepted finding"))
    if record.engines:
        details.append(f"engine: {', '.join(record.engines)}")
    if out:
        details.append(f"reports: {out}")
    ending = {130: ". Interrupted", 5: ". Nothing passed, so nothing is verified"}.get(record.exit_code, "")
    return [
        (record.status, f"{figures.counts(record.summary)} in {record.seconds:.1f} s{ending}"),
        (LineRole.NOTE, f" ({'; '.join(details)})" if details else ""),
    ]


def report(record: Record, out: str | None, show_all: bool = False) -> Iterator[Spans]:
    width, spec = min(max((len(cases[0].check) for cases in record.checks), default=0), 32), None
    with_devices = any(case.device not in ("", "cpu") for case in record.cases)
    for cases in record.checks:
        if cases[0].spec != spec:
            spec = cases[0].spec
            yield [(LineRole.TITLE, spec)]
        yield from _check(CheckSummary(cases, record.command), width, with_devices)
    for cases in record.checks:
        yield from _benchmark(cases)
    if any(case.benchmark for case in record.cases) and any(case.is_bad for case in record.cases):
        yield []
        yield [(LineRole.TITLE, "Verification errors")]
    yield from _failures(record, show_all)
    if record.against:
        yield []
        yield [(LineRole.TITLE, "Against the earlier run")]
        yield from changes(record.against, how_to_see_all="see report.html")
    yield []
    if record.kinds and record.status is Status.FAILED:
        yield [(LineRole.NOTE, f"To learn about a finding: {manual.command_for(record.kinds[0])}")]
    yield _last_line(record, out)
