"""A kernel's parameters, as the compiler reports them, and `args` packed to fit."""

import re
import struct
from dataclasses import dataclass
from typing import Any

from verifier import expr
from verifier.arrays import convert, dtypes, tensors
from verifier.live.arguments import address_of, evaluated, scalar_bytes, type_and_item
from verifier.model.errors import VerifierError
from verifier.model.wording import counted

KINDS = (None, "int{}", "uint{}", "float{}", "bool", "bfloat16", "float8_e4m3fn", "float8_e5m2")
PROBE_LINES = re.compile(r"^.*\bverifier_(?:kernel|signature)\b.*$", re.MULTILINE)


@dataclass(frozen=True)
class Parameter:
    dtype: str | None  # of the value, or of a pointer's target; None for void, vectors and structs
    is_pointer: bool
    size: int

    def __str__(self) -> str:
        return f"{self.dtype or 'void'}*" if self.is_pointer else self.dtype or f"struct of {self.size} bytes"


@dataclass(frozen=True)
class Pointer:
    """An array where there is no memory for it, as in `validate --compile`."""

    dtype: str | None


@dataclass(frozen=True)
class Signature:
    name: str
    symbol: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def check_count(self, args: list[Any]) -> None:
        if len(args) != len(self.parameters):
            raise VerifierError(
                f"{self} takes {counted(len(self.parameters), 'argument')}, and `args` has {len(args)}."
            )

    def pack_one(self, position: int, stated: str | None, value: Any) -> bytes:
        try:
            return _packed(self.parameters[position], stated, value)
        except VerifierError as error:
            raise VerifierError(f"argument {position + 1} of {self} {error}.") from None

    def pack(self, args: list[Any], scope: expr.Scope) -> tuple[list[bytes], list[Any]]:
        """Each argument's bytes, and the values, which must outlive the launch."""
        self.check_count(args)
        values = [evaluated(item, scope) for item in args]
        return [self.pack_one(i, type_and_item(args[i])[0], value) for i, value in enumerate(values)], values


def _packed(parameter: Parameter, stated: str | None, value: Any) -> bytes:
    is_array = isinstance(value, Pointer) or convert.is_tensor(value)
    if parameter.is_pointer:
        if value is not None and not is_array:
            raise VerifierError(f"is a pointer, and got {value!r}. Pass an input, an output or null")
        dtype = None if value is None else value.dtype if isinstance(value, Pointer) else tensors.dtype_name(value)
        if dtype and parameter.dtype and not _may_point_to(parameter.dtype, dtype):
            raise VerifierError(f"points to {parameter.dtype}, and the array is {dtype}. Set its `dtype`")
        return struct.pack("=Q", address_of(value) or 0)
    if parameter.dtype is None:
        raise VerifierError("is a struct, which `args` cannot build. Call a host launcher with `function`")
    if isinstance(value, Pointer) or (is_array and value.ndim):
        raise VerifierError(f"is a {parameter.dtype} scalar, and got an array")
    if stated not in (None, parameter.dtype):
        raise VerifierError(f"is {parameter.dtype}, and `args` says {stated}")
    return scalar_bytes(value, parameter.dtype)


def _may_point_to(declared: str, given: str) -> bool:
    """Kernels take any array as bytes, narrow floats as their bits, and complex numbers as pairs."""
    if declared in (given, dtypes.real_part(given), "uint8") or (declared, given) == ("int8", "bool"):
        return True
    widths = {dtypes.to_numpy(name).itemsize for name in (declared, given)}
    return len(widths) == 1 and declared in dtypes.INTEGERS and given not in ("float32", "float64")


def from_ptx(name: str, ptx: str) -> Signature:
    symbol = re.search(r"\bverifier_kernel = (?:generic\()?([\w$]+)", ptx)
    listed = re.search(r"\bverifier_signature\[\d+\] = \{([^}]*)\}", ptx)
    if not symbol or not listed or not re.search(rf"\.entry {re.escape(symbol[1])}\b", ptx):
        raise VerifierError(f"`{name}` is not a __global__ kernel. To call a host function, use `function`.")
    codes = [code for (code,) in struct.iter_unpack("<i", bytes(int(byte) % 256 for byte in listed[1].split(",")))]
    parameters = []
    for code in codes[:-1]:
        kind, size = KINDS[code & 127], code >> 8
        parameters.append(Parameter(kind and kind.format(8 * size), bool(code & 128), size))
    return Signature(name, symbol[1], tuple(parameters))
