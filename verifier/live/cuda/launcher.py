"""The `cuda` launcher: a kernel, or a host function that launches its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from verifier import expr
from verifier.devices.device import Geometry, Kernel
from verifier.live import c, c_arguments
from verifier.live.arguments import dimensions, evaluated, names_in
from verifier.live.call import Call, Launcher
from verifier.model.sources import CudaSource


def _bind_kernel(kernel: Kernel, call: Call[CudaSource], scope: expr.Scope) -> Callable[[], Any]:
    source, scope = call.source, c_arguments.with_torch_methods(scope)
    grid, block = dimensions(source.grid, scope, "grid"), dimensions(source.block, scope, "block")
    shared = expr.Wanted(("integer",), 0).convert(evaluated(source.shared_memory, scope))
    c_arguments.check_count(kernel.signature, len(source.args))
    arguments = [c_arguments.argument_of(item, scope) for item in source.args]
    packed = [c_arguments.for_kernel(kernel.signature, *numbered) for numbered in enumerate(arguments)]
    arrays = [argument for argument in arguments if argument.is_array]

    def launch() -> None:
        for array in arrays:  # this also keeps a temporary alive
            call.device.expose(array.text, array.value)
        if all(grid):  # an empty grid is an error to CUDA, and no work to us
            kernel.launch(Geometry(grid, block, shared), packed)

    return launch


def prepare(call: Call[CudaSource]) -> Launcher:
    source, device, code = call.source, call.device, c.source_of(call)
    takes_torch = device.is_gpu or c_arguments.need_torch(source.arguments)
    if source.kernel:
        return Launcher(partial(_bind_kernel, device.load_kernel(code, source.kernel), call), takes_torch)
    function = device.load_launcher(code, source.function, len(source.args))
    return Launcher(partial(c.bind_function, function, call), takes_torch, "stream" in names_in(source.arguments))
