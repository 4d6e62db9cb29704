"""Problems in a spec. They are collected, so that a file's errors are reported together."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from verifier.model.errors import VerifierError


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problems:
    def __init__(self) -> None:
        self.found: dict[str, Position] = {}

    def __bool__(self) -> bool:
        return bool(self.found)

    def add(self, position: Position, message: str) -> None:
        # The error of a computed field already starts with its own position.
        placed = message if message.startswith(f"{position.file}:") else f"{position}: {message}"
        self.found.setdefault(placed, position)

    @contextlib.contextmanager
    def at(self, position: Position) -> Iterator[None]:
        try:
            yield
        except VerifierError as error:
            self.add(position, str(error))
        except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError, RecursionError) as error:
            # A `${{ }}` can put any value where the schema expects one form. The other specs must still run.
            self.add(position, f"a value here does not have the form that its key takes ({error}).")

    def lines(self) -> list[str]:
        return sorted(self.found, key=self.found.__getitem__)
