"""A kernel's or a function's parameters, as the compiler reports them."""

import re
import struct
from dataclasses import dataclass

from verifier.model.errors import VerifierError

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
class Signature:
    name: str
    symbol: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"


def from_ptx(name: str, ptx: str) -> Signature:
    """Reads what `probe.cuh` had the compiler write."""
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
