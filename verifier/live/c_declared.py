"""What a spec alone says of a call's arrays, for compiling the call without making them."""

from dataclasses import dataclass, replace
from typing import Any

from verifier import expr
from verifier.live.arguments import upcast_dtype
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import as_list

RESHAPING_KEYS = ("transform", "reduce", "slice", "key", "keys")


@dataclass(frozen=True)
class Declared:
    """None is what only a run can tell."""

    dtype: str | None
    shape: tuple[int, ...] | None


def _resolved(item: Any, scope: expr.Scope) -> Any:
    try:
        return expr.resolve(item, scope)
    except VerifierError:
        return None  # it names an input


def _shape(item: Any, scope: expr.Scope) -> tuple[int, ...] | None:
    sizes = _resolved(item, scope)
    return None if sizes is None else tuple(as_list(sizes))


def _input(source: SourceSpec, scope: expr.Scope) -> Declared:
    options = source.options
    if any(key in options for key in RESHAPING_KEYS):
        return Declared(None, None)
    default = {"ramp": "float32", "random": "int64" if options.get("random") == "integers" else "float32"}
    dtype = _resolved(options.get("dtype", default.get(source.kind)), scope)
    return Declared(None if dtype == "mask" else dtype, _shape(options.get("shape"), scope))


def declared_arrays(case: Case, options: dict[str, Any], scope: expr.Scope) -> dict[str, Declared]:
    """The inputs and outputs that are certainly arrays."""
    arrays = {}
    for name, source in case.inputs.items():
        if source.kind in ("random", "ramp", "file"):
            found = _input(source, scope)
            arrays[name] = replace(found, dtype=found.dtype and upcast_dtype(found.dtype, options.get("upcast")))
    for name, output in options.get("outputs", {}).items():
        like = arrays.get(output["like"], Declared(None, None)) if "like" in output else Declared("float32", None)
        dtype = _resolved(output["dtype"], scope) if "dtype" in output else like.dtype
        arrays[name] = Declared(dtype, _shape(output["shape"], scope) if "shape" in output else like.shape)
    return arrays
