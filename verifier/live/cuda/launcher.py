"""The `cuda` launcher: a kernel, or a host function that launches its own."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from verifier import expr
from verifier.devices.device import Geometry, Kernel
from verifier.live import c, c_arguments
from verifier.live.arguments import dimensions, evaluated, names_in
from verifier.live.call import Call, Launcher
from verifier.model.sources import CudaSource


def _bind_kernel(kernel: Kernel, call: Call[CudaSource], scope: expr.Scope) -> Callable[[], Any]:
    source = call.source
    scope = c_arguments.with_torch_methods(scope, source.arguments)
    grid, block = dimensions(source.grid, scope, "grid"), dimensions(source.block, scope, "block")
    shared = expr.Wanted(("integer",), 0).convert(evaluated(source.shared_memory, scope))
    c_arguments.check_count(kernel.signature, len(source.args))
    arguments = [c_arguments.argument_of(item, scope) for item in source.args]
    packed = [c_arguments.for_kernel(kernel.signature, *numbered) for numbered in enumerate(arguments)]

    def launch() -> None:
        for argument in arguments:  # this also keeps a temporary alive
            argument.exposed(call.device.expose)
        if all(grid):  # an empty grid is an error to CUDA, and no work to us
            kernel.launch(Geometry(grid, block, shared), packed)

    return launch


def _compared(source: CudaSource) -> list[str]:
    """A `transform` may leave out a buffer's padding, which may then hold anything."""
    if source.transform is not None:
        return []
    patterns = [source.key] if source.key else source.keys or ["*"]
    return [name for name in source.result_buffers if any(fnmatchcase(name, pattern) for pattern in patterns)]


def prepare(call: Call[CudaSource]) -> Launcher:
    source, device, code = call.source, call.device, c.source_of(call)
    takes_torch = device.is_gpu or c_arguments.need_torch(source.arguments)
    device.compared = _compared(source)
    if source.kernel:
        kernel = device.load_kernel(code, source.kernel)
        if c_arguments.has_structs(source.args):
            kernel = kernel._replace(signature=device.with_members(kernel.signature, code))
        return Launcher(partial(_bind_kernel, kernel, call), takes_torch)
    function = device.load_launcher(code, source.function, len(source.args))
    return Launcher(partial(c.bind_function, function, call), takes_torch, "stream" in names_in(source.arguments))
