"""Hearing every comparison, however it was imported.

No name is bound anew: a suite may hold a function from before we came, and Numba, TorchScript, `__array_function__`
and `__torch_function__` all know these functions by their identity. So a Python function keeps its identity and gets
other code, and torch's built-in `allclose` gets another kernel in torch's dispatcher.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

from verifier.suite import calls
from verifier.suite.calls import WatchedCall
from verifier.system.after_import import after_import

Listener = Callable[[WatchedCall, bool, FrameType], None]  # the call, whether it held, and its caller
Describer = Callable[..., WatchedCall]


def _heard(listen: Listener, describe: Describer, compare: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Runs the comparison as it is. Its caller is two frames up, beyond `_detour` or `kernel`."""
    __tracebackhide__ = True
    held = False
    try:
        result = compare(*args, **kwargs)
        held = result is None or result is True
        return result
    finally:
        try:  # `suppress` would take a tenth of what a call may add
            call = describe(*args, **kwargs)
            listen(call, held, sys._getframe(2))
        except Exception:  # arguments that the library refuses too, or a thread with no caller
            pass


def call_in(frame: FrameType) -> WatchedCall | None:
    """The comparison that this frame of a traceback was running."""
    return frame.f_locals.get("call") if frame.f_code is _heard.__code__ else None


def _detour(*args: Any, _verifier_heard: Any, **kwargs: Any) -> Any:
    """Runs with the library's globals, so all that it needs comes as a keyword's default."""
    __tracebackhide__ = True
    return _verifier_heard(args, kwargs)


@contextlib.contextmanager
def _diverted(function: Any, describe: Describer, listen: Listener) -> Iterator[None]:
    code, keywords, attributes = function.__code__, function.__kwdefaults__, function.__dict__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = keywords
    # torch.compile decides by a function's file whether to trace into it.
    function.__code__ = _detour.__code__.replace(
        co_filename=code.co_filename, co_firstlineno=code.co_firstlineno, co_name=code.co_name
    )
    function.__kwdefaults__ = {"_verifier_heard": functools.partial(_heard, listen, describe, original)}
    function.__dict__ = {"__wrapped__": original} | attributes  # for `inspect.signature`
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__, function.__dict__ = code, keywords, attributes


def _keep_from_compiling(torch: ModuleType, *functions: Callable[..., Any]) -> None:
    """Or a comparison inside `torch.compile` would get our code compiled, and all that it calls."""
    with contextlib.suppress(AttributeError):  # then such a call is only reported as not read
        frames = torch._C._dynamo.eval_frame
        untraced = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in functions:
            frames.set_code_exec_strategy(function.__code__, untraced)


@contextlib.contextmanager
def _torch_allclose_diverted(torch: ModuleType, listen: Listener) -> Iterator[None]:
    def kernel_around(original: Any) -> Callable[..., Any]:
        def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return _heard(listen, calls.torch_allclose, functools.partial(original.call_boxed, keys), args, kwargs)

        return kernel

    _keep_from_compiling(torch, _heard, kernel_around(None))
    library = torch.library.Library("aten", "IMPL")
    for key in ("CPU", "CUDA"):
        kernel = kernel_around(torch.library.get_kernel("aten::allclose", key))
        library.impl("allclose", kernel, key, with_keyset=True)
    try:
        yield
    finally:
        library._destroy()


@contextlib.contextmanager
def watching(listen: Listener, problems: list[str]) -> Iterator[None]:
    """It imports neither library: a suite may set variables before it does, or never need torch.

    A function is taken from where it is defined, since a conftest.py may have wrapped its public name.
    """
    with contextlib.ExitStack() as stack:

        def divert(function: Any, describe: Describer) -> None:
            stack.enter_context(_diverted(function, describe, listen))

        def in_numpy(numpy: ModuleType) -> None:
            divert(numpy._core.numeric.allclose._implementation, calls.numpy_allclose)

        def in_numpy_testing(testing: ModuleType) -> None:
            divert(testing._private.utils.assert_allclose, calls.numpy_assert_allclose)
            divert(testing._private.utils.assert_array_almost_equal, calls.numpy_assert_array_almost_equal)

        def in_torch(torch: ModuleType) -> None:
            divert(torch.testing._comparison.assert_close, calls.torch_assert_close)
            stack.enter_context(_torch_allclose_diverted(torch, listen))

        def attempt(install: Callable[[ModuleType], None], module: ModuleType) -> None:
            try:
                install(module)
            except Exception as error:  # the suite's own import must not fail for it
                problems.append(f"the comparisons of {module.__name__} cannot be watched in this release: {error}")

        for name, install in ("numpy", in_numpy), ("numpy.testing", in_numpy_testing), ("torch", in_torch):
            stack.enter_context(after_import(name, functools.partial(attempt, install)))
        yield
