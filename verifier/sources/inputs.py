"""A case's `inputs`: loading them, and drawing them afresh."""

from collections.abc import Iterable
from typing import Any

from verifier import expr
from verifier.arrays.values import Dense, Series, Value, stored_values
from verifier.live.arguments import Built, is_number
from verifier.live.layouts import layout_for, own_layout
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.sources import loading
from verifier.sources.context import INPUT_ROLE, Context


def is_computed(source: SourceSpec) -> bool:
    return source.is_live or source.kind in ("numpy", "torch")


def names_in(tree: Any) -> set[str]:
    """The names in every expression of a source's keys."""
    if isinstance(tree, expr.Field | Built):
        return set(tree.names)
    if isinstance(tree, dict | list):
        return set().union(*map(names_in, tree.values() if isinstance(tree, dict) else tree))
    return set()


def _note_layout(context: Context, name: str, source: SourceSpec, value: Value) -> None:
    stated = expr.resolve(source.options.get("layout", "contiguous"), context.number_scope)
    if stated == "contiguous" or is_number(value):
        return
    try:
        if not isinstance(value, Dense | Series):
            raise VerifierError("`layout` needs a dense array.")
        context.layouts[name] = layout_for(stated, own_layout(stored_values(value)))
    except VerifierError as error:
        error.within(f"{INPUT_ROLE}{name} ({source.where})")
        raise


def _load(context: Context, name: str) -> None:
    source = context.case.inputs[name]
    if (value := loading.load(source, context, INPUT_ROLE + name)) is None:
        raise VerifierError(f"the input `{name}` ({source.where}) is None.")
    context.inputs[name] = value
    _note_layout(context, name, source, value)


def load_inputs(context: Context) -> None:
    for name in context.case.inputs:
        _load(context, name)


def with_ancestors(names: Iterable[str], context: Context) -> set[str]:
    found = {name for name in names if name in context.case.inputs}
    for name, source in reversed(context.case.inputs.items()):
        if name in found:
            found |= names_in(source.options) & context.case.inputs.keys()
    return found


def _may_draw(source: SourceSpec) -> bool:
    return source.kind in ("random", "python") or (is_computed(source) and "rand" in str(source.options[source.kind]))


def drawn_among(names: Iterable[str], context: Context) -> set[str]:
    return {name for name in names if _may_draw(context.case.inputs[name])}


def load_again(context: Context, names: set[str]) -> None:
    """These inputs, and those that are computed from them."""
    stale = set(names)
    for name, source in context.case.inputs.items():
        if name in stale or names_in(source.options) & stale:
            stale.add(name)
            _load(context, name)


def redraw(context: Context) -> bool:
    """Give new values to the random inputs that `expected` is computed from, if there are any."""
    case = context.case
    references = [source for role, source in case.sides.items() if role != "actual"]
    if not references or not all(map(is_computed, references)):
        return False
    used = with_ancestors(names_in(case.sides["expected"].options), context)
    # A module that was made from an input would still hold the old one.
    built_in = with_ancestors(names_in([source.options.get("init") for source in case.sides.values()]), context)
    stale = drawn_among(used - built_in, context)
    context.redrawn = frozenset(INPUT_ROLE + name for name in stale)
    load_again(context, stale)
    return bool(stale)
