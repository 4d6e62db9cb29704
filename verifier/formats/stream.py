"""A log as chunks of whole lines without colours, and the lines that `from`, `until` and `lines` leave of it."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from verifier.model.errors import VerifierError
from verifier.model.wording import ESCAPES, clipped
from verifier.system.allocator import keep_freed_blocks
from verifier.system.files import open_text, whole_lines

CHUNK = 1 << 19  # characters; larger ones fall out of the cache
TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\ufeff": "", "\0": "", "\x1a": ""}
XVG_DIRECTIVE = re.compile(r"^[ \t]*@.*", re.MULTILINE)
_LOWER_CASE_BIT = 0x20


def _line_starts(data: bytes) -> np.ndarray:
    """With one more for the end, so that line i is `data[starts[i] : starts[i + 1] - 1]`."""
    return np.concatenate(([0], np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1))


class Chunk:
    """Lines that each end with a newline. A row is a line's place in the chunk, counted from 0."""

    def __init__(self, text: str, first_line: int) -> None:
        self.text, self.first_line = text, first_line
        self.letters = text.encode("ascii", "replace")  # one byte for each character
        self.starts = _line_starts(self.letters)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def line(self, row: int) -> str:
        return self.text[self.starts[row] : self.starts[row + 1] - 1]

    def lines(self) -> list[str]:
        return self.text[:-1].split("\n")

    def row_at(self, offset: int) -> int:
        return int(np.searchsorted(self.starts, offset, "right")) - 1

    @cached_property
    def _utf8(self) -> tuple[bytes, np.ndarray]:
        if self.text.isascii():
            return self.letters, self.starts
        data = self.text.encode(errors="replace")
        return data, _line_starts(data)

    def encoded(self, rows: np.ndarray, table: bytes | None = None) -> list[bytes]:
        """These rows in UTF-8, translated by the table."""
        data, starts = self._utf8
        if len(rows) == len(self):
            return data.translate(table)[:-1].split(b"\n")
        limits = zip(starts[rows].tolist(), (starts[rows + 1] - 1).tolist(), strict=True)
        return [data[start:stop].translate(table) for start, stop in limits]

    @cached_property
    def _folded(self) -> np.ndarray:
        return np.frombuffer(self.letters, np.uint8) | _LOWER_CASE_BIT

    def rows_with(self, word: str) -> np.ndarray:
        """The rows that hold the word in any letter case, and perhaps a few more."""
        if not word:
            return np.arange(len(self))
        # Several times faster than `str.find`: the first and last letters are compared at all places at once.
        wanted = np.frombuffer(word.encode("ascii", "replace"), np.uint8) | _LOWER_CASE_BIT
        ends = self._folded[len(wanted) - 1 :]
        places = np.flatnonzero((self._folded[: len(ends)] == wanted[0]) & (ends == wanted[-1]))
        for i in range(1, len(wanted) - 1):
            places = places[self._folded[places + i] == wanted[i]]
        rows = np.searchsorted(self.starts, places, "right") - 1
        return rows[np.diff(rows, prepend=-1) != 0]

    def cut(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The text between these offsets, as an array of byte strings."""
        lengths = stops - starts
        columns = np.arange(max(int(lengths.max(initial=0)), 1))
        letters = np.frombuffer(self.letters, np.uint8).take(starts[:, None] + columns, mode="clip")
        letters *= columns < lengths[:, None]
        return letters.view(f"S{len(columns)}").reshape(-1)


def without_typography(text: str) -> str:
    for typeset, plain in TYPOGRAPHY.items():
        if typeset in text:  # far quicker than a `replace` that finds nothing
            text = text.replace(typeset, plain)
    return text


def chunks(path: Path, keep_stray_bytes: bool = False) -> Iterator[Chunk]:
    """Bytes that are not UTF-8 all read as one character, unless they are kept, as surrogates."""
    line, is_xvg = 1, path.name.lower().removesuffix(".gz").endswith(".xvg")
    keep_freed_blocks()
    with open_text(path, "surrogateescape" if keep_stray_bytes else "replace") as file:
        for text in whole_lines(file, CHUNK):
            text = without_typography(ESCAPES.sub("", text) if "\x1b" in text else text)
            chunk = Chunk(XVG_DIRECTIVE.sub("", text) if is_xvg else text, line)
            yield chunk
            line += len(chunk)


def first_chunks(path: Path, characters: int) -> Iterator[Chunk]:
    """Enough of them to hold that many characters."""
    return islice(chunks(path), math.ceil(characters / CHUNK))


def line_at(path: Path, number: int) -> str:
    """The file is read again, because only a message needs this."""
    chunk = next((chunk for chunk in chunks(path) if number < chunk.first_line + len(chunk)), None)
    return chunk.line(number - chunk.first_line) if chunk else ""


def quote(path: Path, number: int) -> str:
    return f"line {number}: `{clipped(line_at(path, number).strip(), 240)}`"


def _pattern_for(text: str) -> re.Pattern[str]:
    text = text.strip()
    body = r"[ \t]+".join(map(re.escape, text.split()))
    # A number at either end must be the whole number: `v 1` is not in `v 1.5`.
    before = r"(?<![0-9])(?<![0-9]\.)" if text[:1].isdigit() else ""
    after = r"(?!\.?[0-9]|,[0-9]{3}(?![0-9.]))" if text[-1:].isdigit() else ""
    return re.compile(before + body + after)


class Window:
    """It is shown every chunk in turn, and so learns where it starts and stops."""

    def __init__(self, start: str | None = None, until: str | None = None, lines: str | None = None) -> None:
        self.start, self.until = start, until
        self.first_line: int | None = None if start else 0
        self.stop_line: int | None = None
        self.keeps = re.compile(lines).search if lines else None

    @staticmethod
    def _find(text: str, chunk: Chunk, from_line: int) -> int | None:
        offset = int(chunk.starts[max(from_line - chunk.first_line, 0)])
        found = _pattern_for(text).search(chunk.text, offset)
        return chunk.first_line + chunk.row_at(found.start()) if found else None

    def narrow(self, chunk: Chunk, rows: np.ndarray) -> np.ndarray:
        """Those of these rows that are inside."""
        if self.start and self.first_line is None:
            self.first_line = self._find(self.start, chunk, 0)
        if self.first_line is None:
            return rows[:0]
        if self.until and self.stop_line is None:
            self.stop_line = self._find(self.until, chunk, self.first_line + 1)
        rows = rows[rows >= self.first_line - chunk.first_line]
        if self.stop_line is not None:
            rows = rows[rows < self.stop_line - chunk.first_line]
        if self.keeps and len(rows):
            lines = chunk.lines()
            rows = rows[[bool(self.keeps(lines[row])) for row in rows.tolist()]]
        return rows

    def ensure_started(self) -> None:
        if self.first_line is None:
            raise VerifierError(
                f"no line holds `{self.start}`, the text in `from`.", hint="Did the run get that far?", key="from"
            )

    def left_open(self) -> dict[str, str]:
        """For a `Remainder`: a log that lacks the text in `until` may have been cut short."""
        if not self.until or self.stop_line is not None:
            return {}
        problem = f"no line holds `{self.until}`, so the end of the run may be missing."
        return {"until": f"{problem} If the log is whole, correct or remove `until`."}
