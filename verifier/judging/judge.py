"""From a comparison to a result: the verdict, statistics and explanation of each entry, put together."""

from collections.abc import Sequence

from verifier.arrays import dtypes
from verifier.arrays.values import Dense
from verifier.diagnose import plots
from verifier.judging.combine import combine
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import LIST_ALL_BELOW, CaseResult
from verifier.model.wording import counted, listing
from verifier.numerics import rule as rules
from verifier.numerics import verdict as verdicts
from verifier.numerics.align import Unaligned
from verifier.numerics.comparison import Comparison

WEAK = (
    "zero would also have passed for most of the non-zero expected values. Tighten the tolerance, or scale the inputs."
)


def _unaligned(comparison: Comparison, key: str | None, problem: str) -> CaseResult:
    from verifier.diagnose.moved import transposed_shape

    actual, expected = comparison.entries(key)
    finding = transposed_shape(actual, expected) if isinstance(actual, Dense) and isinstance(expected, Dense) else None
    return CaseResult(status="failed", message=problem, findings=[finding] if finding else [])


def _warnings(verdict: verdicts.Verdict, preset: str | None) -> list[Finding]:
    pair, found = verdict.pair, []
    if verdict.passed and verdict.is_weak:
        found.append(Finding(Kind.WEAK, WEAK, Level.WARNING))
    own = dtypes.real_part(rules.own_dtype(pair.actual, pair.expected))
    if preset == "auto" and own in dtypes.FLOATS and own != verdict.rule.precision:
        text = f"expected is {pair.expected.dtype}, less precise than actual's {own}, so `auto` uses its looser limits."
        found.append(Finding(Kind.COARSE_EXPECTED, text, Level.WARNING))
    return found


def _entry(comparison: Comparison, key: str | None, axes: Sequence[str], keep: int | None, fully: bool) -> CaseResult:
    try:
        pair, rule = comparison.prepare(key)
    except Unaligned as problem:
        return _unaligned(comparison, key, str(problem))
    verdict, tolerance = verdicts.decide(pair, rule), comparison.tolerance_for(key)
    summary = verdict.summary
    result = CaseResult(compared=summary.compared, mismatches=summary.mismatches, notes=pair.notes)
    result.rule, result.engine, result.tolerance_used = rule.formula(), verdict.scan.engine, verdict.used
    result.findings, result.is_empty = _warnings(verdict, tolerance.get("preset")), pair.is_empty
    if summary.compared:
        result.max_abs_error, result.max_rel_error = summary.max_error, summary.max_relative
        result.mean_abs_error = summary.sum_error / summary.compared
    if pair.is_curve and pair.size > 1:
        result.plots.append(plots.curve(pair, rule))
    if summary.mismatches or not verdict.passed:
        from verifier.diagnose.explain import explain

        told = explain(verdict, tolerance, axes, keep, fully and not verdict.passed)
        result.mismatches, result.worst = told.mismatches + len(pair.strays), told.worst
        result.compared += len(pair.strays)
        for stray in pair.strays:
            stray.key = key
        result.samples = (told.samples + pair.strays)[:keep]
        result.findings[:0], result.would_pass = told.findings, told.would_pass
        result.notes += told.notes
        result.plots += told.plots
    if not verdict.passed:
        result.status, result.message = "failed", "; ".join(verdict.reasons())
    return result


def _bundle(parts: dict[str, CaseResult], show_all: bool) -> CaseResult:
    result = combine(list(parts.values()), show_all)
    failing = [key for key, part in parts.items() if not part.passed]
    columns = ("status", "compared", "mismatches", "max_abs_error", "tolerance_used")
    result.entries = [{"key": key} | {name: getattr(part, name) for name in columns} for key, part in parts.items()]
    result.findings, result.empty_entries = [], [key for key, part in parts.items() if part.is_empty]
    if unselected := [key for key, part in parts.items() if part.passed and not part.compared and not part.is_empty]:
        result.notes.append(f"nothing was compared in {listing(unselected, 5)}")
    if failing:
        first, before = failing[0], list(parts).index(failing[0])
        result.message = (
            f"{len(failing):,} of {counted(len(parts), 'entry', 'entries')} failed. `{first}`: {parts[first].message}"
        )
        if len(parts) > 1:
            earlier = f", after {counted(before, 'entry that agrees', 'entries that agree')}" if before else ""
            result.findings.append(Finding(Kind.FIRST_DIVERGENCE, f"first diverges at {first}{earlier}."))
        causes = [finding for finding in parts[first].findings if finding.level == Level.CAUSE]
        result.findings += [
            Finding(cause.kind, f"in {first}, {cause.text}") for cause in causes[: 2 - len(result.findings)]
        ]
        result.would_pass = parts[first].would_pass and f"{parts[first].would_pass} (for {first})"
    for kind in (Kind.COARSE_EXPECTED, *(() if failing else (Kind.WEAK,))):
        if held := {key: finding for key, part in parts.items() for finding in part.findings if finding.kind == kind}:
            result.findings.append(
                Finding(kind, f"in {listing(held, 5)}, {next(iter(held.values())).text}", Level.WARNING)
            )
    return result


def judge(comparison: Comparison, axes: Sequence[str] = (), show_all: bool = False) -> CaseResult:
    """A pass may have compared nothing: `conclude` refuses that, once all ranks are in."""
    keys, problems = comparison.keys()
    parts: dict[str | None, CaseResult] = {}
    room, failed = LIST_ALL_BELOW - 1, False
    for key in keys:
        try:
            parts[key] = part = _entry(comparison, key, axes, None if show_all else room, fully=not failed)
        except VerifierError as error:
            raise VerifierError(
                str(error) if key is None or f"`{key}`" in str(error) else f"entry `{key}`: {error}"
            ) from None
        room, failed = max(room - len(part.samples), 0), failed or not part.passed
    result = combine([parts[None]], show_all) if None in parts else _bundle(parts, show_all)  # type: ignore[arg-type]
    if problems:
        result.status, result.message = "failed", "; ".join(filter(None, [*problems, result.message]))
    result.disagrees = not result.passed
    return result
