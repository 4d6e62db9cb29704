"""`matrix`: its combinations, and their names."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from verifier import expr
from verifier.model.errors import VerifierError
from verifier.model.wording import as_list

MOST_CASES = 100_000
Axes = list[list[dict[str, Any]]]  # for each axis, the names and values that each item binds


def axes_of(matrix: dict[str, Any], scope: expr.Scope, overrides: dict[str, Any]) -> Axes:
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


def combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    for items in itertools.product(*axes):
        yield {name: value for item in items for name, value in item.items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    return "null" if value is None else expr.as_text(value)


def case_name(check: str, params: dict[str, Any]) -> str:
    return f"{check}[{','.join(f'{name}={_text(value)}' for name, value in params.items())}]" if params else check
