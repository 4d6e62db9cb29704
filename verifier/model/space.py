"""The values that a check's names take, and the space of them that `fuzz` searches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

# A `range` of whole numbers, or a list. Either way an earlier item is the simpler one.
Axis = Sequence[Any]
Space = dict[str, Axis]
Point = tuple[int, ...]  # one index into each axis
# What a variable, a matrix or `--set` can give a name. The one function among them is `glob`.
Param = bool | int | float | str | Sequence["Param"] | Mapping[str, "Param"] | Callable[[str], list[str]] | None
Params = dict[str, Param]


def params_at(space: Space, point: Point) -> Params:
    """As in a matrix, an item that is a mapping binds its own names."""
    params: Params = {}
    for (name, axis), index in zip(space.items(), point, strict=True):
        item = axis[index]
        params |= item if isinstance(item, dict) else {name: item}
    return params
