"""From what a call returned to a value, with the names that its entries go by."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from numbers import Number
from typing import TYPE_CHECKING, Any

from verifier.arrays import convert
from verifier.arrays.traits import Remainder
from verifier.arrays.values import Bundle, Dense, Value
from verifier.live.gradients import Backward
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

if TYPE_CHECKING:
    from torch import Tensor

LONE = "output"  # the name of a lone result that stands beside gradients or layers
DROPPED = "_"


def named(returned: Any, returns: Sequence[str]) -> Any:
    """A tuple's items get the names in `returns`. A named tuple or a dataclass has its own."""
    if not returns:
        if is_dataclass(returned) and not isinstance(returned, Mapping | type):
            return {field.name: getattr(returned, field.name) for field in fields(returned)}
        return returned._asdict() if hasattr(returned, "_asdict") else returned
    if returned is None:
        return None
    items = returned if isinstance(returned, tuple | list) else [returned]
    if len(items) != len(returns):
        raise VerifierError(
            f"`returns` has {counted(len(returns), 'name')}, and the call returned {counted(len(items), 'item')}."
        )
    kept = {name: item for name, item in zip(returns, items, strict=True) if name != DROPPED}
    for name, item in kept.items():
        if item is None:
            raise VerifierError(f"the call returned None for `{name}`. Call it `_` in `returns` to leave it out.")
    return kept


def with_passes(
    returned: Any, layers: Mapping[str, "Tensor"], backward: Backward | None, leaves: Mapping[str, "Tensor"]
) -> dict[str, "Tensor | None"]:
    """The layers, the call's own result and the leaves' gradients, in the order that they were computed."""
    items = {name or LONE: item for name, item in convert.named_leaves(returned, with_none=True).items()}
    outputs: Mapping[str, Tensor] = {name: item for name, item in items.items() if item is not None}
    absent = {} if returned is None else {name: None for name in items if name not in outputs}
    gradients: Mapping[str, Tensor] = {}
    if backward:
        outputs, gradients = backward.run(outputs, leaves)
    if not layers and len(outputs) == 1:
        outputs = {LONE: next(iter(outputs.values()))}
    for name in outputs:
        if name in layers or name in gradients:
            raise VerifierError(
                f"the call's own result and a {'layer' if name in layers else 'gradient'} are both called `{name}`.",
                hint="Give the result another name with `returns`.",
            )
    return {**absent, **layers, **outputs, **gradients}


def _is_readable(item: Any) -> bool:
    return (
        item is None
        or isinstance(item, Number | list | tuple | range)
        or convert.is_array(item)
        or hasattr(item, "__array__")
    )


def without_unreadable(returned: Any) -> tuple[Any, dict[str, str]]:
    """The result less its items that are not numbers, such as a model's cache object, and a sentence for each."""
    if not isinstance(returned, Mapping | tuple):
        return returned, {}
    items = convert.named_leaves(returned, with_none=True)
    why = "`{0}` is not an array, a tensor or a number: its type is {1}. To leave it out, put `!{0}` in `keys`."
    unreadable = {name: why.format(name, type(item).__name__) for name, item in items.items() if not _is_readable(item)}
    if not unreadable:
        return returned, {}
    return {name: item for name, item in items.items() if name not in unreadable}, unreadable


def to_value(returned: Any, left_out: Mapping[str, str] | None = None) -> Value | None:
    if returned is None:
        return None
    value = convert.to_value(returned)
    if not isinstance(value, Bundle):
        # A computed number does not stand for every element of an array.
        return value.with_traits(fills=False) if isinstance(value, Dense) and value.traits.fills else value
    return replace(value, remainder=value.remainder | Remainder(left_out or {}))
