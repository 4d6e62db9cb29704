"""What all finders share. A finder reads one line; this feeds it a log, and spares it lines that it knows.

Lines that differ only in their digits have one outline: `step 12 loss 2.50` and `step 13 loss 2.41` are both
`step 11 loss 1.11`. The first is read with care, and the others are only cut at the same places.
"""

import re
from array import array
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from verifier.formats.logs.hits import Hits, Reading
from verifier.formats.logs.numbers import LONGEST_NUMBER, Span
from verifier.formats.logs.steps import Labels, step_in
from verifier.formats.stream import Chunk, Window
from verifier.model.sources import Query
from verifier.system.machine import ensure_fits

NOWHERE: Span = (0, 0)
DIGITS = b"0123456789"
DIGITS_ALIKE = bytes.maketrans(DIGITS, b"1" * 10)
DIGITS_KEPT = bytes.maketrans(DIGITS, bytes(range(246, 256)))  # bytes that UTF-8 never holds
OUTLINE_BYTES = 1 << 24  # remembered by one finder
_COPIES = 4  # of the hits, on their way to values
_MAY_LACK_ITS_E = re.compile(r"\.[0-9]{2,}[-+][0-9]{3}")
_ZERO_BEFORE_A_COMMA = re.compile(r"0(?<![0-9]0)[0-9]{0,2},[0-9]")
_NUMBERS_AND_SPACES = re.compile(r"[-+]?[0-9][-+0-9.eE]*|\s+|nan|inf")
_FIELD = re.compile(r"\S+")


class Hit(NamedTuple):
    reading: Reading
    value: Span = NOWHERE  # of a doubt too, where there is text that it is about
    step: Span | None = None


_HIT_NUMBERS = 5  # a hit is stored as the index of its reading, and the ends of its value and its step
_HIT_BYTES = _HIT_NUMBERS * array("i").itemsize


def field_span(line: str, number: int) -> Span | None:
    """Of a field between spaces, without a comma or semicolon at its end."""
    if number < 0:
        number += len(line.split())
    found = next(islice(_FIELD.finditer(line), number, None), None) if number >= 0 else None
    return (found.start(), found.start() + len(found[0].rstrip(",;"))) if found else None


def shape_before(line: str, at: int) -> str:
    """The end of the text before a place, without its numbers: `step|loss` for `step 3 | loss 2.5`."""
    return _NUMBERS_AND_SPACES.sub("", line[max(at - 60, 0) : at])[-12:]


def words_with_digits(*texts: str) -> list[str]:
    """Each run of digits with the letter before it: `p50` and `@1`."""
    return [word for text in texts for word in re.findall(r"[A-Za-z_@]?[0-9]+", text)]


class Finder:
    needle = ""  # text that a line must hold, in any letter case, to be worth reading

    def __init__(self, query: Query, labels: Labels | None = None, literals: list[str] | None = None) -> None:
        """`literals` are the words whose digits matter to this finder. None says that any digit may."""
        self.query, self.window = query, Window(query.start, query.until, query.lines)
        self.labels = Labels(query.step_label) if query.step_label else labels
        self._room = 0 if literals is None else OUTLINE_BYTES
        words = [*(literals or ()), *words_with_digits(query.step_label or "")]
        spellings = {spelt.encode() for word in words for spelt in (word.lower(), word.upper())}
        self._literals = sorted(spellings, key=len, reverse=True)
        self._known: dict[bytes, bytes] = {}  # an outline's hits
        self._readings: dict[Reading, int] = {}
        self._is_optional: list[bool] = []
        self._kept_bytes = 0
        self._parts: list[tuple[np.ndarray, ...]] = []

    def read(self, line: str) -> Iterable[Hit]:
        raise NotImplementedError

    def step_of(self, line: str) -> Span | None:
        if self.labels:
            found = self.labels.find(line)
            return found[0] if found else None
        if isinstance(self.query.step, int) and (span := field_span(line, self.query.step)):
            return step_in(line, *span)
        return None

    def _depends_on_digits(self, line: str, hits: list[Hit]) -> bool:
        """`1.00-120` is a number, and `1.00-920` is not."""
        if _MAY_LACK_ITS_E.search(line):
            return True
        return bool(hits and self.labels and self.labels.depends_on_digits(line))

    def _learn(self, line: str, outline: bytes) -> bytes:
        # `1,693` is a number and `0,693` is not, so a line with such a value is known by its leading zeros too.
        with_zeros = outline + str([zero.start() for zero in _ZERO_BEFORE_A_COMMA.finditer(line)]).encode() + b"\n"
        if with_zeros in self._known:
            return self._known[with_zeros]
        hits, numbers = list(self.read(line)), array("i")
        for reading, value, step in hits:
            if reading not in self._readings:
                self._readings[reading] = len(self._readings)
                self._is_optional.append(bool(reading.only_like) and not reading.is_value)
            numbers.extend((self._readings[reading], *(value if reading.is_value else NOWHERE), *(step or NOWHERE)))
        stored = numbers.tobytes()
        if len(outline) < self._room and not self._depends_on_digits(line, hits):
            has_comma = any("," in line[slice(*hit.value)] + line[slice(*hit.step or NOWHERE)] for hit in hits)
            self._known[with_zeros if has_comma else outline] = stored
            self._room -= len(outline) + 100
        return stored

    def _outlines(self, chunk: Chunk, rows: np.ndarray) -> list[bytes]:
        if not self._literals:
            return chunk.encoded(rows, DIGITS_ALIKE)
        text = b"\n".join(chunk.encoded(rows))
        for literal in self._literals:
            text = text.replace(literal, literal.translate(DIGITS_KEPT))
        return text.translate(DIGITS_ALIKE).split(b"\n")

    def feed(self, chunk: Chunk) -> None:
        rows = self.window.narrow(chunk, chunk.rows_with(self.needle))
        if not len(rows):
            return
        outlines = self._outlines(chunk, rows)
        stored: list = list(map(self._known.get, outlines))
        if None in stored:
            for i, outline in enumerate(outlines):
                if stored[i] is None:
                    known = self._known.get(outline)
                    stored[i] = self._learn(chunk.line(rows[i]), outline) if known is None else known
        table = np.frombuffer(b"".join(stored), np.intc).reshape(-1, _HIT_NUMBERS)
        rows = np.repeat(rows, np.fromiter(map(len, stored), np.int64, len(stored)) // _HIT_BYTES)
        if (optional := np.array(self._is_optional, bool)[table[:, 0]]).any():
            # Nearly every line of text might be a spoilt row of data. The first of each kind is enough to tell.
            optional[np.unique(table[:, 0], return_index=True)[1]] = False
            table, rows = table[~optional], rows[~optional]
        start, stop, step_start, step_stop = table[:, 1:].T + chunk.starts[rows]
        steps = chunk.cut(step_start, np.minimum(step_stop, step_start + LONGEST_NUMBER))
        self._parts.append((table[:, 0].copy(), rows + chunk.first_line, chunk.cut(start, stop), steps))
        self._kept_bytes += sum(column.nbytes for column in self._parts[-1])
        ensure_fits(self._kept_bytes * _COPIES, "the values of this log")

    def hits(self) -> Hits:
        """Once the whole log has been fed."""
        if not self._parts:
            return Hits.of([])
        return Hits(list(self._readings), *map(np.concatenate, zip(*self._parts, strict=True))).confirmed()
