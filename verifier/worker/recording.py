"""`record`, for one case: write a missing golden, and with --update a failing one."""

from collections.abc import Callable

from verifier import expr
from verifier.arrays.values import Value
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands, decide
from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.model.wording import shown
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.sources.paths import paths_of
from verifier.trust import goldens


def record(actual: Value | None, context: Context, settings: Settings, verify: Callable[[], Judgement]) -> Judgement:
    case, source = context.case, context.case.sides["expected"]
    options = expr.resolve(source.options, context.number_scope)
    path, before = path_of(source, options["file"]), None
    if path.exists():
        try:
            before = verify()
        except VerifierError as error:
            before = Judgement.of_error(error)
        if before.holds or not settings.update:
            before.notes.append(f"kept {shown(path)}" + ("" if before.holds else "; `--update` would rewrite it"))
            return before
    if str(path) in settings.shared_paths or str(path) not in paths_of(source, case):
        raise VerifierError(
            f"{shown(path)} was not recorded: several cases or ranks may use it. "
            "Give each its own, by matrix names and `rank`, as in golden/y-${{ n }}.npy."
        )
    if actual is None:
        return Judgement()
    goldens.record(case, path, options, actual, context.findings)
    result = verify()
    if result.holds:
        result.remark = f"{'recorded' if before is None else 'updated'} {shown(path)}"
    if before is not None:
        change = f"; the largest change is {before.max_abs_error:.6g}" if before.max_abs_error else ""
        result.notes += [
            f"against the old file: {decide(before, Demands()).message}{change}",
            *(f.text for f in before.findings),
        ]
    return result
