"""The guarded call: poison, guard bands, input snapshots and repeats, for every launcher."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verifier import expr
from verifier.live import gradients, group, poison, randomness
from verifier.live.arguments import array_of, is_number, names_used, own_copy, upcast_dtype
from verifier.live.buffer import Buffer
from verifier.live.call import Call, Launcher
from verifier.live.watch import Watch, snapshot
from verifier.model import convert, dtypes, tensors
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.result import Finding
from verifier.model.rounding import store
from verifier.model.tolerance import as_list
from verifier.model.values import Bundle, Dense, Series, Value, stored_values
from verifier.model.wording import counted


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

    def bind(self) -> tuple[Callable[[], Any], dict[str, Any]]:
        """The call, ready to be made, and the arguments that its gradients are taken for."""
        call, as_torch = self.call, self.launcher.takes_torch
        arrays = {name: buffer.argument(as_torch) for name, buffer in self.buffers.items()}
        tracked = {name: gradients.tracked(name, arrays.get(name)) for name in call.gradients}
        others = expr.LazyScope(call.inputs, lambda value: own_copy(value, self.upcast, call.device, as_torch))
        library = {"np": np, "stream": call.device.stream_handle} | (
            {"torch": tensors.import_torch()} if as_torch else {}
        )
        return self.launcher.bind(expr.layered(arrays, others, call.scope, library)), tracked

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
        invoke, tracked = self.bind()
        randomness.reset(call.seed)
        try:
            with device.calling(fill, self.launcher.follows_stream):
                if timed is None:
                    with poison.poisoned_allocations(number):
                        returned = invoke()
                else:
                    seconds, returned = device.seconds(invoke)
                    timed.append(seconds)
                returned = None if self.results else self._named(returned)
                if tracked:
                    with poison.poisoned_allocations(number):
                        returned, call.first_output = gradients.with_gradients(
                            returned, tracked, call.upstream_seed, call.first_output
                        )
        except VerifierError:
            raise
        except SystemExit as stop:
            raise VerifierError(f"the call ran exit({stop.code}). Return a result, or raise an error.") from None
        except Exception as error:
            raise VerifierError(f"the call raised {describe_exception(error)}") from None
        after = {name: device.fetch(buffer.memory) for name, buffer in self.buffers.items()}
        for name, buffer in self.buffers.items():
            self.watch.buffer(buffer, before[name], after[name])
        if self.results:
            returned = {name: self.buffers[name].values_in(after[name]) for name in self.results}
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
