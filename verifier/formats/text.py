"""A program's whole output: words that must be equal, and numbers for a tolerance to judge.

The text is streamed. Its numbers go to a temporary file, and of its words only a digest is kept.
"""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verifier.arrays import grammar
from verifier.arrays.text_numbers import Digits, Precision
from verifier.arrays.traits import NOTHING, Remainder
from verifier.arrays.values import Computed, Dense, Shape, Traits
from verifier.formats import stream
from verifier.formats.request import ReadRequest, naming
from verifier.formats.stream import Window
from verifier.model.errors import VerifierError
from verifier.system.files import is_binary

A_NUMBER = "\0"  # stands among the words for each number
_IGNORED = "\x01"  # stands for each character that `ignore` leaves out, so that the others keep their places
# Digits inside a word (`H2O`, the `.3` of `1.2.3`) are part of it, and so is a whole number too long for float64.
# A sign starts a number anywhere, as in `1.5-2.5`, and so does a digit behind a row of dots.
_NUMBER = re.compile(
    rf"(?=[-+.0-9nNiI∞])((?:[-+]|(?<!\w)(?<![^.]\.)(?!(?<=\.)\.))(?![0-9]{{16,}}(?![0-9.eEdD]))"
    rf"(?:{grammar.UNSIGNED}|{grammar.UNSIGNED_NON_FINITE}(?=[mnu]?s\b|(?!\w))))"
)
WIDEST_FIELD = 26  # characters: float64 in full
_UNDER_A_HALF = 0.4999
_WORD = re.compile(r"\S+")


class Token(NamedTuple):
    """A word or a number, where it stands."""

    line: int
    text: str  # of the whole line
    start: int
    stop: int

    def __str__(self) -> str:
        return self.text[self.start : self.stop]


class Piece:
    """A chunk of the text, as words and numbers."""

    def __init__(self, chunk: stream.Chunk, kept: str) -> None:
        self.chunk, self.kept = chunk, kept  # `kept` is as long as the chunk, and blank where that is left out

    @cached_property
    def _parts(self) -> list[str]:
        return _NUMBER.split(self.kept)

    @property
    def numbers(self) -> list[str]:
        return self._parts[1::2]

    @cached_property
    def words(self) -> list[str]:
        """With `A_NUMBER` for each number. White space beside a number means nothing: `x= 1.5` is like `x=-1.5`."""
        return f" {A_NUMBER} ".join(self._parts[::2]).replace(_IGNORED, "").split()

    def spans(self) -> Iterator[tuple[int, int]]:
        """Where each of `words` stands."""
        at = 0
        for i, part in enumerate(self._parts):
            if i % 2:
                yield at, at + len(part)
            else:
                words = (word for word in _WORD.finditer(part) if word[0].strip(_IGNORED))
                yield from ((at + word.start(), at + word.end()) for word in words)
            at += len(part)

    def failed_number(self) -> tuple[int, str] | None:
        """The first line with a word such as `nanK` or `*****`, and that word."""
        folded = self.kept.lower().replace("info", "")  # which may start every line
        if not (signs := [sign for sign in ("**", ".#", "nan", "inf") if sign in folded]):
            return None
        lines = self.kept.replace(_IGNORED, " ").split("\n")
        for row in np.unique(np.concatenate([self.chunk.rows_with(sign) for sign in signs])).tolist():
            word = grammar.failed_number_in(lines[row]) or _stars_among_rows(lines, row)
            # `nanms` is a number, which a tolerance judges.
            if word and (word[0].isdigit() or word in _NUMBER.sub(" ", lines[row])):
                return self.chunk.first_line + row, word
        return None

    def token_at(self, start: int, stop: int) -> Token:
        row = self.chunk.row_at(start)
        offset = int(self.chunk.starts[row])
        line = self.chunk.line(row).encode(errors="replace").decode()  # a stray byte shows as `?`
        return Token(self.chunk.first_line + row, line, start - offset, stop - offset)


def _stars_among_rows(lines: list[str], row: int) -> str | None:
    """A line of stars alone is a rule, unless it is no wider than a number and stands where one would."""
    runs = lines[row].split() if "***" in lines[row] else []
    if not runs or any(run.strip("*") or len(run) > WIDEST_FIELD for run in runs):
        return None
    above, below = lines[row - 1] if row else "", lines[row + 1]
    rows = (line.split() for line in (above, below))
    is_among_rows = any(len(cells) == len(runs) and all(map(grammar.number_in, cells)) for cells in rows)
    is_all_there_is = not row and not any(map(str.strip, lines[1:]))
    return runs[0] if is_among_rows or is_all_there_is or re.search(r"\w ?=\s*$", above) else None


def _values(numbers: list[str]) -> np.ndarray:
    try:
        return np.fromiter(map(float, numbers), np.float64, len(numbers))
    except ValueError:  # another spelling, such as `2.5D-03`
        return np.fromiter(map(float, map(grammar.token_of, numbers)), np.float64, len(numbers))


def _digits(numbers: list[str]) -> Digits:
    return Digits.of([grammar.token_of(number).encode() for number in numbers])


def _half_units(digits: Digits, precision: Precision, drops_zeros: bool) -> np.ndarray:
    # Two whole numbers are most often counts, and `errors: 11` is not `errors: 10` rounded another way.
    is_count = digits.is_bare & (digits.place == 0)
    return np.minimum(digits.half_units(precision, drops_zeros), np.where(is_count, _UNDER_A_HALF, np.inf))


class _Spooled(Dense):
    """float64 values in a temporary file that has no name, and so is never left behind."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        with contextlib.ExitStack() as cleanup:
            self.file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
            size = sum(self._append(block) for block in blocks)
            weakref.finalize(self, cleanup.pop_all().close)
        super().__init__((size,), "float64")

    def _append(self, block: np.ndarray) -> int:
        try:
            block.tofile(self.file)
        except OSError as error:
            problem = f"its numbers cannot be kept in {tempfile.gettempdir()} ({error})."
            raise VerifierError(problem, hint="Free some space there, or set TMPDIR.") from None
        return len(block)

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.frombuffer(os.pread(self.file.fileno(), (stop - start) * 8, start * 8), np.float64)


@dataclass(frozen=True)
class Excerpting:
    """Which part of a file is the text."""

    start: str | None = None
    until: str | None = None
    lines: str | None = None
    ignore: tuple[str, ...] = ()


WHOLE = Excerpting()


class Contents(NamedTuple):
    numbers: Dense
    numbers_before: list[int]  # each piece
    words: int  # that are no numbers
    digest: bytes  # of the words, and of where the numbers stand among them
    left_out: dict[str, str]


class Text(Dense):
    """As an array, it is the vector of its numbers. The file is read when they are first needed."""

    def __init__(self, path: Path, part: Excerpting = WHOLE) -> None:
        self.path, self.part, self.dtype = path, part, "float64"

    def ignoring(self, patterns: Sequence[str]) -> "Text":
        part = replace(self.part, ignore=tuple(patterns))
        return self if part == self.part else Text(self.path, part)

    def _window(self) -> Window:
        return Window(self.part.start, self.part.until, self.part.lines)

    def _kept(self, chunk: stream.Chunk, window: Window) -> str:
        rows = window.narrow(chunk, np.arange(len(chunk)))
        if len(rows) == len(chunk) and not self.part.ignore:
            return chunk.text
        inside = set(rows.tolist())
        lines = [line if row in inside else " " * len(line) for row, line in enumerate(chunk.lines())]
        for pattern in map(re.compile, self.part.ignore):
            lines = [pattern.sub(_blanked, line) for line in lines]
        return "\n".join(lines) + "\n"

    def pieces(self, window: Window | None = None) -> Iterator[Piece]:
        window = window or self._window()
        with naming(self.path):
            if is_binary(self.path):
                raise VerifierError("it has NUL bytes, so it is a binary file.", hint="Read it in its own format.")
            for chunk in stream.chunks(self.path, keep_stray_bytes=True):
                yield Piece(chunk, self._kept(chunk, window))
            window.ensure_started()

    @cached_property
    def scan(self) -> Contents:
        digest, numbers_before, words, window = hashlib.sha256(), [0], 0, self._window()

        left_out: dict[str, str] = {}

        def blocks() -> Iterator[np.ndarray]:
            nonlocal words
            for piece in self.pieces(window):
                if not left_out and (failed := piece.failed_number()):
                    left_out[f"line {failed[0]}"] = (
                        f"line {failed[0]} of {self.path.name} has `{failed[1]}`, which looks like a number that "
                        "could not be computed or printed. If it is none, leave it out with `ignore`."
                    )
                numbers = piece.numbers
                digest.update(" ".join([*piece.words, ""]).encode(errors="surrogateescape"))
                numbers_before.append(numbers_before[-1] + len(numbers))
                words += len(piece.words) - len(numbers)
                yield _values(numbers)

        numbers = _Spooled(blocks())
        return Contents(numbers, numbers_before, words, digest.digest(), left_out | window.left_open())

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return self.scan.numbers.size

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return (self.size,)

    @cached_property
    def _precision(self) -> Precision:
        return reduce(Precision.joined, (_digits(piece.numbers).precision for piece in self.pieces()), Precision())

    @cached_property
    def _half_units(self) -> Dense:
        return _Spooled(_half_units(_digits(piece.numbers), self._precision, False) for piece in self.pieces())

    @cached_property
    def _half_units_with_zeros(self) -> Dense:
        return _Spooled(_half_units(_digits(piece.numbers), self._precision, True) for piece in self.pieces())

    @cached_property
    def _traits(self) -> Traits:  # type: ignore[override]
        half_units = Computed(self.shape, "float64", lambda at: self._half_units.take(at))
        return Traits(text=True, half_units=half_units, remainder=Remainder(self.scan.left_out))

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.scan.numbers.read(start, stop)

    def beside(self, other: "Text", count: int) -> Dense:
        """The first numbers, which may be all, for a comparison with the other's.

        A text has many formats, so `2.5` alone does not show that `%g` dropped its zeros. Beside `2.54123` it does,
        if its own text has numbers that long.
        """

        def half_units(at: np.ndarray) -> np.ndarray:
            own, others = self._half_units.take(at), other._half_units.take(at)
            if not (is_shorter := own > others).any():
                return own
            return np.where(is_shorter, np.maximum(self._half_units_with_zeros.take(at), others), own)

        numbers = self.scan.numbers if count == self.size else Computed((count,), "float64", self.take)
        remainder = self.traits.remainder if count == self.size else NOTHING
        return numbers.with_traits(text=True, half_units=Computed((count,), "float64", half_units), remainder=remainder)

    def numbers_at(self, positions: Iterable[int]) -> dict[int, Token]:
        """Where these numbers stand. The text is read again, because only a failure needs this."""
        before = self.scan.numbers_before
        wanted = {i: list(some) for i, some in groupby(sorted(positions), lambda at: bisect_right(before, at) - 1)}
        found: dict[int, Token] = {}
        for i, piece in zip(range(max(wanted, default=-1) + 1), self.pieces(), strict=False):
            if i in wanted:
                spans = [number.span() for number in _NUMBER.finditer(piece.kept)]
                found |= {at: piece.token_at(*spans[at - before[i]]) for at in wanted[i]}
        return found

    def write_to(self, path: Path) -> None:
        """The file as it is, or the lines that `from`, `until` and `lines` leave."""
        if replace(self.part, ignore=()) == WHOLE:
            shutil.copyfile(self.path, path)
            return
        window = self._window()
        with open(path, "w", encoding="utf-8", errors="surrogateescape") as file:
            for chunk in stream.chunks(self.path, keep_stray_bytes=True):
                file.writelines(f"{chunk.line(row)}\n" for row in window.narrow(chunk, np.arange(len(chunk))))


def _blanked(match: re.Match[str]) -> str:
    return _IGNORED * len(match[0])


class Difference(NamedTuple):
    actual: Token | None  # None where that text has ended
    expected: Token | None
    numbers_before: int


class _Cursor:
    def __init__(self, text: Text) -> None:
        self.pieces = text.pieces()
        self.piece: Piece | None = None
        self.at = 0  # among the piece's words

    def ahead(self) -> list[str]:
        """The next words, and none only at the end."""
        while self.piece is None or self.at == len(self.piece.words):
            self.piece, self.at = next(self.pieces, None), 0
            if self.piece is None:
                return []
        return self.piece.words[self.at :]

    def token(self) -> Token | None:
        return self.piece.token_at(*next(islice(self.piece.spans(), self.at, None))) if self.piece else None


def first_difference(actual: Text, expected: Text) -> Difference | None:
    if actual.scan.digest == expected.scan.digest:
        return None
    cursors, numbers = (_Cursor(actual), _Cursor(expected)), 0
    while True:
        ours, theirs = (cursor.ahead() for cursor in cursors)
        shared = min(len(ours), len(theirs))
        alike = shared if ours[:shared] == theirs[:shared] else next(i for i in range(shared) if ours[i] != theirs[i])
        if not alike:
            return Difference(cursors[0].token(), cursors[1].token(), numbers)
        numbers += ours[:alike].count(A_NUMBER)
        for cursor in cursors:
            cursor.at += alike


def read(request: ReadRequest) -> Text:
    return Text(request.path)
