"""`file` and `log`: values on disk."""

from pathlib import Path

from verifier import formats
from verifier.arrays.values import Bundle, Value, entries_of
from verifier.devices.placement import place
from verifier.formats import folder, logs, provenance
from verifier.formats.text import Excerpting, Text
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.sources import FileSource, LogSource, StoredSource
from verifier.sources.request import Loaded, Request
from verifier.system import environment, folder_paths


def path_of(source: StoredSource) -> Path:
    """For a source whose keys have been computed."""
    if source.path is None:  # a lone `${{ }}` that uses an input is taken for a path
        problem = "`${{ }}` gave values from an input, where a file's name was expected."
        raise VerifierError(problem, hint="To compare with an input, write {numpy: NAME}.")
    return Path(source.path)


def request_for(source: FileSource, notes: list[str]) -> formats.ReadRequest:
    path = path_of(source)
    return formats.ReadRequest(
        path,
        format=source.format,
        dtype=source.dtype,
        shape=None if source.shape is None else tuple(source.shape),
        offset=source.offset,
        fields=source.fields,
        byte_order=source.byte_order,
        step=source.step,
        blanks=source.blanks,
        labels=source.labels,
        unit=source.unit,
        separator=source.separator,
        header=source.header,
        recorded_dtypes=provenance.read(path, "dtypes"),
        notes=notes,
    )


def load_file(source: FileSource, request: Request) -> Loaded:
    try:
        return Loaded(source, [formats.read(request_for(source, request.notes))])
    except formats.MissingFile as error:
        if request.role == "expected" and source.where and not path_of(source).exists():
            error.hint += f" To create it from actual, run `verifier record {request.case.spec}`."
        raise


def environment_of(case: Case) -> dict[str, str]:
    """As a golden's provenance holds it."""
    return environment.describe() | {"device": place(case).device, "seed": str(case.seed)}


def changes_since_recording(golden: FileSource, case: Case) -> list[Finding]:
    path = path_of(golden)
    if not (then := provenance.read(path, "environment")):
        return []
    now = environment_of(case)
    changes = [
        f"{name} was {old}, is {now.get(name, 'not installed')}" for name, old in then.items() if old != now.get(name)
    ]
    if not changes:
        return []
    return [Finding(Kind.PROVENANCE, f"since {path.name} was recorded, {'; '.join(changes)}.", Level.WARNING)]


def _one_log(path: Path, source: LogSource, request: Request) -> Value:
    if not (queries := source.queries):
        with formats.naming(path):
            logs.ensure_text(path)
        return Text(path, Excerpting(source.start, source.until, source.lines))
    companions = list(dict.fromkeys([*queries, *request.assignment.log_queries.get(str(path), ())]))
    found = {
        query.target: logs.read(path, query, source.count, request.notes, companions, source.unit) for query in queries
    }
    return Bundle.of(found, folds_case=True) if isinstance(source.metric, list) else found[queries[0].target]


def load_log(source: LogSource, request: Request) -> Loaded:
    path = path_of(source)
    if not folder_paths.is_glob(path):
        return Loaded(source, [_one_log(path, source, request)])
    with formats.naming(path):
        files = folder.files_of(path, request.notes)
    entries = {
        f"{name}/{metric}" if metric else name: entry
        for name, file in files.items()
        for metric, entry in entries_of(_one_log(file, source, request))
    }
    return Loaded(source, [Bundle.of(entries)])
