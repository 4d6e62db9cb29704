"""`record`, for one case: write a missing golden, and with --update a failing one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from verifier import expr
from verifier.arrays.values import Value
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands, decide
from verifier.model.case import Typed
from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.model.wording import shown
from verifier.sources import loading
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.sources.paths import paths_of
from verifier.system import folder_paths
from verifier.worker.modes.record import golden_copies, golden_inline, goldens
from verifier.worker.modes.record.golden_megatron import MegatronGolden


def _write_file(path: Path, options: dict[str, Any], actual: Value, context: Context, settings: Settings) -> None:
    case, source = context.case, context.case.sides["expected"]
    megatron = MegatronGolden.at(path) if path.suffix == ".json" else None
    has_own_metric = megatron and (str(path), str(options.get("key")).casefold()) in settings.own_entries
    if (str(path) in settings.shared_paths and not has_own_metric) or str(path) not in paths_of(source, case):
        raise VerifierError(
            "several cases or ranks may use it.",
            hint="Give each its own, by matrix names and `rank`, as in golden/y-${{ n }}.npy.",
        )
    if megatron:
        expected = loading.load(source, context, "expected")
        assert expected is not None
        goldens.update_megatron(case, path, options, megatron, expected, actual)
    elif golden_copies.is_wanted(path, options, actual):
        goldens.copy(case, path, actual)
    else:
        goldens.write(case, path, options, actual)


def _write_spec(path: Path, actual: Value, context: Context) -> None:
    sides = context.case.sides
    values = Typed(golden_inline.refresh(path, context.case, actual))
    sides["expected"] = replace(sides["expected"], options={"values": values})


def _is_there(golden: Path) -> bool:
    """A folder that was made for it and is still empty is not the golden."""
    if golden.is_dir():
        return any(not child.name.startswith(".") for child in golden.iterdir())
    return golden.exists() or bool(folder_paths.matches(golden))


def record(actual: Value | None, context: Context, settings: Settings, verify: Callable[[], Judgement]) -> Judgement:
    source = context.case.sides["expected"]
    options, is_file = expr.resolve(source.options, context.number_scope), source.kind == "file"
    path, before = path_of(source, options["file"]) if is_file else Path(context.case.spec).resolve(), None
    found_in_actual = list(context.findings)
    if _is_there(path):
        try:
            before = verify()
        except VerifierError as error:
            before = Judgement.of_error(error)
        if before.holds or not settings.update:
            before.notes.append(f"kept {shown(path)}" + ("" if before.holds else "; `--update` would rewrite it"))
            return before
    if actual is None:
        return Judgement()
    with goldens.turn_to_write(path):
        goldens.refuse_bad_values(actual, found_in_actual, context.case.tolerance.ignore)
        if is_file:
            _write_file(path, options, actual, context, settings)
        else:
            _write_spec(path, actual, context)
    context.findings = found_in_actual  # what was said of the old golden no longer holds
    result = verify()
    if result.holds:
        result.remark = f"{'recorded' if before is None else 'updated'} {shown(path)}"
    if before is not None:
        change = f"; the largest change is {before.max_abs_error:.6g}" if before.max_abs_error else ""
        result.notes.append(
            f"against the old {'file' if is_file else 'values'}: {decide(before, Demands()).message}{change}"
        )
        result.notes += [finding.text for finding in before.findings]
    return result
