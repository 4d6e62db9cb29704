"""`numpy` and `torch`: an expression over copies of the inputs."""

from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, tensors
from verifier.arrays.values import Dense, Value
from verifier.live import gradients, randomness
from verifier.live.arguments import own_copy
from verifier.live.buffer import laid_out
from verifier.live.devices import device_for
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.sources.context import Context


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value | None:
    case, code, uses_torch = context.case, options[source.kind], source.kind == "torch"
    library = {"np": np} | ({"torch": tensors.import_torch()} if uses_torch else {})
    device = device_for(case.device if uses_torch else "cpu")
    wanted = [] if role.startswith("inputs.") else case.gradients
    if wanted and not uses_torch:
        raise VerifierError("`gradients` needs autograd, which NumPy lacks. Use a `torch` expression.")

    def argument(name: str) -> Any:
        value = own_copy(context.inputs[name], options.get("upcast"), device, uses_torch)
        if name in context.layouts:
            value = laid_out(value, context.layouts[name], device, uses_torch)
        return gradients.tracked(name, value) if name in wanted else value

    inputs = expr.LazyScope({name: name for name in context.inputs}, argument)
    scope = expr.layered(inputs, context.scope, library)
    # Seeding is slow beside a small NumPy expression, and one that draws must name `random`.
    if any("rand" in str(item) or uses_torch for item in (code.values() if isinstance(code, dict) else [code])):
        randomness.reset(context.seed_for(role if role.startswith("inputs.") else "call"))
    with np.errstate(all="ignore"), device.default():
        if isinstance(code, dict):
            result = {name: expr.computed(item, scope) for name, item in code.items()}
        else:
            result = expr.computed(code, scope)
        if wanted and result is not None:
            result, context.first_output = gradients.with_gradients(
                result, {name: inputs[name] for name in wanted}, context.seed_for("upstream"), context.first_output
            )
    value = None if result is None else convert.to_value(result)
    if isinstance(result, int | float) and isinstance(value, Dense):
        return value.with_traits(fills=False)
    return value
