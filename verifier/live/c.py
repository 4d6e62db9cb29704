"""The `c` launcher: a function in a C, C++ or CUDA file, or in a shared library, called through ctypes."""

from collections.abc import Callable
from typing import Any

from verifier import expr
from verifier.devices.compilers import host
from verifier.devices.cpu import function_in
from verifier.devices.device import Function
from verifier.live import c_arguments
from verifier.live.call import Call, Launcher
from verifier.model.sources import CompiledSource, CSource


def source_of(call: Call[CompiledSource]) -> host.Source:
    return host.Source(call.file(call.source.target), call.source.flag_words, call.source.folder)


def bind_function(function: Function, call: Call[CompiledSource], scope: expr.Scope) -> Callable[[], Any]:
    items = call.source.args
    if function.signature:
        c_arguments.check_count(function.signature, len(items))
    arguments = [c_arguments.argument_of(item, c_arguments.with_torch_methods(scope)) for item in items]
    values = [c_arguments.for_function(function.signature, *numbered) for numbered in enumerate(arguments)]
    arrays = [argument for argument in arguments if argument.is_array and call.source.has_kernels]

    def invoke(kept_alive: object = arguments) -> None:
        for array in arrays:
            call.device.expose(array.text, array.value)
        function.call(values)

    return invoke


def prepare(call: Call[CSource]) -> Launcher:
    source, name, count = source_of(call), call.source.function, len(call.source.args)
    if source.path.suffix == ".cu":
        function = call.device.load_launcher(source, name, count)
    else:
        built = host.library(source, name, count)
        function = function_in(built.open(), built)
    return Launcher(lambda scope: bind_function(function, call, scope), takes_torch=False)
