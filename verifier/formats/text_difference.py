"""Where the words of two texts first differ."""

from itertools import islice
from typing import NamedTuple

from verifier.formats.text import A_NUMBER, Piece, Text, Token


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
