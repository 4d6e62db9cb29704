"""A case's `inputs`: loading them, and drawing them afresh."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from verifier.arrays.values import Dense, Series, Value, stored_values
from verifier.live.arguments import is_number, names_in
from verifier.live.layouts import Layout, layout_for, own_layout
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import LiveSource, Source
from verifier.sources import loading
from verifier.sources.request import INPUT_ROLE, Assignment, Inputs, Request


def _layouts(name: str, source: Source, value: Value) -> dict[str, Layout]:
    if source.layout == "contiguous" or is_number(value):
        return {}
    try:
        if not isinstance(value, Dense | Series):
            raise VerifierError("`layout` needs a dense array.")
        return {name: layout_for(source.layout, own_layout(stored_values(value)))}
    except VerifierError as error:
        error.within(f"{INPUT_ROLE}{name} ({source.where})")
        raise


def _with_input(request: Request, name: str, is_redrawn: bool = False) -> Request:
    source, known = request.case.inputs[name], request.inputs
    loaded = loading.load(source, replace(request, role=INPUT_ROLE + name, is_redrawn=is_redrawn))
    if (value := loaded.value) is None:
        raise VerifierError(f"the input `{name}` ({source.where}) is None.")
    layouts = {**known.layouts, **_layouts(name, loaded.source, value)}
    return replace(request, inputs=Inputs({**known.values, name: value}, layouts, [*known.findings, *loaded.findings]))


def load_inputs(assignment: Assignment) -> Request:
    """The request that the sides are loaded with."""
    request = Request(assignment, assignment.given)
    for name in assignment.case.inputs:
        request = _with_input(request, name)
    return request


def with_ancestors(names: Iterable[str], case: Case) -> set[str]:
    found = {name for name in names if name in case.inputs}
    for name, source in reversed(case.inputs.items()):
        if name in found:
            found |= names_in(source.expressions) & case.inputs.keys()
    return found


def drawn_among(names: Iterable[str], case: Case) -> set[str]:
    return {name for name in names if case.inputs[name].may_draw}


def load_again(request: Request, names: Collection[str], redrawn: bool = False) -> Request:
    """With these inputs loaded again, and those that are computed from them."""
    stale = set(names)
    for name, source in request.case.inputs.items():
        if name in stale or names_in(source.expressions) & stale:
            stale.add(name)
            request = _with_input(request, name, redrawn and name in names)
    return request


def redraw(request: Request) -> Request | None:
    """With new values for the random inputs that `expected` is computed from. None where there are none."""
    case = request.case
    references = [source for role, source in case.sides.items() if role != "actual"]
    if not references or not all(source.is_computed for source in references):
        return None
    used = with_ancestors(names_in(case.sides["expected"].expressions), case)
    # A module that was made from an input would still hold the old one.
    inits = [source.init for source in case.sides.values() if isinstance(source, LiveSource)]
    stale = drawn_among(used - with_ancestors(names_in(inits), case), case)
    return load_again(request, stale, redrawn=True) if stale else None
