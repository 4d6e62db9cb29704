"""`record`, for one case: write a missing golden, and with --update a failing one."""

from collections.abc import Callable

from verifier import expr
from verifier.arrays.values import Value
from verifier.model.errors import VerifierError
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.model.wording import shown
from verifier.runner.plan import paths_of
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.trust import goldens


def record(actual: Value | None, context: Context, settings: Settings, verify: Callable[[], CaseResult]) -> CaseResult:
    case, source = context.case, context.case.sides["expected"]
    options = expr.resolve(source.options, context.number_scope)
    path, before = path_of(source, options["file"]), None
    if path.exists():
        try:
            before = verify()
        except VerifierError as error:
            before = CaseResult(status="error", message=str(error))
        if before.passed or not settings.update:
            before.notes.append(f"kept {shown(path)}" + ("" if before.passed else "; `--update` would rewrite it"))
            return before
    if str(path) in settings.shared_paths or str(path) not in paths_of(source, case):
        raise VerifierError(
            f"{shown(path)} was not recorded: several cases or ranks may use it. "
            "Give each its own, by matrix names and `rank`, as in golden/y-${{ n }}.npy."
        )
    if actual is None:
        return CaseResult()
    goldens.record(case, path, options, actual, context.findings)
    result = verify()
    if result.passed:
        result.message = f"{'recorded' if before is None else 'updated'} {shown(path)}"
    if before is not None:
        change = f"; the largest change is {before.max_abs_error:.6g}" if before.max_abs_error else ""
        result.notes += [f"against the old file: {before.message}{change}", *(f.text for f in before.findings)]
    return result
