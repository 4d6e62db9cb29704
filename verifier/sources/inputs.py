"""A case's `inputs`: loading them, and drawing them afresh."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import store, widen
from verifier.arrays.values import Dense, InMemory, Series, Value, stored_values
from verifier.live import bits
from verifier.live.arguments import is_number, names_in
from verifier.live.layouts import MemoryLayout, layout_for, own_layout
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import LiveSource, Source
from verifier.sources import loading
from verifier.sources.request import INPUT_ROLE, Assignment, Inputs, Request


def _layouts(name: str, source: Source, value: Value) -> dict[str, MemoryLayout]:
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


def _exchangeable(case: Case, role: str) -> set[str]:
    """The inputs that a side depends on. A module that was made from one would still hold the old one."""
    inits = [source.init for source in case.sides.values() if isinstance(source, LiveSource)]
    return with_ancestors(names_in(case.sides[role].expressions), case) - with_ancestors(names_in(inits), case)


def redraw(request: Request, role: str) -> Request | None:
    """With the inputs of that side made under another seed. None where that changes none of them."""
    case = request.case
    # Any code may draw, whatever it is called.
    names = {name for name in _exchangeable(case, role) if case.inputs[name].may_draw or case.inputs[name].is_computed}
    fresh = load_again(request, names, redrawn=True)
    return (
        fresh
        if any(bits.difference(request.inputs.values[name], fresh.inputs.values[name]) for name in names)
        else None
    )


def _scrambled(values: Dense, generator: np.random.Generator) -> Dense:
    """Signs and zeros stay. Whole numbers keep their range and any order, since they may be indices or offsets."""
    array = values.whole()
    if not dtypes.is_whole(values.dtype):
        return InMemory(store(widen(array) * generator.uniform(0.5, 1, array.shape), values.dtype))
    flat = array.reshape(-1)
    is_sorted = (flat[:-1] <= flat[1:]).all()
    return values if is_sorted else InMemory(generator.choice(flat, array.shape))


def scramble(request: Request, role: str) -> Request | None:
    """For inputs that follow no seed of ours, as from a file or a generator of their own. They may not stay valid."""
    known, generator = request.inputs, np.random.default_rng(request.seed_for("scrambled"))
    used = {name: known.values[name] for name in sorted(_exchangeable(request.case, role))}
    arrays = {name: value for name, value in used.items() if isinstance(value, Dense) and not is_number(value)}
    floating = {name: value for name, value in arrays.items() if not dtypes.is_whole(value.dtype)}
    changed = {name: _scrambled(value, generator) for name, value in (floating or arrays).items()}
    return replace(request, inputs=replace(known, values={**known.values, **changed})) if changed else None
