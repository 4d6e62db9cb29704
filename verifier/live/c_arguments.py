"""Fitting `args` to the compiled signature of a kernel or a host function."""

import ctypes
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.devices.compilers.signature import POINTER_BYTES, Parameter, Signature
from verifier.live.arguments import address_of, codes_in, evaluated, scalar_bytes, type_and_item
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

Layout = Sequence[tuple[int, Parameter]]  # members, with their offsets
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
    members: tuple["Argument", ...] | None = None  # of a struct or an array, which the spec gives as a list
    shift: int = 0  # from an array's address to the one that the device knows it by

    @property
    def is_array(self) -> bool:
        return isinstance(self.value, Pointer) or address_of(self.value) is not None

    @property
    def is_stream(self) -> bool:
        return self.text == "stream" and not self.is_array

    def exposed(self, expose: Callable[[str, Any], int]) -> "Argument":
        """As the device has it, once `expose` has been given each of its arrays."""
        if self.members is not None:
            return replace(self, members=tuple(member.exposed(expose) for member in self.members))
        return replace(self, shift=expose(self.text, self.value)) if self.is_array else self


def argument_of(item: Any, scope: expr.Scope) -> Argument:
    if isinstance(item, list):
        return Argument("a list", None, None, tuple(argument_of(member, scope) for member in item))
    stated, inner = type_and_item(item)
    return Argument(inner.text if isinstance(inner, expr.Code) else str(inner), stated, evaluated(item, scope))


def has_structs(items: Sequence[object]) -> bool:
    return any(isinstance(item, list) for item in items)


def take_addresses(items: Any) -> bool:
    """Whether expressions compute with the host's addresses, which must then be the device's too."""
    return any(re.search(r"\b(data_ptr|ctypes|__array_interface__)\b", code.text) for code in codes_in(items))


def need_torch(items: Any) -> bool:
    """Whether expressions need tensors, as `x.t()` does. `x.stride(0)` does not, which saves importing torch."""
    return any(
        "torch" in code.names or not SHARED_ATTRIBUTES.issuperset(re.findall(r"\.\s*([A-Za-z_]\w*)", code.text))
        for code in codes_in(items)
    )


@cache
def _tensor_with_size() -> type:
    """`x.size` is a number for NumPy and a method for torch. A spec means the same by it on every device."""

    class SizedTensor(tensors.import_torch().Tensor):  # type: ignore[misc]
        @property
        def size(self) -> int:
            return np.broadcast_to(False, tuple(self.shape)).view(convert.Array).size

    return SizedTensor


def with_torch_methods(scope: expr.Scope, items: Any) -> expr.Scope:
    counts_elements = any(re.search(r"\.\s*size\b(?!\s*\()", code.text) for code in codes_in(items))

    def view(name: str) -> Any:
        if counts_elements and convert.is_tensor(scope[name]):
            return scope[name].as_subclass(_tensor_with_size())
        return scope[name].view(convert.Array) if isinstance(scope[name], np.ndarray) else scope[name]

    return expr.LazyScope({name: name for name in scope}, view)


def check_count(signature: Signature, count: int) -> None:
    if count != len(signature.parameters):
        takes = counted(len(signature.parameters), "argument")
        raise VerifierError(f"{signature} takes {takes}, and `args` has {count}.")


def for_kernel(signature: Signature, position: int, argument: Argument) -> bytes:
    try:
        return _bytes_of(signature.parameters[position], argument)
    except VerifierError as error:
        raise VerifierError(f"argument {position + 1} of {signature} {error.problem}.") from None


def _bytes_of(parameter: Parameter, argument: Argument) -> bytes:
    if parameter.is_pointer:
        return struct.pack("=Q", _address(parameter, argument))
    if argument.members is not None and not parameter.dtype:
        return _struct_bytes(parameter, argument.members)
    if parameter.is_untyped:
        return _untyped_bytes(parameter.size, argument)
    if parameter.dtype is None:
        raise VerifierError("is a struct or an array. Give a list of its members, in order")
    return _scalar(parameter.dtype, argument)


def _untyped_bytes(size: int, argument: Argument) -> bytes:
    """PTX does not tell a pointer from a number, nor one kind of number from another."""
    if size == POINTER_BYTES and (argument.is_array or argument.value is None):
        return _bytes_of(Parameter(None, True, 0), argument)
    if isinstance(argument.value, float | np.floating) and not argument.stated:
        raise VerifierError(f"has no type in the PTX, so state it, as in {{float{8 * size}: {argument.text}}}")
    is_negative = isinstance(argument.value, int | np.integer) and argument.value < 0
    data = _scalar(argument.stated or f"{'' if is_negative else 'u'}int{8 * size}", argument)
    if len(data) != size:
        raise VerifierError(f"has {size} bytes, and `args` says {argument.stated}")
    return data


def _stated_layout(members: Sequence[Argument]) -> Layout:
    """As a compiler lays out members of these types."""
    layout, end = [], 0
    for member in members:
        if member.members is None and (member.is_array or member.value is None):
            parameter = Parameter(None, True, 0)
        elif member.stated in dtypes.NAMES:
            parameter = Parameter(member.stated, False, dtypes.to_numpy(str(member.stated)).itemsize)
        else:
            advice = "Give one flat list in which each number states its type, as in {int32: n}"
            raise VerifierError(f"is a struct whose members the compiler does not tell. {advice}")
        start = end + -end % parameter.width
        layout.append((start, parameter))
        end = start + parameter.width
    return layout


def _struct_bytes(parameter: Parameter, members: Sequence[Argument]) -> bytes:
    layout, data = parameter.members or _stated_layout(members), bytearray()
    if len(layout) != len(members):
        raise VerifierError(f"has {counted(len(layout), 'member')}, and its list has {len(members)}")
    for number, ((offset, wanted), member) in enumerate(zip(layout, members, strict=True), 1):
        try:
            data = data.ljust(offset, b"\0") + _bytes_of(wanted, member)
        except VerifierError as error:
            raise VerifierError(f"has a member {number} that {error.problem}") from None
    largest_padding = max((wanted.width for _, wanted in layout), default=2) - 1
    if not parameter.members and not 0 <= parameter.size - len(data) <= largest_padding:
        raise VerifierError(f"has {parameter.size} bytes, and its list makes {len(data)}")
    return bytes(data.ljust(parameter.size, b"\0"))


def _leaves(parameter: Parameter, start: int = 0) -> Layout:
    if not parameter.members:
        return [(start, parameter)]
    return [leaf for offset, member in parameter.members for leaf in _leaves(member, start + offset)]


def _c_struct(parameter: Parameter, data: bytes) -> ctypes.Structure:
    """A small struct travels in the registers for its members' types, so ctypes must be told those."""
    fields: list[tuple[str, type]] = []
    for offset, leaf in _leaves(parameter):
        whole = np.dtype(f"u{min(leaf.width, POINTER_BYTES)}")
        is_float = not leaf.is_pointer and leaf.dtype in ("float32", "float64")
        fields.append((f"at_{offset}", np.ctypeslib.as_ctypes_type(np.dtype(leaf.dtype) if is_float else whole)))
    kind: Any = type("Struct", (ctypes.Structure,), {"_fields_": fields})
    is_plain = all(name == f"at_{getattr(kind, name).offset}" for name, _ in fields)
    if not parameter.members or not is_plain or ctypes.sizeof(kind) != len(data):
        raise VerifierError("is a struct with a layout that cannot be passed by value. Take it by pointer or reference")
    return kind.from_buffer_copy(data)


def for_function(signature: Signature | None, position: int, argument: Argument) -> Any:
    """A ctypes value. A pointer does not keep its array alive."""
    try:
        return _by_signature(signature.parameters[position], argument) if signature else _as_stated(argument)
    except VerifierError as error:
        function = f" of {signature}" if signature else ""
        raise VerifierError(f"argument {position + 1}{function} {error.problem}.") from None


def _by_signature(parameter: Parameter, argument: Argument) -> Any:
    if argument.members is not None and not parameter.dtype:
        data = _struct_bytes(parameter, argument.members)
        if not parameter.is_pointer:
            return _c_struct(parameter, data)
        return ctypes.cast(ctypes.create_string_buffer(data), ctypes.c_void_p)  # which keeps the buffer alive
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
    if parameter.members:
        raise VerifierError("is a struct. Give a list of its members, in order")
    raise VerifierError("has a type that `args` cannot build. Wrap the function in one that takes numbers and pointers")


def _as_stated(argument: Argument) -> Any:
    value = argument.value
    if argument.members is not None:
        raise VerifierError("is a list, and the library has no signature to lay a struct out by. Build it with -g")
    if argument.stated == "text":
        return ctypes.c_char_p(value.encode())
    if argument.stated:
        return _c_scalar(argument.stated, scalar_bytes(value, argument.stated))
    if argument.is_stream:
        return ctypes.c_void_p(value)
    if value is None or argument.is_array:
        return ctypes.c_void_p((address_of(value) or 0) + argument.shift)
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
    if argument.value is None and argument.members is None:
        return 0
    if not argument.is_array:
        got = repr(argument.value) if argument.members is None else argument.text
        raise VerifierError(f"is a pointer, and got {got}. Pass an input, an output or null")
    dtype = _dtype_of(argument.value)
    if dtype and parameter.dtype in dtypes.NAMES and not _may_point_to(str(parameter.dtype), dtype):
        raise VerifierError(f"points to {parameter.dtype}, and the array is {dtype}. Set its `dtype`")
    return (address_of(argument.value) or 0) + argument.shift


def _may_point_to(declared: str, given: str) -> bool:
    """Code takes any array as bytes, narrow floats as their bits, and complex numbers as pairs."""
    if declared in (given, dtypes.real_part(given), "uint8", "int8") or dtypes.real_part(declared) == given:
        return True
    widths = {dtypes.to_numpy(name).itemsize for name in (declared, given)}
    return len(widths) == 1 and dtypes.is_whole(declared) and given not in ("float32", "float64", "complex64")


def _scalar(dtype: str, argument: Argument) -> bytes:
    if argument.members is not None:
        raise VerifierError(f"is a {dtype} scalar, and got a list")
    if isinstance(argument.value, Pointer) or getattr(argument.value, "shape", None):
        raise VerifierError(f"is a {dtype} scalar, and got an array")
    stated = argument.stated
    both_whole = stated in dtypes.NAMES and dtypes.is_whole(str(stated)) and dtypes.is_whole(dtype)
    if stated not in (None, dtype) and not both_whole:
        raise VerifierError(f"is {dtype}, and `args` says {stated}")
    if stated:
        scalar_bytes(argument.value, stated)  # it must fit the type that it claims too
    return scalar_bytes(argument.value, dtype)
