"""Steps that stand on a line of their own, above their values: `Time = 0.5`, or a column called `Step`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from verifier.formats import stream
from verifier.formats.logs.finder import Finder, Hit
from verifier.formats.logs.headers import hits_under
from verifier.formats.logs.hits import Hits, Reading, Variant
from verifier.formats.logs.numbers import Spelling
from verifier.model.sources import Query


class _Marks(Finder):
    def __init__(self, label: str) -> None:
        super().__init__(Query("metric", label, step=label), literals=[])
        self.needle = label

    def read(self, line: str) -> Iterator[Hit]:
        if self.labels and (found := self.labels.find(line)):
            span, exact = found
            yield Hit(Reading(Variant(exact=exact), Spelling.PLAIN), span)


def _marks(path: Path, label: str) -> Hits:
    """The exact letter case comes first, and then a column before a label in a line."""
    finder = _Marks(label)
    for chunk in stream.chunks(path):
        finder.feed(chunk)
    column = hits_under(path, Query("metric", label, step="none")).where(lambda reading: reading.is_finite)
    sources = column, finder.hits()
    exact = (hits.where(lambda reading: reading.variant.exact) for hits in sources)
    return next((hits for hits in (*exact, *sources) if len(hits)), column)


def with_earlier_steps(path: Path, label: str, hits: Hits) -> Hits:
    """Each hit gets the last step before it, whether or not `from` and `lines` keep that step's line."""
    marks = _marks(path, label)
    steps = np.concatenate([np.array([b""]), marks.tokens])
    return hits.with_steps(steps[np.searchsorted(marks.lines, hits.lines, "right")])
