"""`numpy` and `torch`: an expression over copies of the inputs."""

from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import tensors
from verifier.arrays.values import Value
from verifier.live import bits, gradients, group, randomness, results, watch
from verifier.live.arguments import own_copy
from verifier.live.buffer import laid_out
from verifier.live.promotion import promoting
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding
from verifier.model.sources import ExpressionSource
from verifier.sources import review
from verifier.sources.request import Loaded, Request


class Evaluator:
    def __init__(self, source: ExpressionSource, request: Request) -> None:
        self.source, self.request, self.device = source, request, request.open_device(source)
        self.backward = request.backward(source, self.device)
        if self.backward and not source.gives_gradients:
            raise VerifierError("`gradients` needs autograd, which NumPy lacks. Use a `torch` expression.")
        if self.backward and self.backward.of_parameters:
            raise VerifierError("`gradients` lists `parameters`, which an expression lacks. Use a module, with `init`.")

    def _argument(self, name: str) -> Any:
        inputs = self.request.inputs
        value = own_copy(inputs.values[name], self.source.upcast, self.device, self.source.needs_torch)
        if name in inputs.layouts:
            value = laid_out(value, inputs.layouts[name], self.device)
        return gradients.tracked(name, value) if self.backward and name in self.backward.inputs else value

    def evaluate(self) -> Value | None:
        request, source, code = self.request, self.source, self.source.code
        library = {"np": np, "torch": tensors.import_torch()} if source.needs_torch else {"np": np}
        inputs = expr.LazyScope({name: name for name in request.inputs.values}, self._argument)
        scope = expr.layered(inputs, request.scope, library)
        # Seeding is slow beside a small NumPy expression, and one that draws must name `random`.
        if source.needs_torch or source.may_draw:
            randomness.reset(request.call_seed)
        with np.errstate(all="ignore"), self.device.default():
            with promoting(source.upcast if source.needs_torch and not request.is_actual else None):
                if isinstance(code, dict):
                    result = {name: expr.computed(item, scope) for name, item in code.items()}
                else:
                    result = expr.computed(code, scope)
            if self.backward and result is not None:
                leaves = {name: inputs[name] for name in self.backward.inputs}
                result = results.with_passes(result, {}, self.backward, leaves)
            result = self.device.fetched(result)
        return results.to_value(result)

    def first_value(self) -> Value | None:
        value, backward = self.evaluate(), self.backward
        agreed = group.on_any_rank if self.request.case.ranks else bool
        if backward and backward.leads and agreed(backward.should_use_all):
            backward.uses_all = True
            return self.evaluate()
        return value


def load(source: ExpressionSource, request: Request) -> Loaded:
    evaluator, case = Evaluator(source, request), request.case
    values = [evaluator.first_value()]
    varied: list[Finding] = []
    for _ in range(1, case.evaluations if request.is_actual else 1):
        later = evaluator.evaluate()
        if difference := bits.difference(values[0], later):
            values.append(later)
            why = "Seed what it draws, or look for atomics."
            varied.append(watch.nondeterministic(difference, why, case.deterministic))
    findings = [*varied[:1], *review.of_results(values, source, request)]
    return Loaded(source, values, findings, own_dtypes=review.dtypes_in(values[0]))
