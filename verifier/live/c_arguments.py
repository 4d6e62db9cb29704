"""Fitting `args` to the compiled signature of a kernel or a host function."""

import ctypes
import re
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.devices.compilers.signature import Parameter, Signature
from verifier.live.arguments import address_of, codes_in, evaluated, scalar_bytes, type_and_item
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

SHARED_ATTRIBUTES = {"shape", "ndim", "numel", "size", "stride"}  # which mean the same on `Array` and on a tensor


@dataclass(frozen=True)
class Pointer:
    """An array where there is no memory for it, as in `validate --compile`."""

    dtype: str | None


@dataclass(frozen=True)
class Argument:
    text: str  # as the spec has it
    stated: str | None  # the `int32` of `{int32: n}`
    value: Any

    @property
    def is_array(self) -> bool:
        return isinstance(self.value, Pointer) or address_of(self.value) is not None

    @property
    def is_stream(self) -> bool:
        return self.text == "stream" and not self.is_array


def argument_of(item: Any, scope: expr.Scope) -> Argument:
    stated, inner = type_and_item(item)
    return Argument(inner.text if isinstance(inner, expr.Code) else str(inner), stated, evaluated(item, scope))


def need_torch(items: Any) -> bool:
    """Whether expressions need tensors, as `x.t()` does. `x.stride(0)` does not, which saves importing torch."""
    return any(
        "torch" in code.names or not SHARED_ATTRIBUTES.issuperset(re.findall(r"\.\s*([A-Za-z_]\w*)", code.text))
        for code in codes_in(items)
    )


def with_torch_methods(scope: expr.Scope) -> expr.Scope:
    def view(name: str) -> Any:
        return scope[name].view(convert.Array) if isinstance(scope[name], np.ndarray) else scope[name]

    return expr.LazyScope({name: name for name in scope}, view)


def check_count(signature: Signature, count: int) -> None:
    if count != len(signature.parameters):
        takes = counted(len(signature.parameters), "argument")
        raise VerifierError(f"{signature} takes {takes}, and `args` has {count}.")


def for_kernel(signature: Signature, position: int, argument: Argument) -> bytes:
    parameter = signature.parameters[position]
    try:
        if parameter.is_pointer:
            return struct.pack("=Q", _address(parameter, argument))
        if parameter.dtype is None:
            raise VerifierError("is a struct, which `args` cannot build. Call a host launcher with `function`")
        return _scalar(parameter.dtype, argument)
    except VerifierError as error:
        raise VerifierError(f"argument {position + 1} of {signature} {error.problem}.") from None


def for_function(signature: Signature | None, position: int, argument: Argument) -> Any:
    """A ctypes value. A pointer does not keep its array alive."""
    try:
        return _by_signature(signature.parameters[position], argument) if signature else _as_stated(argument)
    except VerifierError as error:
        function = f" of {signature}" if signature else ""
        raise VerifierError(f"argument {position + 1}{function} {error.problem}.") from None


def _by_signature(parameter: Parameter, argument: Argument) -> Any:
    if parameter.is_pointer and argument.stated == "text":
        return _as_stated(argument)
    # A stream, a handle or a null pointer may be given as a number, and an address may be taken as one.
    if parameter.is_pointer and (argument.is_stream or argument.stated in ("int64", "uint64")):
        return _as_stated(argument)
    if parameter.is_pointer:
        return ctypes.c_void_p(_address(parameter, argument))
    if parameter.dtype in dtypes.NAMES:
        return _c_scalar(parameter.dtype, _scalar(parameter.dtype, argument))
    if argument.stated and argument.stated != "text" and dtypes.to_numpy(argument.stated).itemsize == parameter.size:
        return _as_stated(argument)  # a struct around one number is passed as that number
    raise VerifierError("has a type that `args` cannot build. Wrap the function in one that takes numbers and pointers")


def _as_stated(argument: Argument) -> Any:
    value = argument.value
    if argument.stated == "text":
        return ctypes.c_char_p(value.encode())
    if argument.stated:
        return _c_scalar(argument.stated, scalar_bytes(value, argument.stated))
    if argument.is_stream:
        return ctypes.c_void_p(value)
    if value is None or argument.is_array:
        return ctypes.c_void_p(address_of(value))
    example = f"{{{'float32' if isinstance(value, float) else 'int32'}: {argument.text}}}"
    raise VerifierError(f"is a scalar, and the library has no signature, so it must state its type, as in {example}")


def _c_scalar(dtype: str, data: bytes) -> Any:
    if dtype in ("float16", *dtypes.NOT_IN_NUMPY, *dtypes.COMPLEX_PARTS):
        raise VerifierError(f"is a {dtype} scalar, which a host function cannot be passed. Use float32")
    return np.ctypeslib.as_ctypes_type(np.dtype(dtype)).from_buffer_copy(data)


def _dtype_of(array: Any) -> str | None:
    if isinstance(array, Pointer):
        return array.dtype
    return tensors.dtype_name(array) if convert.is_tensor(array) else dtypes.from_numpy(array.dtype)


def _address(parameter: Parameter, argument: Argument) -> int:
    if argument.value is None:
        return 0
    if not argument.is_array:
        raise VerifierError(f"is a pointer, and got {argument.value!r}. Pass an input, an output or null")
    dtype = _dtype_of(argument.value)
    if dtype and parameter.dtype in dtypes.NAMES and not _may_point_to(str(parameter.dtype), dtype):
        raise VerifierError(f"points to {parameter.dtype}, and the array is {dtype}. Set its `dtype`")
    return address_of(argument.value) or 0


def _may_point_to(declared: str, given: str) -> bool:
    """Code takes any array as bytes, narrow floats as their bits, and complex numbers as pairs."""
    if declared in (given, dtypes.real_part(given), "uint8", "int8") or dtypes.real_part(declared) == given:
        return True
    widths = {dtypes.to_numpy(name).itemsize for name in (declared, given)}
    return len(widths) == 1 and dtypes.is_whole(declared) and given not in ("float32", "float64", "complex64")


def _scalar(dtype: str, argument: Argument) -> bytes:
    if isinstance(argument.value, Pointer) or getattr(argument.value, "shape", None):
        raise VerifierError(f"is a {dtype} scalar, and got an array")
    stated = argument.stated
    both_whole = stated in dtypes.NAMES and dtypes.is_whole(str(stated)) and dtypes.is_whole(dtype)
    if stated not in (None, dtype) and not both_whole:
        raise VerifierError(f"is {dtype}, and `args` says {stated}")
    if stated:
        scalar_bytes(argument.value, stated)  # it must fit the type that it claims too
    return scalar_bytes(argument.value, dtype)
