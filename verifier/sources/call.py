"""`python`, `c`, `cuda`, `triton` and `onnx`: a live call, guarded."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from verifier.arrays.values import Value
from verifier.live import timing
from verifier.live.arguments import names_in
from verifier.live.call import Call, Launcher, Prepared
from verifier.live.guard import Guard
from verifier.live.modules import Conversion
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.result import Benchmark
from verifier.model.sources import LiveSource
from verifier.sources import loading, review
from verifier.sources.request import Loaded, Request

REFERENCES = ("expected", "baseline")


def _call_for(source: LiveSource, request: Request) -> Call[LiveSource]:
    device = request.open_device(source)
    return Call(
        source,
        inputs=request.inputs.values,
        # A reference gets plain arrays: one that also ignored strides would agree with the bug.
        layouts=request.inputs.layouts if request.is_actual else {},
        scope=request.scope,
        device=device,
        is_reference=request.role in REFERENCES,
        isolates=request.case.isolate,
        seed=request.call_seed,
        init_seed=request.case.seed,
        backward=request.backward(source, device),
        notes=request.notes,
    )


def _launcher_for(call: Call[LiveSource], request: Request) -> Launcher:
    """A Python reference is made once for a case, however often it is evaluated, unless it is made of inputs."""
    source, references = call.source, request.between_sides.references
    if prepared := references.get(request.role):
        call.home, call.namespaces = prepared.call.home, prepared.call.namespaces
        return prepared.launcher
    request.assignment.announce(f"preparing {request.role} ({source.where})")
    with call.device.preparing():
        launcher = loading.imported(source.launcher)(call)
    if source.is_reusable and call.is_reference and names_in(source.init).isdisjoint(request.inputs.values):
        references[request.role] = Prepared(launcher, call)
    return launcher


def prepared_reference(source: LiveSource, request: Request) -> Prepared:
    """The one that the case keeps, or else one that is made of the present inputs."""
    try:
        call = _call_for(request.computed(source), request)
        return Prepared(_launcher_for(call, request), call)
    except VerifierError as error:
        error.within(f"{request.role} ({source.where})")
        raise


def _prepare_references(request: Request) -> None:
    """So that a reference's `from numpy import tanh` is done before `actual` can patch it."""
    for role in REFERENCES:
        if isinstance(source := request.case.sides.get(role), LiveSource) and source.is_reusable:
            with contextlib.suppress(VerifierError, Unavailable):  # it is raised again when its turn comes
                prepared_reference(source, request.for_role(role))


def _expected_weights(request: Request) -> dict[str, object]:
    source = request.case.sides["expected"]
    expected = request.for_role("expected")
    if isinstance(source, LiveSource) and (model := prepared_reference(source, expected).launcher.model):
        return {name: tensor.detach() for name, tensor in model.weights().items()}
    raise VerifierError("`weights: expected` needs a torch module as `expected`, and its `init` made something else.")


def _patched(source: LiveSource, request: Request) -> contextlib.AbstractContextManager[None]:
    """What actual's code patches in other modules holds only while actual runs."""
    if not request.is_actual:
        return contextlib.nullcontext()
    return request.assignment.patches.applied(source.runs_users_python)


class GuardedSide:
    """A source's guard, with what must hold around its calls."""

    def __init__(self, guard: Guard, request: Request, weights: dict[str, object] | None) -> None:
        self.guard, self.request, self.weights = guard, request, weights

    @property
    def source(self) -> LiveSource:
        return self.guard.call.source

    def _module(self) -> contextlib.AbstractContextManager[None]:
        if not (model := self.guard.launcher.model):
            return contextlib.nullcontext()
        device = self.guard.call.device.torch_device
        is_lent = self.request.is_actual and callable(self.source.target)
        return model.converted(Conversion(self.source.upcast, device, self.weights, is_lent))

    @contextlib.contextmanager
    def doing(self, verb: str) -> Iterator[None]:
        request = self.request
        request.assignment.announce(f"{verb} {request.role}, {self.source.title} ({self.source.where})")
        try:
            with self._module():
                yield
        finally:
            request.notes.extend(self.guard.call.device.notes)
        request.assignment.announce("")

    def loaded(self, values: list[Value | None]) -> Loaded:
        request, guard, model = self.request, self.guard, self.guard.launcher.model
        review.refuse_unless_dropped(guard.unreadable.values(), values[0], self.source)
        weights = model.module.parameters() if model else ()
        loaded = Loaded(
            self.source,
            values,
            review.of_results(values, self.source, request),
            guarded=partial(guard.findings, request.is_actual and request.case.deterministic),
            own_dtypes=frozenset() if guard.results else review.dtypes_in(values[0]),
            weight_dtypes=frozenset(str(weight.dtype).removeprefix("torch.") for weight in weights),
        )
        if not request.is_actual:
            review.refuse_as_reference(loaded, request, None, unwritten=request.is_input)
        return loaded

    def timed(self) -> tuple[Benchmark, Value | None]:
        with _patched(self.source, self.request), self.doing("timing"):
            timings, last = timing.measure(self.guard, self.request.case.ranks)
        return timings, loading.shaped(Loaded(self.source, [last]), self.request).value

    def once_more(self, request: Request) -> Loaded:
        source, inputs = request.computed(request.case.sides["actual"]), request.inputs
        assert isinstance(source, LiveSource)
        self.request = request
        self.guard.start(replace(self.guard.call, source=source, inputs=inputs.values, layouts=inputs.layouts))
        with _patched(self.source, request), self.doing("calling"):
            values = self.guard.run(1, request.case.ranks is not None)
        return loading.shaped(self.loaded(values), request)


def load(source: LiveSource, request: Request) -> Loaded:
    case, in_group = request.case, request.case.ranks is not None
    if request.is_actual and source.runs_users_python:
        _prepare_references(request)
    weights = _expected_weights(request) if source.weights else None
    call = _call_for(source, request)
    repeat = max(case.repeat, 2 if case.deterministic else 1) if request.is_actual else 1
    with _patched(source, request):
        side = GuardedSide(Guard(call, _launcher_for(call, request)), request, weights)
        with side.doing("calling"):
            if request.is_actual:
                calls = side.guard.run_configurations(repeat, in_group)
                values, configurations = [value for value, _ in calls], [name for _, name in calls]
                side.guard.check_streams(in_group)
            else:
                values, configurations = side.guard.run(repeat, in_group), []
    loaded = replace(side.loaded(values), configurations=configurations)
    if request.is_actual and case.benchmark:
        if call.device.is_timed:
            return replace(loaded, timeable=side)
        request.notes.append(f"not timed: it ran in the {call.device.ran_on}")
    side.guard.buffers.clear()  # their memory is better spent on the other side
    return loaded
