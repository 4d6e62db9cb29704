"""`numpy` and `torch`: an expression over copies of the inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import tensors
from verifier.arrays.values import Value
from verifier.devices.device import Device
from verifier.live import bits, gradients, group, randomness, results, watch
from verifier.live.arguments import codes_in, own_copy
from verifier.live.buffer import laid_out
from verifier.live.promotion import promoting
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding
from verifier.sources import computed, review
from verifier.sources.context import INPUT_ROLE, Context


@dataclass
class Expression:
    code: Any  # one expression, or a mapping of them
    uses_torch: bool
    device: Device
    upcast: str | None
    context: Context
    role: str

    def __post_init__(self) -> None:
        self.backward = computed.backward_for(self.context, self.role, self.device)
        if self.backward and not self.uses_torch:
            raise VerifierError("`gradients` needs autograd, which NumPy lacks. Use a `torch` expression.")
        if self.backward and self.backward.of_parameters:
            raise VerifierError("`gradients` lists `parameters`, which an expression lacks. Use a module, with `init`.")

    def _argument(self, name: str) -> Any:
        value = own_copy(self.context.inputs[name], self.upcast, self.device, self.uses_torch)
        if name in self.context.layouts:
            value = laid_out(value, self.context.layouts[name], self.device)
        return gradients.tracked(name, value) if self.backward and name in self.backward.inputs else value

    def evaluate(self) -> Value | None:
        context, code = self.context, self.code
        library = {"np": np, "torch": tensors.import_torch()} if self.uses_torch else {"np": np}
        inputs = expr.LazyScope({name: name for name in context.inputs}, self._argument)
        scope = expr.layered(inputs, context.scope, library)
        # Seeding is slow beside a small NumPy expression, and one that draws must name `random`.
        if self.uses_torch or any("rand" in str(item) for item in codes_in(code)):
            randomness.reset(context.call_seed(self.role))
        with np.errstate(all="ignore"), self.device.default():
            with promoting(self.upcast if self.uses_torch and self.role != "actual" else None):
                if isinstance(code, dict):
                    result = {name: expr.computed(item, scope) for name, item in code.items()}
                else:
                    result = expr.computed(code, scope)
            if self.backward and result is not None:
                leaves = {name: inputs[name] for name in self.backward.inputs}
                result = results.with_passes(result, {}, self.backward, leaves)
        return results.to_value(result)

    def first_value(self) -> Value | None:
        value, backward = self.evaluate(), self.backward
        agreed = group.on_any_rank if self.context.case.ranks else bool
        if backward and backward.leads and agreed(backward.should_use_all):
            backward.uses_all = True
            return self.evaluate()
        return value


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> list[Value | None]:
    uses_torch = source.kind == "torch"
    device = context.open_device(source, role, stays_on_host=not uses_torch)
    expression = Expression(options[source.kind], uses_torch, device, options.get("upcast"), context, role)
    values = [expression.first_value()]
    found: list[Finding] = []
    if role == "actual" and context.case.deterministic:
        later = expression.evaluate()
        if difference := bits.difference(values[0], later):
            values.append(later)
            found.append(watch.nondeterministic(difference, "Seed what it draws, or look for atomics.", True))
    computed.report(context, role, options, values)
    if not role.startswith(INPUT_ROLE):
        uses = frozenset(name for code in codes_in(expression.code) for name in code.names)
        context.computed[role] = computed.Computed(options, uses, computed.dtypes_in(values[0]), lambda _: found)
        review.update(context)
    return values
