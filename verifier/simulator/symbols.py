"""What the names in one function mean: registers, and the addresses of variables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from verifier.simulator.abi import FUNCTION_WINDOW, SHARED_START, SLOT_BITS, SLOT_MIDDLE, Space, Storage
from verifier.simulator.instructions.forms import storage_of
from verifier.simulator.names import demangled
from verifier.simulator.program import FrameLayout, Program
from verifier.simulator.ptx.syntax import Function, Scope, Source, Variable
from verifier.simulator.registers import PARAMETERS, Base

# cooperative_groups keeps the barriers of its tiles here.
RESERVED_SHARED = Variable("%reserved_smem_offset_1", "shared", "b8", SHARED_START, 16)
RECEIVED, OWN, PASSED = -1, 0, 1  # a frame's slots: its parameters, its variables, and what it passes to its calls
_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})")


class Unusable(Exception):
    """Its argument completes "The simulator cannot run ..."; without one, the instruction is malformed."""


@dataclass(frozen=True)
class Location:
    space: Space
    address: int
    base: Base = None  # what the address is relative to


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


def function_address(source: Source, name: str) -> int:
    return FUNCTION_WINDOW + 1 + list(source.functions).index(name)


def _frame_bytes(size: int) -> int:
    if size >= SLOT_MIDDLE:
        raise Unusable("a function with 512 KiB of local memory")
    return size + -size % 16


class Symbols:
    def __init__(self, function: Function, source: Source, program: Program) -> None:
        self.frame = FrameLayout()
        self._source, self._program = source, program
        self._found: dict[tuple[Scope, str], int | None] = {}
        declared = (*function.results, *function.parameters)
        if function.is_kernel:
            places = [Location(Space.GLOBAL, offset, PARAMETERS) for offset in layout(declared)[0]]
        else:
            places = [Location(Space.FRAME, slot_address(RECEIVED, offset)) for offset in passing_layout(declared)[0]]
        self._locations = dict(zip(declared, places, strict=True))

    def own_register(self, key: object, kind: Storage) -> int:
        return self._program.registers.register((self, key), kind)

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

    def place_for_a_call(self, passed: Sequence[Variable]) -> None:
        """Where the callee will look for them."""
        offsets, size = passing_layout(passed)
        self.frame.passed_bytes = max(self.frame.passed_bytes, _frame_bytes(size))
        for variable, offset in zip(passed, offsets, strict=True):
            location = Location(Space.FRAME, slot_address(PASSED, offset))
            if variable.space != "param" or self._locations.setdefault(variable, location) != location:
                raise Unusable

    def spare_room(self, size: int) -> int:
        """An address past all that calls pass."""
        offset, self.frame.passed_bytes = self.frame.passed_bytes, _frame_bytes(self.frame.passed_bytes + size)
        return slot_address(PASSED, offset)

    def location(self, name: str, scope: Scope) -> Location:
        if name in self._source.functions:
            return Location(Space.GLOBAL, function_address(self._source, name))
        variable = self.variable(name, scope)
        if variable not in self._locations:
            self._locations[variable] = self._place(variable, scope)
        return self._locations[variable]

    def _place(self, variable: Variable, inner: Scope) -> Location:
        if variable.space == "shared":
            tables = (
                *(scope.variables for scope in enclosing(inner)),
                self._source.variables,
                {variable.name: variable},
            )
            table = next(table for table in tables if variable.name in table)
            self._program.shared[variable] = (table is not self._source.variables, list(table).index(variable.name))
            return Location(Space.SHARED, 0, variable)
        if variable.space == "local":
            offset = self.frame.local_bytes + -self.frame.local_bytes % variable.alignment
            _frame_bytes(offset + variable.size)
            self.frame.local_bytes = offset + variable.size
            return Location(Space.FRAME, slot_address(OWN, offset))
        if variable.space == "param":
            return Location(Space.FRAME, self.spare_room(variable.size))
        if variable.is_extern:
            raise Unusable(f"code that uses `{demangled(variable.name)}`, which another file defines")
        return Location(Space.GLOBAL, 0, variable)
