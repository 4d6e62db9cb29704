"""A case in words: the same lines serve the terminal, JUnit, Markdown, HTML and `assert_close`."""

import re
from collections.abc import Iterator
from typing import Any

from verifier.model.wording import byte_size, index_text, number
from verifier.report.record import CaseRecord, Record

Line = tuple[str, str]  # a role, which a report may style, and the text
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
BENCHMARK_COLUMNS = ("bytes", "elements", "min", "p50", "p99", "max", "bandwidth", "iterations")


def printable(text: str) -> str:
    """Without colours and control characters, one of which would cost a CI server the whole report."""
    return text if text.isprintable() else _UNPRINTABLE.sub("\ufffd", _ESCAPES.sub("", text).replace("\r", "\n"))


def place(sample: dict[str, Any], axes: list[str]) -> str:
    at = index_text(sample["index"], axes) if sample["step"] is None else f"step {sample['step']}"
    parts = [
        f"rank {sample['rank']}" if sample["rank"] is not None else "",
        sample["key"] or "",
        "" if at == "[]" else at,
    ]
    return " ".join(filter(None, parts)) or "the value"


def both_values(sample: dict[str, Any]) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    for digits in (6, 9, 17):
        actual, expected = number(sample["actual"], digits), number(sample["expected"], digits)
        if actual != expected:
            break
    return actual, expected


def sample_text(sample: dict[str, Any], axes: list[str]) -> str:
    actual, expected = both_values(sample)
    allowed = "" if sample["allowed"] is None else f", allowed {number(sample['allowed'], 2)}"
    return f"{place(sample, axes)}: actual {actual}, expected {expected}{allowed}"


def share(used: float | str | None) -> str:
    if not isinstance(used, int | float):
        return "" if used is None else "∞"
    return (
        f"{used:.3g}×"
        if used >= 10
        else "<0.1%"
        if 0 < used < 0.001
        else f"{100 * used:.{0 if used >= 0.0995 or not used else 1}f}%"
    )


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1}f} {unit}"


def benchmark_cells(timing: dict[str, Any]) -> list[str]:
    times = [duration(timing[name]) for name in ("min", "p50", "p99", "max")]
    return [
        f"{timing['bytes']:,}",
        f"{timing['elements']:,}",
        *times,
        f"{byte_size(timing['bandwidth'])}/s",
        f"{timing['iterations']:,}",
    ]


def audit_text(audit: dict[str, Any]) -> str:
    error = audit["smallest_scale_error"]
    scale = "no scale error up to 100%" if error is None else f"scale errors from {error:g}"
    accepted = f"; accepted: {', '.join(audit['accepted'])}" if audit["accepted"] else ""
    return f"catches {', '.join(audit['caught']) or 'no planted fault'}; {scale}{accepted}"


def headline(record: Record) -> str:
    counts = record["summary"]
    words = {
        "passed": "passed",
        "failed": "failed",
        "error": "error" if counts["error"] == 1 else "errors",
        "skipped": "skipped",
    }
    return ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status]) or "no cases"


def patterns_of(record: Record) -> dict[tuple[str, str], str]:
    return {(pattern["spec"], pattern["check"]): pattern["text"] for pattern in record["patterns"]}


def story(case: CaseRecord, pattern: str | None = None) -> Iterator[Line]:
    """What is known about a case, but for its message, samples and rerun line."""
    for finding in case["findings"]:
        label = {"cause": "Looks like", "warning": f"warning ({finding['kind']})"}.get(
            finding["level"], finding["kind"]
        )
        yield finding["level"], f"{label}: {finding['text']}"
    if pattern:
        yield "cause", f"In this matrix: {pattern}."
    if case.get("worst") and case["status"] != "passed":
        yield "detail", f"worst at {sample_text(case['worst'], case.get('axes', []))}"
    if case.get("would_pass"):
        yield "detail", f"would pass with tolerance: {case['would_pass']}"
    if case.get("audit"):
        yield "note", f"audit: {audit_text(case['audit'])}"
    yield from (("note", f"note: {note}") for note in case.get("notes", ()))


def lines(case: CaseRecord, pattern: str | None = None, with_samples: bool = True) -> Iterator[Line]:
    yield from (("message", line) for line in case["message"].split("\n"))
    yield from story(case, pattern)
    samples = case["samples"]
    if with_samples and samples and samples != [case.get("worst")]:
        cut = len(samples) < case["mismatches"]
        yield "note", f"the first {len(samples)} of {case['mismatches']:,} mismatches:" if cut else "mismatches:"
        yield from (("note", f"  {sample_text(sample, case.get('axes', []))}") for sample in samples)
    if case.get("output"):
        yield "note", "its output ends:"
        yield from (("note", f"  {line}") for line in case["output"].split("\n"))
    if case.get("rerun"):
        yield "detail", f"rerun: {case['rerun']}"


def explanation(case: CaseRecord, pattern: str | None = None, with_samples: bool = True) -> str:
    return printable("\n".join(text for _, text in lines(case, pattern, with_samples)))
