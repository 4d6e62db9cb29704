"""The terminal report: progress while cases run, then checks, benchmarks, and the failures last."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from verifier.model.result import STATUSES, CaseResult
from verifier.model.wording import clipped, counted
from verifier.report import text
from verifier.report.record import CaseRecord, Record, by_check, exit_code, is_bad

Spans = list[text.Line]  # one line, in pieces
LABELS = {"passed": "PASSED ", "failed": "FAILED ", "error": "ERROR  ", "skipped": "SKIPPED"}
STYLES = {
    "passed": "green",
    "failed": "bold red",
    "error": "bold magenta",
    "skipped": "yellow",
    "failure": "red",
    "cause": "bold cyan",
    "warning": "yellow",
    "note": "dim",
    "title": "bold",
}
FAILURES_WITH_SAMPLES, FAILURES_IN_FULL = 5, 50
FIRST_PROGRESS, LOG_PROGRESS_EVERY = 1.0, 20.0  # seconds


def show(rows: Iterable[Spans]) -> None:
    cleaned = [[(role, text.printable(piece)) for role, piece in spans] for spans in rows]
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
            self.bad += result.status in ("failed", "error")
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


def _check(group: list[CaseRecord], width: int, command: str) -> Iterator[Spans]:
    counts = Counter(case["status"] for case in group)
    status = next(status for status in ("failed", "error", "passed", "skipped") if counts[status])
    passing = [case for case in group if case["status"] == "passed"]
    used = [case["tolerance_used"] for case in passing if isinstance(case.get("tolerance_used"), int | float)]
    if len(group) > 1:
        details = [", ".join(f"{counts[name]:,} {name}" for name in STATUSES if counts[name])]
    elif status == "passed" and group[0]["message"].endswith(group[0].get("rule", "\n")):
        details = [counted(group[0]["compared"], "value")]
    else:
        details = [] if status == "skipped" else [clipped(group[0]["message"].partition("\n")[0], 110)]
    if used and status == "passed" and command != "record":
        most = "up to " * (len(group) > 1)
        details.append(f"used {most}{text.share(max(used))} of the tolerance" if max(used) else "no difference")
    details += list(dict.fromkeys(clipped(case["message"], 140) for case in group if case["status"] == "skipped"))[:2]
    name = group[0]["name" if len(group) == 1 else "check"]
    yield [(status, f"  {LABELS[status]} "), ("", f"{name:<{width}}  "), ("note", "; ".join(details))]
    remarks = [("note", case["message"]) for case in passing if command == "record" and len(group) > 1]
    remarks += [line for case in passing for line in text.story(case) if line[0] != "cause"]
    yield from (
        [(role, f"          {remark}")]
        for role, remark in list(dict.fromkeys(remarks))[: 50 if command == "record" else 4]
    )


def _benchmark(group: list[CaseRecord]) -> Iterator[Spans]:
    timed = [case for case in group if case.get("benchmark")]
    if not timed:
        return
    first = timed[0]
    yield []
    yield [("title", f"Benchmark  {first['spec']}  {first['check']}")]
    options = {name: sorted({str(case["benchmark"][name]) for case in timed}) for name in ("device", "ranks")}
    yield [
        (
            "",
            "  Options: "
            + ", ".join(f"{name} {'/'.join(values)}" for name, values in options.items())
            + ", verified before timing",
        )
    ]
    labels = [case["name"].removeprefix(case["check"]) or case["name"] for case in timed]
    rows = [
        ["case", *text.BENCHMARK_COLUMNS],
        *([label, *text.benchmark_cells(case["benchmark"])] for label, case in zip(labels, timed, strict=True)),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if i else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield [("", "  " + "  ".join(cells))]


def failures(record: Record, show_all: bool) -> Iterator[Spans]:
    bad, patterns = (
        [case for case in record["cases"] if is_bad(case) and not case.get("not_run")],
        text.patterns_of(record),
    )
    for number, case in enumerate(bad if show_all else bad[:FAILURES_IN_FULL]):
        yield []
        where = f"{case['spec']}:{case['line']}  " if case["line"] and not case.get("invalid_spec") else ""
        yield [(case["status"], f"{LABELS[case['status']]} "), ("title", f"{where}{case['name']}")]
        pattern = patterns.pop((case["spec"], case["check"]), None)
        yield from (
            [(role, f"  {line}")]
            for role, line in text.lines(case, pattern, show_all or number < FAILURES_WITH_SAMPLES)
        )
    if not show_all and bad[FAILURES_IN_FULL:]:
        yield []
        yield [
            (
                "note",
                f"{counted(len(bad) - FAILURES_IN_FULL, 'more failure')}: see the reports, or use --show-all-errors.",
            )
        ]


def report(record: Record, out: str | None, show_all: bool = False) -> Iterator[Spans]:
    groups, spec = list(by_check(record["cases"])), None
    width = min(max((len(group[0]["check"]) for group in groups), default=0), 32)
    for group in groups:
        if group[0]["spec"] != spec:
            spec = group[0]["spec"]
            yield [("title", spec)]
        yield from _check(group, width, record["command"])
    for group in groups:
        yield from _benchmark(group)
    if any(case.get("benchmark") for case in record["cases"]) and any(map(is_bad, record["cases"])):
        yield []
        yield [("title", "Verification errors")]
    yield from failures(record, show_all)
    code = exit_code(record)
    engines = sorted({engine for case in record["cases"] for engine in case.get("engine", "").split(", ") if engine})
    ending = {130: ". Interrupted", 5: ". Nothing passed, so nothing is verified"}.get(code, "")
    details = [f"engine: {', '.join(engines)}"] * bool(engines) + [f"reports: {out}"] * bool(out)
    yield []
    yield [
        (
            "passed" if code == 0 else "skipped" if code == 5 else "failed",
            f"{text.headline(record)} in {record['seconds']:.1f} s{ending}",
        ),
        ("note", f" ({'; '.join(details)})" if details else ""),
    ]
