"""`gradients`: the inputs' gradients under one seeded upstream gradient."""

from typing import Any

import numpy as np

from verifier.arrays import convert, tensors
from verifier.model.errors import VerifierError, describe_exception


def tracked(name: str, tensor: Any) -> Any:
    if not (convert.is_tensor(tensor) and (tensor.is_floating_point() or tensor.is_complex())):
        raise VerifierError(f"`gradients` lists `{name}`, which does not reach this call as a floating-point tensor.")
    return tensor.requires_grad_()


def upstream(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Multiples of 1/64 below 4, which bfloat16 holds exactly: sides in different dtypes get the same values."""
    return np.asarray(np.clip(np.rint(np.random.default_rng(seed).standard_normal(shape) * 64), -255, 255) / 64)


def with_gradients(result: Any, inputs: dict[str, Any], seed: int, first: str | None) -> tuple[dict[str, Any], str]:
    """The outputs and `<input>.grad` by name, and the name of the output that took the upstream gradient."""
    torch, outputs = tensors.import_torch(), convert.named_leaves(result)
    if len(outputs) == 1:
        outputs = {"output": next(iter(outputs.values()))}
    first = first if first in outputs else next(iter(outputs), "")
    output = outputs.get(str(first))
    if not getattr(output, "requires_grad", False):
        raise VerifierError("`gradients` needs a first output that autograd tracks, and this one is detached.")
    assert output is not None
    weights = tensors.to_torch(upstream(tuple(output.shape), seed)).to(output.device, output.dtype)
    try:
        # Through a scalar: handing `weights` to autograd imports sympy, which takes a second in each worker.
        loss = (output * weights).sum()
        found = torch.autograd.grad(loss.real if loss.is_complex() else loss, list(inputs.values()), allow_unused=True)
    except Exception as error:
        raise VerifierError(f"the backward pass raised {describe_exception(error)}") from None
    for (name, tensor), gradient in zip(inputs.items(), found, strict=True):
        outputs[f"{name}.grad"] = torch.zeros_like(tensor) if gradient is None else gradient
    return outputs, str(first)
