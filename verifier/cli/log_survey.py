"""The metrics of a log, each with the source that reads it: for `inspect` and `init`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from verifier import formats
from verifier.arrays.values import Entry, Series, stored_values
from verifier.formats import logs
from verifier.formats.logs.names import names_in
from verifier.formats.logs.selection import NoMatch
from verifier.model.errors import VerifierError
from verifier.model.sources import LogSource, Query
from verifier.sources.shaping import merge_duplicates

MOST_METRICS = 40
MOST_FIELDS = 16
# What a person would watch, the likeliest first: `train loss`, `Initial residual`, `TotEng`, `ndcg@1`, `Gflops`.
WATCHED = [
    re.compile(rf"(?i)(?:^|[ _/-])(?:{names})(?: \(.*\))?$")
    for names in (
        r"\w*loss",
        r"(?:total|conserved) en(?:ergy|\.)|toteng|etot(?:al)?",
        r"resid(?:ual)?s?",
        r"energy|poteng|potential",
        r"ppl|perplexity|acc(?:uracy)?(?:[/_@-]\S+)?|score|"
        r"reward|auc|f1|bleu|m?iou|map|ndcg@\d+|rmse|mse|mae|l2|err(?:or)?",
        r"gflops",
    )
]


def interest_in(name: str) -> int:
    """From 0, for a loss, to `len(WATCHED)`, for a name that says nothing."""
    return next((rank for rank, pattern in enumerate(WATCHED) if pattern.search(name)), len(WATCHED))


class LogKeys(TypedDict, total=False):
    """Those that a survey may put beside `log`."""

    metric: str
    field: int
    lines: str
    step: str


def queries_of(keys: LogKeys) -> list[Query]:
    return LogSource.read({"log": "", **keys}).queries


@dataclass
class Surveyed:
    """What one source gives, or why it gives nothing."""

    keys: LogKeys
    entry: Entry | None
    problem: str = ""

    @property
    def count(self) -> int:
        return stored_values(self.entry).size if self.entry else 0

    @property
    def is_series(self) -> bool:
        return isinstance(self.entry, Series) and self.count > 1


def reading_of(path: Path, keys: LogKeys, companions: list[Query]) -> Surveyed:
    """Raises `NoMatch` where the log has nothing of the kind."""
    try:
        entry = logs.read(path, queries_of(keys)[0], None, [], companions)
        return Surveyed(keys, merge_duplicates(entry, None, []) if isinstance(entry, Series) else entry)
    except NoMatch:
        raise
    except VerifierError as error:
        return Surveyed(keys, None, f"{error.problem} {error.hint}".strip())


def _read(path: Path, sources: list[LogKeys]) -> Iterator[Surveyed]:
    companions = [query for keys in sources for query in queries_of(keys)]
    for keys in sources:
        try:
            yield reading_of(path, keys, companions)
        except NoMatch:
            continue


def readings(path: Path, metric: str | None = None) -> list[Surveyed]:
    """Those with steps first, then the longest. Fields are tried where no metric repeats."""
    if metric:
        logs.read(path, Query("metric", metric), None, [])  # for its error, where the name is wrong
        return [reading_of(path, {"metric": metric}, [])]
    with formats.naming(path):
        logs.ensure_text(path)
        names = sorted(names_in(path), key=lambda name: interest_in(name) == len(WATCHED))[:MOST_METRICS]
    found = list(_read(path, [{"metric": name} for name in names]))
    if not any(reading.is_series for reading in found):
        longest = max([2, *(reading.count for reading in found)])
        fields = _read(path, [{"field": number} for number in range(MOST_FIELDS)])
        found += [reading for reading in fields if reading.count > longest]
    return sorted(found, key=lambda reading: (not reading.is_series, -reading.count))
