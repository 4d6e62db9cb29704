"""`log`: values found in a program's output."""

from typing import Any

from verifier import formats
from verifier.arrays.values import Bundle, Value
from verifier.formats import detect, logs
from verifier.formats.logs.query import queries_of
from verifier.formats.text import Excerpting, Text
from verifier.model.case import SourceSpec
from verifier.sources.context import Context
from verifier.sources.file import path_of


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    path, queries = path_of(source, options["log"]), queries_of(options)
    if not queries:
        with formats.naming(path):
            logs.ensure_text(path)
            detect.ensure_not_binary(path)
        return Text(path, Excerpting(options.get("from"), options.get("until"), options.get("lines")))
    others = (query for other in context.log_queries.get(str(path), ()) for query in queries_of(other))
    companions = list(dict.fromkeys([*queries, *others]))
    count, unit = options.get("count"), options.get("unit")
    found = {query.target: logs.read(path, query, count, context.notes, companions, unit) for query in queries}
    return Bundle.of(found, folds_case=True) if isinstance(options.get("metric"), list) else found[queries[0].target]
