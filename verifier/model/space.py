"""The values that `fuzz` may give each of its names."""

from collections.abc import Sequence
from typing import Any

# A `range` of whole numbers, or a list. Either way an earlier item is the simpler one.
Axis = Sequence[Any]
Space = dict[str, Axis]
Point = tuple[int, ...]  # one index into each axis
Params = dict[str, Any]


def params_at(space: Space, point: Point) -> Params:
    """As in a matrix, an item that is a mapping binds its own names."""
    params: Params = {}
    for (name, axis), index in zip(space.items(), point, strict=True):
        item = axis[index]
        params |= item if isinstance(item, dict) else {name: item}
    return params
