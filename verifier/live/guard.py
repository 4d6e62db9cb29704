"""The guarded call: poison, guard bands, input snapshots and repeats, for every launcher."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.arrays.rounding import store
from verifier.arrays.values import Bundle, Dense, Series, Value, stored_values
from verifier.live import gradients, group, interpreter, randomness
from verifier.live.allocations import poisoned_allocations
from verifier.live.arguments import array_of, is_number, names_used, own_copy, upcast_dtype
from verifier.live.buffer import Buffer
from verifier.live.call import Call, Launcher
from verifier.live.watch import Watch, differs, snapshot
from verifier.model.errors import Unavailable, VerifierError, describe_exception
from verifier.model.findings import Finding
from verifier.model.tolerance import as_list
from verifier.model.wording import counted


class Bound(NamedTuple):
    """A call that is ready to be made, and what it is given."""

    invoke: Callable[[], Any]
    arrays: dict[str, Any]  # views of the buffers
    placements: dict[str, object]
    others: dict[str, Any]  # copies of the inputs that fit no buffer: bundles, sparse arrays and numbers
    tracked: dict[str, Any]  # the arrays whose gradients are taken


def _placement(array: Any) -> object:
    return (array.data_ptr(), tuple(array.shape), array.stride()) if convert.is_tensor(array) else array.shape


class Guard:
    def __init__(self, call: Call, launcher: Launcher) -> None:
        self.call, self.launcher, self.watch = call, launcher, Watch()
        self.upcast, self.inplace = call.options.get("upcast"), as_list(call.options.get("inplace"))
        self.buffers: dict[str, Buffer] = {}
        self.results = [*call.options.get("outputs", {}), *self.inplace]
        self.calls = 0
        used = names_used(call.options) | {*self.inplace, *call.gradients}
        for name, value in call.inputs.items():
            if name in used and isinstance(value, Dense | Series) and not is_number(value):
                array, layout = array_of(stored_values(value), self.upcast), call.layouts.get(name, "contiguous")
                self._add(name, array.shape, dtypes.from_numpy(array.dtype), layout, array, name in self.inplace)
        for name in self.inplace:
            if name not in self.buffers:
                raise VerifierError(f"`inplace` lists `{name}`, which is not a dense array.")
        for name, declared in call.options.get("outputs", {}).items():
            shape, dtype = self._shape_and_dtype(declared)
            fill = store(np.array(declared["fill"]), dtype) if "fill" in declared else None
            self._add(name, shape, dtype, "contiguous", fill, True)

    def _add(self, name: str, shape: Any, dtype: str, layout: str, initial: np.ndarray | None, writable: bool) -> None:
        self.buffers[name] = Buffer(
            name, tuple(shape), dtype, self.call.device, layout, initial, writable, len(self.buffers)
        )

    def _shape_and_dtype(self, declared: dict[str, Any]) -> tuple[Any, str]:
        shape, dtype = None, "float32"
        if "like" in declared:
            model = self.call.inputs.get(declared["like"]) or self.buffers[declared["like"]]
            if isinstance(model, Bundle):
                raise VerifierError(f"`like` names `{declared['like']}`, which is a bundle. Give `shape` and `dtype`.")
            shape = model.values.shape if isinstance(model, Series) else model.shape
            dtype = upcast_dtype((model if isinstance(model, Buffer) else stored_values(model)).dtype, self.upcast)
        return as_list(declared["shape"]) if "shape" in declared else shape, declared.get("dtype", dtype)

    def bind(self) -> Bound:
        call, as_torch = self.call, self.launcher.takes_torch
        arrays = {name: buffer.argument(as_torch) for name, buffer in self.buffers.items()}
        tracked = {name: gradients.tracked(name, arrays.get(name)) for name in call.gradients}
        others = expr.LazyScope(call.inputs, self._copy)
        library = {"np": np, "stream": call.device.stream_handle}
        library |= {"torch": tensors.import_torch()} if as_torch else {}
        invoke = self.launcher.bind(expr.layered(arrays, others, call.scope, library))
        return Bound(invoke, arrays, {name: _placement(array) for name, array in arrays.items()}, others.made, tracked)

    def _copy(self, value: Value) -> Any:
        return own_copy(value, self.upcast, self.call.device, self.launcher.takes_torch)

    def _buffers_after(self, bound: Bound, before: dict[str, np.ndarray]) -> dict[str, Any]:
        """Inspect all that the call was given, and return the buffers that are its result."""
        results = {}
        for name, buffer in self.buffers.items():
            after = self.call.device.fetch(buffer.memory)
            self.watch.buffer(buffer, before[name], after)
            # `x.data = y` and `x.t_()` change a tensor and leave its old memory as it was.
            rebound = _placement(bound.arrays[name]) != bound.placements[name]
            if buffer.writable:
                results[name] = bound.arrays[name] if rebound else buffer.values_in(after)
            elif rebound:
                self.watch.changed_input(name, "the shape or storage of")
        for name, given in bound.others.items():
            if differs(*(convert.to_value(item) for item in (self._copy(self.call.inputs[name]), given))):
                self.watch.changed_input(name, "")
        return {name: results[name] for name in self.results}

    def once(self, timed: list[float] | None = None) -> Value | None:
        """One call on fresh buffers. Its duration is appended to `timed`, if that is given."""
        call, device, number = self.call, self.call.device, self.calls
        self.calls += 1
        before = {name: buffer.image_for(number) for name, buffer in self.buffers.items()}
        staged = {name: device.stage(image) for name, image in before.items()}

        def fill() -> None:
            for name, buffer in self.buffers.items():
                device.fill(buffer.memory, staged[name])

        fill()  # an argument such as `x.max().item()` needs the values
        randomness.reset(call.seed)
        bound = self.bind()
        try:
            with interpreter.watching(call.notes), device.calling(fill, self.launcher.follows_stream):
                if timed is None:
                    with poisoned_allocations(number, call.namespaces):
                        returned = bound.invoke()
                else:
                    seconds, returned = device.seconds(bound.invoke)
                    timed.append(seconds)
                returned = None if self.results else self._named(returned)
                if bound.tracked:
                    with poisoned_allocations(number, call.namespaces):
                        returned, call.first_output = gradients.with_gradients(
                            returned, bound.tracked, call.upstream_seed, call.first_output
                        )
        except (VerifierError, Unavailable):
            raise
        except SystemExit as stop:
            raise VerifierError(f"the call ran exit({stop.code}). Return a result, or raise an error.") from None
        except Exception as error:
            raise VerifierError(f"the call raised {describe_exception(error)}") from None
        returned = self._buffers_after(bound, before) or returned
        value = None if returned is None else snapshot(convert.to_value(returned))
        poisonable = [name for name in self.results if self.buffers[name].initial is None] if self.results else None
        self.watch.result(value, number, poisonable)
        return value[next(iter(value.loaders))] if isinstance(value, Bundle) and self._is_single(value) else value

    def _is_single(self, value: Bundle) -> bool:
        return len(value.loaders) == 1 and bool(self.results or "returns" in self.call.options)

    def _named(self, returned: Any) -> Any:
        names = as_list(self.call.options.get("returns"))
        if hasattr(returned, "_asdict") and not names:
            return returned._asdict()
        if not names or returned is None:
            return returned
        items = returned if isinstance(returned, tuple | list) else [returned]
        if len(items) != len(names):
            raise VerifierError(
                f"`returns` has {counted(len(names), 'name')}, and the call returned {counted(len(items), 'item')}."
            )
        for name, item in zip(names, items, strict=True):
            if item is None and name != "_":
                raise VerifierError(f"the call returned None for `{name}`. Call it `_` in `returns` to leave it out.")
        return {name: item for name, item in zip(names, items, strict=True) if name != "_"}

    def run(self, repeat: int, in_group: bool) -> list[Value | None]:
        """The first call's result, and that of each later call whose bits differ from it."""
        values = [self.once()]
        for _ in range(repeat - 1):
            value = self.once()
            values += [value] * self.watch.differs(values[0], value)
        # One call cannot tell poison from a result that happens to look like it.
        suspicious = repeat == 1 and self.watch.saw_poison
        if group.on_any_rank(suspicious) if in_group and repeat == 1 else suspicious:
            self.once()
        return values

    def findings(self, deterministic: bool) -> list[Finding]:
        return self.watch.findings(deterministic)
