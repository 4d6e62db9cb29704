"""The `triton` launcher: on the GPU, or in Triton's interpreter where there is none."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from verifier import expr
from verifier.live.arguments import dimensions, evaluated
from verifier.live.call import Call, Launcher
from verifier.live.python import load_object
from verifier.model.errors import VerifierError, import_extra
from verifier.model.tolerance import as_list


class Meta(dict[str, Any]):
    """`meta['BLOCK']` or `meta.BLOCK`."""

    __getattr__ = dict.__getitem__


def _tuners(kernel: Any) -> list[Any]:
    """The autotuners among the decorators around a kernel."""
    found = []
    while hasattr(kernel, "fn"):
        found += [kernel] * hasattr(kernel, "configs")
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


def prepare(call: Call) -> Launcher:
    options, interpreted = call.options, call.device.name == "cpu"
    if interpreted and "triton" not in sys.modules:
        os.environ["TRITON_INTERPRET"] = "1"
    import_extra("triton", "A `triton` source")
    kernel = load_object(call, options["triton"])
    if not hasattr(kernel, "run"):
        raise VerifierError(f"{options['triton']} is not a @triton.jit kernel. Call a wrapper with a `python` source.")
    untuned = [] if interpreted else _tuners(kernel)

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        args = evaluated(options.get("args", []), scope)
        kwargs = {key: evaluated(item, scope) for key, item in options.get("kwargs", {}).items()}

        def grid(meta: dict[str, Any]) -> tuple[int, ...]:
            return dimensions(options["grid"], expr.layered({"meta": Meta(meta)}, scope), "grid")

        run = partial(kernel[grid], *args, **kwargs)
        if not untuned:
            return run
        untuned.clear()
        return _restoring(
            run, [scope[name] for name in (*options.get("outputs", {}), *as_list(options.get("inplace")))]
        )

    return Launcher(bind, takes_torch=True)
