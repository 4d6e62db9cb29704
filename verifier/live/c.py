"""The `c` launcher: a function in a C, C++ or CUDA file, or in a shared library, called through ctypes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from verifier import expr
from verifier.devices.compilers import host
from verifier.devices.cpu import function_in
from verifier.devices.device import Function
from verifier.live import c_arguments
from verifier.live.call import Call, Launcher
from verifier.model.sources import CompiledSource, CSource


def source_of(call: Call[CompiledSource]) -> host.CodeFile:
    source = call.source
    return host.CodeFile(
        call.file(source.target), source.flag_words, source.folder, tuple(map(call.file, source.sources))
    )


def bind_function(function: Function, call: Call[CompiledSource], scope: expr.Scope) -> Callable[[], Any]:
    items = call.source.args
    if function.signature:
        c_arguments.check_count(function.signature, len(items))
    scope = c_arguments.with_torch_methods(scope, items)
    arguments = [c_arguments.argument_of(item, scope) for item in items]

    def values_of(given: Iterable[c_arguments.Argument]) -> list[Any]:
        return [c_arguments.for_function(function.signature, *numbered) for numbered in enumerate(given)]

    values = values_of(arguments)
    if not (call.source.has_kernels and call.device.moves_addresses):
        return lambda kept_alive=arguments: function.call(values)  # type: ignore[misc]
    expose = partial(call.device.expose, hides=not c_arguments.take_addresses(items))
    return lambda: function.call(values_of(argument.exposed(expose) for argument in arguments))


def prepare(call: Call[CSource]) -> Launcher:
    source, name, count = source_of(call), call.source.function, len(call.source.args)
    if source.is_cuda:
        function = call.device.load_launcher(source, name, count)
    else:
        built = host.library(source, name, count, c_arguments.has_structs(call.source.args))
        function = function_in(built.open(), built)
    return Launcher(lambda scope: bind_function(function, call, scope), takes_torch=False)
