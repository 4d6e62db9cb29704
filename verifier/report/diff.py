"""What changed between two runs' results."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from verifier.model.plain import plain
from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped, counted
from verifier.report import figures, markdown
from verifier.report.record import Record
from verifier.report.terminal import Spans
from verifier.report.text import Role, printable

# A benchmark's median is steady: 1.00 ms to 1.12 ms is news. A case's wall time is not: 3 s to 5 s is not, 3 to 7 is.
BENCHMARK_FACTOR, WALL_TIME_FACTOR, WALL_TIME_SECONDS = 1.1, 2.0, 1.0
TOLERANCE_STEP = 0.1  # of the tolerance: 40% to 55% is news
ROOM_FOR_A_SECTION = 5_500  # characters, so that all of them fit a GitHub comment
MOST_LINES = 50  # of a section, on a terminal


class Topic(Enum):
    """In the order that they are shown."""

    FAILING = "Newly failing"
    SKIPPED = "Newly skipped"
    GONE = "Gone"
    VALUE = "Values that moved"
    TOLERANCE = "Tolerance newly used"
    TIMING = "Timings that moved"
    WARNING = "New warnings"
    DEVICE = "On another device"
    PASSING = "Newly passing"
    ADDED = "New cases"

    @property
    def is_regression(self) -> bool:
        return self in (Topic.FAILING, Topic.SKIPPED, Topic.GONE)


@dataclass
class Change:
    topic: Topic
    case: CaseResult
    old: str
    new: str


@dataclass
class Difference:
    old: Record
    new: Record
    sections: dict[Topic, list[Change]]  # only those that hold something

    @property
    def is_regression(self) -> bool:
        return any(topic.is_regression for topic in self.sections)

    @property
    def headline(self) -> str:
        worse = [f"{len(rows):,} {topic.value.lower()}" for topic, rows in self.sections.items() if topic.is_regression]
        return ", ".join(worse) or ("nothing newly fails, is skipped or is gone" if self.sections else "no change")

    @property
    def context(self) -> Iterator[str]:
        yield f"old: {figures.counts(self.old.summary)}; new: {figures.counts(self.new.summary)}"
        before, after = _conditions(self.old), _conditions(self.new)
        for name in dict.fromkeys([*before, *after]):
            if before.get(name) != after.get(name):
                yield f"{name} was {before.get(name, 'none')}, is {after.get(name, 'none')}"


def _conditions(record: Record) -> dict[str, str]:
    """What, beside the code, can move the numbers or change the list of cases."""
    options = {name: value for name, value in record.options.items() if name not in ("paths", "jobs", "cluster")}
    shard = {"shard": f"{record.shard.index}/{record.shard.count}"} if record.shard else {}
    return {"the command": record.command} | record.environment | options | shard


def _paired(old: Record, new: Record) -> Iterator[tuple[CaseResult | None, CaseResult | None]]:
    """By spec and name. The rest pair up by the spec's file name, as when one checkout was in `base/`."""
    before, after = ({(case.spec, case.name): case for case in record.cases} for record in (old, new))

    def short(key: tuple[str, str]) -> tuple[str, str]:
        return os.path.basename(key[0]), key[1]

    old_specs, new_specs = ({spec for spec, _ in cases} for cases in (before, after))
    old_rest = [key for key in before if key[0] not in new_specs]
    new_rest = [key for key in after if key[0] not in old_specs]
    counts = Counter(map(short, old_rest)) + Counter(map(short, new_rest))
    moved_from = {short(key): key for key in old_rest if counts[short(key)] == 2}
    for key, case in after.items():
        earlier = key if key[0] in old_specs else moved_from.get(short(key), key)
        yield before.pop(earlier, None), case
    yield from ((case, None) for case in before.values())


def _outcome(case: CaseResult) -> str:
    if case.passed:
        return case.status
    return f"{case.status}: " + clipped(printable(case.message).partition("\n")[0], 160)


def _numbers(case: CaseResult) -> dict[str, Any]:
    found = {} if case.value is None else {"": case.value}
    if case.runs:
        found["difference of means" if case.runs.expected else "mean"] = case.runs.difference
    return found | {name.replace("_", " "): value for name, value in case.measures.items()}


def _by(old: Any, new: Any) -> str:
    if isinstance(old, int | float) and isinstance(new, int | float) and old:
        return f" ({100 * (new - old) / abs(old):+.3g}%)"
    return ""


def _values(old: CaseResult, new: CaseResult) -> Iterator[Change]:
    before, after = plain(_numbers(old)), plain(_numbers(new))  # so that NaN equals NaN
    for name in after:
        if name in before and before[name] != after[name]:
            was, now = figures.told_apart(before[name], after[name])
            yield Change(Topic.VALUE, new, f"{name} {was}".lstrip(), now + _by(before[name], after[name]))


def _timing(old: CaseResult, new: CaseResult) -> Iterator[Change]:
    if old.benchmark and new.benchmark:
        label, was, now, factor, least = "median", old.benchmark.p50, new.benchmark.p50, BENCHMARK_FACTOR, 0.0
    else:
        label, was, now, factor, least = "wall time", old.seconds, new.seconds, WALL_TIME_FACTOR, WALL_TIME_SECONDS
    if max(was, now) > factor * min(was, now) and abs(now - was) > least:
        yield Change(Topic.TIMING, new, f"{label} {figures.duration(was)}", figures.duration(now) + _by(was, now))


def _while_passing(old: CaseResult, new: CaseResult) -> Iterator[Change]:
    was, now = old.tolerance_used, new.tolerance_used
    if was is not None and now is not None and (round(now - was, 9) >= TOLERANCE_STEP or was == 0 < now):
        yield Change(Topic.TOLERANCE, new, figures.share(was), figures.share(now))
    yield from _timing(old, new)
    known = {warning.kind for warning in old.warnings}
    for warning in new.warnings:
        if warning.kind not in known:
            yield Change(Topic.WARNING, new, "none", f"{warning.kind}: {clipped(warning.text, 160)}")


def _changes(old: CaseResult | None, new: CaseResult | None) -> Iterator[Change]:
    if old is None or new is None:
        if old is not None:
            yield Change(Topic.GONE, old, old.status, "absent")
        elif new is not None:
            yield Change(Topic.FAILING if new.is_bad else Topic.ADDED, new, "absent", _outcome(new))
        return
    if new.is_bad and not old.is_bad:
        yield Change(Topic.FAILING, new, old.status, _outcome(new))
    elif new.status == Status.SKIPPED != old.status:
        yield Change(Topic.SKIPPED, new, old.status, _outcome(new))
    elif new.passed and not old.passed:
        yield Change(Topic.PASSING, new, old.status, new.status)
    elif new.passed:
        yield from _while_passing(old, new)
    yield from _values(old, new)
    if old.device and new.device and old.device != new.device:
        yield Change(Topic.DEVICE, new, old.device, new.device)


def between(old: Record, new: Record) -> Difference:
    sections: dict[Topic, list[Change]] = {topic: [] for topic in Topic}
    for pair in _paired(old, new):
        for change in _changes(*pair):
            sections[change.topic].append(change)
    return Difference(old, new, {topic: changes for topic, changes in sections.items() if changes})


def as_text(difference: Difference, show_all: bool) -> Iterator[Spans]:
    for topic, changes in difference.sections.items():
        yield [(Status.FAILED if topic.is_regression else Role.TITLE, f"{topic.value} ({len(changes):,})")]
        shown = changes if show_all else changes[:MOST_LINES]
        for change in shown:
            yield [(Role.NOTE, f"  {change.case.spec}  "), ("", f"{change.case.name}  {change.old} -> {change.new}")]
        if len(shown) < len(changes):
            yield [(Role.NOTE, f"  {counted(len(changes) - len(shown), 'more change')}: use --all.")]
    yield from ([(Role.NOTE, line)] for line in difference.context)
    yield [(Status.FAILED if difference.is_regression else Status.PASSED, difference.headline)]


def as_markdown(difference: Difference) -> str:
    mark = markdown.MARKS[Status.FAILED if difference.is_regression else Status.PASSED]
    parts = [f"### {mark} verifier: {difference.headline}"]
    for topic, changes in difference.sections.items():
        rows = [list(map(markdown.code, (one.case.name, one.case.spec, one.old, one.new))) for one in changes]
        parts.append(f"**{topic.value}** ({len(changes):,})")
        parts += markdown.table(["Case", "Spec", "Old", "New"], rows, ROOM_FOR_A_SECTION, "change")
    parts.append("\n".join(f"- {markdown.code(line)}" for line in difference.context))
    return "\n\n".join(parts)
