"""What rounding does to a torch computation, found while it runs once in float64.

Each tensor gets a twin. An operation is made on the tensors, which decides all that the program does, and again on
their twins, each moved by a random relative error of one roundoff as it is read. A twin's distance from its tensor
is then as large as the error of the same code in a narrow dtype, short of the result's own last rounding.

Twins belong to storages, so views and writes in place need no bookkeeping. A tensor without one is its own twin.
"""

import contextlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

SINGLE = 2.0**-24  # float32's roundoff
# Adding n terms one by one is off by about 0.3 * sqrt(n) roundoffs of their norm, and as much of their sum.
PER_ROOT_OF_TERMS = 0.5
# The costly operations, each with the position of the operand whose last axis is summed over.
PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "addmm": 1, "baddbmm": 1, "addmv": 1, "convolution": 0}
# These only pick values or move them, and so round nothing.
MOVES = frozenset(
    "clone cat stack copy_ index index_select index_put index_put_ index_copy_ gather embedding repeat roll flip "  # noqa: SIM905
    "constant_pad_nd where masked_fill masked_fill_ tril triu slice_scatter select_scatter "
    "neg abs relu relu_ amax amin max min maximum minimum max_pool2d_with_indices".split()
)
UNMARKED_VIEWS = frozenset({"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"})
STRIDES = (61, 127, 251, 509, 1021)  # through the table of draws: neighbours along any axis get unrelated ones


@lru_cache(maxsize=4)
def _draws(count: int, device: Any) -> Any:
    return torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, count)).to(device)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """For our own arithmetic during a call, which needs neither twins nor the guard's poison."""
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
        yield


def _is_plain(item: Any) -> bool:
    return type(item) in (torch.Tensor, torch.nn.Parameter) and item.layout == torch.strided and not item.is_nested


def is_inexact(item: Any) -> bool:
    """A dense tensor of floating or complex numbers."""
    return _is_plain(item) and (item.is_floating_point() or item.is_complex()) and item.numel() > 0 and not item.is_meta


def _holds_whole_numbers(tensor: Any) -> bool:
    """Masks and positions are exact. With an error in it, `(1 - mask) * -1e9` would drown every score."""
    if tensor.is_complex():
        return False
    last = tensor[(-1,) * tensor.ndim].item()
    return last == np.round(last) and torch.equal(tensor, tensor.round())


def _like(tensor: Any, other: Any) -> Any:
    """The same elements of another storage."""
    return other.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _whole_storage(tensor: Any) -> Any:
    return tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)


def _terms(name: str, args: Sequence[Any], result: Any) -> int:
    """About how many terms each element of the result adds up."""
    if name == "convolution":
        return int(args[1][0].numel())
    operand = args[PRODUCTS.get(name, 0)]
    if not isinstance(operand, torch.Tensor) or not operand.ndim or "batch_norm" in name:
        return 1
    return int(operand.shape[-1] if name in PRODUCTS else max(operand.shape[-1], operand.numel() // result.numel()))


@dataclass
class _Twin:
    values: Any = None  # a tensor with a storage like the original's
    compute: Callable[[], Any] | None = None  # a product's is made only if it is asked for
    summing: float = 0.0
    # Made of buffers and constants alone, as a rotary embedding's angles are. Such tables are built in float32.
    is_table: bool = False

    def resolved(self) -> Any:
        if self.compute:
            self.values, self.compute = self.compute(), None
        return self.values


class Noise(TorchDispatchMode):
    supports_higher_order_operators = True  # such as `torch.cond`, whose results then have no twins

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, in seconds. `following` turns it off

    def __init__(self, buffers: Iterable[Any], seed: int, roundoff: float = SINGLE) -> None:
        super().__init__()
        self.roundoff = roundoff  # of the operations that come next
        self._generator = np.random.default_rng(seed)
        self._twins = WeakIdKeyDictionary()
        self._as_tables(buffers)

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if "torch._dynamo" in sys.modules:  # compiled code would hide its operations
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            # A port may round attention's scores, which a fused kernel never shows.
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.enter_context(self)
            yield

    def twin(self, tensor: Any) -> Any:
        """Call it outside the mode."""
        found = self._twins.get(tensor.untyped_storage()) if tensor.element_size() >= 4 else None
        values = found.resolved() if found else None
        if values is None or values.dtype != tensor.dtype:
            return tensor
        fits = values.untyped_storage().nbytes() == tensor.untyped_storage().nbytes()
        return _like(tensor, values) if fits else tensor

    def summing_in(self, tensor: Any) -> float:
        """The relative error of the accumulator of the product that made it, which is known without its twin."""
        found = self._twins.get(tensor.untyped_storage())
        return found.summing if found else 0.0

    def has_computed(self, tensor: Any) -> bool:
        """Whether the call made it, from more than buffers and constants."""
        return tensor.untyped_storage() in self._twins and not self._is_table(tensor)

    def forget(self, tensor: Any) -> None:
        """It is its own twin again. The rest of its storage keeps its noise."""
        if tensor.nbytes == tensor.untyped_storage().nbytes() or 0 in tensor.stride():
            self._twins.pop(tensor.untyped_storage(), None)
        elif tensor.untyped_storage() in self._twins:
            self._set(tensor, tensor, is_table=False)

    def _as_tables(self, items: Iterable[Any]) -> None:
        for item in items:
            if _is_plain(item):
                self._twins[item.untyped_storage()] = _Twin(is_table=True)

    def _is_table(self, tensor: Any) -> bool:
        found = self._twins.get(tensor.untyped_storage())
        return bool(found and found.is_table)

    def _factors(self, like: Any, size: float) -> Any:
        """1 plus a random error of up to `size`. Overlapping rows of one table cost far less than a draw each."""
        strides = [min(STRIDES[axis % len(STRIDES)], math.prod(like.shape[axis + 1 :])) for axis in range(like.ndim)]
        span = 1 + sum((length - 1) * stride for length, stride in zip(like.shape, strides, strict=True))
        start = int(self._generator.integers(1 << 16))
        draws = _draws(1 << (span + (1 << 16)).bit_length(), like.device)[start : start + span]
        return (1 + size * draws).to(like.real.dtype).as_strided(like.shape, strides)

    def _read(self, tensor: Any, roundoff: float) -> Any:
        """Its twin, rounded: always a new tensor."""
        twin, dtype = self.twin(tensor), tensor.real.dtype
        if dtype not in (torch.float32, torch.float64):  # the code has rounded it already
            return tensor.clone()
        if not roundoff or _holds_whole_numbers(twin):
            return twin.clone()
        # Where the code itself asks for float32, a port has that too.
        return twin * self._factors(twin, roundoff if dtype == torch.float64 else min(roundoff, 4 * SINGLE))

    def _table_roundoff(self) -> float:
        return min(self.roundoff, 4 * SINGLE)

    def _summing(self, name: str, operation: Any, args: Sequence[Any], result: Any) -> float:
        """The relative error of the operation's float32 accumulator, where that is not lost beside the roundoff."""
        if name in MOVES or torch.Tag.pointwise in operation.tags:
            return 0.0
        error = PER_ROOT_OF_TERMS * math.sqrt(_terms(name, args, result)) * min(self.roundoff, SINGLE)
        return error if error > self.roundoff else 0.0

    def _set(self, tensor: Any, values: Any, is_table: bool) -> None:
        """For a tensor that was written, or is new."""
        if not is_inexact(tensor) or values.shape != tensor.shape:
            return
        twin = self.twin(whole := _whole_storage(tensor))
        if tensor.numel() == whole.numel() and values.stride() == tensor.stride() and not values.storage_offset():
            twin = values
        else:
            twin = twin.clone() if twin is whole else twin
            _like(tensor, twin).copy_(values)
        self._twins[tensor.untyped_storage()] = _Twin(twin, is_table=is_table)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not hasattr(operation, "overloadpacket"):
            return operation(*args, **kwargs)
        name = operation.overloadpacket.__name__
        if torch.is_inference_mode_enabled():  # `linear` and `matmul` then arrive whole
            with self:
                if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        if operation.is_view or name in UNMARKED_VIEWS or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        operands = [item for item in tree_leaves((args, kwargs)) if is_inexact(item)]
        is_random = torch.Tag.nondeterministic_seeded in operation.tags
        if not operands or is_random or name.endswith("_like") or name.startswith("new_"):
            result = operation(*args, **kwargs)
            self._as_tables(tree_leaves(result))
            return result
        is_table = all(map(self._is_table, operands))
        roundoff = 0.0 if name in MOVES else self._table_roundoff() if is_table else self.roundoff
        if operation._schema.is_mutable:
            return self._in_place(operation, args, kwargs, roundoff, is_table)
        result = operation(*args, **kwargs)
        if any(map(is_inexact, tree_leaves(result))):
            self._follow(operation, args, kwargs, result, roundoff, is_table)
        return result

    def _in_place(self, operation: Any, args: Any, kwargs: Mapping[str, Any], roundoff: float, is_table: bool) -> Any:
        twins = tree_map(lambda item: self._read(item, roundoff) if is_inexact(item) else item, (args, kwargs))
        declared = operation._schema.arguments
        written = [item.name for item in declared if item.alias_info and item.alias_info.is_write]

        def targets(given: Any, keywords: Mapping[str, Any]) -> list[Any]:
            by_name = {item.name: value for item, value in zip(declared, given, strict=False)} | dict(keywords)
            return list(tree_leaves([by_name.get(name) for name in written]))

        result = operation(*args, **kwargs)
        if all(map(is_inexact, targets(args, kwargs))):  # whole numbers have no twin, and must not be written twice
            with contextlib.suppress(RuntimeError):
                operation(*twins[0], **twins[1])
                for tensor, values in zip(targets(args, kwargs), targets(*twins), strict=True):
                    self._set(tensor, values, is_table)
        return result

    def _follow(
        self, operation: Any, args: Any, kwargs: Mapping[str, Any], result: Any, roundoff: float, is_table: bool
    ) -> None:
        name, results = operation.overloadpacket.__name__, tree_leaves(result)
        first = next(filter(is_inexact, results))
        summing = self._summing(name, operation, args, first)
        is_product = name in PRODUCTS

        def read(item: Any) -> Any:
            if not is_inexact(item):
                return item
            if not is_product:
                return self._read(item, roundoff) if roundoff else self.twin(item)
            # An error in one factor does what an error in the other would, and weights are large.
            is_moved = item is args[PRODUCTS[name]] or item.ndim == 1 or item.untyped_storage() in self._twins
            return self._read(item, max(roundoff, summing)) if is_moved else item

        twins = tree_map(read, (args, kwargs))
        if is_product and first.is_contiguous():
            compute = partial(self._product, operation, twins, summing)
            self._twins[first.untyped_storage()] = _Twin(compute=compute, summing=summing, is_table=is_table)
            return
        try:
            others = tree_leaves(self._on_twins(name, operation, twins, args, result))
        except RuntimeError:  # a matrix that is no longer quite symmetric, say
            return
        for tensor, values in zip(results, others, strict=True):
            if is_inexact(tensor):
                self._set(tensor, values * self._factors(values, summing) if summing else values, is_table)

    def _on_twins(self, name: str, operation: Any, twins: Any, args: Any, result: Any) -> Any:
        values = operation(*twins[0], **twins[1])
        if name == "gelu":  # written out, it is x/2 * (1 + erf), and that sum cancels until erf rounds to -1
            (x,) = twins[0]
            return values + (x / 2).masked_fill(x < -6, 0) * (self._factors(x, self.roundoff / 2) - 1)
        return values

    def _product(self, operation: Any, twins: Any, summing: float) -> Any:
        values = operation(*twins[0], **twins[1]).contiguous()
        return values.mul_(self._factors(values, summing)) if summing else values
