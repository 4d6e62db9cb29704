"""Finding report folders, and reading the little of each that a history needs.

A thousand reports can hold a gigabyte of JSON, so each case is cut down to one row of an array as it is read.
"""

import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from verifier.model.errors import UsageError
from verifier.model.result import Status
from verifier.model.wording import clipped, counted, natural_order
from verifier.report import figures
from verifier.report.placeholder import VERSION
from verifier.report.record import Shard
from verifier.system.revision import Revision

RESULTS = "results.json"
ROW = np.dtype(
    [
        ("spec", "i4"),  # a place in its run's `specs`
        ("name", "i4"),  # a place in the archive's `names`
        ("is_bad", "?"),
        ("used", "f8"),  # the share of the tolerance; NaN for none, as in the next three
        ("value", "f8"),
        ("low", "f8"),  # the value's bounds
        ("high", "f8"),
        ("rule", "i8"),  # a hash, to tell when it changed
    ]
)
_BOUNDS = re.compile(r"(?:(\S+) <= )?value(?: <= ([^\s,]+))?(?:,|$)")


class _Means(msgspec.Struct, gc=False):
    difference: float


class _Case(msgspec.Struct, gc=False):
    spec: str
    name: str
    status: Status
    not_run: bool = False
    tolerance_used: float | None = None
    value: float | bool | str | None = None
    rule: str = ""
    runs: _Means | None = None


class _Results(msgspec.Struct):
    version: int
    command: str
    complete: bool
    started: datetime
    seconds: float
    cases: list[_Case]
    environment: dict[str, str] = {}
    options: dict[str, str] = {}
    shard: Shard | None = None
    commit: str | None = None
    dirty: bool = False


@dataclass
class PastRun:
    folder: str
    command: str
    started: datetime
    seconds: float
    revision: Revision | None
    conditions: dict[str, str]
    shard: Shard | None
    specs: list[str]
    rows: np.ndarray  # of ROW: the cases that ran
    written: float  # older releases give the start only to the second, and this settles a tie

    @property
    def is_dirty(self) -> bool:
        return bool(self.revision and self.revision.dirty)

    def __str__(self) -> str:
        return f"{self.revision} ({self.folder})" if self.revision else self.folder


@dataclass
class Archive:
    runs: list[PastRun] = field(default_factory=list)  # oldest first
    names: dict[str, int] = field(default_factory=dict)  # each case's name, numbered in order
    left_out: list[str] = field(default_factory=list)  # each folder that could not be used, and why


class _Unusable(Exception):
    """Says why, to follow a folder's name."""


@lru_cache(4096)
def _bounds(rule: str) -> tuple[float, float]:
    """Results of every release state a check's `bounds` only in its rule, as in `1.8 <= value <= 2.2`."""
    try:
        if found := _BOUNDS.match(rule):
            return float(found[1] or "nan"), float(found[2] or "nan")
    except ValueError:
        pass
    return math.nan, math.nan


def _value(case: _Case) -> float:
    if case.runs:
        return case.runs.difference
    return case.value if isinstance(case.value, float) else math.nan


_decode_results = msgspec.json.Decoder(_Results, strict=False).decode  # so that "nan" and "inf" are floats again


def _decoded(data: bytes) -> _Results:
    try:
        return _decode_results(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # A message that quotes a file which is not UTF-8 holds a lone surrogate, which only `json` reads.
        return msgspec.convert(json.loads(data), _Results, strict=False)


def _results(path: Path) -> _Results:
    try:
        results = _decoded(path.read_bytes())
    except OSError as error:
        raise _Unusable(f"cannot be read: {error.strerror}") from None
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise _Unusable(f"is damaged, or is not verifier's: {clipped(str(error), 120)}") from None
    if results.version > VERSION:
        raise _Unusable(f"was written by a newer verifier (format {results.version}). Upgrade this one")
    if not results.complete:
        raise _Unusable("holds a run that did not finish")
    return results


def _run(path: Path, names: dict[str, int]) -> PastRun:
    results, specs = _results(path), dict[str, int]()
    rows = [
        (
            specs.setdefault(case.spec, len(specs)),
            names.setdefault(case.name, len(names)),
            case.status is not Status.PASSED,
            math.nan if case.tolerance_used is None else case.tolerance_used,
            _value(case),
            *_bounds(case.rule),
            hash(case.rule),
        )
        for case in results.cases
        if case.status is not Status.SKIPPED and not case.not_run
    ]
    return PastRun(
        folder=str(path.parent if path.name == RESULTS else path),
        command=results.command,
        started=results.started.replace(tzinfo=results.started.tzinfo or UTC).astimezone(UTC),
        seconds=results.seconds,
        revision=Revision(results.commit, results.dirty) if results.commit else None,
        conditions=figures.conditions(results.environment, results.options),
        shard=results.shard,
        specs=list(specs),
        rows=np.array(rows, ROW),
        written=path.stat().st_mtime,
    )


def _search(folder: Path, seen: set[str], left_out: list[str]) -> Iterator[Path]:
    """Each results file, once. A report folder is not searched further, since its reruns lie inside it."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    try:
        if os.path.lexists(folder / RESULTS):
            yield folder / RESULTS
            return
        inner = [path for path in folder.iterdir() if not path.name.startswith(".") and path.is_dir()]
    except OSError as error:
        left_out.append(f"{folder} cannot be read: {error.strerror}")
        return
    reasons: list[str] = []
    was_searched = any(os.path.realpath(path) in seen for path in inner)
    found = [one for path in sorted(inner, key=lambda p: natural_order(p.name)) for one in _search(path, seen, reasons)]
    if found or was_searched:
        left_out += reasons
    else:
        left_out.append(f"{folder} holds no {RESULTS}")  # of a foreign folder, only the top is named
    yield from found


def _continues(shards: list[PastRun], run: PastRun) -> bool:
    first, shard = shards[0], run.shard
    assert first.shard and shard
    is_alike = (first.shard.plan, first.shard.count, first.command) == (shard.plan, shard.count, run.command)
    return is_alike and first.revision == run.revision and all(s.shard and s.shard.index != shard.index for s in shards)


def _joined(shards: list[PastRun]) -> PastRun:
    whole, specs = shards[0], dict[str, int]()
    for shard in shards:
        numbers = np.array([specs.setdefault(spec, len(specs)) for spec in shard.specs], "i4")
        shard.rows["spec"] = numbers[shard.rows["spec"]]
    whole.rows, whole.specs = np.concatenate([shard.rows for shard in shards]), list(specs)
    whole.seconds = max(shard.seconds for shard in shards)
    if len(shards) > 1:
        whole.folder += f" and {counted(len(shards) - 1, 'more shard')}"
    return whole


def _whole_runs(runs: list[PastRun]) -> Iterator[PastRun]:
    """The shards of one run count as one, and so do a run and its copy, or its shards and their merged report."""
    groups: list[list[PastRun]] = []
    unfinished: list[list[PastRun]] = []
    for run in runs:
        group = next((group for group in reversed(unfinished) if _continues(group, run)), []) if run.shard else []
        if not group:
            groups.append(group)
            unfinished += [group] if run.shard else []
        group.append(run)
        unfinished = [one for one in unfinished if one[0].shard and len(one) < one[0].shard.count]
    seen = set()
    for run in map(_joined, groups):
        outcomes = hash(tuple(np.sort(run.rows[name]).tobytes() for name in ("name", "is_bad", "used", "value")))
        identity = run.started, run.seconds, run.revision, outcomes
        if identity not in seen:
            seen.add(identity)
            yield run


def read_archive(paths: Sequence[Path], skip: Path) -> Archive:
    """`skip` is the folder that the page goes to, which may lie among the reports."""
    archive, seen = Archive(), set[str]()
    if not (skip / RESULTS).exists() and not any(os.path.realpath(skip) == os.path.realpath(path) for path in paths):
        seen.add(os.path.realpath(skip))
    for given in paths:
        for path in [given] if given.is_file() else _search(given, seen, archive.left_out):
            try:
                archive.runs.append(_run(path, archive.names))
            except _Unusable as why:
                archive.left_out.append(f"{path} {why}")
    if not archive.runs:
        problems = "".join(f"\n  {problem}" for problem in archive.left_out[:20])
        raise UsageError(f"there is no finished run to read. Name report folders, or folders that hold them.{problems}")
    archive.runs = list(_whole_runs(sorted(archive.runs, key=lambda run: (run.started, run.written))))
    return archive
