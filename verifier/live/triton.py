"""The `triton` launcher: the device decides what runs the kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

from verifier import expr
from verifier.live.arguments import dimensions, evaluated
from verifier.live.call import Call, Launcher
from verifier.live.python import load_object
from verifier.model.errors import VerifierError, import_extra
from verifier.model.sources import TritonSource


class Meta(dict[str, object]):
    """`meta['BLOCK']` or `meta.BLOCK`."""

    __getattr__ = dict.__getitem__


def _tuners(kernel: Any) -> list[Any]:
    """The autotuners among the decorators around a kernel."""
    found = []
    while hasattr(kernel, "fn"):
        if hasattr(kernel, "configs"):
            found.append(kernel)
        kernel = kernel.fn
    return found


def _restoring(run: Callable[..., Any], written: list[Any]) -> Callable[[], Any]:
    """Autotuning launches the kernel many times. Tune first, then launch once on the values as they were."""

    def tune_then_run() -> None:
        saved = [tensor.clone() for tensor in written]
        run()
        for tensor, values in zip(written, saved, strict=True):
            tensor.copy_(values)
        run()

    return tune_then_run


def load_kernel(call: Call[TritonSource]) -> Any:
    import_extra("triton", "A `triton` source")
    target = call.source.target
    kernel = load_object(call, target)
    if not hasattr(kernel, "run"):
        raise VerifierError(f"{target} is not a @triton.jit kernel. Call a wrapper with a `python` source.")
    return kernel


def arguments(source: TritonSource, scope: expr.Scope) -> tuple[list[Any], dict[str, object]]:
    kwargs = {key: evaluated(item, scope) for key, item in source.kwargs.items()}
    return evaluated(list(source.args), scope), kwargs


def prepare(call: Call[TritonSource]) -> Launcher:
    source, kernel = call.source, load_kernel(call)
    untuned = _tuners(kernel) if call.device.is_gpu else []  # only a GPU times the configurations

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        def grid(meta: dict[str, object]) -> tuple[int, ...]:
            return dimensions(source.grid, expr.layered({"meta": Meta(meta)}, scope), "grid")

        args, kwargs = arguments(source, scope)
        run = partial(kernel[grid], *args, **kwargs)
        if not untuned:
            return run
        untuned.clear()
        written = [*source.result_buffers, *source.clobbers]
        return _restoring(run, [scope[name] for name in written])

    return Launcher(bind, takes_torch=True)
