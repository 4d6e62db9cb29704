"""`record`, for one case: write a missing golden, and with --update a failing one."""

from pathlib import Path

from verifier.arrays.values import Value
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands, decide
from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.model.sources import FileSource, Typed, ValuesSource
from verifier.model.wording import shown
from verifier.sources import loading
from verifier.sources.paths import paths_of
from verifier.sources.request import Request
from verifier.sources.stored import path_of
from verifier.system import folder_paths
from verifier.worker import verifying
from verifier.worker.modes.record import golden_copies, golden_inline, goldens
from verifier.worker.modes.record.golden_megatron import MegatronGolden
from verifier.worker.sides import Attempt, with_references


def _write_file(path: Path, source: FileSource, actual: Value, request: Request, settings: Settings) -> None:
    case = request.case
    megatron = MegatronGolden.at(path) if path.suffix == ".json" else None
    has_own_metric = megatron and (str(path), str(source.key).casefold()) in settings.own_entries
    if (str(path) in settings.shared_paths and not has_own_metric) or str(path) not in paths_of(
        case.sides["expected"], case
    ):
        raise VerifierError(
            "several cases or ranks may use it.",
            hint="Give each its own, by matrix names and `rank`, as in golden/y-${{ n }}.npy.",
        )
    if megatron:
        expected = loading.load(source, request.for_role("expected")).value
        assert expected is not None
        goldens.update_megatron(case, path, source, megatron, expected, actual)
    elif golden_copies.is_wanted(path, source, actual):
        goldens.copy(case, path, actual)
    else:
        goldens.write(case, path, source, actual)


def _write_spec(path: Path, actual: Value, request: Request) -> None:
    old, values = request.case.sides["expected"], Typed(golden_inline.refresh(path, request.case, actual))
    request.case.sides["expected"] = ValuesSource(values=values, folder=old.folder, where=old.where)


def _is_there(golden: Path) -> bool:
    """A folder that was made for it and is still empty is not the golden."""
    if golden.is_dir():
        return any(not child.name.startswith(".") for child in golden.iterdir())
    return golden.exists() or bool(folder_paths.matches(golden))


def record(attempt: Attempt, settings: Settings) -> Judgement:
    def verify() -> Judgement:
        return verifying.verify(with_references(attempt), settings)

    request, actual = attempt.request, attempt.actual.value
    source = request.computed(request.case.sides["expected"])
    file = source if isinstance(source, FileSource) else None
    path, before = path_of(file) if file else Path(request.case.spec).resolve(), None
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
        goldens.refuse_bad_values(actual, attempt.findings(), request.case.tolerance.ignore)
        if file:
            _write_file(path, file, actual, request, settings)
        else:
            _write_spec(path, actual, request)
    result = verify()
    if result.holds:
        result.remark = f"{'recorded' if before is None else 'updated'} {shown(path)}"
    if before is not None:
        change = f"; the largest change is {before.max_abs_error:.6g}" if before.max_abs_error else ""
        result.notes.append(
            f"against the old {'file' if file else 'values'}: {decide(before, Demands()).message}{change}"
        )
        result.notes += [finding.text for finding in before.findings]
    return result
