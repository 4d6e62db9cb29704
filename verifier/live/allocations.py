"""Poison for the memory that `torch.empty`, `np.empty` and their kin hand out during a call."""

import contextlib
import copyreg
import ctypes
import functools
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from verifier.arrays import dtypes, tensors
from verifier.live import poison

M_PERTURB, ALL_ONES = -6, 0x100  # glibc fills with the complement of the low byte, and 0 turns that off
NUMPY_FUNCTIONS = ("empty", "empty_like")
TORCH_FUNCTIONS = ("empty", "empty_like", "empty_strided", "empty_permuted")
TORCH_METHODS = ("new_empty", "new_empty_strided")
RUN_USER_CODE = ("grad", "backward", "apply")
Namespace = dict[str, Any]

_calls: list[int] = []  # the number of the guarded call under way, if any


def _poison_tensor(tensor: Any, call: int) -> None:
    torch, name = tensors.import_torch(), str(tensor.dtype).removeprefix("torch.")
    if torch.jit.is_tracing():  # the poison would become part of the traced program
        return
    if name not in dtypes.NAMES or tensor.is_meta or tensor.layout != torch.strided or not tensor.numel():
        return
    raw = torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()
    raw.view(tensors.same_width_integer(raw.element_size())).fill_(poison.as_integer(name, call))


def _poison_array(array: np.ndarray, call: int) -> None:
    if array.dtype.name in dtypes.NAMES and array.dtype.isnative:
        for part in (array.real, array.imag) if array.dtype.kind == "c" else (array,):
            np.asarray(part).view(f"i{part.itemsize}")[...] = poison.as_integer(array.dtype.name, call)


@functools.cache
def _poisoning(allocate: Callable[..., Any]) -> Callable[..., Any]:
    """There is one wrapper for each function, and it is harmless between calls, since the user's code may keep it."""

    @functools.wraps(allocate)
    def allocate_poisoned(*args: Any, **kwargs: Any) -> Any:
        fresh = allocate(*args, **kwargs)
        if _calls and isinstance(fresh, np.ndarray):
            _poison_array(fresh, _calls[-1])
        elif _calls and hasattr(fresh, "is_meta"):
            _poison_tensor(fresh, _calls[-1])
        return fresh

    return allocate_poisoned


@contextlib.contextmanager
def _replaced(owner: Any, names: tuple[str, ...], namespaces: list[Namespace]) -> Iterator[None]:
    """Wrap functions where they live, and where the user's modules have imported them by name."""
    originals = {name: getattr(owner, name) for name in names}
    wanted = set(map(id, originals.values()))
    aliases = [(space, key, item) for space in namespaces for key, item in space.items() if id(item) in wanted]
    with contextlib.ExitStack() as undo:
        for name, original in originals.items():
            if name in vars(owner):
                undo.callback(setattr, owner, name, original)
            else:
                undo.callback(delattr, owner, name)
            setattr(owner, name, _poisoning(original))
        for space, key, original in aliases:
            undo.callback(space.__setitem__, key, original)
            space[key] = _poisoning(original)
        yield


@contextlib.contextmanager
def _still_picklable() -> Iterator[None]:
    """Pickle stores a function as its name, and refuses the original once that name leads to a wrapper."""
    originals = [getattr(np, name) for name in NUMPY_FUNCTIONS]

    def reduce(function: Any) -> Any:
        if any(function is original for original in originals):
            return pkgutil.resolve_name, (f"numpy:{function.__name__}",)
        return function.__reduce__()

    table: dict[type, Any] = copyreg.dispatch_table
    added = set(map(type, originals)) - table.keys()
    table.update(dict.fromkeys(added, reduce))
    try:
        yield
    finally:
        for kind in added:
            del table[kind]


def _torch_mode(call: int, namespaces: list[Namespace]) -> Any:
    """A function mode, not a dispatch mode: under one of those, torch.compile would quietly run eager code."""
    torch = tensors.import_torch()

    class Poisoning(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if torch.compiler.is_compiling():
                return function(*args, **(kwargs or {}))
            name = getattr(function, "__name__", "")
            # A mode is off while it handles a call, and these go on to run the user's code.
            if name in RUN_USER_CODE or type(function).__name__.startswith("OpOverload"):
                with _replaced(torch, TORCH_FUNCTIONS, namespaces), _replaced(torch.Tensor, TORCH_METHODS, []):
                    return function(*args, **(kwargs or {}))
            result = function(*args, **(kwargs or {}))
            if name in TORCH_FUNCTIONS or name in TORCH_METHODS:
                _poison_tensor(result, call)
            return result

    return Poisoning()


@functools.cache
def _mallopt() -> Callable[[int, int], object]:
    return getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)


@contextlib.contextmanager
def _poisoning_malloc() -> Iterator[None]:
    """For what no wrapper sees, as in compiled code. glibc fills each new block with ones, which make a NaN."""
    _mallopt()(M_PERTURB, ALL_ONES)
    try:
        yield
    finally:
        _mallopt()(M_PERTURB, ALL_ONES if _calls[1:] else 0)


@contextlib.contextmanager
def poisoned_allocations(call: int, namespaces: list[Namespace]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        _calls.append(call)
        stack.callback(_calls.pop)
        stack.enter_context(_poisoning_malloc())
        if "torch" in sys.modules:
            stack.enter_context(_torch_mode(call, namespaces))
        if "numba" not in sys.modules:  # it recognises NumPy's functions by identity
            stack.enter_context(_still_picklable())
            stack.enter_context(_replaced(np, NUMPY_FUNCTIONS, namespaces))
        yield
