"""What to look for in a log."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from verifier.model.case import FINDERS
from verifier.model.wording import as_list


class Query(NamedTuple):
    finder: str
    target: Any
    start: str | None = None  # the key `from`
    lines: str | None = None
    step: str | int | None = None
    until: str | None = None

    @property
    def step_label(self) -> str | None:
        """The label that `step` gives, where it gives one."""
        return self.step if isinstance(self.step, str) and self.step != "none" else None


def queries_of(options: Mapping[str, Any]) -> list[Query]:
    """One for each metric of a source, one for any other finder, and none for a whole text."""
    finder = next((key for key in FINDERS if key in options), None)
    if finder is None:
        return []
    targets = as_list(options[finder]) if finder != "chars" else [tuple(options[finder])]
    return [Query(finder, target, *map(options.get, ("from", "lines", "step", "until"))) for target in targets]
