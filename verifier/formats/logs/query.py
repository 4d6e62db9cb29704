"""What to look for in a log."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from verifier.model.case import FINDERS
from verifier.model.tolerance import as_list


class Query(NamedTuple):
    finder: str
    target: Any
    start: str | None = None  # the key `from`
    lines: str | None = None
    step: str | int | None = None


def queries_of(options: Mapping[str, Any]) -> list[Query]:
    """One for each metric of a source, else one."""
    finder = next(key for key in FINDERS if key in options)
    targets = as_list(options[finder]) if finder != "chars" else [tuple(options[finder])]
    return [Query(finder, target, options.get("from"), options.get("lines"), options.get("step")) for target in targets]
