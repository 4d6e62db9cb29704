"""A caller's arguments, made anew for each call so that no call sees what another did to them."""

import copy
import dataclasses
import enum
import random
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from verifier.arrays import convert

Leaf = Callable[[str, Any], Any]  # from a dotted name and the thing there, to what takes its place
OBJECT_LEVELS = 2  # a cache and its layers. Deeper, a logger or a fixture would lead to the whole process


def _attributes(item: Any) -> dict[str, object]:
    if callable(item) or isinstance(item, ModuleType | enum.Enum) or convert.is_array(item):
        return {}
    if dataclasses.is_dataclass(item) and not hasattr(item, "__dict__"):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return dict(getattr(item, "__dict__", {}))


def _holds_an_array(item: Any, levels: int) -> bool:
    if isinstance(item, dict | list | tuple):
        return any(_holds_an_array(child, levels) for child in (item.values() if isinstance(item, dict) else item))
    if convert.is_array(item):
        return True
    return levels > 0 and any(_holds_an_array(child, levels - 1) for child in _attributes(item).values())


def rebuilt(item: Any, name: str, leaf: Leaf, levels: int = OBJECT_LEVELS) -> Any:
    """Lists, tuples, dicts and objects that hold arrays, around whatever `leaf` gives for the things in them."""
    if isinstance(item, dict):
        children = {key: rebuilt(child, f"{name}.{key}", leaf, levels) for key, child in item.items()}
        mapping = copy.copy(item)
        for key, child in children.items():
            if child is not item[key]:
                mapping[key] = child
        return mapping
    if type(item) in (list, tuple) or (isinstance(item, tuple) and hasattr(item, "_make")):
        items = [rebuilt(child, f"{name}.{position}", leaf, levels) for position, child in enumerate(item)]
        return getattr(item, "_make", type(item))(items)
    if (attributes := _attributes(item)) and _holds_an_array(item, levels):
        other = copy.copy(item)
        if other is not item:
            for key, child in attributes.items():
                object.__setattr__(other, key, rebuilt(child, f"{name}.{key}", leaf, levels - 1))  # even if frozen
            return other
    return leaf(name, item)


def own(leaf: Any) -> Any:
    """A copy of an array, or of a random generator in its present state. Anything else is shared."""
    if convert.is_tensor(leaf):
        return leaf.detach().clone()
    if (torch := sys.modules.get("torch")) and isinstance(leaf, torch.Generator):
        return torch.Generator(leaf.device).set_state(leaf.get_state())
    is_generator = isinstance(leaf, np.random.Generator | np.random.RandomState) or type(leaf) is random.Random
    return copy.deepcopy(leaf) if is_generator or convert.is_array(leaf) else leaf
