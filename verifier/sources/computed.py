"""What calls and expressions share: their backward pass, and what can be said of a result by itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, InMemory, Value, entries_of, stored_values
from verifier.devices.device import Device
from verifier.live import gradients
from verifier.live.gradients import Backward
from verifier.live.unwritten import Visible
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level, unchecked
from verifier.model.wording import listing
from verifier.sources import shaping
from verifier.sources.context import INPUT_ROLE, Context

SELECTING = ("rename", "keys", "key")


@dataclass
class Computed:
    """A side that was computed, as `review` needs it."""

    options: dict[str, Any]
    uses: frozenset[str]  # the names in its arguments or expressions
    own_dtypes: frozenset[str]  # those of its results that the code chose, and not the spec
    findings: Callable[[Visible], list[Finding]]


def backward_for(context: Context, role: str, device: Device) -> Backward | None:
    case = context.case
    if not case.gradients or role.startswith(INPUT_ROLE):
        return None
    inputs = [name for name in case.gradients if name in context.inputs]
    of_parameters = gradients.PARAMETERS in case.gradients and gradients.PARAMETERS not in inputs
    seed, leads = context.seed_for("upstream"), role == "actual"
    backward = Backward(inputs, of_parameters, case.upstream, seed, context.choice, leads, device, context.perturb)
    backward.renames = expr.resolve(case.sides[role].options.get("rename", {}), context.number_scope)
    backward.stays_real = any(source.is_stored for source in case.sides.values())
    return backward


def dtypes_in(value: Value | None) -> frozenset[str]:
    return frozenset(stored_values(entry).dtype for _, entry in entries_of(value))


def _selected(value: Value, options: dict[str, Any], context: Context) -> Value:
    return shaping.apply(value, {key: options[key] for key in SELECTING if key in options}, context)


def _other_dtypes(value: Value, stated: str) -> dict[str, str]:
    """In a bundle, `dtype: float16` says nothing of indices beside the values, nor of gradients."""
    found = {name: stored_values(entry).dtype for name, entry in entries_of(value)}
    results = {name: dtype for name, dtype in found.items() if not name.endswith(gradients.SUFFIX)} or found
    alike = {name: dtype for name, dtype in results.items() if dtypes.is_whole(dtype) == dtypes.is_whole(stated)}
    return {name: dtype for name, dtype in (alike or results).items() if dtype != stated}


def _against_dtype(value: Value, options: dict[str, Any], context: Context, role: str) -> list[Finding]:
    if "dtype" not in options or not (others := _other_dtypes(_selected(value, options, context), options["dtype"])):
        return []
    given = listing((f"{dtype} for `{name}`" if name else dtype for name, dtype in others.items()), 5)
    text = f"`dtype` says {options['dtype']}, and the code gave {given}."
    if role != "actual":
        raise VerifierError(text, hint="`dtype` checks a computed value, and does not convert it.")
    return [Finding(Kind.NARROW, text, Level.FAILURE)]


def refuse_unless_dropped(
    reasons: Collection[str], value: Value | None, options: dict[str, Any], context: Context
) -> None:
    """Items that cannot be read are an error, unless `key` or `keys` drops them."""
    if reasons and value is not None and isinstance(selected := _selected(value, options, context), Bundle):
        for reason in selected.remainder.left_out.values():
            if reason in reasons:
                raise VerifierError(reason)


def _drops_every_gradient(value: Value | None, options: dict[str, Any], context: Context) -> bool:
    if not isinstance(value, Bundle) or not options.keys() & {"key", "keys"}:
        return False
    # Each entry is replaced by whether it is a gradient, which then follows it through `rename`.
    marks = Bundle.of({name: InMemory(np.array(name.endswith(gradients.SUFFIX))) for name in value.loaders})
    kept = _selected(replace(value, loaders=marks.loaders), options, context)
    return not any(stored_values(mark).whole() for _, mark in entries_of(kept))


def report(context: Context, role: str, options: dict[str, Any], values: list[Value | None]) -> None:
    """Add to the case's findings what these results lack or get wrong, whatever they are compared with."""
    found = [item for value in values if value is not None for item in _against_dtype(value, options, context, role)]
    if role == "actual" and (names := context.choice.left_out):
        text = f"autograd tracks the output {listing(names, 5)}, but it got no upstream gradient."
        advice = "List it in `gradients: {inputs, outputs}`, or call it `_` in `returns`."
        found.append(unchecked(f"{text} Its part of the backward pass was not compared. {advice}"))
    if role == "actual" and context.case.gradients and _drops_every_gradient(values[0], options, context):
        advice = f"Keep them, as with `keys: [NAME, '*{gradients.SUFFIX}']`, or remove `gradients`."
        found.append(unchecked(f"`key` or `keys` drops every gradient, so no backward pass was compared. {advice}"))
    for finding in found:
        if finding not in context.findings:
            context.findings.append(finding)
