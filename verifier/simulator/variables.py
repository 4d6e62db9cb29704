"""Memory that the simulator owns: a module's `__device__` and `__constant__` variables, and allocations."""

import struct

import numpy as np

from verifier.simulator.abi import FUNCTION_WINDOW
from verifier.simulator.errors import CannotRun
from verifier.simulator.names import demangled
from verifier.simulator.ptx import operands
from verifier.simulator.ptx.syntax import BadPtx, Bits, Name, Source, Variable
from verifier.simulator.records import Buffer

ALIGNMENT = 256  # as cudaMalloc's
GAP = 4096  # on each side, so that an overrun does not land in a neighbour


class Allocation:
    def __init__(self, name: str, size: int, writable: bool = True) -> None:
        try:
            whole = np.zeros(size + 2 * GAP + ALIGNMENT, np.uint8)
        except (MemoryError, ValueError):
            raise CannotRun(f"The simulator has no memory for the {size:,} bytes of {name}.") from None
        start = GAP + -whole.ctypes.data % ALIGNMENT
        self.bytes = whole[start : start + size]
        self.buffer = Buffer(name, whole.ctypes.data + start, size, writable)


def constant_bits(value: Bits | int | float, type_: str) -> int:
    """A constant as the bits of an operand of this type."""
    width = 64 if type_.endswith("64") else 32
    if isinstance(value, Bits):
        if value.width == width or type_ not in ("f32", "f64"):
            return value.value
        value = struct.unpack("<f" if value.width == 32 else "<d", value.value.to_bytes(value.width // 8, "little"))[0]
    if isinstance(value, int) and type_ not in ("f32", "f64"):
        return value
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(float(value), f"f{width // 8}").tobytes(), "little")


class Variables:
    """Each is made when it is first named, as most that a header declares never are."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._made: dict[Variable, Allocation] = {}
        self._initial: dict[Variable, bytes] = {}
        self._functions = {name: FUNCTION_WINDOW + index for index, name in enumerate(source.functions, 1)}

    @property
    def buffers(self) -> list[Buffer]:
        return [allocation.buffer for allocation in self._made.values()]

    def function_address(self, name: str) -> int:
        return self._functions[name]

    def buffer(self, variable: Variable) -> Buffer:
        if variable.is_extern:
            raise CannotRun(f"The simulator cannot link `{demangled(variable.name)}`, which another file defines.")
        if variable not in self._made:
            self._made[variable] = Allocation(variable.name, variable.size, variable.space != "const")
            try:
                self._initial[variable] = self._initial_bytes(variable)[: variable.size]
            except CannotRun:
                del self._made[variable]
                raise
            self._initialise(variable)
        return self._made[variable].buffer

    def _address(self, name: Name) -> int:
        if name.text in self._source.functions:
            return self.function_address(name.text)
        if name.text not in self._source.variables:
            raise BadPtx(name.text)
        return self.buffer(self._source.variables[name.text]).address + name.offset

    def _initial_bytes(self, variable: Variable) -> bytes:
        size, content = operands.size_of(variable.type), bytearray()
        for value, shift in operands.initial_values(variable):
            bits = self._address(value) if isinstance(value, Name) else constant_bits(value, variable.type)
            content += ((bits >> shift) % (1 << 8 * size)).to_bytes(size, "little")
        return bytes(content)

    def _initialise(self, variable: Variable) -> None:
        self._made[variable].bytes[: len(self._initial[variable])] = np.frombuffer(self._initial[variable], np.uint8)

    def reset(self) -> None:
        for variable, allocation in self._made.items():
            allocation.bytes[:] = 0
            self._initialise(variable)
