"""Running a kernel in Triton's interpreter, although Triton was imported to compile it."""

import contextlib
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import triton
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from verifier.devices.triton_on_host.launches import CannotInterpret, TritonLaunch

NARROW = {"bf16": "bfloat16", "fp8": "float8"}
SAMPLE_SECONDS = 2  # after which the time for a whole grid is estimated


def _call(function: Any, *args: Any, **kwargs: Any) -> Any:
    """One kernel's call of another. Triton's own version leaves its language patched, which breaks compiling."""
    patches = interpreter._patch_lang(function.fn)
    try:
        return interpreter.InterpretedFunction(function.fn).rewrite()(*args, **kwargs)
    finally:
        patches.restore()


def _as_method(function: Any, instance: Any, owner: Any = None) -> Any:
    """`x.sum()` finds a kernel function on the class of `x`."""
    return partial(function, instance) if isinstance(instance, triton.language.tensor) else function


@contextlib.contextmanager
def _refusing_narrow_floats() -> Iterator[None]:
    """Every value in the interpreter is a TensorHandle."""
    original = interpreter.TensorHandle.__init__

    def initialise(handle: Any, *args: Any, **kwargs: Any) -> None:
        original(handle, *args, **kwargs)
        name = getattr(getattr(handle.dtype, "element_ty", handle.dtype), "name", "")
        for prefix, dtype in NARROW.items():
            if name.startswith(prefix):
                raise CannotInterpret(f"Triton's interpreter gets {dtype} wrong")

    with patch.object(interpreter.TensorHandle, "__init__", initialise):
        yield


@contextlib.contextmanager
def _ending_by(deadline: float) -> Iterator[None]:
    builder, start, done = interpreter.interpreter_builder, time.monotonic(), 0
    begin_program = builder.set_grid_idx

    def begin_in_time(*index: int) -> None:
        nonlocal done
        spent = time.monotonic() - start
        expected = spent * math.prod(builder.grid_dim) / done if done and spent > SAMPLE_SECONDS else spent
        if start + expected > deadline:
            raise CannotInterpret("Triton's interpreter would not finish within `timeout`")
        done += 1
        begin_program(*index)

    with patch.object(builder, "set_grid_idx", begin_in_time):
        yield


def interpret(launch: TritonLaunch, deadline: float | None) -> None:
    kernel = interpreter.InterpretedFunction(launch.kernel.fn)
    run = interpreter.GridExecutor(kernel.rewrite(), kernel.arg_names, launch.grid, launch.kernel.pre_run_hooks)
    with (
        triton.knobs.runtime.scope(),
        patch.object(JITFunction, "__call__", _call),
        patch.object(JITFunction, "__get__", _as_method, create=True),
        _refusing_narrow_floats(),
        _ending_by(deadline or math.inf),
    ):
        triton.knobs.runtime.interpret = True
        try:
            run(*launch.args, **launch.kwargs)
        except triton.runtime.errors.InterpreterError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None
