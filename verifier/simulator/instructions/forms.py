"""What an instruction decodes to, and how a family of instructions says so."""

import ctypes
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TypeVar

from verifier.simulator.abi import Flag, Flow, Scope, Space, Storage, Trait

SIGNED = ("s16", "s32", "s64")
UNSIGNED = ("u16", "u32", "u64")
INTEGERS = (*SIGNED, *UNSIGNED)
BYTES = ("s8", "u8")
UNTYPED = ("b16", "b32", "b64")
FLOATS = ("f32", "f64")
HALVES = ("f16", "bf16", "f16x2", "bf16x2")
ROUNDING = {"rn": "FE_TONEAREST", "rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}


def bits_of(type_: str) -> int:
    return 1 if type_ == "pred" else int(type_.removesuffix("x2").lstrip("bfstu")) * (2 if "x2" in type_ else 1)


def storage_of(type_: str) -> Storage:
    return Storage.PREDICATE if type_ == "pred" else Storage.WIDE if type_.endswith("64") else Storage.NARROW


class Role(Enum):
    RESULT = auto()
    INPUT = auto()
    ADDRESS = auto()
    CONTROL = auto()  # an input that decides what happens, and so must not be uninitialised
    HINT = auto()  # written, and of no effect


@dataclass(frozen=True)
class Slot:
    """One operand, with vectors taken apart."""

    role: Role
    type: str
    implied: int | str | None = None  # a constant or register that stands for an operand which is not written


def results(type_: str, count: int = 1) -> tuple[Slot, ...]:
    return (Slot(Role.RESULT, type_),) * count


def inputs(*types: str) -> tuple[Slot, ...]:
    return tuple(Slot(Role.INPUT, type_) for type_ in types)


def controls(*types: str) -> tuple[Slot, ...]:
    return tuple(Slot(Role.CONTROL, type_) for type_ in types)


def constant(value: int) -> Slot:
    return Slot(Role.INPUT, "u32", value)


def discarded(type_: str) -> Slot:
    return Slot(Role.RESULT, type_, "_")


ADDRESS = Slot(Role.ADDRESS, "u64")
WHOLE_WARP = constant(-1)
CARRY = "%carry"


@dataclass(frozen=True)
class Lanewise:
    """C statements that give each lane's results (d, d1, d2, d3) from its inputs (a, b, c, e, f).

    A half is a C float. Where the first result is a pair of halves, the statements run once for each.
    """

    slots: tuple[Slot, ...]
    code: str
    flushes: bool = False  # subnormal inputs and results
    rounding: str = "rn"
    is_slow: bool = False  # so idle lanes are passed over, rather than computed and masked
    takes_wider: bool = False  # registers may be wider than the types


@dataclass(frozen=True)
class Native:
    """A C function of the machine: `op_NAME`, or `together_NAME` for a collective.

    The offsets of a second and third address are put before `table`, two words each.
    """

    function: str
    slots: tuple[Slot, ...] = ()
    detail: int = 0
    flags: Flag = Flag.NONE
    space: Space = Space.GENERIC
    width: int = 0
    count: int = 0
    table: tuple[int, ...] = ()
    scope: Scope = Scope.DEVICE
    flow: Flow = Flow.EFFECT
    traits: Trait = Trait.NONE  # that it gives its kernel
    written_address: int | None = None  # which of its addresses it writes through, if that may be a global one
    is_by_handle: bool = False  # its address is that of a record, which says where the memory is
    cost: int = 1  # against the budget, roughly in proportion to its time
    takes_wider: bool = False


def table_of(record: ctypes.Structure) -> tuple[int, ...]:
    """For a C struct whose members are all words."""
    return tuple(memoryview(bytes(record)).cast("I"))


Operation = Lanewise | Native
Member = TypeVar("Member", bound=IntEnum)


class Refused(Exception):
    """An opcode is known, but not in this form. The argument, if there is one, is the modifier at fault."""


class Instruction:
    """An opcode's modifiers. A family takes those that it understands, and any that is left over is refused."""

    def __init__(self, opcode: str, shape: tuple[int, ...]) -> None:
        self.name, *self.modifiers = opcode.split(".")
        self.shape = shape  # how many registers each operand has

    def take(self, choices: Collection[str]) -> str | None:
        found = next((modifier for modifier in self.modifiers if modifier in choices), None)
        if found is not None:
            self.modifiers.remove(found)
        return found

    def has(self, modifier: str) -> bool:
        return self.take((modifier,)) is not None

    def need(self, choices: Collection[str]) -> str:
        if (found := self.take(choices)) is None:
            raise Refused
        return found

    def variant(self, *choices: str) -> int:
        """The position of the one that is there."""
        return choices.index(self.need(choices))

    def member(self, choices: type[Member]) -> Member:
        """The one of a C enum that has a modifier's name."""
        return choices[self.need([name.lower() for name in choices.__members__]).upper()]


Family = dict[str, Callable[[Instruction], Operation]]
