"""Poison for the memory that `torch.empty`, `np.empty` and their kin hand out during a call."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from verifier.arrays import dtypes, tensors
from verifier.live.poison import poison

TORCH_FUNCTIONS = ("empty", "empty_like", "empty_strided", "empty_permuted")
TORCH_METHODS = ("new_empty", "new_empty_strided")
Namespace = dict[str, Any]


def _poison_tensor(tensor: Any, call: int) -> None:
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in dtypes.NAMES or tensor.is_meta or str(tensor.layout) != "torch.strided" or not tensor.numel():
        return
    raw = tensor.detach()
    raw = tensors.import_torch().view_as_real(raw) if raw.is_complex() else raw
    pattern = poison(dtypes.real_part(name), call)
    raw.view(tensors.same_width_integer(len(pattern))).fill_(int(pattern.view(f"i{len(pattern)}")[0]))


def _poison_array(array: np.ndarray, call: int) -> None:
    if array.dtype.name in dtypes.NAMES and array.dtype.isnative:
        array[...] = poison(array.dtype.name, call).view(array.dtype)[0]


@contextlib.contextmanager
def _replaced(
    owner: Any, names: tuple[str, ...], spoil: Callable[[Any], None], namespaces: list[Namespace]
) -> Iterator[None]:
    """Wrap functions where they live, and where the user's modules have imported them by name."""

    def wrapped(allocate: Any) -> Any:
        def allocate_poisoned(*args: Any, **kwargs: Any) -> Any:
            spoil(fresh := allocate(*args, **kwargs))
            return fresh

        return allocate_poisoned

    originals = {name: getattr(owner, name) for name in names}
    aliases = [
        (space, key, item)
        for space in namespaces
        for key, item in space.items()
        if any(item is o for o in originals.values())
    ]
    with contextlib.ExitStack() as undo:
        for name, original in originals.items():
            undo.callback(*((setattr, owner, name, original) if name in vars(owner) else (delattr, owner, name)))
            setattr(owner, name, wrapped(original))
        for space, key, original in aliases:
            undo.callback(space.__setitem__, key, original)
            space[key] = wrapped(original)
        yield


def _torch_mode(call: int, namespaces: list[Namespace]) -> Any:
    """A function mode, not a dispatch mode: under one of those, torch.compile would quietly run eager code."""
    torch = tensors.import_torch()

    def spoil(tensor: Any) -> None:
        _poison_tensor(tensor, call)

    class Poisoning(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if torch.compiler.is_compiling():
                return function(*args, **(kwargs or {}))
            name = getattr(function, "__name__", "")
            # A mode is off while it handles a call, and these go on to run the user's code.
            if name in ("grad", "backward", "apply") or type(function).__name__.startswith("OpOverload"):
                with (
                    _replaced(torch, TORCH_FUNCTIONS, spoil, namespaces),
                    _replaced(torch.Tensor, TORCH_METHODS, spoil, []),
                ):
                    return function(*args, **(kwargs or {}))
            result = function(*args, **(kwargs or {}))
            if name in TORCH_FUNCTIONS or name in TORCH_METHODS:
                spoil(result)
            return result

    return Poisoning()


@contextlib.contextmanager
def poisoned_allocations(call: int, namespaces: list[Namespace]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if "torch" in sys.modules:
            stack.enter_context(_torch_mode(call, namespaces))
        if "numba" not in sys.modules:  # it recognises NumPy's functions by identity
            stack.enter_context(
                _replaced(np, ("empty", "empty_like"), lambda array: _poison_array(array, call), namespaces)
            )
        yield
