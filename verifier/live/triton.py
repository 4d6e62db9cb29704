"""The `triton` launcher: the device decides what runs the kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

from verifier import expr
from verifier.live.arguments import dimensions, evaluated
from verifier.live.call import Call, Launcher
from verifier.live.python import load_object
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import as_list


class Meta(dict[str, Any]):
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


def load_kernel(call: Call) -> Any:
    import_extra("triton", "A `triton` source")
    target = call.options["triton"]
    kernel = load_object(call, target)
    if not hasattr(kernel, "run"):
        raise VerifierError(f"{target} is not a @triton.jit kernel. Call a wrapper with a `python` source.")
    return kernel


def arguments(options: dict[str, Any], scope: expr.Scope) -> tuple[list[Any], dict[str, Any]]:
    kwargs = {key: evaluated(item, scope) for key, item in options.get("kwargs", {}).items()}
    return evaluated(options.get("args", []), scope), kwargs


def prepare(call: Call) -> Launcher:
    options, kernel = call.options, load_kernel(call)
    untuned = _tuners(kernel) if call.device.is_gpu else []  # only a GPU times the configurations

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        def grid(meta: dict[str, Any]) -> tuple[int, ...]:
            return dimensions(options["grid"], expr.layered({"meta": Meta(meta)}, scope), "grid")

        args, kwargs = arguments(options, scope)
        run = partial(kernel[grid], *args, **kwargs)
        if not untuned:
            return run
        untuned.clear()
        written = [*options.get("outputs", {}), *as_list(options.get("inplace")), *as_list(options.get("clobbers"))]
        return _restoring(run, [scope[name] for name in written])

    return Launcher(bind, takes_torch=True)
