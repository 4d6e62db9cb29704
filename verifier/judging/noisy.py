"""Judging noisy runs: their means agree only where the confidence limits do."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Dense, ranges
from verifier.formats.folder import Opaque
from verifier.formats.text import Text
from verifier.judging.entry import Telling, judge_entry, unaligned
from verifier.judging.intervals import Intervals, half_width
from verifier.judging.judgement import Judgement
from verifier.judging.means import Run
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Runs
from verifier.model.tolerance import allowance
from verifier.model.wording import counted, flow_yaml, number, rounded_up
from verifier.numerics.align import Unaligned, entry_of
from verifier.numerics.assess import Assessment, assess
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair

CONFIDENCE = 0.95
HOPELESS_RUNS = 100_000


@dataclass
class Survey:
    """All of one entry's intervals."""

    unproven: int = 0  # not within the limits
    refuted: int = 0  # wholly beyond one
    runs_factor: float = 1.0  # for those that lie across a limit
    reach: float = 0.0  # the farthest that an interval goes in a direction that counts
    used: float = 0.0
    worst: Runs | None = None
    worst_rank: tuple[bool, float] = field(default=(False, -math.inf))


def _intervals(block: Assessment, half: np.ndarray) -> Intervals:
    criteria, endless = block.criteria, np.full(len(half), np.inf)
    if criteria.bounds:
        low, high = criteria.bounds
        centre = block.a
        lows, highs = (-endless if low is None else low + 0 * half), (endless if high is None else high + 0 * half)
    else:
        centre, allowed = block.a - block.e, block.allowance()
        lows = -endless if criteria.direction == "at_most" else -allowed
        highs = endless if criteria.direction == "at_least" else allowed
    if block.live is not None:
        # What is left out, or is not finite, was settled by judging the means.
        lows, highs = np.where(block.live, lows, -endless), np.where(block.live, highs, endless)
    return Intervals(centre, half, lows, highs)


class NoisyJudge:
    """Judges one entry of a comparison of means. A side that is not noisy has one run, and `bounds` has none."""

    def __init__(self, actual: list[Run], expected: list[Run]) -> None:
        self.actual, self.expected = actual, expected
        self.has_seen_scatter = False

    def _lined_up(self, comparison: Comparison, key: str | None) -> tuple[list[Dense], list[Dense]]:
        """Each run's values, in the order of the means' pair."""
        actual, expected = comparison.entries(key)
        one = replace(comparison, actual=actual, expected=expected if self.expected else None)
        one.tolerance = replace(comparison.tolerance_for(key), per_key={})
        return (
            [replace(one, actual=entry_of(run.value, key)).prepare(None)[0].actual for run in self.actual],
            [replace(one, expected=entry_of(run.value, key)).prepare(None)[0].expected for run in self.expected],
        )

    def _survey(self, pair: Pair, criteria: Criteria, runs: tuple[list[Dense], ...], confidence: float) -> Survey:
        survey = Survey()
        for place in ranges(0, pair.size, max(READ_BLOCK // sum(map(len, runs)), 1)):
            block = assess(pair, criteria, place)
            actual, expected = (np.array([widen(run[place]) for run in side]) for side in runs)
            half = half_width([actual, expected], confidence)
            self.has_seen_scatter |= bool(half.any())
            found = _intervals(block, half if block.live is None else np.where(block.live, half, 0.0))
            across = ~found.within & ~found.outside
            survey.unproven += int(np.count_nonzero(~found.within))
            survey.refuted += int(np.count_nonzero(found.outside))
            survey.runs_factor = float(found.runs_factor[across].max(initial=survey.runs_factor))
            signed = {"at_most": found.centre, "at_least": -found.centre}.get(criteria.direction or "")
            reach = (np.abs(found.centre) if signed is None else signed) + found.half
            survey.reach = max(survey.reach, float(reach.max()))
            with np.errstate(all="ignore"):
                survey.used = float(np.fmax.reduce(reach / np.minimum(found.high, -found.low), initial=survey.used))
            excess = found.half - found.room
            at = int(np.argmax(np.where(found.outside, excess, -np.inf) if found.outside.any() else excess))
            if (rank := (bool(found.outside[at]), float(excess[at]))) > survey.worst_rank:
                centre, width, element = float(found.centre[at]), float(found.half[at]), place.start + at
                survey.worst_rank, survey.worst = (
                    rank,
                    Runs(
                        actual=actual[:, at].tolist(),
                        expected=expected[:, at].tolist() if len(expected) else [],
                        difference=centre,
                        interval=(centre - width, centre + width),
                        limits=(float(found.low[at]), float(found.high[at])),
                        confidence=confidence,
                        index=pair.indices(np.array([element]))[0],
                        key=pair.key,
                        step=None if pair.steps is None else pair.steps[element].item(),
                    ),
                )
        return survey

    def _inconclusive(self, survey: Survey) -> Finding:
        counts = [len(side) for side in (self.actual, self.expected) if len(side) > 1]
        needed = max(counts) * survey.runs_factor
        if needed > HOPELESS_RUNS:
            outlook = "The mean lies at the limit, so more runs are unlikely to settle it"
        else:
            each = " of each side" if len(counts) > 1 else ""
            enough = max(math.ceil(needed), max(counts) + 1)
            outlook = f"If the means stay as they are, about {enough:,} runs{each} would settle it"
        have = " and ".join(f"{count:,}" for count in counts)
        text = f"{have} runs cannot tell whether this is within the limit: the interval lies across it. {outlook}."
        return Finding(Kind.INCONCLUSIVE, text, Level.CAUSE)

    def __call__(self, comparison: Comparison, key: str | None, telling: Telling) -> Judgement:
        if any(isinstance(entry_of(run.value, key), Text | Opaque) for run in self.actual + self.expected):
            advice = "Pick its numbers with a log's `metric`, or drop it with `keys`."
            raise VerifierError("`runs` averages numbers, and a whole text or file has no mean.", hint=advice)
        try:
            pair, criteria = comparison.prepare(key)
        except Unaligned as problem:
            return unaligned(comparison, key, problem)
        if not criteria.judges_only_elements:
            advice = "Use `atol`, `rtol` or `percent`, or make the measure itself the value with `transform`."
            raise VerifierError("`runs` puts limits on each element's mean, and this rule judges none.", hint=advice)
        confidence = comparison.tolerance_for(key).confidence or comparison.tolerance.confidence or CONFIDENCE
        survey = self._survey(pair, criteria, self._lined_up(comparison, key), confidence)
        judgement = judge_entry(comparison, key, telling)
        judgement.runs = survey.worst
        judgement.rule += f", for the mean at {confidence * 100:g}% confidence"
        non_finite = any(finding.kind is Kind.NON_FINITE for finding in judgement.findings)
        if survey.worst is None or not judgement.lines_up or non_finite:
            return judgement
        if not criteria.bounds:
            judgement.tolerance_used = survey.used
        excusable = min(allowance(criteria.allow, judgement.compared), judgement.compared - 1)
        if survey.unproven <= excusable:
            return judgement
        judgement.mismatches = max(judgement.mismatches, survey.unproven)
        judgement.objection = _objection(survey, survey.worst, judgement.compared)
        judgement.disagrees = survey.refuted > excusable
        if not criteria.bounds:
            one_sided = {"direction": criteria.direction} if criteria.direction else {}
            judgement.would_pass = flow_yaml({"atol": rounded_up(survey.reach)} | one_sided)
        if not judgement.disagrees:
            # A pattern in differences that may be noise explains nothing.
            others = [f for f in judgement.findings if f.level is not Level.CAUSE and f.kind is not Kind.WEAK]
            judgement.findings = [self._inconclusive(survey), *others]
        return judgement


def _objection(survey: Survey, worst: Runs, compared: int) -> str:
    what = "the difference of the means" if worst.expected else "the mean"
    (low, high), (least, most) = map(number, worst.interval), worst.limits
    if math.isinf(least) or math.isinf(most):
        wanted = f"at most {number(most)}" if math.isinf(least) else f"at least {number(least)}"
    else:
        wanted = f"from {number(least)} to {number(most)}"
    text = f"{what} is {number(worst.difference)}, with limits {low} and {high}, and must be {wanted}"
    if compared == 1:
        return text
    return f"{survey.unproven:,} of {counted(compared, 'mean')} cannot be shown to agree; at the worst, {text}"
