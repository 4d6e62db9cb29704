"""Building a case's kernels and checking their arguments, launching nothing."""

from collections.abc import Callable
from typing import Any

from verifier import expr
from verifier.devices.compilers import cuda, host
from verifier.devices.compilers.signature import Signature
from verifier.live import c, c_arguments, triton_compile
from verifier.live.arguments import dimensions, names_in, type_and_item
from verifier.live.c_arguments import Argument, Pointer
from verifier.live.c_declared import declared_arrays
from verifier.live.call import Call
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import CompiledSource, CSource, CudaSource, LiveSource, TritonSource
from verifier.simulator.cards import CARDS
from verifier.sources.loading import imported
from verifier.sources.request import Assignment
from verifier.system import machine

Fit = Callable[[Any, int, Argument], object]


def compile_all(assignment: Assignment) -> None:
    case = assignment.case
    scope, later = case.scope_of(assignment.rank), frozenset(case.inputs)
    for source in case.sources():
        if isinstance(source, LiveSource) and source.compiler:
            computed = source.computed(lambda value: expr.resolve(value, scope, later))
            try:
                imported(source.compiler)(Call(computed, scope=scope, notes=assignment.journal.notes), case)
            except VerifierError as error:
                raise error.within(source.where) from None


def triton_kernel(call: Call[TritonSource], case: Case) -> None:
    call.notes += triton_compile.compile_kernel(call, case, call.scope)


def _sm_for(case: Case) -> int | None:
    return CARDS[case.gpu].sm if case.gpu else machine.first_sm()


def c_function(call: Call[CSource], case: Case) -> None:
    _function(call, case, is_cuda=c.source_of(call).is_cuda)


def cuda_code(call: Call[CudaSource], case: Case) -> None:
    source = call.source
    if not source.kernel:
        _function(call, case, is_cuda=True)
        return
    code, sm = c.source_of(call), _sm_for(case)
    signature, _ = cuda.kernel_image(code, source.kernel, sm)
    if c_arguments.has_structs(source.args):
        signature = cuda.with_members(signature, code, sm)
    _check_arguments(signature, c_arguments.for_kernel, call, case)
    for key, item in (("grid", source.grid), ("block", source.block)):
        if _is_known(item, source, case):
            dimensions(item, call.scope, key)


def _function(call: Call[CompiledSource], case: Case, is_cuda: bool) -> None:
    code, name, count = c.source_of(call), call.source.function, len(call.source.args)
    if is_cuda:
        built = cuda.library(code, name, count, _sm_for(case))
    else:
        built = host.library(code, name, count, c_arguments.has_structs(call.source.args))
    _check_arguments(built.signature, c_arguments.for_function, call, case)


def _is_known(item: object, source: LiveSource, case: Case) -> bool:
    """Whether an argument can be computed with no arrays."""
    return names_in(item).isdisjoint({*case.inputs, *source.outputs, "torch", "np", "stream"})


def _check_arguments(signature: Signature | None, fit: Fit, call: Call[CompiledSource], case: Case) -> None:
    source, arrays = call.source, declared_arrays(case, call.source, call.scope)
    if signature:
        c_arguments.check_count(signature, len(source.args))
    for position, item in enumerate(source.args):
        stated, inner = type_and_item(item)
        if _is_known(item, source, case):
            fit(signature, position, c_arguments.argument_of(item, call.scope))
        elif getattr(inner, "text", None) in arrays:
            fit(signature, position, Argument(inner.text, stated, Pointer(arrays[inner.text].dtype)))
