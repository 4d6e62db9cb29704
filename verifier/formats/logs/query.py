"""What to look for in a log."""

from collections.abc import Mapping
from typing import Any

from verifier.model.sources import LogSource, Query

__all__ = ["Query", "queries_of"]


def queries_of(keys: Mapping[str, Any]) -> list[Query]:
    """For a log source's keys, as they would stand in a spec."""
    return LogSource.read({"log": "", **keys}).queries
