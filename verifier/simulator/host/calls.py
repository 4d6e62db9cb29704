"""Declaring Python functions as functions of the CUDA runtime, and the C that leads to them."""

import ctypes
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NewType, TypeVar, get_type_hints

Word = NewType("Word", int)  # a pointer or a size_t; a plain `int` is C's
F = TypeVar("F", bound=Callable[..., Any])


class Dim3(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint), ("y", ctypes.c_uint), ("z", ctypes.c_uint))

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.x, self.y, self.z


CTYPES: dict[object, Any] = {Word: ctypes.c_uint64, int: ctypes.c_int, Dim3: Dim3}
C_TYPES: dict[object, str] = {Word: "word", int: "int", Dim3: "dim3"}
LINKED_BINARY = "__cudaRegisterLinkedBinary"  # and then a name for each file that is built with -rdc
RUNTIME_UNLOADING = 4  # CUDA's answer to a destructor that calls it too late
_PREAMBLE = """
typedef unsigned long long word;
typedef struct { unsigned x, y, z; } dim3;
extern void *(*sim_host_function)(const char *name);
"""


@dataclass(frozen=True)
class Served:
    """It takes a `Runtime` and the C parameters, up to the last that it needs. It returns None for success."""

    method: Callable[..., int | None]
    parameters: tuple[object, ...]


SERVED: dict[str, Served] = {}


def serves(*symbols: str) -> Callable[[F], F]:
    def declare(method: F) -> F:
        parameters = tuple(type_ for name, type_ in get_type_hints(method).items() if name != "return")[1:]
        SERVED.update(dict.fromkeys(symbols, Served(method, parameters)))
        return method

    return declare


def served(symbol: str) -> Served | None:
    """Headers rename functions for their version, and for per-thread default streams."""
    if symbol.startswith(LINKED_BINARY):
        return SERVED[LINKED_BINARY]
    return SERVED.get(re.sub(r"(_v\d)?(_ptsz|_ptds)?$", "", symbol, count=1))


def forwarders(symbols: Iterable[str]) -> str:
    functions = [_PREAMBLE]
    for symbol in symbols:
        types = [C_TYPES[type_] for type_ in entry.parameters] if (entry := served(symbol)) else []
        parameters = ", ".join(f"{type_} a{i}" for i, type_ in enumerate(types)) or "void"
        arguments = ", ".join(f"a{i}" for i in range(len(types)))
        functions.append(
            f"word {symbol}({parameters}) {{\n"
            f"    if (!sim_host_function) return {RUNTIME_UNLOADING};\n"
            f'    return ((word (*)({parameters}))sim_host_function("{symbol}"))({arguments});\n'
            "}\n"
        )
    return "".join(functions)


def store(address: int, value: float, type_: Any = ctypes.c_uint64) -> None:
    if address:
        type_.from_address(address).value = value


def word_at(address: int) -> Word:
    return Word(ctypes.c_uint64.from_address(address).value)
