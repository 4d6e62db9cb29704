"""What a spec alone says of a call's arrays, for compiling the call without making them."""

from functools import partial
from typing import Any

from verifier import expr
from verifier.live.arguments import upcast_dtype
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import Declared, LiveSource
from verifier.model.wording import as_list


def _resolved(item: Any, scope: expr.Scope) -> Any:
    try:
        return expr.resolve(item, scope)
    except VerifierError:
        return None  # it names an input


def _known(declared: Declared, scope: expr.Scope) -> Declared:
    dtype, sizes = map(partial(_resolved, scope=scope), declared)
    shape = None if sizes is None else tuple(size for item in sizes for size in as_list(item))
    return Declared(None if dtype == "mask" else dtype, shape)


def declared_arrays(case: Case, source: LiveSource, scope: expr.Scope) -> dict[str, Declared]:
    """The inputs and outputs that are certainly arrays."""
    arrays = {}
    for name, given in case.inputs.items():
        if given.declared:
            dtype, shape = _known(given.declared, scope)
            arrays[name] = Declared(dtype and upcast_dtype(dtype, source.upcast), shape)
    for name, output in source.outputs.items():
        like = arrays.get(output.like, Declared(None, None)) if output.like else Declared("float32", None)
        dtype, shape = _known(Declared(output.dtype, output.shape), scope)
        arrays[name] = Declared(dtype if output.dtype else like.dtype, like.shape if output.shape is None else shape)
    return arrays
