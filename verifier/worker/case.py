"""One case, in a worker: obtain its values, judge them, and do what the command asks with them."""

import os
import traceback
from dataclasses import replace

from verifier import expr
from verifier.arrays.values import Value
from verifier.judging.judge import judge
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.findings import Level
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.model.tolerance import check_values
from verifier.numerics.comparison import Comparison
from verifier.sources import loading
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.worker.requirements import unmet


def load_inputs(context: Context) -> None:
    for name, source in context.case.inputs.items():
        if (value := loading.load(source, context, f"inputs.{name}")) is None:
            raise VerifierError(f"the input `{name}` ({source.where}) is None.")
        context.inputs[name] = value
        if (layout := expr.resolve(source.options.get("layout"), context.number_scope)) not in (None, "contiguous"):
            context.layouts[name] = layout


def _comparison(context: Context, actual: Value | None) -> Comparison | None:
    """None where this rank has nothing to compare."""
    case, scope = context.case, context.number_scope
    expected = loading.load(case.sides["expected"], context, "expected") if "expected" in case.sides else None
    if actual is None and expected is not None and case.ranks:
        raise VerifierError(
            "actual is None, and expected has values. Where a rank has nothing to compare, make `expected` None too."
        )
    if actual is None or (expected is None and case.bounds is None):
        return None
    baseline = None
    if "baseline" in case.sides and (baseline := loading.load(case.sides["baseline"], context, "baseline")) is None:
        raise VerifierError("the baseline gave None.")
    tolerance = expr.resolve(case.tolerance, scope)
    check_values(tolerance)
    return Comparison(actual, expected, tolerance, baseline, expr.resolve(case.bounds, scope), scope)


def _with_guard_findings(result: CaseResult, context: Context) -> CaseResult:
    failures = [finding for finding in context.findings if finding.level == Level.FAILURE]
    if any(finding.kind == "unwritten" for finding in failures):
        # The NaNs are the poison, which says nothing more.
        result.findings = [finding for finding in result.findings if finding.kind != "non_finite"]
        result.message = ""
    result.findings[:0] = context.findings
    if failures:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in failures))
        result.status, result.message = "failed", "; ".join(filter(None, (f"the guard found: {kinds}", result.message)))
        result.would_pass = ""
        result.findings = [finding for finding in result.findings if finding.kind != "weak"]
    return result


def _judge_calls(
    comparison: Comparison | None, actuals: list[Value | None], context: Context, settings: Settings
) -> CaseResult:
    """Every call must meet the tolerance."""
    results = []
    for actual in actuals:
        if (actual is None) != (actuals[0] is None):
            raise VerifierError("some calls gave None, and others gave values.")
        if comparison is None or actual is None:
            return CaseResult(notes=[f"rank {context.rank} has nothing to compare"] if context.case.ranks else [])
        results.append(judge(replace(comparison, actual=actual), context.case.axes, settings.show_all_errors))
        if not results[-1].passed:
            results[-1].notes += ["the first call passed; this is a later one"] * (len(results) > 1)
            return results[-1]
    return max(results, key=lambda result: result.tolerance_used or 0)


def _benchmark(
    result: CaseResult, comparison: Comparison | None, actuals: list[Value | None], context: Context, settings: Settings
) -> CaseResult:
    from verifier.live import group

    assert context.time_actual
    failed = not result.passed or any(finding.level == Level.FAILURE for finding in context.findings)
    if group.on_any_rank(failed) if context.case.ranks else failed:
        return result
    timings, last = context.time_actual()
    result = _judge_calls(comparison, [actuals[0], last], context, settings)
    result.benchmark = timings | {"ranks": context.case.ranks or 1} if result.passed else None
    return result


def _record(actuals: list[Value | None], context: Context, settings: Settings) -> CaseResult:
    from verifier.worker.recording import record

    return record(actuals[0], context, settings, lambda: _verify(actuals, context, settings))


def _verify(actuals: list[Value | None], context: Context, settings: Settings) -> CaseResult:
    case, comparison = context.case, _comparison(context, actuals[0])
    result = _judge_calls(comparison, actuals, context, settings)
    if case.benchmark and settings.mode == "run":
        result = _benchmark(result, comparison, actuals, context, settings)
    result = _with_guard_findings(result, context)
    if result.disagrees and (expected := case.sides.get("expected")) and expected.kind == "file":
        from verifier.trust.goldens import changes_since_recording

        path = path_of(expected, expr.resolve(expected.options["file"], context.number_scope))
        result.findings += changes_since_recording(case, path)
    if comparison and settings.mode == "audit" and result.passed and not (case.must_fail or case.xfail):
        from verifier.trust.audit import audit

        audit(comparison, case.accept_faults, result)
    return result


def _calibrate(actuals: list[Value | None], context: Context, settings: Settings) -> CaseResult:
    from verifier.numerics.align import Unaligned
    from verifier.trust.calibration import measure

    result = _with_guard_findings(CaseResult(), context)
    if result.passed and (comparison := _comparison(context, actuals[0])):
        try:
            result.calibration = [
                m for actual in actuals if actual is not None for m in measure(replace(comparison, actual=actual))
            ]
        except Unaligned as problem:
            raise VerifierError(f"{problem}, and no tolerance covers that.") from None
    return result


def run_case(context: Context, settings: Settings) -> CaseResult:
    """Never raises: what goes wrong is the case's error."""
    try:
        if settings.mode == "compile":
            from verifier.worker.compile_only import compile_only

            return compile_only(context)
        load_inputs(context)
        actuals = loading.load_all(context.case.sides["actual"], context, "actual")
        result = {"record": _record, "calibrate": _calibrate}.get(settings.mode, _verify)(actuals, context, settings)
    except Unavailable as missing:
        result = unmet(missing, settings.require)
    except VerifierError as error:
        result = CaseResult(status="error", message=str(error))
    except MemoryError:
        result = CaseResult(status="error", message="the case ran out of memory. Use smaller shapes, or fewer --jobs.")
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        result = CaseResult(
            status="error", message=f"unexpected {type(error).__name__}: {error} ({place}). Please report it."
        )
    result.notes = list(dict.fromkeys(context.notes + result.notes))
    return result
