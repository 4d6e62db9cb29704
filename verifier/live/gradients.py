"""`gradients`: the gradients of inputs and parameters, under seeded upstream gradients that both sides share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from verifier.arrays import convert, globs, tensors
from verifier.devices.device import Device
from verifier.live.layouts import MemoryLayout, StatedLayout, layout_for
from verifier.model.case import Upstream
from verifier.model.errors import Unavailable, VerifierError, describe_exception
from verifier.model.wording import did_you_mean, listing

if TYPE_CHECKING:
    from torch import Tensor

PARAMETERS = "parameters"
SUFFIX = ".grad"
Perturb = Callable[[np.ndarray], np.ndarray]


def tracked(name: str, tensor: Any) -> Any:
    if not (convert.is_tensor(tensor) and (tensor.is_floating_point() or tensor.is_complex())):
        raise VerifierError(f"`gradients` lists `{name}`, which does not reach this call as a floating-point tensor.")
    return tensor.requires_grad_()


def tracked_through(name: str, tensor: Any) -> Any:
    """Autograd forbids overwriting a leaf. So the call keeps its tensor, which now descends from the one returned."""
    leaf = tracked(name, tensor.clone() if convert.is_tensor(tensor) else tensor)
    tensor.copy_(leaf)
    return leaf


def upstream_values(shape: tuple[int, ...], seed: int, position: int, is_complex: bool = False) -> np.ndarray:
    """Multiples of 1/64 below 4, which bfloat16 holds exactly: sides in different dtypes get the same values."""
    generator = np.random.default_rng([seed, position] if position else seed)

    def drawn() -> np.ndarray:
        return np.asarray(np.clip(np.rint(generator.standard_normal(shape) * 64), -255, 255) / 64)

    return np.asarray(drawn() + 1j * drawn()) if is_complex else drawn()


def _like(output: Any, values: np.ndarray, stated: StatedLayout, on_gpu: bool) -> Any:
    """The values as this output's gradient. NaN lies between and behind them, so that ignored strides show."""
    shape, torch = tuple(output.shape), tensors.import_torch()
    layout = layout_for(stated, MemoryLayout(shape, tuple(output.stride())))
    if layout.span < layout.size:  # an expanded output, whose elements share memory
        layout = MemoryLayout.contiguous(shape)
    # The simulator sees a read past the end, unless a spare element makes it a fair one.
    spare = int(layout.unaligned or (on_gpu and output.is_cuda))
    memory = torch.full((layout.span + spare,), torch.nan, dtype=output.dtype, device=output.device)
    return memory.as_strided(shape, layout.strides, int(layout.unaligned)).copy_(tensors.to_torch(values))


@cache
def _source_of_gradients() -> Any:
    """Autograd's own `grad_outputs` would import sympy, which takes a second in each worker."""
    torch = tensors.import_torch()

    class Source(torch.autograd.Function):  # type: ignore[name-defined]
        @staticmethod
        def forward(context: Any, gradients: list[Any], *outputs: Any) -> Any:
            context.gradients = gradients
            return torch.zeros((), device=outputs[0].device)

        @staticmethod
        def backward(context: Any, _: Any) -> tuple[Any, ...]:
            return None, *context.gradients

    return Source.apply


@dataclass
class ChosenOutputs:
    """Which outputs get an upstream gradient. `actual` settles it, and the other sides follow."""

    positions: dict[str, int] = field(default_factory=dict)  # among actual's outputs, by name after `rename`
    left_out: list[str] = field(default_factory=list)  # those that autograd tracks, and that get none


class BothPasses(NamedTuple):
    outputs: Mapping[str, "Tensor"]  # as they were before the backward pass, which may use their memory
    gradients: Mapping[str, "Tensor"]  # of each leaf


@dataclass
class Backward:
    """One side's backward pass."""

    inputs: Sequence[str]
    of_parameters: bool
    upstream: Upstream
    seed: int
    choice: ChosenOutputs
    leads: bool  # this is `actual`
    device: Device
    perturb: Perturb | None = None
    renames: Mapping[str, str] = field(default_factory=dict)  # this side's `rename`
    stays_real: bool = False  # a golden's gradients were recorded under real upstream values, for complex outputs too
    uses_all: bool = False  # every output that autograd tracks, in place of the first
    left_a_zero: bool = False  # in the last pass

    @property
    def should_use_all(self) -> bool:
        """With `(2 * q, 3 * k)`, the first output alone says nothing of `k`'s gradient."""
        return self.leads and self.upstream.outputs is None and bool(self.choice.left_out) and self.left_a_zero

    def _compared_as(self, name: str) -> str:
        changed = (globs.renamed(name, old, new) for old, new in self.renames.items())
        return next((other for other in changed if other is not None), name)

    def _choose(self, outputs: Mapping[str, "Tensor"]) -> None:
        names = list(outputs)
        trackable = [name for name in names if getattr(outputs[name], "requires_grad", False)]
        for name in self.upstream.outputs or ():
            if name not in names:
                raise VerifierError(
                    f"`gradients` lists the output `{name}`, and there is none.{did_you_mean(name, names)}"
                )
            if name not in trackable:
                raise VerifierError(f"`gradients` lists the output `{name}`, which autograd does not track.")
        first_serves = trackable[:1] == names[:1] and not self.uses_all
        chosen = self.upstream.outputs or (trackable[:1] if first_serves else trackable)
        self.choice.positions = {self._compared_as(name): names.index(name) for name in chosen}
        self.choice.left_out = [name for name in trackable if name not in chosen]

    def _chosen(self, outputs: Mapping[str, "Tensor"]) -> dict[int, Any]:
        """By position in actual. Another side's output is that of the same name, or else at the same position."""
        found, items = {}, list(outputs.values())
        outputs = {self._compared_as(name): item for name, item in outputs.items()}
        for name, position in self.choice.positions.items():
            if name not in outputs and position >= len(items):
                raise VerifierError(
                    f"actual's output `{name}` gets an upstream gradient, and this side has only {listing(outputs)}.",
                    hint="Say which do, as in `gradients: {inputs: [x], outputs: [y]}`.",
                )
            found[position] = outputs[name] if name in outputs else items[position]
        found = {position: item for position, item in found.items() if getattr(item, "requires_grad", False)}
        if not found:
            raise VerifierError("`gradients` needs an output that autograd tracks, and this result is detached.")
        return found

    def _upstream_for(self, chosen: Mapping[int, Any]) -> list[Any]:
        # A reference gets plain arrays: one that also ignored strides would agree with the bug.
        stated = self.upstream.layout if self.leads else "contiguous"
        # A list of axes is for the outputs that have that many, if any has.
        fitting = {position for position, output in chosen.items() if output.ndim == len(stated)}
        gradients = []
        for position, output in chosen.items():
            is_complex = output.is_complex() and not self.stays_real
            values = upstream_values(tuple(output.shape), self.seed, position, is_complex)
            applies = isinstance(stated, str) or position in fitting or not fitting
            values = np.asarray(self.perturb(values)) if self.perturb else values
            gradients.append(_like(output, values, stated if applies else "contiguous", self.device.is_gpu))
        return gradients

    def run(self, outputs: Mapping[str, "Tensor"], leaves: Mapping[str, "Tensor"]) -> BothPasses:
        torch = tensors.import_torch()
        if self.leads:
            self._choose(outputs)
        chosen = self._chosen(outputs)
        before = {name: item.detach().clone() if convert.is_tensor(item) else item for name, item in outputs.items()}
        if self.device.is_gpu or self.device.torch_device != "cpu":
            for output in chosen.values():
                output.register_hook(self.device.late)
        source = _source_of_gradients()(self._upstream_for(chosen), *chosen.values())
        try:
            found = torch.autograd.grad(source, list(leaves.values()), allow_unused=True)
        except (VerifierError, Unavailable):
            raise
        except Exception as error:
            raise VerifierError(f"the backward pass raised {describe_exception(error)}") from error
        gradients = {
            name + SUFFIX: torch.zeros_like(leaf) if gradient is None else gradient.to_dense()
            for (name, leaf), gradient in zip(leaves.items(), found, strict=True)
        }
        if self.leads and self.choice.left_out:
            self.left_a_zero = not all(gradient.any() for gradient in gradients.values())
        return BothPasses(before, gradients)
