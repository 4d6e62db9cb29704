"""Problems in a spec. They are collected, so that a file's errors are reported together."""

import contextlib
from collections.abc import Iterator

from verifier.model.errors import Position, VerifierError


class Problems:
    def __init__(self) -> None:
        self.found: dict[str, Position] = {}

    def __bool__(self) -> bool:
        return bool(self.found)

    def add(self, position: Position, message: str) -> None:
        self.found.setdefault(f"{position}: {message}", position)

    @contextlib.contextmanager
    def at(self, position: Position) -> Iterator[None]:
        try:
            yield
        except VerifierError as error:
            self.found.setdefault(str(error.at(position)), error.position or position)

    def lines(self) -> list[str]:
        return sorted(self.found, key=self.found.__getitem__)
