"""For the preset `rounding`, with a torch reference: how far the rounding of its intermediate values moves its result.

Changed inputs do not show that. A deep model rounds a hundred times on the way, a backward pass starts from a rounded
log-sum-exp, and a norm over one value ignores its input altogether.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from verifier.live.noise import Noise, is_inexact, unobserved

STEP = 2.0**-20  # in place of a roundoff: small enough to be linear, and large enough to show through `.float()`
# A careless reference, such as E[x²] - E[x]², must not excuse a kernel. So a difference that cancels throughout its
# tensor magnifies noise only this much, unless its terms cancel entirely and are all there is.
MOST_MAGNIFIED, ENTIRELY = 4, 2.0**30
DIFFERENCES = ("add", "sub", "rsub")
# A tie that breaks is no sensitivity.
JUMPS = ("round", "floor", "ceil", "trunc", "frac", "sign", "sgn", "floor_divide", "remainder", "fmod", "heaviside")
NORMS = ("native_layer_norm", "native_group_norm")
SINGLE_IN_HALF = 2.0**-13  # float32's roundoff, in those of float16


def _is_in_backward_pass() -> bool:
    """There the chain rule sets the terms, and any kernel has them. In a norm over two values they all but cancel."""
    return torch._C._current_graph_task_id() != -1


class _Intermediates(Noise):
    def _table_roundoff(self) -> float:
        return STEP / 64  # enough for a float32 port, which is allowed 260 roundoffs, and little to a narrower one

    def _summing(self, *_: Any) -> float:
        return 0.0  # the rule has a term for that

    def _on_twins(self, name: str, operation: Any, twins: Any, args: Any, result: Any) -> Any:
        if name in JUMPS or twins[1].get("rounding_mode"):
            return result.clone()
        values = operation(*twins[0], **twins[1])
        if name in DIFFERENCES and is_inexact(args[0]) and not _is_in_backward_pass():
            cancelled = (args[0].abs().mean() / result.abs().mean()).item()
            return result.lerp(values, MOST_MAGNIFIED / cancelled) if MOST_MAGNIFIED < cancelled < ENTIRELY else values
        if name == "_log_softmax":  # its sum is rounded, which shows where a logarithm is nearly zero
            return values + (self._factors(values, STEP) - 1)
        return self._with_rounded_mean(*values) if name in NORMS else values

    def _with_rounded_mean(self, normalised: Any, mean: Any, scale: Any) -> tuple[Any, Any, Any]:
        """Kernels compute x * scale - mean * scale in float32, which leaves something even where x is the mean.

        An unfused one also stores the mean. Two values become 1 and -1 whatever they are, so no input shows that.
        """
        count = normalised.numel() // mean.numel()
        terms = (mean * scale).reshape(-1, 1).expand(-1, count).reshape(normalised.shape)
        error = self._factors(normalised, STEP if count == 2 else 4 * STEP * SINGLE_IN_HALF) - 1
        return normalised + terms * error, mean, scale


class _GivingTwins(torch.overrides.TorchFunctionMode):
    """What leaves torch is the twin."""

    def __init__(self, noise: Noise) -> None:
        super().__init__()
        self.noise = noise

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not torch.Tensor.numpy or not is_inexact(args[0]):
            return function(*args, **(kwargs or {}))
        with unobserved():
            return function(self.noise.twin(args[0]).detach(), **(kwargs or {}))


@contextlib.contextmanager
def moved(buffers: Iterable[torch.Tensor], draw: int) -> Iterator[None]:
    """Results that are read inside this are those of a computation whose every value was off by up to `STEP`."""
    noise = _Intermediates(buffers, draw, STEP)
    with noise.following(), _GivingTwins(noise):
        yield
