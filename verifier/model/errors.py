"""Errors whose message is written for the user. Anything else that is raised is a bug."""

import os
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Self

DEBUG_VARIABLE = "VERIFIER_DEBUG"  # --debug sets it, and so it reaches every worker


class Position(NamedTuple):
    """A place in a spec. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class VerifierError(ValueError):
    """Values could not be obtained or compared. The message names the cause and the fix.

    Callers add what they know as it passes them. It becomes one sentence only when it is shown.
    """

    def __init__(
        self,
        problem: object = "",
        *more: object,
        hint: str = "",
        key: str | None = None,
        position: Position | None = None,
        path: str | None = None,
    ) -> None:
        super().__init__(problem, *more)
        self.hint = hint  # what to do about it
        self.key = key  # the spec's key that is at fault
        self.position = position  # in the spec
        self.path = path  # the data file that the problem names
        self.entry: str | None = None
        self.places: list[str] = []  # what was being done, outermost first

    @property
    def problem(self) -> str:
        return super().__str__()

    def within(self, place: str) -> Self:
        self.places.insert(0, place)
        return self

    def in_file(self, path: str) -> Self:
        """Name the data file, unless the error does so already."""
        if self.path != path:
            self.path = path
            self.within(path)
        return self

    def in_entry(self, name: str) -> Self:
        if self.entry != name:
            self.entry = name
            self.within(f"entry `{name}`")
        return self

    def at(self, position: Position | None) -> Self:
        """The innermost position is the most exact, so the first that is given stays."""
        self.position = self.position or position
        return self

    def __str__(self) -> str:
        places = [*self.places, str(self.position)] if self.position else self.places
        return " ".join(filter(None, (": ".join([*places, self.problem]), self.hint.strip())))


class UsageError(VerifierError):
    """The command was used wrongly: exit code 2."""


class Unavailable(Exception):
    """This machine cannot run the case, so it is skipped."""

    def __init__(self, requirement: str, reason: str) -> None:
        super().__init__(reason)
        self.requirement = requirement


def import_extra(module: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        top = module.partition(".")[0]
        package = {"cuda": "cuda-bindings"}.get(top, top)
        raise VerifierError(
            f"{purpose} needs {package} ({error}). Install it with `pip install {package}`, "
            f"or add `requires: [{top}]` to skip the check where it is missing."
        ) from None


def describe_bug(error: BaseException) -> str:
    """An exception that is not the user's doing."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = f"unexpected {type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})."
    text += " This is a bug in verifier. Please report it"
    if os.environ.get(DEBUG_VARIABLE):
        return f"{text}.\n{''.join(traceback.format_exception(error)).rstrip()}"
    return f"{text}, with the traceback that --debug gives."


def describe_exception(error: BaseException) -> str:
    """An exception from the user's code, with the innermost line that is theirs."""
    package, standard_library = str(Path(__file__).parent.parent), str(Path(traceback.__file__).parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, standard_library, "<"))
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename]
    text = f"{type(error).__name__}: {error}"
    if own:
        text += f"\n  at {own[-1].filename}:{own[-1].lineno} in {own[-1].name}: {own[-1].line}"
    return text
