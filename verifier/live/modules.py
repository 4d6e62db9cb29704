"""A torch module under test: its parameters, its buffers and its layers."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from verifier.arrays import convert, globs, tensors
from verifier.live.arguments import upcast_dtype
from verifier.model.errors import VerifierError
from verifier.model.wording import listing

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Conversion:
    """What a side asks of its module's parameters and buffers."""

    upcast: str | None = None
    device: str = "cpu"  # on the host, a module stays where its factory put it
    weights: Mapping[str, Any] | None = None  # another module's, by name
    is_lent: bool = False  # by the caller of `verifier.check`, whose reference may read the same parameters

    def of(self, tensor: Any, replacement: Any | None) -> Any:
        """The tensor itself, where nothing is asked of it."""
        torch, dtype = tensors.import_torch(), tensor.dtype
        is_floating = dtype.is_floating_point or dtype.is_complex
        if is_floating and self.upcast:
            dtype = getattr(torch, upcast_dtype(tensors.dtype_name(tensor), self.upcast))
        device = tensor.device if self.device == "cpu" else self.device
        if replacement is not None:
            tensor = torch.empty_like(tensor, dtype=dtype, device=device).copy_(replacement)
        return tensor.to(device, dtype)


def fields_of(item: Any) -> Any:
    is_record = is_dataclass(item) and not isinstance(item, Mapping | type)
    return {part.name: getattr(item, part.name) for part in fields(item)} if is_record else item


def tensors_in(output: Any) -> dict[str, "Tensor"]:
    """A layer's tensors, by their positions or keys in what it gave. A lone tensor's key is empty."""
    return {key: leaf for key, leaf in convert.leaves(fields_of(output)) if convert.is_tensor(leaf)}


@dataclass
class Layers:
    """What the submodules that `layers` names gave, in the order that they ran."""

    outputs: dict[str, "Tensor"] = field(default_factory=dict)
    runs: Counter[str] = field(default_factory=Counter)
    silent: dict[str, str] = field(default_factory=dict)  # those that were named and gave nothing, each with a sentence

    @contextlib.contextmanager
    def watching(self, submodules: Mapping[str, Any]) -> Iterator[None]:
        """Around one call of the model."""
        self._watched = submodules
        with contextlib.ExitStack() as hooks:
            for name, module in submodules.items():
                hooks.enter_context(module.register_forward_hook(partial(self.record, name)))
            yield

    def entry_names(self, name: str, keys: Collection[str]) -> dict[str, str]:
        """For the tensors of a layer's next run. Attention's `(tensor, None)` goes by the layer's name."""
        self.runs[name] += bool(keys)
        run = name if self.runs[name] == 1 else f"{name}#{self.runs[name]}"
        if len(keys) == 1:
            return dict.fromkeys(keys, run)
        # The first tensor that `blocks` gives is not the layer `blocks.0`.
        joint = ":" if any(f"{run}.{key}" in self._watched for key in keys) else "."
        return {key: f"{run}{joint}{key}" for key in keys}

    def record(self, name: str, module: Any, arguments: Any, output: Any) -> Any:
        """A forward hook. It copies, since a later layer may work in place."""
        found = tensors_in(output)
        for key, entry in self.entry_names(name, found).items():
            self.outputs[entry] = found[key].detach().clone()

    def finished(self, entries: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
        """Sees the layers and the call's own result, by name, and gives what is to stand for them."""
        return entries


def _computes_nothing(module: Any) -> bool:
    """A list only holds others, and a model may loop over a Sequential too. Attention keeps a Dropout for its rate."""
    nn, forward = tensors.import_torch().nn, type(module).forward
    is_holder = forward in (nn.Module.forward, nn.Sequential.forward, nn.Identity.forward)
    return is_holder or (forward is nn.Dropout.forward and not module.training)


def _ran_inside(name: str, watched: Mapping[str, Any], layers: Layers) -> bool:
    """torch's attention never calls its last projection: it takes the weights, and the product is its own output."""
    parent, _, child = name.rpartition(".")
    is_attention = isinstance(watched.get(parent), tensors.import_torch().nn.MultiheadAttention)
    return is_attention and child == "out_proj" and layers.runs[parent] > 0


def _restore(parameter: Any, data: Any, values: Any) -> None:
    """In place, since a fused kernel or an optimizer may hold its address."""
    with tensors.import_torch().inference_mode(data.is_inference()):
        parameter.data = data.copy_(values)


class Model:
    def __init__(self, module: Any) -> None:
        self.module = getattr(module, "_orig_mod", module)  # torch.compile's wrapper would prefix every name
        self.resting: list[tuple[Any, str, Any, Any]] = []  # each buffer's owner, name, working copy and values
        self._new_layers: Callable[[], Layers] = Layers

    @classmethod
    def behind(cls, target: Any) -> "Model | None":
        """For a module, or one of its methods."""
        module, torch = getattr(target, "__self__", target), sys.modules.get("torch")
        return cls(module) if torch and isinstance(module, torch.nn.Module) else None

    def parameters(self) -> dict[str, "Tensor"]:
        return {name: parameter for name, parameter in self.module.named_parameters() if parameter.requires_grad}

    def weights(self) -> dict[str, "Tensor"]:
        """As a checkpoint has them, so without the buffers that the code computes for itself."""
        return {name: item for name, item in self.module.state_dict(keep_vars=True).items() if convert.is_tensor(item)}

    def _replacements(self, weights: Mapping[str, Any]) -> dict[int, Any]:
        own = self.weights()
        alone = {"here": [n for n in own if n not in weights], "in expected": [n for n in weights if n not in own]}
        if problems := [f"only {side}: {listing(names, 5)}" for side, names in alone.items() if names]:
            raise VerifierError(
                f"`weights: expected` needs the same names on both sides, and these are {'; '.join(problems)}.",
                hint="Name them alike, or load them in the factory.",
            )
        for name, tensor in own.items():
            if tensor.shape != weights[name].shape:
                shapes = f"{list(tensor.shape)} here and {list(weights[name].shape)} in expected"
                raise VerifierError(f"`weights: expected` cannot load `{name}`, which is {shapes}.")
        return {id(tensor): weights[name].detach() for name, tensor in own.items()}

    @contextlib.contextmanager
    def converted(self, conversion: Conversion) -> Iterator[None]:
        """All is put back afterwards: the module may be the caller's own, or one that its factory keeps."""
        replacements = {} if conversion.weights is None else self._replacements(conversion.weights)
        is_lazy = tensors.import_torch().nn.parameter.is_lazy
        with contextlib.ExitStack() as undo:
            undo.callback(setattr, self, "resting", self.resting)  # those of a conversion around this one
            self.resting = []
            for parameter in self.module.parameters():
                if is_lazy(parameter):
                    continue
                data = parameter.data
                if (changed := conversion.of(data, replacements.get(id(parameter)))) is not data:
                    undo.callback(setattr, parameter, "data", data)
                    parameter.data = changed
                elif conversion.is_lent:
                    undo.callback(_restore, parameter, data, data.clone())
            for owner in self.module.modules():
                for name, buffer in list(owner.named_buffers(recurse=False)):
                    if not is_lazy(buffer):
                        values = conversion.of(buffer.detach(), replacements.get(id(buffer)))
                        undo.callback(setattr, owner, name, buffer)
                        self.resting.append((owner, name, values.clone(), values))
            yield

    def reset(self) -> None:
        """Each call starts from the same buffers, such as a batch norm's running statistics."""
        for owner, name, working, values in self.resting:
            setattr(owner, name, working.copy_(values) if working.shape == values.shape else values.clone())

    @contextlib.contextmanager
    def recorded_by(self, layers: Layers) -> Iterator[None]:
        """For one call, whose layers go to this record."""
        self._new_layers = lambda: layers
        try:
            yield
        finally:
            self._new_layers = Layers

    @contextlib.contextmanager
    def capturing(self, patterns: Sequence[str]) -> Iterator[Layers]:
        layers, submodules = self._new_layers(), {name: item for name, item in self.module.named_modules() if name}
        matches = {glob: [name for name in submodules if globs.matches(name, glob)] for glob in patterns}
        for glob, names in matches.items():
            if not names:
                raise VerifierError(
                    f"the `layers` glob `{glob}` matches no submodule. There are: {listing(submodules, 30) or 'none'}."
                )
        wanted = {name: submodules[name] for names in matches.values() for name in names}
        with layers.watching(wanted):
            yield layers
        for glob, names in matches.items():
            if not any(layers.runs[name] for name in names):
                raise VerifierError(f"the `layers` glob `{glob}` matches {listing(names, 5)}, and none gave a tensor.")
        for name, module in wanted.items():
            if not layers.runs[name] and not _computes_nothing(module) and not _ran_inside(name, wanted, layers):
                advice = f"Narrow `layers`, or put `!{name}` in `keys`."
                layers.silent[name] = f"the layer `{name}` never ran, or gave no tensor. {advice}"
