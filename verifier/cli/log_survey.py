"""The metrics of a log, each with the source that reads it: for `inspect` and `init`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verifier import formats
from verifier.arrays.values import Entry, Series, stored_values
from verifier.formats import logs
from verifier.formats.detect import first_bytes
from verifier.formats.logs.names import names_in
from verifier.formats.logs.query import Query
from verifier.model.errors import VerifierError
from verifier.sources.steps import merge_duplicates

MOST_METRICS = 40
MOST_FIELDS = 16


@dataclass
class Reading:
    keys: dict[str, Any]  # beside `log`
    entry: Entry | None
    problem: str = ""

    @property
    def count(self) -> int:
        return stored_values(self.entry).size if self.entry else 0


def _read(path: Path, queries: list[Query]) -> Iterator[Reading]:
    for query in queries:
        keys = {query.finder: query.target}
        try:
            entry = logs.read(path, query, None, [], queries)
            yield Reading(keys, merge_duplicates(entry, None, []) if isinstance(entry, Series) else entry)
        except VerifierError as error:
            if "matches nothing" not in str(error):
                yield Reading(keys, None, str(error))


def readings(path: Path, metric: str | None = None) -> list[Reading]:
    """Those with steps first, then the longest. Columns are tried where no metric repeats."""
    with formats.naming(path):
        first_bytes(path)
        names = [metric] if metric else names_in(path)[:MOST_METRICS]
    if metric:
        logs.read(path, Query("metric", metric), None, [])  # for its error, where the name is wrong
    found = list(_read(path, [Query("metric", name) for name in names]))
    if not metric and not any(isinstance(reading.entry, Series) and reading.count > 1 for reading in found):
        columns = [
            reading for reading in _read(path, [Query("field", n) for n in range(MOST_FIELDS)]) if reading.count > 2
        ]
        longest = max((reading.count for reading in found), default=0)
        found += [reading for reading in columns if reading.count > longest]
    return sorted(
        found, key=lambda reading: (not (isinstance(reading.entry, Series) and reading.count > 1), -reading.count)
    )
