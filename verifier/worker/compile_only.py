"""`validate --compile`: build a case's kernels and check their signatures, running nothing of the user's."""

from typing import Any

from verifier import expr
from verifier.live import c
from verifier.live.arguments import codes_in, dimensions, evaluated, type_and_item, upcast_dtype
from verifier.live.call import Call
from verifier.live.cuda import build
from verifier.live.cuda.signature import Pointer, Signature
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.result import CaseResult
from verifier.sources.context import Context


def _declared_dtype(source: SourceSpec) -> str | None:
    """An input's dtype, where the spec alone tells it."""
    options = source.options
    if "transform" in options or "reduce" in options:
        return None
    default = {"ramp": "float32", "random": "int64" if options.get("random") == "integers" else "float32"}
    dtype = options.get("dtype", default.get(source.kind))
    return dtype if isinstance(dtype, str) and dtype != "mask" else None


def _arrays(case: Case, options: dict[str, Any]) -> dict[str, Pointer]:
    """The names that are certainly arrays."""
    declared = {name: _declared_dtype(s) for name, s in case.inputs.items() if s.kind in ("random", "ramp", "file")}
    dtypes = {name: dtype and upcast_dtype(dtype, options.get("upcast")) for name, dtype in declared.items()}
    for name, output in options.get("outputs", {}).items():
        dtype = output.get("dtype", dtypes.get(output["like"]) if "like" in output else "float32")
        dtypes[name] = dtype if isinstance(dtype, str) else None
    return {name: Pointer(dtype) for name, dtype in dtypes.items()}


def _is_known(item: Any, options: dict[str, Any], context: Context) -> bool:
    """Whether an argument can be computed with no arrays."""
    later = {*context.case.inputs, *options.get("outputs", {}), "torch", "np", "stream"}
    return not any(code.names & later for code in codes_in(item))


def _check_kernel(signature: Signature, options: dict[str, Any], context: Context) -> None:
    args, arrays = options.get("args", []), _arrays(context.case, options)
    signature.check_count(args)
    for position, item in enumerate(args):
        stated, inner = type_and_item(item)
        if _is_known(item, options, context):
            signature.pack_one(position, stated, evaluated(item, context.scope))
        elif getattr(inner, "text", None) in arrays:
            signature.pack_one(position, stated, arrays[inner.text])
    for key in ("grid", "block"):
        if _is_known(options[key], options, context):
            dimensions(options[key], context.scope, key)


def _check_scalars(options: dict[str, Any], context: Context) -> None:
    for position, item in enumerate(options.get("args", []), 1):
        if _is_known(item, options, context):
            c.argument(position, item, context.scope)


def compile_only(context: Context) -> CaseResult:
    for source in context.case.sources():
        options = expr.resolve(source.options, context.scope, frozenset(context.case.inputs))
        call = Call(source, options)
        try:
            if source.kind == "c":
                c.build(call)
                _check_scalars(options, context)
            elif source.kind == "cuda" and "kernel" in options:
                _check_kernel(build.kernel(call).signature, options, context)
            elif source.kind == "cuda":
                build.host_library(call)
                _check_scalars(options, context)
            elif source.kind == "triton" and options["triton"].partition(":")[0].endswith(".py"):
                call.file(options["triton"].rpartition(":")[0])
        except VerifierError as error:
            raise VerifierError(f"{source.where}: {error}") from None
    return CaseResult()
