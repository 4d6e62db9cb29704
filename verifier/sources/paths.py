"""What a source will read, as far as can be told before its case runs. The parent process asks this."""

import contextlib
from collections.abc import Callable, Iterable

from verifier import expr
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import LogSource, Query, Source, StoredSource
from verifier.model.wording import as_list


def paths_of(source: Source, case: Case) -> list[str]:
    """The source's file on each rank. None where its name depends on the inputs' values."""
    if not isinstance(source, StoredSource):
        return []
    found = []
    for rank in range(case.ranks or 1):
        with contextlib.suppress(VerifierError):
            found.append(source.at(str(expr.resolve(source.file, case.scope_of(rank)))).path)
    return [path for path in found if path]


def log_queries(cases: Iterable[Case], location: Callable[[Source], str | None]) -> dict[str, list[Query]]:
    """Everything that the cases ask of each log, so that one pass can answer it all."""
    queries: dict[str, dict[Query, None]] = {}
    for source in (source for case in cases for source in case.sources()):
        if isinstance(source, LogSource) and (path := location(source)):
            queries.setdefault(path, {}).update(dict.fromkeys(filter(_is_known, source.queries)))
    return {path: list(distinct) for path, distinct in queries.items()}


def _is_known(query: Query) -> bool:
    return not any(isinstance(item, expr.Field) for part in query for item in as_list(part))
