"""Numbers and places in words, alike in every report."""

import math
import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifier.model.findings import SourceLine
from verifier.model.result import Audit, Benchmark, Runs, Sample, Status
from verifier.model.space import Params
from verifier.model.wording import byte_size, counted, index_text, listing, number

BENCHMARK_COLUMNS = ("bytes", "elements", "min", "p50", "p99", "max", "bandwidth", "iterations")
MOST_RUNS = 30
_IDLE_OPTIONS = ("paths", "jobs", "cluster")


def told_apart(one: Any, other: Any, fewest: int = 6) -> tuple[str, str]:
    """With as many digits as it takes: 1.0000001 and 1 must not both read "1"."""
    for digits in (fewest, 9, 17):
        texts = number(one, digits), number(other, digits)
        if texts[0] != texts[1]:
            return texts
    return number(one, fewest), number(other, fewest)


def share(used: float | None) -> str:
    """Of a tolerance: 0.034 is "3.4%", 0.5 is "50%" and 25 is "25×"."""
    if used is None:
        return ""
    if not math.isfinite(used):
        return "∞"
    if used >= 10:
        return f"{used:.3g}×"
    if 0 < used < 0.001:
        return "<0.1%"
    return f"{used:.1%}" if 0 < used < 0.0995 else f"{used:.0%}"


def shares_told_apart(one: float, other: float) -> tuple[str, str]:
    """99.5% and 99.7% must not both read "100%"."""
    if share(one) != share(other) and max(one, other) < 0.995:
        return share(one), share(other)
    was, now = told_apart(100.0 * one, 100.0 * other, 3)
    return f"{was}%", f"{now}%"


def times(used: float | None) -> str:
    """The same in one unit, for a column: "0.034×", "0.5×" and "25×"."""
    if used is None or not math.isfinite(used):
        return share(used)
    if 0 < used < 0.001:
        return "<0.001×"
    if 999.5 <= used < 999_500:
        return f"{float(f'{used:.3g}'):,.0f}×"
    return f"{used:.{3 if used >= 0.995 else 2}g}×"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1}f} {unit}"


def counts(summary: dict[Status, int]) -> str:
    words = (counted(n, "error") if status == Status.ERROR else f"{n:,} {status}" for status, n in summary.items() if n)
    return ", ".join(words) or "no cases"


def assignments(values: Params) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def conditions(environment: Mapping[str, str], options: Mapping[str, str]) -> dict[str, str]:
    """What, beside the code, can move a run's numbers or change its list of cases."""
    return {**environment, **{name: value for name, value in options.items() if name not in _IDLE_OPTIONS}}


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            yield f"{name} was {before.get(name, 'none')}, is {after.get(name, 'none')}"


def _element(key: str | None, index: list[int], step: float | None, axes: Sequence[str]) -> list[str]:
    parts = [key] if key else []
    if step is not None:
        parts.append(f"step {step}")
    elif index:
        parts.append(index_text(index, axes))
    return parts


def place(sample: Sample, axes: Sequence[str]) -> str:
    parts = [] if sample.rank is None else [f"rank {sample.rank}"]
    if sample.line is None:
        parts += _element(sample.key, sample.index, sample.step, axes)
    else:
        parts += [*_element(sample.key, [], None, axes), f"line {sample.line}"]
    return " ".join(parts) or "the value"


def source_place(line: SourceLine) -> str:
    """As a finding's own text names it."""
    return f"{os.path.basename(line.file)}:{line.line}"


def both_values(sample: Sample) -> str:
    actual, expected = told_apart(sample.actual, sample.expected)
    if sample.line is not None:  # a word may end in a comma of its own
        actual = f"`{actual}`" if isinstance(sample.actual, str) else actual
        expected = f"`{expected}`" if isinstance(sample.expected, str) else expected
    allowed = "" if sample.allowed is None else f", allowed {number(sample.allowed, 2)}"
    return f"actual {actual}, expected {expected}{allowed}"


def sample_text(sample: Sample, axes: Sequence[str]) -> str:
    return f"{place(sample, axes)}: {both_values(sample)}"


def benchmark_cells(timing: Benchmark) -> list[str]:
    return [
        f"{timing.bytes:,}",
        f"{timing.elements:,}",
        *map(duration, (timing.min, timing.p50, timing.p99, timing.max)),
        f"{byte_size(timing.bandwidth)}/s",
        f"{timing.iterations:,}",
    ]


def audit_text(audit: Audit) -> str:
    parts = [f"catches {', '.join(audit.caught) or 'no planted fault'}"]
    if audit.smallest_scale_error is None:
        parts.append("cannot tell if every value is scaled, even by 100%")
    else:
        parts.append(f"scale errors from {audit.smallest_scale_error:g}")
    if audit.accepted:
        parts.append(f"accepted: {', '.join(audit.accepted)}")
    return "; ".join(parts)


def _measure(name: str, value: float) -> str:
    if name.endswith("_share") and 0 <= value <= 1:
        # Rounded down, so that one bad vector in a million does not read as 100%.
        return f"{name.removesuffix('_share').replace('_', ' ')} {math.floor(round(1000 * value, 9)) / 10:g}%"
    is_count = float(value).is_integer() and abs(value) < 1e15
    return f"{name.replace('_', ' ')} {f'{value:,.0f}' if is_count else number(value, 4)}"


def measures_text(measures: dict[str, float]) -> str:
    """`mean_kl` and `agreeing_share` read as "mean kl 0.0012, agreeing 99.5%"."""
    return ", ".join(_measure(name, value) for name, value in measures.items())


def span(low: float, high: float, digits: int) -> str:
    if low == -math.inf:
        return "anything finite" if high == math.inf else f"at most {number(high, digits)}"
    if high == math.inf:
        return f"at least {number(low, digits)}"
    return " to ".join(told_apart(low, high, digits))


def interval_text(runs: Runs, axes: Sequence[str]) -> str:
    what, digits = ("the means differ by", 4) if runs.expected else ("the mean is", 6)
    at = " ".join(_element(runs.key, runs.index, runs.step, axes))
    return (
        f"{f'at {at}, ' if at else ''}{what} {number(runs.difference, digits)} "
        f"({100 * runs.confidence:g}% limits: {span(*runs.interval, digits)}; allowed: {span(*runs.limits, digits)})"
    )


def runs_text(side: str, values: list[float]) -> str:
    if len(values) == 1:
        return f"{side}: {number(values[0])}"
    mean = statistics.mean(values)
    return f"{side}, {len(values):,} runs with mean {number(mean)}: {listing(map(number, values), MOST_RUNS)}"
