"""Logs: streamed once for all the queries that a run has for them."""

from collections.abc import Iterable
from pathlib import Path

from verifier.arrays.values import Entry
from verifier.formats import naming
from verifier.formats.detect import by_magic, first_bytes
from verifier.formats.logs import stream
from verifier.formats.logs.finder import STEP, Finder
from verifier.formats.logs.finders import finder_for
from verifier.formats.logs.query import Query
from verifier.formats.logs.selection import select
from verifier.model.errors import VerifierError
from verifier.system.files import signature

LOGS_KEPT = 8
_parsed: dict[tuple[Path, object], dict[Query, Finder]] = {}


def _parse(path: Path, finders: list[Finder]) -> None:
    for offset, text in stream.chunks(path):
        for finder in finders:
            finder.feed(text, offset)


def _is_better(folded: Finder, exact: Finder) -> bool:
    """A stray `final loss 1.0` must not hide the series `step 1 Loss 9.5`."""
    return not exact.groups or (folded.standing()[0] == STEP and folded.standing() > exact.standing())


def _finder(path: Path, query: Query, companions: Iterable[Query]) -> Finder:
    key = (path, signature(path))
    known = _parsed[key] = _parsed.pop(key, {})
    if len(_parsed) > LOGS_KEPT:
        del _parsed[next(iter(_parsed))]
    if query not in known:
        fresh = {other: finder_for(other) for other in (query, *companions) if other not in known}
        _parse(path, list(fresh.values()))
        again = {other: finder_for(other, any_case=True) for other, finder in fresh.items() if finder.may_fold_case()}
        if again:
            _parse(path, list(again.values()))
        known |= fresh | {other: finder for other, finder in again.items() if _is_better(finder, fresh[other])}
    return known[query]


def read(path: Path, query: Query, count: int | None, notes: list[str], companions: Iterable[Query] = ()) -> Entry:
    """`companions` are the other queries that this run has for the same log."""
    with naming(path):
        if kind := by_magic(first_bytes(path)):
            raise VerifierError(f"this is a {kind} file, not a log. Read it with `file:`.")
        return select(path, _finder(path, query, companions), count, notes)
