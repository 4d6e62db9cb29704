"""Where Triton is told about us: its driver, a kernel's launch and the autotuner."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import driver
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from verifier.devices.triton_on_host import Target, TritonLaunch, torch_cuda
from verifier.devices.triton_on_host.driver import HostDriver, tensors_in

# sm_80's instructions are the simulator's. A kernel that compiles only for a later GPU, as one in float8 e4m3 does,
# is not wrong: the simulator runs it, or names what it lacks.
ARCHITECTURES = (80, 89, 90)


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


def _is_on_a_gpu(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return any(tensor.device.type not in ("cpu", "meta") for tensor in tensors_in((*args, *kwargs.values())))


def _compile_and_run(run: Callable[[], Any], target: Target, options: dict[str, Any]) -> Any:
    has_clusters = (options.get("num_ctas") or 1) > 1
    errors = []
    for architecture in ARCHITECTURES[-1:] if has_clusters else ARCHITECTURES:
        try:
            with _using(HostDriver(target, architecture)):
                return run()
        except (CompilationError, PTXASError) as error:
            errors.append(error)
    raise errors[-1]  # an earlier one may be about the architecture alone


def _launching(original: Callable[..., Any], target: Target) -> Callable[..., Any]:
    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        as_triton_would = partial(original, kernel, *args, grid=grid, warmup=warmup, **kwargs)
        if _is_on_a_gpu(args, kwargs):
            with _using(None):
                return as_triton_would()
        interpreted = isinstance(kernel, InterpretedFunction)
        compiled = partial(_compile_and_run, as_triton_would, target, kwargs)
        return target.run_triton(TritonLaunch(kernel, grid, args, kwargs, warmup, interpreted, compiled))

    return run


def _tuning(original: Callable[..., Any], target: Target) -> Callable[..., Any]:
    """Nothing is timed here, so it takes the first configuration that Triton's own tuning would not drop."""

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if len(tuner.configs) == 1 or _is_on_a_gpu(args, kwargs):
            return original(tuner, *args, **kwargs)
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = list(tuner.prune_configs(kwargs))
        for config in configs:
            try:
                with patch.object(tuner, "configs", [config]):
                    result = original(tuner, *args, **kwargs)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if config is configs[-1]:
                    raise
            else:
                chosen = ", ".join(f"{name}={value}" for name, value in config.kwargs.items())
                which = f"the first of its {len(tuner.configs)} configurations that fits"
                target.note(f"{tuner.base_fn.__name__} was not tuned, and took {which}{chosen and f': {chosen}'}")
                return result
        raise ValueError(f"pruning left {tuner.base_fn.__name__} with no configuration")

    return run


@contextlib.contextmanager
def installed(target: Target) -> Iterator[None]:
    with (
        _using(_UntilCudaStarts(HostDriver(target, ARCHITECTURES[0]))),
        patch.object(JITFunction, "run", _launching(JITFunction.run, target)),
        patch.object(InterpretedFunction, "run", _launching(InterpretedFunction.run, target)),
        patch.object(Autotuner, "run", _tuning(Autotuner.run, target)),
        torch_cuda.describing_the_simulator(),
    ):
        yield
