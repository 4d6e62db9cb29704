"""`fuzz`: the space that it declares."""

import sys
from typing import Any

from verifier import expr
from verifier.model.errors import VerifierError
from verifier.model.space import Axis, Space
from verifier.model.wording import as_list, flow_yaml


def _whole_numbers(name: str, limits: dict[str, Any]) -> range:
    low, high, step = limits.get("min"), limits.get("max"), limits.get("multiple_of", 1)
    if not (isinstance(low, int) and isinstance(high, int) and isinstance(step, int) and step >= 1):
        raise VerifierError(f"`{name}` needs a list, or whole numbers as in {{min: 1, max: 4096, multiple_of: 8}}.")
    if high - low >= sys.maxsize:
        raise VerifierError(f"`{name}` spans more than 2**63 numbers. Narrow it.")
    return range(-(-low // step) * step, high + 1, step)


def _axis(name: str, declared: Any, scope: expr.Scope, pinned: dict[str, Any]) -> Axis:
    items = expr.resolve(declared, scope)
    if isinstance(items, dict) and isinstance(pinned.get(name), dict):
        return _whole_numbers(name, items | pinned[name])
    if name in pinned:
        # `--set shape=[3,4]` means that item where the list has it, and otherwise a list to replace it.
        listed = [item for item in as_list(items) if flow_yaml(item) == flow_yaml(pinned[name])]
        return listed[:1] or as_list(pinned[name])
    if isinstance(items, dict):
        return _whole_numbers(name, items)
    # An item that is a mapping binds its own names, and --set may pin those too.
    axis: list[Any] = []
    for item in as_list(items):
        own = {key: pinned.get(key, value) for key, value in item.items()} if isinstance(item, dict) else item
        if own is item or own not in axis:
            axis.append(own)
    return axis


def space_of(declared: dict[str, Any], scope: expr.Scope, pinned: dict[str, Any]) -> Space:
    space = {name: _axis(name, items, scope, pinned) for name, items in declared.items()}
    for name, axis in space.items():
        if not axis:
            raise VerifierError(f"`fuzz` leaves `{name}` no value, so nothing would be checked. Widen it.")
    return space


def names_of(space: Space, taken: set[str]) -> set[str]:
    """The names that its examples bind. `taken` are the matrix's."""
    names: set[str] = set()
    for name, axis in space.items():
        items = axis[:1] if isinstance(axis, range) else axis
        own = {key for item in items for key in (item if isinstance(item, dict) else [name])}
        if repeated := own & (names | taken):
            raise VerifierError(f"`{min(repeated)}` is bound twice, by `fuzz` or `matrix`. Rename one.")
        names |= own
    return names
