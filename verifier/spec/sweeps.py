"""`matrix` and `fuzz`: the values that they give a check's names."""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

from verifier import expr
from verifier.model.errors import VerifierError
from verifier.model.space import Axis, Params, Space
from verifier.model.wording import as_list, flow_yaml
from verifier.spec.coerce import Mapping

MOST_CASES = 100_000
Axes = list[list[Params]]  # for each axis, the names and values that each item binds


def axes_of(matrix: Mapping, scope: expr.Scope, overrides: Params) -> Axes:
    axes = []
    for name, items in matrix.items():
        items = as_list(overrides[name]) if name in overrides else expr.resolve(items, scope)
        if not items:
            raise VerifierError(f"the matrix list `{name}` is empty, so nothing would be checked.")
        axes.append([dict(item) if isinstance(item, dict) else {name: item} for item in items])
    if (count := math.prod(map(len, axes))) > MOST_CASES:
        raise VerifierError(
            f"the matrix has {count:,} combinations, and the limit is {MOST_CASES:,}. Split or thin it."
        )
    names = [name for axis in axes for name in set().union(*axis)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise VerifierError(f"two lists of the matrix both bind `{min(repeated)}`. Rename one.")
    return axes


def combinations(axes: Axes) -> Iterator[Params]:
    for items in itertools.product(*axes):
        yield {name: value for item in items for name, value in item.items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    return "null" if value is None else expr.as_text(value)


def case_name(check: str, params: Params) -> str:
    return f"{check}[{','.join(f'{name}={_text(value)}' for name, value in params.items())}]" if params else check


def _whole_numbers(name: str, limits: Params) -> range:
    low, high, step = limits.get("min"), limits.get("max"), limits.get("multiple_of", 1)
    if not (isinstance(low, int) and isinstance(high, int) and isinstance(step, int) and step >= 1):
        raise VerifierError(f"`{name}` needs a list, or whole numbers as in {{min: 1, max: 4096, multiple_of: 8}}.")
    if high - low >= sys.maxsize:
        raise VerifierError(f"`{name}` spans more than 2**63 numbers. Narrow it.")
    return range(-(-low // step) * step, high + 1, step)


def _fuzzed_axis(name: str, declared: Any, scope: expr.Scope, pinned: Params) -> Axis:
    items = expr.resolve(declared, scope)
    if isinstance(items, dict) and isinstance(limits := pinned.get(name), dict):
        return _whole_numbers(name, items | limits)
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


def space_of(declared: Mapping, scope: expr.Scope, pinned: Params) -> Space:
    space = {name: _fuzzed_axis(name, items, scope, pinned) for name, items in declared.items()}
    for name, axis in space.items():
        if not axis:
            raise VerifierError(f"`fuzz` leaves `{name}` no value, so nothing would be checked. Widen it.")
    return space


def fuzzed_names(space: Space, taken: set[str]) -> set[str]:
    """The names that its examples bind. `taken` are the matrix's."""
    names: set[str] = set()
    for name, axis in space.items():
        items = axis[:1] if isinstance(axis, range) else axis
        own = {key for item in items for key in (item if isinstance(item, dict) else [name])}
        if repeated := own & (names | taken):
            raise VerifierError(f"`{min(repeated)}` is bound twice, by `fuzz` or `matrix`. Rename one.")
        names |= own
    return names
