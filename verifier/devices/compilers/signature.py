"""A kernel's or a function's parameters, as the compiler reports them."""

import re
import struct
from dataclasses import dataclass

from verifier.model.errors import VerifierError
from verifier.model.wording import listing
from verifier.simulator.names import demangled

KINDS = (None, "int{}", "uint{}", "float{}", "bool", "bfloat16", "float8_e4m3fn", "float8_e5m2")
POINTER_BYTES = 8
PROBE_LINES = re.compile(r"^.*\bverifier_(?:kernel|signature)\b.*$", re.MULTILINE)


@dataclass(frozen=True)
class Parameter:
    dtype: str | None  # of the value, or of a pointer's target; None for void, vectors and structs
    is_pointer: bool
    size: int
    members: tuple[tuple[int, "Parameter"], ...] = ()  # of a struct or an array, each with its offset, where known
    is_untyped: bool = False  # PTX gives only its size: it may be a pointer, or any number

    @property
    def width(self) -> int:
        """Of the parameter itself, where `size` is that of a pointer's target."""
        return POINTER_BYTES if self.is_pointer else self.size

    def __str__(self) -> str:
        if self.is_untyped:
            return f"{self.size} bytes"
        return f"{self.dtype or 'void'}*" if self.is_pointer else self.dtype or f"struct of {self.size} bytes"


@dataclass(frozen=True)
class Signature:
    name: str
    symbol: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"


def _declared_parameter(text: str) -> Parameter:
    found = re.search(r"\.([bfsu])(\d+)\b[^\[]*(?:\[(\d+)\])?", text)
    if not found:
        raise VerifierError(f"`args` cannot build the parameter `{text.strip()}`.")
    kind, bits, count = found.groups()
    if count:
        return Parameter(None, False, int(bits) // 8 * int(count))
    return Parameter(f"float{bits}" if kind == "f" else None, False, int(bits) // 8, is_untyped=kind != "f")


def declared_in_ptx(name: str, ptx: str, where: str) -> Signature:
    """Of a kernel in a `.ptx` file, by its symbol or its plain C++ name."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", ptx)
    entries = dict(re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", code))
    symbols = [name] if name in entries else [symbol for symbol in entries if demangled(symbol) == name]
    if len(symbols) != 1:
        problem = f"{where} has {'several kernels' if symbols else 'no kernel'} called `{name}`."
        raise VerifierError(problem, hint=f"Its kernels are: {listing(symbols or entries)}." if entries else "")
    declared = filter(str.strip, entries[symbols[0]].split(","))
    return Signature(name, symbols[0], tuple(map(_declared_parameter, declared)))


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
