"""Errors whose message is written for the user. Anything else that is raised is a bug."""

import traceback
from importlib import import_module
from pathlib import Path
from typing import Any


class VerifierError(ValueError):
    """Values could not be obtained or compared. The message names the cause and the fix."""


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
