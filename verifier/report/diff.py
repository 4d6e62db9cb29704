"""What changed between two runs' results."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from verifier.model.plain import plain
from verifier.model.plots import Curve
from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped
from verifier.report import figures
from verifier.report.changes import Change, RunDifference, Topic
from verifier.report.record import Record
from verifier.report.text import printable

# A benchmark's median is steady: 1.00 ms to 1.12 ms is news. A case's wall time is not: 3 s to 5 s is not, 3 to 7 is.
BENCHMARK_FACTOR, WALL_TIME_FACTOR, WALL_TIME_SECONDS = 1.1, 2.0, 1.0
# Using a tenth more of the tolerance is news, as in 40% to 50%. So is losing a fifth of the margin: 90% to 92%.
TOLERANCE_STEP, MARGIN_LOST, ERROR_FACTOR = 0.1, 0.2, 2

Figure = float | complex | str | None  # a stored report holds NaN and complex numbers as text
Moved = tuple[Topic, str, str]  # with the old and the new, in words


def _conditions(record: Record) -> dict[str, str]:
    shard = {"shard": f"{record.shard.index}/{record.shard.count}"} if record.shard else {}
    return {"the command": record.command} | figures.conditions(record.environment, record.options) | shard


def _context(old: Record, new: Record) -> Iterator[str]:
    yield f"old: {figures.counts(old.summary)}; new: {figures.counts(new.summary)}"
    if old.commit and new.commit and old.revision != new.revision:
        yield f"the commit was {old.revision}, is {new.revision}"
    yield from figures.differences(_conditions(old), _conditions(new))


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


def _measured(case: CaseResult) -> dict[str, Figure]:
    """The numbers that are results in themselves, by the words that go before them."""
    found: dict[str, Figure] = {} if case.value is None else {"": case.value}
    if case.runs:
        found["difference of means" if case.runs.expected else "mean"] = case.runs.difference
    return found | {name.replace("_", " "): value for name, value in case.measures.items()}


def _statistics(case: CaseResult) -> dict[str, Figure]:
    """Every other number that a case records, but for times."""
    found: dict[str, Figure] = {
        "tolerance used": case.tolerance_used,
        "largest error": case.max_abs_error,
        "mean error": case.mean_abs_error,
        "largest relative error": case.max_rel_error,
        "mismatches": case.mismatches,
        "values compared": case.compared,
    }
    for entry in case.entries:
        found[f"{entry.key}: largest error"] = entry.max_abs_error
        found[f"{entry.key}: tolerance used"] = entry.tolerance_used
    for curve in (plot for plot in case.plots if isinstance(plot, Curve)):
        at = f"{curve.key or 'value'} at {curve.x_label}"
        found |= {f"{at} {x}:": value for x, value in zip(curve.x, curve.actual, strict=False)}
    if case.runs:
        found |= {f"run {number}:": value for number, value in enumerate(case.runs.actual, 1)}
    return found


def _by(old: object, new: object) -> str:
    if isinstance(old, int | float) and isinstance(new, int | float) and old:
        return f" ({100 * (new - old) / abs(old):+.3g}%)"
    return ""


def _moved(topic: Topic, old: dict[str, Figure], new: dict[str, Figure]) -> Iterator[Moved]:
    before, after = plain(old), plain(new)  # so that NaN equals NaN
    for name in after:
        if name in before and before[name] != after[name]:
            was, now = figures.told_apart(before[name], after[name])
            yield topic, f"{name} {was}".lstrip(), now + _by(before[name], after[name])


def _timing(old: CaseResult, new: CaseResult) -> Iterator[Moved]:
    if old.benchmark and new.benchmark:
        label, was, now, factor, least = "median", old.benchmark.p50, new.benchmark.p50, BENCHMARK_FACTOR, 0.0
    else:
        label, was, now, factor, least = "wall time", old.seconds, new.seconds, WALL_TIME_FACTOR, WALL_TIME_SECONDS
    if max(was, now) > factor * min(was, now) and abs(now - was) > least:
        yield Topic.TIMING, f"{label} {figures.duration(was)}", figures.duration(now) + _by(was, now)


def _reaches(value: float, limit: float) -> bool:
    """With room for rounding: 0.5 - 0.4 is a little under 0.1."""
    return value > 0 and value >= limit * (1 - 1e-9)


def _nearer_its_limit(old: CaseResult, new: CaseResult) -> Iterator[Moved]:
    was, now = old.tolerance_used, new.tolerance_used
    if was is not None and now is not None:
        step = min(TOLERANCE_STEP, MARGIN_LOST * (1 - was))
        if _reaches(now - was, step) or was == 0 < now:
            yield Topic.TOLERANCE, *figures.shares_told_apart(was, now)
            return
    errors = {"largest error": (old.max_abs_error, new.max_abs_error), "tolerance used": (was, now)}
    for name, (before, after) in errors.items():
        if before is not None and after is not None and _reaches(after, ERROR_FACTOR * before):
            yield from _moved(Topic.ERROR, {name: before}, {name: after})
            return


def _while_passing(old: CaseResult, new: CaseResult) -> Iterator[Moved]:
    yield from _nearer_its_limit(old, new)
    yield from _timing(old, new)
    for topic, before, after in (
        (Topic.WARNING, old.warnings, new.warnings),
        (Topic.ACCEPTED, old.accepted, new.accepted),
    ):
        known = {finding.kind for finding in before}
        yield from ((topic, "none", f"{one.kind}: {clipped(one.text, 160)}") for one in after if one.kind not in known)


def _of_both(old: CaseResult, new: CaseResult) -> Iterator[Moved]:
    if new.is_bad and not old.is_bad:
        yield Topic.FAILING, old.status, _outcome(new)
    elif new.status == Status.SKIPPED != old.status:
        yield Topic.SKIPPED, old.status, _outcome(new)
    elif new.passed and not old.passed:
        yield Topic.PASSING, old.status, new.status
    elif new.passed:
        yield from _while_passing(old, new)
    yield from _moved(Topic.VALUE, _measured(old), _measured(new))
    if old.device and new.device and old.device != new.device:
        yield Topic.DEVICE, old.device, new.device


def _changes(old: CaseResult | None, new: CaseResult | None) -> list[Change]:
    found: list[Moved] = []
    if old is not None and new is not None:
        # One line for a case that has no other, so that "no change" means that no number moved.
        found += list(_of_both(old, new)) or islice(_moved(Topic.OTHER, _statistics(old), _statistics(new)), 1)
    elif old is not None:
        found.append((Topic.GONE, old.status, "absent"))
    elif new is not None:
        found.append((Topic.FAILING if new.is_bad else Topic.ADDED, "absent", _outcome(new)))
    case = old if new is None else new
    assert case is not None
    return [Change(topic, case.spec, case.name, str(was), str(now)) for topic, was, now in found]


def between(old: Record, new: Record) -> RunDifference:
    return RunDifference([change for pair in _paired(old, new) for change in _changes(*pair)], list(_context(old, new)))
