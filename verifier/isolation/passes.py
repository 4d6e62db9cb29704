"""Expected's passes in float64: one that is left alone, and one whose layers are replaced by actual's."""

import contextlib
import copy
import operator
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import torch

from verifier.arrays import convert
from verifier.isolation.layer import Layer
from verifier.isolation.vectors import are_alike
from verifier.live.modules import Layers, Model, fields_of, tensors_in
from verifier.live.noise import Noise, unobserved


class Pass(Layers):
    """It keeps the tensors itself. The source gives their numbers, which show what `rename` and `keys` made of them."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []  # the layers as they finished, and then the call's own results

    def _keep(self, name: str, tensor: Any) -> None:
        raise NotImplementedError

    def finished(self, entries: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        self.names = list(self.outputs)
        for name, item in entries.items():
            if name not in self.outputs and (convert.is_tensor(item) or isinstance(item, Number | np.ndarray | list)):
                self._keep(name, item.detach() if convert.is_tensor(item) else torch.as_tensor(np.asarray(item)))
                self.names.append(name)
        return entries | {name: np.array(number) for number, name in enumerate(self.names)}


class Untouched(Pass):
    def __init__(self) -> None:
        super().__init__()
        self.tensors: dict[str, torch.Tensor] = {}
        self.idle: set[str] = set()  # layers that hand their argument on, as dropout does outside training

    @contextlib.contextmanager
    def watching(self, submodules: Mapping[str, Any]) -> Iterator[None]:
        with torch.no_grad(), _arguments_noted(submodules) as self._calls, super().watching(submodules):
            yield

    def record(self, name: str, module: Any, arguments: Any, output: Any) -> None:
        found, given = tensors_in(output), self._calls[module].pop()
        for key, entry in self.entry_names(name, found).items():
            self.outputs[entry] = True
            self.tensors[entry] = self._last() if self._repeats(found[key]) else found[key].detach().clone()
            if any(found[key] is item for item, _ in given.versions) and not given.were_overwritten_with(found[key]):
                self.idle.add(entry)

    def _keep(self, name: str, tensor: Any) -> None:
        self.tensors[name] = self._last() if self._repeats(tensor) else tensor

    def _last(self) -> torch.Tensor:
        return next(reversed(self.tensors.values()))

    def _repeats(self, tensor: torch.Tensor) -> bool:
        """A container gives what its last layer gave, and one copy serves both."""
        with unobserved():
            return bool(self.tensors) and are_alike(self._last(), tensor)


class Substituted(Pass):
    """Each layer that has a partner is measured against it, and the model goes on with the partner's values."""

    def __init__(self, partners: Mapping[str, Layer], model: Model, seed: int) -> None:
        super().__init__()
        self.partners, self.model, self.seed = partners, model, seed
        self.waiting = dict(partners)  # in the order that they are due

    def _expect_next(self) -> None:
        """Code between two layers counts towards the later one, so it rounds as that one does."""
        if layer := next((layer for layer in self.waiting.values() if layer.rule), None):
            self.noise.roundoff = layer.roundoff

    @contextlib.contextmanager
    def watching(self, submodules: Mapping[str, Any]) -> Iterator[None]:
        self.noise = Noise(self.model.module.buffers(), self.seed)
        self._expect_next()
        with (
            torch.no_grad(),
            _arguments_noted(submodules) as self._calls,
            super().watching(submodules),
            self.noise.following(),
        ):
            yield

    def _stand_in(self, layer: Layer, output: torch.Tensor, given: "_Arguments") -> torch.Tensor:
        """The same tensor wherever the caller may rely on that: it may go on with the argument, or write to a view."""
        if not layer.equals(output):
            values = layer.stand_in(output)
            # A faulty layer's values must not reach the other readers of its argument, nor any reach a weight.
            is_shared = given.hold(output) and layer.only_rounds and self.noise.has_computed(output)
            if not (given.were_overwritten_with(output) or (is_shared and 0 not in output.stride())):
                return values
            output.copy_(values)
        self.noise.forget(output)
        return output

    def record(self, name: str, module: Any, arguments: Any, output: Any) -> Any:
        found, given = tensors_in(output), self._calls[module].pop()
        with unobserved():
            entries = self.entry_names(name, found)
            measured = {}  # all before any is replaced, since two may share their memory
            for key, entry in entries.items():
                self.outputs[entry] = True
                if (layer := self.waiting.pop(entry, None)) and layer.measure_own(found[key], self.noise):
                    measured[key] = layer
            swaps = {key: self._stand_in(layer, found[key], given) for key, layer in measured.items()}
            self._expect_next()
            changed = _with_swaps(output, {key: new for key, new in swaps.items() if new is not found[key]})
            now = tensors_in(changed)
        for key in swaps:
            if now.get(key) is not swaps[key]:
                self.partners[entries[key]].problem = f"is inside a {type(output).__name__}, which cannot be changed"
        return changed

    def _keep(self, name: str, tensor: Any) -> None:
        if layer := self.waiting.pop(name, None):
            with unobserved():
                layer.measure_own(tensor, self.noise)


class _Arguments:
    """The tensors that a layer was given, and whether it has written to them since."""

    def __init__(self, module: Any, args: Any, kwargs: Any) -> None:
        self.is_in_place = bool(getattr(module, "inplace", False))  # all that tells, under inference mode
        self.versions = [(item, self._version(item)) for item in tensors_in((args, kwargs)).values()]

    @staticmethod
    def _version(tensor: Any) -> int | None:
        return None if tensor.is_inference() else tensor._version

    def hold(self, output: Any) -> bool:
        """Whether the output is one of them, or a view of one."""
        return any(torch._C._is_alias_of(item, output) for item, _ in self.versions)

    def were_overwritten_with(self, output: Any) -> bool:
        return any(
            self.is_in_place if version is None else version != self._version(item)
            for item, version in self.versions
            if torch._C._is_alias_of(item, output)
        )


@contextlib.contextmanager
def _arguments_noted(submodules: Mapping[str, Any]) -> Iterator[dict[Any, list[_Arguments]]]:
    """For each module, those of its calls that are under way."""
    under_way: dict[Any, list[_Arguments]] = {module: [] for module in submodules.values()}

    def note(module: Any, args: Any, kwargs: Any) -> None:
        under_way[module].append(_Arguments(module, args, kwargs))

    with contextlib.ExitStack() as hooks:
        for module in under_way:
            hooks.enter_context(module.register_forward_pre_hook(note, with_kwargs=True))
        yield under_way


def _with_swaps(item: Any, swaps: Mapping[str, Any], path: str = "") -> Any:
    """A layer's output with other tensors in it, as far as its containers can be made anew."""
    if convert.is_tensor(item):
        return swaps.get(path, item)
    prefix = f"{path}." if path else ""
    if not any(key.startswith(prefix) for key in swaps):
        return item

    def swapped(key: Any, child: Any) -> Any:
        return _with_swaps(child, swaps, f"{prefix}{key}")

    with contextlib.suppress(TypeError):
        if isinstance(item, list | tuple):
            return getattr(item, "_make", type(item))([swapped(*pair) for pair in enumerate(item)])
        other = copy.copy(item)
        is_record = is_dataclass(item) and not isinstance(item, Mapping)
        put = partial(object.__setattr__, other) if is_record else partial(operator.setitem, other)
        for key, child in fields_of(item).items():
            put(key, swapped(key, child))
        return other
    return item
