"""A kernel and its callees, decoded."""

from dataclasses import dataclass, field
from functools import cache

from verifier.simulator.abi import Flag, Flow, Space
from verifier.simulator.instructions.forms import Native, Operation, Role, Slot
from verifier.simulator.ptx.syntax import Variable
from verifier.simulator.records import Place
from verifier.simulator.registers import RegisterFile

READING = (Role.INPUT, Role.ADDRESS, Role.CONTROL)


@cache
def roles_of(slots: tuple[Slot, ...]) -> tuple[Role, ...]:
    return tuple(slot.role for slot in slots if slot.role is not Role.HINT)


@dataclass(slots=True, eq=False)
class Step:
    """One instruction. The fields from `detail` on begin as a native operation's own."""

    operation: Operation
    opcode: str
    place: Place
    operands: list[int]
    guard: int  # below zero where it has none
    negated: bool = False
    offset: int = 0
    targets: tuple[int, ...] = ()  # of a branch: positions among its function's steps, and later among the program's
    home: int = 0  # counts from 1 in the program's `homes`
    join: "Step | None" = None  # of a detour that changes nothing but registers
    is_arithmetic_call: bool = False  # or a part of one, to a helper of the maths library
    detail: int = 0
    flags: Flag = Flag.NONE
    space: Space = Space.GENERIC
    flow: Flow = Flow.EFFECT
    width: int = 0
    table: tuple[int, ...] = ()
    roles: tuple[Role, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.roles = roles_of(self.operation.slots)
        if isinstance(native := self.operation, Native):
            self.detail, self.flags, self.space, self.flow = native.detail, native.flags, native.space, native.flow
            self.width, self.table = native.width, native.table

    @property
    def function(self) -> str:
        """Of the machine, or nothing for arithmetic."""
        return self.operation.function if isinstance(self.operation, Native) else ""

    def operands_that_are(self, *roles: Role) -> list[int]:
        return [operand for role, operand in zip(self.roles, self.operands, strict=True) if role in roles]


@dataclass
class FrameLayout:
    """What a call of one function needs."""

    entry: int = 0xFFFFFFFF  # of one that is no part of this program
    local_bytes: int = 0
    passed_bytes: int = 0
    array_starts: list[int] = field(default_factory=lambda: [0])  # see local_arrays.py


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    frames: list[FrameLayout] = field(default_factory=list)  # the kernel's is the first
    registers: RegisterFile = field(default_factory=RegisterFile)
    shared: dict[Variable, tuple[int, int]] = field(default_factory=dict)  # each with its order of declaration
    homes: list[set[int]] = field(default_factory=list)  # see origins.py
    stack_bytes: int = 0  # of the longest chain of calls that does not recurse
    stack_depth: int = 0
    recurses: bool = False
