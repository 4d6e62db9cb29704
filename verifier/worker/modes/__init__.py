"""What a command does with each case. A mode is `MODE` in the module or package of its name, with all of its code.

The parent process asks a mode which cases it wants, so the modes import nothing heavy until a worker examines one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from verifier.judging.combine import combine
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands
from verifier.model.case import Case
from verifier.model.settings import Settings

if TYPE_CHECKING:
    from verifier.sources.request import Assignment


class Mode(ABC):
    executes = True  # false where none of the user's code or commands run, and so nothing is required of the machine

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def select(self, chosen: list[Case], everything: list[Case]) -> list[Case]:
        """The cases to report on. `everything` is the specs' cases before any filter."""
        return chosen

    def excuse(self, case: Case) -> str | None:
        """Why this mode skips the case."""
        return None

    def adapt(self, case: Case) -> Case:
        """The case as it is run. A search's examples go through this too."""
        return case

    def demands(self, case: Case) -> Demands:
        return Demands.of(case, self.settings)

    @abstractmethod
    def examine(self, assignment: "Assignment") -> Judgement:
        """In a worker. It may raise `VerifierError` and `Unavailable`."""

    def spoils_search(self, example: Judgement) -> bool:
        """Whether an example that does not pass makes a fuzzed case fail."""
        return True

    def across_examples(self, examples: list[Judgement]) -> Judgement:
        """A fuzzed case's judgement, where no example spoilt it."""
        return combine(examples, self.settings.show_all_errors)


@cache
def _named(name: str) -> Callable[[Settings], Mode]:
    return import_module(f"{__name__}.{name}").MODE


def of(settings: Settings) -> Mode:
    return _named(settings.mode)(settings)
