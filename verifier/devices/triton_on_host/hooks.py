"""Where Triton is told about us: its driver, and a kernel's launch."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompilationError
from triton.runtime.driver import driver
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from verifier.devices.triton_on_host.driver import HostDriver
from verifier.devices.triton_on_host.launches import Runner, TritonLaunch, is_on_the_host
from verifier.devices.triton_on_host.torch_cuda import describing
from verifier.model.errors import Unavailable, VerifierError

OnStop = Callable[[Unavailable | VerifierError], None]


def _using(active: Any) -> contextlib.AbstractContextManager[Any]:
    """With None, Triton finds the real driver when it next needs one."""
    return patch.object(driver, "_active", active)


class _UntilCudaStarts:
    """Answers what code asks of the driver between launches. Once the code uses a GPU, it means that GPU."""

    def __init__(self, ours: HostDriver) -> None:
        self._ours = ours

    def __getattr__(self, name: str) -> Any:
        torch = sys.modules.get("torch")
        return getattr(driver.default if torch and torch.cuda.is_initialized() else self._ours, name)


def _compile_and_run(run: Callable[[], Any], runner: Runner, has_clusters: bool) -> Any:
    """A kernel that needs a later card, for float8 e4m3 or for more shared memory, is not wrong."""
    errors = []
    for card in runner.cards[-1:] if has_clusters else runner.cards:
        try:
            with _using(HostDriver(runner, card)):
                return run()
        except (CompilationError, PTXASError, OutOfResources) as error:
            errors.append(error)
    raise errors[-1]  # an earlier one may be about the card alone


def _launching(original: Callable[..., Any], runner: Runner, on_stop: OnStop) -> Callable[..., Any]:
    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        as_triton_would = partial(original, kernel, *args, grid=grid, warmup=warmup, **kwargs)
        if not is_on_the_host(*args, **kwargs):
            with _using(None):
                return as_triton_would()
        interpreted = isinstance(kernel, InterpretedFunction)
        compiled = partial(_compile_and_run, as_triton_would, runner, (kwargs.get("num_ctas") or 1) > 1)
        try:
            return runner.run_triton(TritonLaunch(kernel, grid, args, kwargs, warmup, interpreted, compiled))
        except (Unavailable, VerifierError) as stop:
            on_stop(stop)
            raise

    return run


@contextlib.contextmanager
def installed(runner: Runner, on_stop: OnStop) -> Iterator[None]:
    with (
        _using(_UntilCudaStarts(HostDriver(runner, runner.cards[0]))),
        patch.object(JITFunction, "run", _launching(JITFunction.run, runner, on_stop)),
        patch.object(InterpretedFunction, "run", _launching(InterpretedFunction.run, runner, on_stop)),
        describing(runner.cards[0]),
    ):
        yield
