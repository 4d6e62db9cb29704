"""The guarded call: poison, guard bands, input snapshots and repeats, for every launcher."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.arrays.rounding import store
from verifier.arrays.values import Bundle, Dense, Series, Shape, Value, stored_values
from verifier.devices.device import Visit
from verifier.live import bits, gradients, group, randomness, results
from verifier.live.allocations import poisoned_allocations
from verifier.live.arguments import array_of, codes_in, is_number, names_in, own_copy, upcast_dtype
from verifier.live.buffer import Buffer
from verifier.live.call import Call, Launcher
from verifier.live.cuda import streams
from verifier.live.imports import HOMES
from verifier.live.layouts import MemoryLayout
from verifier.live.modules import Layers
from verifier.live.promotion import promoting
from verifier.live.watch import Visible, Watch
from verifier.model.errors import Unavailable, VerifierError, describe_exception
from verifier.model.findings import Finding, Kind, Level
from verifier.model.sources import LiveSource, Output

if TYPE_CHECKING:
    from torch import Tensor

WRITES_A_LEAF = "leaf Variable that requires grad"  # in torch's refusal


class Footprint(NamedTuple):
    """`x.data = y` and `x.t_()` change a tensor and leave its old memory as it was. This shows them."""

    shape: Shape
    strides: Shape = ()
    offset: int = 0
    storage: Any = None  # torch keeps one object for each

    @classmethod
    def of(cls, array: Any) -> "Footprint":
        if not convert.is_tensor(array):
            return cls(array.shape)
        return cls(tuple(array.shape), array.stride(), array.storage_offset(), array.untyped_storage())


@dataclass
class Bound:
    """A call that is ready to be made, and what it is given."""

    invoke: Callable[[], Any]
    arrays: dict[str, "np.ndarray | Tensor"]  # views of the buffers
    footprints: dict[str, Footprint]
    others: expr.LazyScope  # makes copies of the inputs that fit no buffer: bundles, sparse arrays and numbers
    leaves: dict[str, "Tensor"]  # those whose gradients are taken


class Result(NamedTuple):
    value: Value | None
    configuration: str  # a sentence on what autotuned kernels took, if there were any


@contextlib.contextmanager
def _users_errors() -> Iterator[None]:
    try:
        yield
    except (VerifierError, Unavailable):
        raise
    except SystemExit as stop:
        raise VerifierError(f"the call ran exit({stop.code}). Return a result, or raise an error.") from None
    except Exception as error:
        hint = "\nIf it may overwrite that input, list it in `clobbers`." if WRITES_A_LEAF in str(error) else ""
        raise VerifierError(f"the call raised {describe_exception(error)}{hint}") from error


class Guard:
    def __init__(self, call: Call[LiveSource], launcher: Launcher) -> None:
        self.launcher = launcher
        self.unreadable: dict[str, str] = {}  # the last result's items that are not numbers, each with a sentence
        self.buffers: dict[str, Buffer] = {}
        self.start(call)

    def start(self, call: Call[LiveSource]) -> None:
        """Begin, or begin again on other inputs."""
        self.call, self.source = call, call.source
        # An argument that is more than a name may read values, as `x.max().item()` does.
        self.computes_arguments = any(
            code.text and not code.text.isidentifier() for code in codes_in(call.source.arguments)
        )
        self.watch = Watch(keep_strides=call.source.layout == "keep")
        self.watches = {self.watch: ""}  # one for each way that autotuned kernels have run, with its sentence
        self.calls = 0
        self.results = self.source.result_buffers
        self._add_inputs()
        for name, output in self.source.outputs.items():
            self._add_output(name, output)

    def _add(self, name: str, layout: MemoryLayout, dtype: str, initial: np.ndarray | None, writable: bool) -> None:
        earlier = self.buffers.get(name)
        if earlier and (earlier.layout, earlier.dtype) == (layout, dtype):
            earlier.initial = initial  # at the same address, which may be what a remembered result is filed under
        else:
            number = earlier.number if earlier else len(self.buffers)
            self.buffers[name] = Buffer(name, layout, dtype, self.call.device, initial, writable, number)

    def _add_inputs(self) -> None:
        call, source = self.call, self.source
        writable = {*source.inplace, *source.clobbers}
        used = names_in(source.arguments) | writable | set(call.backward.inputs if call.backward else ())
        for name, value in call.inputs.items():
            if name in used and isinstance(value, Dense | Series) and not is_number(value):
                array = array_of(stored_values(value), source.upcast)
                layout = call.layouts.get(name) or MemoryLayout.contiguous(array.shape)
                self._add(name, layout, dtypes.from_numpy(array.dtype), array, name in writable)
        for name in source.inplace:
            if name not in self.buffers:
                raise VerifierError(f"`inplace` lists `{name}`, which is not a dense array.")

    def _add_output(self, name: str, output: Output) -> None:
        shape, dtype = self._shape_and_dtype_of(output.like) if output.like else ((), "float32")
        shape, dtype = shape if output.shape is None else tuple(output.shape), output.dtype or dtype
        fill = None if output.fill is None else store(np.array(output.fill), dtype)
        self._add(name, MemoryLayout.contiguous(shape), dtype, fill, writable=True)

    def _shape_and_dtype_of(self, name: str) -> tuple[Shape, str]:
        if name not in self.call.inputs:
            return self.buffers[name].shape, upcast_dtype(self.buffers[name].dtype, self.source.upcast)
        model = self.call.inputs[name]
        if isinstance(model, Bundle):
            raise VerifierError(f"`like` names `{name}`, which is a bundle. Give `shape` and `dtype`.")
        shape = model.values.shape if isinstance(model, Series) else model.shape
        return shape, upcast_dtype(stored_values(model).dtype, self.source.upcast)

    def _copy(self, value: Value) -> Any:
        return own_copy(value, self.source.upcast, self.call.device, self.launcher.takes_torch)

    def _fill(self) -> None:
        for buffer in self.buffers.values():
            buffer.fill()

    def bind(self) -> Bound:
        call = self.call
        arrays = {name: buffer.argument(self.launcher.takes_torch) for name, buffer in self.buffers.items()}
        leaves = self._leaves(arrays)
        if call.home:
            HOMES.enter(call.home)
        if self.launcher.model:
            self.launcher.model.reset()
        others = expr.LazyScope(call.inputs, self._copy)
        library = {"np": np, "stream": call.device.stream_handle}
        if self.launcher.takes_torch:
            library["torch"] = tensors.import_torch()
        invoke = self.launcher.bind(expr.layered(arrays, others, call.scope, library))
        footprints = {name: Footprint.of(array) for name, array in arrays.items()}
        return Bound(invoke, arrays, footprints, others, leaves)

    def _leaves(self, arrays: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
        if not (backward := self.call.backward):
            return {}
        leaves = {}
        for name in backward.inputs:
            track = gradients.tracked_through if name in self.source.clobbers else gradients.tracked
            leaves[name] = track(name, arrays.get(name))
        if backward.of_parameters:
            parameters = self.launcher.model.parameters() if self.launcher.model else {}
            if not parameters:
                raise VerifierError("`gradients` lists `parameters`, and this is no module with any that are trained.")
            for name, parameter in parameters.items():
                leaves[f"{gradients.PARAMETERS}.{name}" if name in leaves else name] = parameter
        return leaves

    @contextlib.contextmanager
    def _forward_pass(self, number: int, is_timed: bool) -> Iterator[Layers]:
        with contextlib.ExitStack() as stack:
            layers, model = Layers(), self.launcher.model
            if model and self.source.layers:
                layers = stack.enter_context(model.capturing(self.source.layers))
            if self.call.is_reference and self.launcher.takes_torch:
                stack.enter_context(promoting(self.source.upcast))
            if not is_timed:
                stack.enter_context(poisoned_allocations(number, self.call.namespaces))
            yield layers

    def _with_passes(self, returned: Any, layers: Layers, bound: Bound, number: int) -> Any:
        """What the call returned, with its layers and gradients."""
        returned = None if self.results else results.named(returned, self.source.returns)
        if not (self.call.backward or layers.outputs):
            return returned
        with poisoned_allocations(number, self.call.namespaces):
            return layers.finished(results.with_passes(returned, layers.outputs, self.call.backward, bound.leaves))

    def _inspect(self, bound: Bound) -> dict[str, "np.ndarray | Tensor"]:
        """Look at all that the call was given, and return the buffers that are its result."""
        written = {}
        for name, buffer in self.buffers.items():
            array: Any = bound.arrays[name]
            is_rebound = Footprint.of(array) != bound.footprints[name]
            if not is_rebound and convert.is_tensor(array) and array.is_cpu and array.is_shared():
                buffer.take_back(array)
            self.watch.inspect(buffer)
            if name in self.results:
                written[name] = self.call.device.fetched(array) if is_rebound else buffer.values()
            elif is_rebound and not buffer.writable:
                self.watch.changed_input(name, "the shape or storage of ")
        for name, given in bound.others.made.items():
            pristine = self._copy(self.call.inputs[name])
            if name not in self.source.clobbers and bits.difference(*map(convert.to_value, (pristine, given))):
                self.watch.changed_input(name)
        return {name: written[name] for name in self.results}

    def _visit(self, number: int, timed: list[float] | None = None, delayed: bool = False) -> Value | None:
        """One call on fresh buffers, with the patterns of that number. The next may overwrite what it gives."""
        for buffer in self.buffers.values():
            buffer.prepare(number)
        if self.computes_arguments:
            self._fill()  # the device fills them for the call itself
        randomness.reset(self.call.seed)
        bound = self.bind()
        extents = [buffer.extent for buffer in self.buffers.values()]
        visit = Visit(number, extents, self._fill, self.launcher.follows_stream, delayed)
        with _users_errors(), self.call.device.calling(visit):
            with self._forward_pass(number, is_timed=timed is not None) as layers:
                if timed is None:
                    returned = bound.invoke()
                else:
                    seconds, returned = self.call.device.seconds(bound.invoke)
                    timed.append(seconds)
            returned = self.call.device.fetched(self._with_passes(returned, layers, bound, number))
        written = self._inspect(bound)
        returned, self.unreadable = results.without_unreadable(returned)
        result = {**(returned or {}), **written} if written else returned
        return results.to_value(result, layers.silent | self.unreadable)

    def _counted(self, value: Value | None) -> Value | None:
        """The result of call number `self.calls`, once it has been searched for poison."""
        poisoned = [name for name in self.results if self.buffers[name].initial is None] if self.results else None
        self.watch.sightings.add(value, self.calls, poisoned)
        self.calls += 1
        return value

    def _unwrapped(self, value: Value) -> Value:
        """A lone buffer, or the one item that `returns` keeps, is the result itself."""
        if isinstance(value, Bundle) and len(value.loaders) == 1 and (self.results or self.source.returns):
            return value[next(iter(value.loaders))]
        return value

    def once(self, timed: list[float] | None = None) -> Value | None:
        """One more call. Its duration is appended to `timed`, if that is given."""
        value = self._counted(self._visit(self.calls, timed))
        return None if value is None else self._unwrapped(bits.snapshot(value))

    def run(self, repeat: int, in_group: bool) -> list[Value | None]:
        """The first call's result, and that of each later call whose bits differ from it."""
        agreed: Callable[[bool], bool] = group.on_any_rank if in_group else bool
        self.watch.keep(self._counted(self._visit(self.calls)))
        if (backward := self.call.backward) and backward.leads and agreed(backward.should_use_all):
            # A whole new call, since a backward pass may overwrite what the forward pass saved for it.
            backward.uses_all, self.calls = True, 0
            self.watch.forget_results()
            self.watch.keep(self._counted(self._visit(self.calls)))
        for _ in range(repeat - 1):
            self.watch.keep(self._counted(self._visit(self.calls)))
        while agreed(self.watch.sightings.needs_another_call):
            self._counted(self._visit(self.calls))
        return [None if value is None else self._unwrapped(value) for value in self.watch.results]

    def run_configurations(self, repeat: int, in_group: bool) -> list[Result]:
        """`run`, and then a call for each other way that autotuned kernels can run."""
        device, first = self.call.device, self.watch
        agreed: Callable[[bool], bool] = group.on_any_rank if in_group else bool
        found = [Result(value, device.configuration) for value in self.run(repeat, in_group)]
        self.watches[first], calls = device.configuration, self.calls
        # A `triton` source is tuned before the call that counts, so tuning cannot harm its result.
        while agreed(device.next_configuration(as_tuner=not self.source.has_kernels)):
            # Each is watched apart: its bits may differ from the others', and it must write the whole result itself.
            self.watch, self.calls = Watch(first.keep_strides), 0
            values = self.run(1, in_group)
            self.watches[self.watch] = device.configuration
            found += [Result(value, device.configuration) for value in values if bits.difference(found[0].value, value)]
        self.watch, self.calls = first, calls
        return found

    def check_streams(self, in_group: bool) -> None:
        """After `run`. The first call is made again, with its patterns, while its stream is held."""
        device = self.call.device
        if device.is_gpu and self.launcher.follows_stream:
            found = streams.check(self.watch.results[0], lambda delayed: self._visit(0, delayed=delayed), in_group)
            if found:
                device.findings.append(found)

    def findings(self, deterministic: bool, visible: Visible = lambda value: value) -> list[Finding]:
        """The device's findings, and then the guard's, less those that would only be their echo."""
        own: list[Finding] = []
        for watch, configuration in self.watches.items():
            known = {finding.kind for finding in own}
            for finding in watch.findings(deterministic, lambda value: visible(self._unwrapped(value))):
                if finding.kind not in known:
                    own.append(replace(finding, text=f"{finding.text} {configuration}".rstrip()))
        faults = {finding.kind for finding in self.call.device.findings if finding.level is Level.FAILURE}
        echoes = {Kind.NONDETERMINISTIC} if faults else set()
        if Kind.BARRIER in faults:  # the launch was abandoned
            echoes.add(Kind.UNWRITTEN)
        return [*self.call.device.findings, *(finding for finding in own if finding.kind not in echoes)]
