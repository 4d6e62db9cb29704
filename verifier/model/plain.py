"""Typed records as plain data, for JSON."""

import math
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

# Fields of inner records that few of them use. They are left out while they hold nothing.
_RARE = frozenset(
    "line actual_line expected_line missing_from source why strays shape cell_columns specs".split()  # noqa: SIM905
) | {"length", "wrong_rows", "wrong_columns"}
_RARE_STEPS = frozenset({"leaves", "stays_out", "is_back"})  # the same, but step 0 is something


def _is_written(name: str, item: object) -> bool:
    return item is not None if name in _RARE_STEPS else name not in _RARE or bool(item)


def plain(value: Any) -> Any:
    """What strict JSON can hold. NaN and infinities become text."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {name: plain(item) for name, item in vars(value).items() if _is_written(name, item)}
    return value if isinstance(value, int) else str(value)
