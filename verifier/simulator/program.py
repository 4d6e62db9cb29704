"""A kernel and its callees, decoded, and then as the arrays that the runtime reads."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from verifier.simulator import abi
from verifier.simulator.abi import Flag, Space, Storage
from verifier.simulator.build import Builder, address_of
from verifier.simulator.instructions.forms import Lanewise, Native, Operation, Role
from verifier.simulator.instructions.lanewise import c_function
from verifier.simulator.ptx.syntax import Variable
from verifier.simulator.records import Place
from verifier.simulator.registers import RegisterFile, storage

SLOW_COST = 4


@dataclass(frozen=True)
class LibraryCall:
    """Addresses are relative to the caller's frame."""

    name: str
    result: int | None
    arguments: tuple[tuple[int, int], ...]  # address and size


@dataclass(slots=True)
class Step:
    """One instruction. The fields from `offset` on begin as the operation's own."""

    operation: Operation
    opcode: str
    place: Place
    operands: list[int]
    guard: int
    negated: bool
    offset: int = 0
    detail: int = 0
    flags: Flag = Flag.NONE
    space: Space = Space.GENERIC
    width: int = 0
    table: tuple[int, ...] = ()
    call: LibraryCall | None = None
    origin: int = 0  # counts from 1 in the program's `origins`

    def operands_that_are(self, *roles: Role) -> list[int]:
        slots = (slot for slot in self.operation.slots if slot.role is not Role.HINT)
        return [operand for slot, operand in zip(slots, self.operands, strict=False) if slot.role in roles]


@dataclass
class Routine:
    entry: int = 0xFFFFFFFF  # of one that is no part of this program
    local_size: int = 0
    parameter_size: int = 0
    saved: list[int] = field(default_factory=list)
    array_starts: list[int] = field(default_factory=lambda: [0])  # see local_arrays.py


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    routines: list[Routine] = field(default_factory=list)  # the kernel is the first
    registers: RegisterFile = field(default_factory=RegisterFile)
    shared: list[Variable] = field(default_factory=list)  # by slot; an extern one stands for the dynamic memory
    origins: list[set[int]] = field(default_factory=list)  # see origins.py

    @property
    def static_shared(self) -> int:
        return sum(variable.size for variable in self.shared if not variable.name.startswith("%"))


_c_function = cache(c_function)


class Linked:
    """Holds the arrays, which point into one another."""

    def __init__(self, program: Program, builder: Builder) -> None:
        steps = program.steps
        self._words: list[int] = []
        self._tables: dict[tuple[int, ...], int] = {}
        self._lines: dict[Place, int] = {}
        texts = [self._text(step) for step in steps]
        self._addresses = builder.forms(set(filter(None, texts)))
        natives = {step.operation.function for step in steps if isinstance(step.operation, Native)}
        self._addresses.update({name: address_of(builder.runtime, name) for name in (*natives, "op_gather")})

        self.code = np.array(list(map(self._encoded, steps, texts)), abi.INSTRUCTION)
        self.functions = np.array(list(map(self._function, program.routines)), abi.FUNCTION)
        self._pool = np.array(self._words, np.int64).astype(np.uint32)
        self.code["operand"] += self._pool.ctypes.data
        self.code["table"][[bool(step.table) for step in steps]] += self._pool.ctypes.data
        self.functions["saved"] += self._pool.ctypes.data
        self.functions["array_starts"] += self._pool.ctypes.data
        self.has_fence = any(step.opcode.startswith(("membar", "fence")) for step in steps)

    @staticmethod
    def _text(step: Step) -> str:
        if not isinstance(step.operation, Lanewise):
            return ""
        storages: tuple[Storage, ...] = tuple(map(storage, step.operands))
        return _c_function(step.operation, storages)

    def _kept(self, words: list[int] | tuple[int, ...]) -> int:
        self._words += words
        return 4 * (len(self._words) - len(words))

    def _function(self, routine: Routine) -> tuple[int, ...]:
        tables = routine.saved, routine.array_starts
        return routine.entry, routine.local_size, routine.parameter_size, *map(len, tables), *map(self._kept, tables)

    def _encoded(self, step: Step, text: str) -> tuple[int, ...]:
        operation = step.operation
        if isinstance(operation, Lanewise):
            run, together, count, cost = self._addresses[text], 0, 0, SLOW_COST if operation.is_slow else 1
        else:
            run, together, count, cost = self._addresses[operation.function], 0, operation.count, operation.cost
            if operation.function.startswith("together_"):
                run, together = self._addresses["op_gather"], run
        if step.table and step.table not in self._tables:
            self._tables[step.table] = self._kept(step.table)
        return (
            *(run, together, self._kept(step.operands), self._tables.get(step.table, 0), step.offset % 2**64),
            *(step.guard, 0xFFFFFFFF * step.negated, self._lines.setdefault(step.place, len(self._lines))),
            *(step.detail % 2**32, step.flags, step.space, step.width, count, len(step.operands), cost, step.origin),
        )
