"""Settings of the whole process that change its numbers, and that no Python namespace holds."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

FENV_BYTES = 64  # more than C's fenv_t takes on x86-64 or ARM
# Below `torch.backends`. An older one comes before the newer that it also sets.
TORCH_BACKEND_FLAGS = (
    "cudnn.allow_tf32",
    "fp32_precision",
    "cuda.matmul.fp32_precision",
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "mkldnn.matmul.fp32_precision",
    "mkldnn.conv.fp32_precision",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_accumulation",
)
ATTENTION_BACKENDS = ("flash", "mem_efficient", "math", "cudnn")


@dataclass
class Switch:
    read: Callable[[], Any]
    assign: Callable[[Any], Any]
    holds_code: bool = False

    def has(self, value: object) -> bool:
        return self.value() == value

    def value(self) -> Any:
        try:
            return self.read()
        except (AttributeError, RuntimeError):  # this torch lacks the switch, or its old and new forms disagree
            return None


def _refill(table: Any, items: dict[Any, Any]) -> None:
    for name in table.keys() - items.keys():
        del table[name]
    table.update(items)


def _table(table: Any, holds_code: bool = False) -> Switch:
    return Switch(partial(dict, table), partial(_refill, table), holds_code)


def _stack(read: Callable[[], list[Any]], pop: Callable[[], Any], push: Callable[[Any], Any]) -> Switch:
    def assign(modes: list[Any]) -> None:
        for _ in read():
            pop()
        for mode in modes:
            push(mode)

    return Switch(read, assign, holds_code=True)


def _torch_hooks(torch: Any) -> Iterator[Switch]:
    """Hooks on every module, and modes that were entered and never left, such as the default device."""
    of_modules = vars(torch.nn.modules.module)
    yield from (
        _table(held, holds_code=True)
        for name, held in of_modules.items()
        if name.startswith("_global_") and isinstance(held, dict)
    )
    functions, dispatch = torch.overrides, torch.utils._python_dispatch
    yield _stack(functions._get_current_function_mode_stack, functions._pop_mode, functions._push_mode)
    yield _stack(dispatch._get_current_dispatch_mode_stack, dispatch._pop_mode, dispatch._push_mode)


def torch_switches() -> Iterator[Switch]:
    if (torch := sys.modules.get("torch")) is None:
        return
    yield Switch(torch.get_default_dtype, torch.set_default_dtype)
    yield Switch(torch.get_num_threads, torch.set_num_threads)  # which decides the order of sums
    yield Switch(torch.is_grad_enabled, torch.set_grad_enabled)
    yield Switch(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision)
    for device in ("cpu", "cuda"):
        yield Switch(partial(torch.is_autocast_enabled, device), partial(torch.set_autocast_enabled, device))
        yield Switch(partial(torch.get_autocast_dtype, device), partial(torch.set_autocast_dtype, device))
    for backend in ATTENTION_BACKENDS:
        names = f"{backend}_sdp_enabled", f"enable_{backend}_sdp"
        yield Switch(*(getattr(torch.backends.cuda, name) for name in names))
    yield from _torch_hooks(torch)
    for flag in TORCH_BACKEND_FLAGS:
        owner, _, name = f"backends.{flag}".rpartition(".")
        yield Switch(partial(attrgetter(f"backends.{flag}"), torch), partial(setattr, attrgetter(owner)(torch), name))


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _floating_point_environment() -> bytes:
    """The rounding mode, and the flushing of subnormals that loading a library built with -ffast-math can turn on."""
    state = ctypes.create_string_buffer(FENV_BYTES)
    _c_library().fegetenv(state)
    return state.raw


def host_switches() -> Iterator[Switch]:
    yield _table(os.environ)
    yield Switch(_floating_point_environment, lambda state: _c_library().fesetenv(state))
    yield Switch(np.geterr, lambda handling: np.seterr(**handling))
