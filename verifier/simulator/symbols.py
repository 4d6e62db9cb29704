"""What the names in one function mean: registers, and the addresses of variables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from verifier.simulator.abi import SLOT_BITS, SLOT_MIDDLE, Space, Storage
from verifier.simulator.instructions.forms import storage_of
from verifier.simulator.program import Program, Routine
from verifier.simulator.ptx.syntax import Function, Scope, Source, Variable
from verifier.simulator.registers import PARAMETERS
from verifier.simulator.variables import Variables

MAX_SHARED_VARIABLES = 4000
# cooperative_groups keeps the barriers of its tiles here.
RESERVED_SHARED = Variable("%reserved_smem_offset_1", "shared", "b8", 1024, 16)
_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})")


class Unusable(Exception):
    """Its argument completes "The simulator cannot run ..."; without one, the instruction is malformed."""


@dataclass(frozen=True)
class Location:
    space: Space
    address: int
    special: str | None = None  # a register that the address is relative to


def layout(variables: Iterable[Variable]) -> tuple[list[int], int]:
    """Each variable's offset, and the size of all."""
    offsets, size = [], 0
    for variable in variables:
        size += -size % variable.alignment
        offsets.append(size)
        size += variable.size
    return offsets, size


def passing_layout(variables: Iterable[Variable]) -> tuple[list[int], int]:
    """Of a call's results and arguments. It depends only on sizes, so that caller and callee agree."""
    return layout(replace(variable, alignment=16) for variable in variables)


def slot_address(slot: int, offset: int = 0) -> int:
    return (slot << SLOT_BITS) + SLOT_MIDDLE + offset


def enclosing(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


class Symbols:
    def __init__(self, function: Function, source: Source, variables: Variables, program: Program) -> None:
        self.routine = Routine()
        self.registers: set[int] = set()
        self._source, self._variables, self._program = source, variables, program
        self._found: dict[tuple[Scope, str], int | None] = {}
        declared = (*function.results, *function.parameters)
        if function.is_kernel:
            places = [Location(Space.GENERIC, offset, PARAMETERS) for offset in layout(declared)[0]]
        else:
            offsets, size = passing_layout(declared)
            self.routine.parameter_size = self._frame_size(size)
            places = [Location(Space.FRAME, slot_address(1, offset)) for offset in offsets]
        self._locations = dict(zip(declared, places, strict=True))

    def own_register(self, key: object, kind: Storage) -> int:
        operand = self._program.registers.register((self, key), kind)
        self.registers.add(operand)
        return operand

    def register(self, name: str, scope: Scope) -> int | None:
        if (scope, name) not in self._found:
            self._found[scope, name] = self._declared_register(name, scope)
        return self._found[scope, name]

    def _declared_register(self, name: str, inner: Scope) -> int | None:
        numbered = _NUMBERED.fullmatch(name)
        for scope in enclosing(inner):
            type_ = scope.registers.get(name)
            if numbered and int(numbered[2]) < scope.numbered.get(numbered[1], ("", 0))[1]:
                type_ = scope.numbered[numbered[1]][0]
            if type_ == "b128":
                raise Unusable("a 128-bit register")
            if type_:
                return self.own_register((scope, name), storage_of(type_))
        return None

    def variable(self, name: str, inner: Scope) -> Variable:
        for variables in (*(scope.variables for scope in enclosing(inner)), self._source.variables):
            if name in variables:
                return variables[name]
        if name == RESERVED_SHARED.name:
            return RESERVED_SHARED
        raise Unusable(f"code that uses the {'special register' if name.startswith('%') else 'name'} `{name}`")

    def location(self, name: str, scope: Scope) -> Location:
        if name in self._source.functions:
            return Location(Space.GENERIC, self._variables.function_address(name))
        variable = self.variable(name, scope)
        if variable not in self._locations:
            self._locations[variable] = self._place(variable)
        return self._locations[variable]

    @staticmethod
    def _frame_size(size: int) -> int:
        if size >= SLOT_MIDDLE:
            raise Unusable("a function with 512 KiB of local memory")
        return size + -size % 16

    def _place(self, variable: Variable) -> Location:
        routine = self.routine
        if variable.space == "shared":
            return Location(Space.SHARED, slot_address(1 + self._shared_slot(variable)))
        if variable.space == "local":
            offset = routine.local_size + -routine.local_size % variable.alignment
            routine.local_size = offset + variable.size
            self._frame_size(routine.local_size)
            return Location(Space.FRAME, slot_address(0, offset))
        if variable.space == "param":
            offset = routine.parameter_size
            routine.parameter_size = self._frame_size(offset + variable.size)
            return Location(Space.FRAME, slot_address(1, offset))
        return Location(Space.GENERIC, self._variables.buffer(variable).address)

    def _shared_slot(self, variable: Variable) -> int:
        shared = self._program.shared
        for slot, known in enumerate(shared):
            if known is variable or (known.is_extern and variable.is_extern):
                return slot
        if variable.size >= SLOT_MIDDLE or len(shared) == MAX_SHARED_VARIABLES:
            raise Unusable("a kernel with so much shared memory")
        shared.append(variable)
        return len(shared) - 1
