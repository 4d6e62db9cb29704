"""The `cuda` launcher: a kernel, or a host function that launches its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from verifier import expr
from verifier.devices.device import Geometry, Kernel
from verifier.live import c, c_arguments
from verifier.live.arguments import dimensions, evaluated, names_used
from verifier.live.call import Call, Launcher


def _bind_kernel(kernel: Kernel, call: Call, scope: expr.Scope) -> Callable[[], Any]:
    options, scope = call.options, c_arguments.with_torch_methods(scope)
    grid, block = (dimensions(options[key], scope, key) for key in ("grid", "block"))
    shared = expr.Wanted(("integer",), 0).convert(evaluated(options.get("shared_memory", 0), scope))
    c_arguments.check_count(kernel.signature, len(options.get("args", [])))
    arguments = [c_arguments.argument_of(item, scope) for item in options.get("args", [])]
    packed = [c_arguments.for_kernel(kernel.signature, *numbered) for numbered in enumerate(arguments)]
    arrays = [argument for argument in arguments if argument.is_array]

    def launch() -> None:
        for array in arrays:  # this also keeps a temporary alive
            call.device.expose(array.text, array.value)
        if all(grid):  # an empty grid is an error to CUDA, and no work to us
            kernel.launch(Geometry(grid, block, shared), packed)

    return launch


def prepare(call: Call) -> Launcher:
    options, device, source = call.options, call.device, c.source_of(call)
    expressions = [options.get(key) for key in ("args", "grid", "block", "shared_memory")]
    takes_torch = device.is_gpu or c_arguments.need_torch(expressions)
    if "kernel" in options:
        return Launcher(partial(_bind_kernel, device.load_kernel(source, options["kernel"]), call), takes_torch)
    function = device.load_launcher(source, options["function"], len(options.get("args", [])))
    return Launcher(partial(c.bind_function, function, call), takes_torch, "stream" in names_used(options))
