"""Logs: streamed once for all the queries that a run has for them.

A finder turns lines into hits, `choice` decides which of them are the metric, and `selection` makes them values.
"""

from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from verifier.arrays.values import Entry
from verifier.formats import stream
from verifier.formats.detect import by_magic, first_bytes
from verifier.formats.logs.choice import MOST_ECHOES
from verifier.formats.logs.earlier_steps import with_earlier_steps
from verifier.formats.logs.ending import Tail
from verifier.formats.logs.fields import CharsFinder, FieldFinder
from verifier.formats.logs.finder import Finder
from verifier.formats.logs.headers import hits_under
from verifier.formats.logs.hits import Standing, Variant
from verifier.formats.logs.metric import MetricFinder
from verifier.formats.logs.pattern import PatternFinder
from verifier.formats.logs.selection import Scanned, select
from verifier.formats.request import naming
from verifier.model.errors import VerifierError
from verifier.model.sources import Query
from verifier.system.files import signature

FINDERS: dict[str, Callable[[Query], Finder]] = {
    "metric": MetricFinder,
    "pattern": PatternFinder,
    "field": FieldFinder,
    "chars": CharsFinder,
}
LOGS_KEPT = 8
_parsed: dict[tuple[Path, object], dict[Query, Scanned]] = {}


def _completed(path: Path, finder: Finder, tail: Tail) -> Scanned:
    """Columns, and steps on lines of their own, take a further pass where the first leaves room for them."""
    query, hits = finder.query, finder.hits()
    saw_a_header = any(reading.variant.place == Standing.HEADER for reading in hits.present())
    is_settled = hits.are(lambda reading: reading.variant == Variant(has_step=True)).sum() > MOST_ECHOES
    if query.finder == "metric" and not is_settled and (saw_a_header or query.start or query.lines):
        hits += hits_under(path, query)
    # A sentence such as `stopped at step 9 with a loss 2.5` does not show that values have a step beside them.
    has_steps = hits.are(lambda reading: reading.is_value and reading.variant.has_step and not reading.in_prose).any()
    if query.step_label and len(hits) and not has_steps:
        stepless = hits.are(lambda reading: not reading.variant.has_step)
        hits = hits[~stepless] + with_earlier_steps(path, query.step_label, hits[stepless])
    return Scanned(hits, finder.window, tail)


def _found(path: Path, query: Query, companions: Iterable[Query]) -> Scanned:
    key = (path, signature(path))
    known = _parsed[key] = _parsed.pop(key, {})
    if len(_parsed) > LOGS_KEPT:
        del _parsed[next(iter(_parsed))]
    if query not in known:
        finders = [FINDERS[other.finder](other) for other in dict.fromkeys((query, *companions)) if other not in known]
        last: deque[stream.Chunk] = deque(maxlen=2)
        for chunk in stream.chunks(path):
            last.append(chunk)
            for finder in finders:
                finder.feed(chunk)
        tail = Tail.of(last)
        known |= {finder.query: _completed(path, finder, tail) for finder in finders}
    return known[query]


def ensure_text(path: Path) -> None:
    if kind := by_magic(first_bytes(path)):
        raise VerifierError(f"this is a {kind} file, not a log.", hint="Read it with `file:`.")


def read(
    path: Path,
    query: Query,
    count: int | None,
    notes: list[str],
    companions: Iterable[Query] = (),
    unit: str | None = None,
) -> Entry:
    """`companions` are the other queries that this run has for the same log."""
    with naming(path):
        ensure_text(path)
        return select(path, query, _found(path, query, companions), count, unit, notes)
