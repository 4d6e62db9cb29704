"""`validate --compile`: build a case's kernels and check their arguments, launching nothing."""

from collections.abc import Callable
from typing import Any

from verifier import expr
from verifier.devices.compilers import cuda, host
from verifier.devices.compilers.signature import Signature
from verifier.live import c, c_arguments, triton_compile
from verifier.live.arguments import codes_in, dimensions, type_and_item
from verifier.live.c_arguments import Argument, Pointer
from verifier.live.c_declared import Declared, declared_arrays
from verifier.live.call import Call
from verifier.model.errors import VerifierError
from verifier.sources.context import Context
from verifier.system import machine

Fit = Callable[[Any, int, Argument], object]


def _is_known(item: Any, call: Call, context: Context) -> bool:
    """Whether an argument can be computed with no arrays."""
    later = {*context.case.inputs, *call.options.get("outputs", {}), "torch", "np", "stream"}
    return not any(code.names & later for code in codes_in(item))


def _check_arguments(signature: Signature | None, fit: Fit, call: Call, context: Context) -> None:
    items = call.options.get("args", [])
    arrays: dict[str, Declared] = declared_arrays(context.case, call.options, context.scope)
    if signature:
        c_arguments.check_count(signature, len(items))
    for position, item in enumerate(items):
        stated, inner = type_and_item(item)
        if _is_known(item, call, context):
            fit(signature, position, c_arguments.argument_of(item, context.scope))
        elif getattr(inner, "text", None) in arrays:
            fit(signature, position, Argument(inner.text, stated, Pointer(arrays[inner.text].dtype)))


def _compile_kernel(call: Call, context: Context) -> None:
    signature, _ = cuda.kernel_image(c.source_of(call), call.options["kernel"], machine.first_sm())
    _check_arguments(signature, c_arguments.for_kernel, call, context)
    for key in ("grid", "block"):
        if _is_known(call.options[key], call, context):
            dimensions(call.options[key], context.scope, key)


def _compile_function(call: Call, context: Context) -> None:
    source, name, count = c.source_of(call), call.options["function"], len(call.options.get("args", []))
    if call.source.kind == "cuda" or source.path.suffix == ".cu":
        built = cuda.library(source, name, count, machine.first_sm())
    else:
        built = host.library(source, name, count)
    _check_arguments(built.signature, c_arguments.for_function, call, context)


def compile_only(context: Context) -> None:
    for source in context.case.sources():
        options = expr.resolve(source.options, context.scope, frozenset(context.case.inputs))
        call = Call(source, options)
        try:
            if source.kind == "triton":
                context.notes += triton_compile.compile_kernel(call, context.case, context.scope)
            elif source.kind == "cuda" and "kernel" in options:
                _compile_kernel(call, context)
            elif source.kind in ("c", "cuda"):
                _compile_function(call, context)
        except VerifierError as error:
            raise error.within(source.where) from None
