"""Constants as bits, a variable's initial value, and where the assembler puts shared variables."""

import ctypes
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

from verifier.simulator.abi import SHARED_OFFSET_BITS, SHARED_START, SHARED_TAGS
from verifier.simulator.ptx import operands
from verifier.simulator.ptx.syntax import BadPtx, Bits, Name, Source, Variable
from verifier.simulator.symbols import RESERVED_SHARED, function_address, layout


def constant_bits(value: Bits | int | float, type_: str) -> int:
    """A constant as the bits of an operand of this type."""
    width = 64 if type_.endswith("64") else 32
    if isinstance(value, Bits):
        if value.width == width or type_ not in ("f32", "f64"):
            return value.value
        value = struct.unpack("<f" if value.width == 32 else "<d", value.value.to_bytes(value.width // 8, "little"))[0]
    if isinstance(value, int) and type_ not in ("f32", "f64"):
        return value
    return int.from_bytes(bytes(ctypes.c_double(value) if width == 64 else ctypes.c_float(value)), "little")


@dataclass(frozen=True)
class StoredPointer:
    """`size` bytes of a variable's address, shifted down, at an offset in another."""

    at: int
    size: int
    to: Variable
    addend: int
    shift: int


@dataclass
class InitialValue:
    content: bytearray = field(default_factory=bytearray)
    pointers: list[StoredPointer] = field(default_factory=list)


def initial_value(variable: Variable, source: Source) -> InitialValue:
    size, initial = operands.size_of(variable.type), InitialValue()
    for value, shift in operands.initial_values(variable):
        if len(initial.content) + size > variable.size:
            break
        if not isinstance(value, Name):
            bits = constant_bits(value, variable.type)
        elif value.text in source.functions:
            bits = function_address(source, value.text)
        elif value.text in source.variables and size <= 8:
            initial.pointers.append(
                StoredPointer(len(initial.content), size, source.variables[value.text], value.offset, shift % 64)
            )
            bits = 0
        else:
            raise BadPtx(value.text)
        initial.content += ((bits >> shift) % (1 << 8 * size)).to_bytes(size, "little")
    return initial


@dataclass(frozen=True)
class SharedArray:
    name: str
    offset: int
    size: int
    is_dynamic: bool = False


class SharedLayout:
    """ptxas keeps the order of declaration and pads only to align, and the dynamic memory follows."""

    def __init__(self, declared: Iterable[Variable]) -> None:
        variables = list(declared)
        dynamic = [variable for variable in variables if variable.is_extern]
        fixed = [variable for variable in variables if not variable.is_extern and variable is not RESERVED_SHARED]
        offsets, self.static_bytes = layout(fixed)
        if dynamic:
            self.static_bytes += -self.static_bytes % max(16, *(variable.alignment for variable in dynamic))
        places = {v: SharedArray(v.name, SHARED_START + at, v.size) for v, at in zip(fixed, offsets, strict=True)}
        if RESERVED_SHARED in variables:
            places[RESERVED_SHARED] = SharedArray("the memory of cooperative groups", 0, RESERVED_SHARED.size)
        places |= {v: SharedArray(dynamic[0].name, SHARED_START + self.static_bytes, 0, True) for v in dynamic}

        # Tag 0 leaves an address as the hardware has it, so it goes to the array that code is likeliest to take apart.
        self.arrays = sorted(set(places.values()), key=lambda array: (not array.is_dynamic, -array.size, array.offset))
        tags = {array: min(tag, SHARED_TAGS - 1) for tag, array in enumerate(self.arrays)}
        if rest := self.arrays[SHARED_TAGS:] and self.arrays[SHARED_TAGS - 1 :]:
            start, end = min(array.offset for array in rest), max(array.offset + array.size for array in rest)
            self.arrays[SHARED_TAGS - 1 :] = [SharedArray("the smaller shared variables", start, end - start)]
        self.addresses = {v: (tags[array] << SHARED_OFFSET_BITS) + array.offset for v, array in places.items()}
