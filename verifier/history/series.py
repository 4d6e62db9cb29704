"""The runs' rows, regrouped into one series for each case."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.history.runs import Archive, PastRun
from verifier.model.wording import number
from verifier.report import figures


@dataclass
class CaseHistory:
    """One case, over the runs that it ran in."""

    command: str
    spec: str
    name: str
    runs: np.ndarray  # places in the archive, rising
    rows: np.ndarray  # one for each of those

    @cached_property
    def is_share(self) -> bool:
        """Whether its curve is the share of a tolerance. Under `bounds` it is the value."""
        measured = self.rows[~np.isnan(self.rows["used"]) | ~np.isnan(self.rows["value"])]
        return not len(measured) or not math.isnan(measured["used"][-1])

    @property
    def curve(self) -> np.ndarray:
        return self.rows["used" if self.is_share else "value"]

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Low and high, as the last run that measured it had them. An open side is infinite."""
        if self.is_share:
            return -math.inf, 1.0
        last = self.rows[~np.isnan(self.curve)][-1]
        return float(np.fmax(last["low"], -math.inf)), float(np.fmin(last["high"], math.inf))

    @property
    def latest(self) -> str:
        level = self.curve[-1]
        return ("failed" if self.rows["is_bad"][-1] else "passed") if math.isnan(level) else self.in_words(level)

    def in_words(self, level: float) -> str:
        return figures.share(level) if self.is_share else number(float(level))


def _spec_numbers(runs: list[PastRun]) -> Iterator[np.ndarray]:
    """For each run, a number for each of its specs, which a spec keeps when it moves to another folder.

    CI servers check out to paths that differ. A path takes over from one of the same file name that is not seen again.
    """
    last_seen = {(run.command, spec): at for at, run in enumerate(runs) for spec in run.specs}
    numbers: dict[tuple[str, str], int] = {}
    holders: dict[tuple[str, str], list[str]] = {}  # by command and file name, the paths that have its numbers now
    for at, run in enumerate(runs):
        for spec in (spec for spec in run.specs if (run.command, spec) not in numbers):
            alike = holders.setdefault((run.command, os.path.basename(spec)), [])
            if ended := [path for path in alike if last_seen[run.command, path] < at]:
                earlier = max(ended, key=lambda path: len({*path.split("/")} & {*spec.split("/")}))
                alike.remove(earlier)
                numbers[run.command, spec] = numbers[run.command, earlier]
            else:
                numbers[run.command, spec] = len(numbers)
            alike.append(spec)
        yield np.array([numbers[run.command, spec] for spec in run.specs], np.int64)


def by_case(archive: Archive) -> list[CaseHistory]:
    """`audit` fails what `run` passes, so each command has its own series. It empties the runs' rows."""
    runs, names = archive.runs, list(archive.names)
    numbered = zip(runs, _spec_numbers(runs), strict=True)
    keys = np.concatenate([specs[run.rows["spec"]] * len(names) + run.rows["name"] for run, specs in numbered])
    places = np.repeat(np.arange(len(runs), dtype=np.int32), [len(run.rows) for run in runs])
    rows = np.concatenate([run.rows for run in runs])
    for run in runs:
        run.rows = run.rows[:0].copy()
    order = np.argsort(keys, kind="stable")
    found = []
    for one in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
        run, row = runs[places[one[-1]]], rows[one[-1]]
        found.append(CaseHistory(run.command, run.specs[row["spec"]], names[row["name"]], places[one], rows[one]))
    return found
