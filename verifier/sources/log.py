"""`log`: values found in a program's output."""

from pathlib import Path
from typing import Any

from verifier import formats
from verifier.arrays.values import Bundle, Value, entries_of
from verifier.formats import detect, folder, logs
from verifier.formats.logs.query import queries_of
from verifier.formats.text import Excerpting, Text
from verifier.model.case import SourceSpec
from verifier.sources.context import Context
from verifier.sources.file import path_of
from verifier.system import folder_paths


def _one_log(path: Path, options: dict[str, Any], context: Context) -> Value:
    if not (queries := queries_of(options)):
        with formats.naming(path):
            logs.ensure_text(path)
            detect.ensure_not_binary(path)
        return Text(path, Excerpting(options.get("from"), options.get("until"), options.get("lines")))
    others = (query for other in context.log_queries.get(str(path), ()) for query in queries_of(other))
    companions = list(dict.fromkeys([*queries, *others]))
    count, unit = options.get("count"), options.get("unit")
    found = {query.target: logs.read(path, query, count, context.notes, companions, unit) for query in queries}
    return Bundle.of(found, folds_case=True) if isinstance(options.get("metric"), list) else found[queries[0].target]


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    path = path_of(source, options["log"])
    if not folder_paths.is_glob(path):
        return _one_log(path, options, context)
    with formats.naming(path):
        files = folder.files_of(path, context.notes)
    entries = {
        f"{name}/{metric}" if metric else name: entry
        for name, file in files.items()
        for metric, entry in entries_of(_one_log(file, options, context))
    }
    return Bundle.of(entries)
