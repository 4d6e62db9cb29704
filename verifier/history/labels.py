"""What a case's series says: it broke, drifts, jumped or is flaky."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import groupby

import numpy as np

from verifier.history.runs import PastRun
from verifier.history.series import CaseHistory
from verifier.history.steps import LevelStep, steps
from verifier.history.trends import FEWEST, Trend, rising
from verifier.model.wording import counted, listing
from verifier.report import figures

FLAKY_FOR = 30  # runs of a case, after which a flake is past
# A drift is no threat if it would take this many runs, and ten times as many as it has lasted, to reach its limit.
HORIZON = 1000
# A step is worth telling from a twentieth of the tolerance or half as much again, or from 1% of a value.
LEAST_SHARE, LEAST_FACTOR, LEAST_OF_A_VALUE = 0.05, 1.5, 0.01
STEPS_OF_A_STAIRCASE = 3
LARGEST = 1e100  # so that squares are finite


class LabelKind(StrEnum):
    """The most urgent first."""

    BROKE = auto()
    FLAKY = auto()
    DRIFTING = auto()
    JUMPED = auto()


@dataclass
class Label:
    kind: LabelKind
    text: str
    at: int  # the run where it began
    is_trouble: bool  # it holds in the newest run, and is more than a jump


def _meanwhile(before: PastRun, after: PastRun) -> str:
    """What changed beside the code, which may be the real cause."""
    changed = list(figures.differences(before.conditions, after.conditions))
    return f" Between them, {'; '.join(changed[:4])}." if changed else ""


def _flaky_commits(series: CaseHistory, runs: list[PastRun]) -> list[list[int]]:
    """For each commit at which it passed and failed, the series' points. The commit last run comes last."""
    is_bad = series.rows["is_bad"].tolist()
    by_commit: dict[str, list[int]] = {}
    for point, at in enumerate(series.runs.tolist()):
        if revision := runs[at].revision:
            by_commit.setdefault(revision.commit, []).append(point)
    found = []
    for points in by_commit.values():
        clean = {is_bad[point] for point in points if not runs[series.runs[point]].is_dirty}
        # With uncommitted changes, one turn is what an edit does. It takes a turn back to be suspect.
        if len(clean) > 1 or len(list(groupby(is_bad[point] for point in points))) > 2:
            found.append(points)
    return sorted(found, key=lambda points: points[-1])


def _flaky(series: CaseHistory, runs: list[PastRun], commits: list[list[int]]) -> Label:
    points = commits[-1]
    passed, failed = ([runs[series.runs[p]] for p in points if series.rows["is_bad"][p] == bad] for bad in (0, 1))
    text = (
        f"at {failed[-1].revision} it passed in {listing((run.folder for run in passed), 3)} "
        f"and failed in {listing((run.folder for run in failed), 3)}.{_meanwhile(passed[-1], failed[-1])}"
    )
    if len(commits) > 1:
        text += f" So it did at {counted(len(commits) - 1, 'earlier commit')}."
    since = len(series.runs) - 1 - points[-1]
    if since >= FLAKY_FOR:
        text += f" That was {since:,} runs ago."
    return Label(LabelKind.FLAKY, text, int(series.runs[points[0]]), since < FLAKY_FOR)


def _of_outcomes(series: CaseHistory, runs: list[PastRun]) -> Iterator[Label]:
    is_bad = series.rows["is_bad"]
    if is_bad.all() or not is_bad.any():
        return
    flaky, last_good = _flaky_commits(series, runs), int(np.flatnonzero(~is_bad)[-1])
    failing = set(range(last_good + 1, len(is_bad)))
    if failing.difference(*flaky):
        good, bad = (runs[at] for at in series.runs[last_good : last_good + 2])
        text = f"last good {good}, first bad {bad}; it has failed in {counted(len(failing), 'run')} since."
        yield Label(LabelKind.BROKE, text + _meanwhile(good, bad), int(series.runs[last_good + 1]), True)
    if flaky:
        yield _flaky(series, runs, flaky)


def _matters(step: LevelStep, series: CaseHistory) -> bool:
    low, high = sorted((step.before, step.after))
    if series.is_share:
        return high - low >= LEAST_SHARE or high >= LEAST_FACTOR * low
    margin = min(abs(limit - step.before) for limit in series.limits)
    return high - low >= min(LEAST_OF_A_VALUE * abs(step.before), LEAST_SHARE * margin)


def _drift(y: np.ndarray, limit: float, jumps: list[LevelStep], sign: int) -> Trend | None:
    """Towards one limit. A jump would pass for a rise, so what follows the last is judged, unless they form stairs."""
    towards = 0
    while towards < len(jumps) and sign * (jumps[-1 - towards].after - jumps[-1 - towards].before) > 0:
        towards += 1
    # Too few points follow a jump at the very end to judge them alone, and a steep end can look like one.
    is_part_of_it = towards >= STEPS_OF_A_STAIRCASE or (towards and len(y) - jumps[-1].at < FEWEST)
    cuts = jumps[: len(jumps) - towards] if is_part_of_it else jumps
    start = cuts[-1].at if cuts else 0
    trend = rising(sign * y[start:], sign * limit)
    if trend and trend.points_left <= max(HORIZON, 10 * (len(y) - start - trend.start)):
        return Trend(start + trend.start, trend.points_left)
    return None


def _of_levels(series: CaseHistory, runs: list[PastRun]) -> Iterator[Label]:
    kept = ~series.rows["is_bad"] & np.isfinite(series.curve)
    y, places, rules = series.curve[kept].clip(-LARGEST, LARGEST), series.runs[kept], series.rows["rule"][kept]
    what = "of its tolerance" if series.is_share else "in value"
    jumps = [step for step in steps(y) if _matters(step, series)]
    for sign, limit in zip((-1, 1), series.limits, strict=True):
        if math.isfinite(limit) and (trend := _drift(y, limit, jumps, sign)):
            jumps = [step for step in jumps if step.at <= trend.start]
            towards = "" if series.is_share else f", towards its limit of {series.in_words(limit)}"
            text = (
                f"from {series.in_words(y[trend.start])} to {series.in_words(y[-1])} {what} over "
                f"{len(y) - trend.start:,} runs{towards}, since {runs[places[trend.start]]}. "
                f"About {counted(max(round(trend.points_left), 1), 'run')} left at that rate."
            )
            yield Label(LabelKind.DRIFTING, text, int(places[trend.start]), True)
            break
    if jumps:
        step = jumps[-1]
        before, after = runs[places[step.at - 1]], runs[places[step.at]]
        text = (
            f"from {series.in_words(step.before)} to {series.in_words(step.after)} {what} at {after}, after {before}."
        )
        if rules[step.at - 2] == rules[step.at - 1] != rules[step.at] == rules[step.at + 1]:
            text += " Its rule changed there."
        earlier = f" It also jumped {counted(len(jumps) - 1, 'time')} before." if jumps[1:] else ""
        yield Label(LabelKind.JUMPED, text + _meanwhile(before, after) + earlier, int(places[step.at]), False)


def labels_of(series: CaseHistory, runs: list[PastRun]) -> list[Label]:
    with np.errstate(all="ignore"):
        found = [*_of_outcomes(series, runs), *(() if series.rows["is_bad"][-1] else _of_levels(series, runs))]
    if series.runs[-1] != len(runs) - 1:
        for label in found:
            label.text, label.is_trouble = f"{label.text} The newest run does not have it.", False
    return found
