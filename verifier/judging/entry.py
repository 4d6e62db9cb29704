"""Judging one array or series against another: its verdict, statistics and explanation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense
from verifier.judging import remainders
from verifier.judging.judgement import Judgement
from verifier.model.wording import clipped
from verifier.numerics.align import Unaligned
from verifier.numerics.comparison import Comparison
from verifier.numerics.pair import Pair
from verifier.numerics.reasons import caveats_of, reasons_for
from verifier.numerics.verdict import ArrayVerdict, decide


@dataclass(frozen=True)
class Telling:
    """How much of a failure to explain."""

    axes: Sequence[str] = ()
    samples: int | None = None  # the most mismatches to list; None is all
    causes: bool = True  # finding them takes time, and only a bundle's first failure is told in full


def unaligned(comparison: Comparison, key: str | None, problem: Unaligned) -> Judgement:
    from verifier.diagnose.moved import transposed_shape

    actual, expected = comparison.entries(key)
    finding = transposed_shape(actual, expected) if isinstance(actual, Dense) and isinstance(expected, Dense) else None
    return Judgement(objection=str(problem), lines_up=False, findings=[finding] if finding else [])


def only_value(pair: Pair) -> Any:
    if pair.size != 1 or pair.unstored:
        return None
    values = pair.actual[0:1]
    return (values if dtypes.is_whole(pair.actual.dtype) else widen(values)).item()


def _name_of(values: Dense, index: Sequence[int]) -> str:
    """An element by its labels, such as `mass`. Empty where it has none."""
    axes = values.traits.labels
    if axes is None or len(axes) != len(index):
        return ""
    return ", ".join(f"`{clipped(str(labels[i]), 60)}`" for labels, i in zip(axes, index, strict=True))


def _measured(verdict: ArrayVerdict) -> Judgement:
    pair, summary = verdict.pair, verdict.summary
    judgement = Judgement(
        compared=summary.compared,
        mismatches=verdict.mismatches,
        measures=verdict.census.measures() if verdict.census else {},
        rule=verdict.criteria.formula(),
        engine=verdict.scan.engine,
        tolerance_used=verdict.used,
        direction=verdict.criteria.direction,
        value=only_value(pair),
        notes=list(pair.notes),
        is_empty=pair.is_empty,
    )
    if summary.compared:
        judgement.max_abs_error, judgement.max_rel_error = summary.max_error, summary.max_relative
        judgement.mean_abs_error = summary.sum_error / summary.compared
    if pair.is_curve and pair.size > 1:
        from verifier.diagnose import plots

        judgement.plots.append(plots.curve(pair, verdict.criteria, summary))
    if not verdict.passed:
        judgement.objection, judgement.lines_up = "; ".join(reasons_for(verdict)), not pair.problems
        judgement.disagrees = verdict.disagrees_where_finite()
    return judgement


def judge_entry(comparison: Comparison, key: str | None, telling: Telling) -> Judgement:
    try:
        pair, criteria = comparison.prepare(key)
    except Unaligned as problem:
        return unaligned(comparison, key, problem)
    verdict = decide(pair, criteria)
    judgement = _measured(verdict)
    remainders.add_of_entries(judgement, pair, comparison.tolerance)
    judgement.findings += caveats_of(verdict)
    if verdict.mismatches or not verdict.passed:
        from verifier.diagnose.explain import explain

        told = explain(verdict, telling.axes, telling.samples, telling.causes and not verdict.passed)
        for stray in pair.strays:
            stray.key = key
        judgement.compared += len(pair.strays)
        judgement.mismatches = told.mismatches + len(pair.strays)
        judgement.samples = (told.samples + pair.strays)[: telling.samples]
        judgement.worst, judgement.would_pass = told.worst, told.would_pass
        if judgement.objection and told.worst and (labels := _name_of(pair.expected, told.worst.index)):
            judgement.objection += f"; worst at {labels}"
        judgement.findings[:0] = told.findings
        judgement.notes += told.notes
        judgement.plots += told.plots
    return judgement
