"""What the parser gives."""

from dataclasses import dataclass, field

from verifier.simulator.errors import CannotRun
from verifier.simulator.records import Dim3, Place


class BadPtx(CannotRun):
    def __init__(self, text: str) -> None:
        super().__init__(f"The simulator cannot read this PTX: `{' '.join(text.split())[:120]}`.")


@dataclass(frozen=True)
class Name:
    """A register, variable, function or label."""

    text: str
    offset: int = 0
    negated: bool = False


@dataclass(frozen=True)
class Bits:
    """A floating-point constant that is written as its bits."""

    value: int
    width: int


Scalar = Name | Bits | int | float


@dataclass(frozen=True)
class Address:
    base: str | None
    offset: int


@dataclass(frozen=True)
class Group:
    """`{a, b}`, `(a, b)` or `a|b`."""

    items: tuple[Scalar, ...]


Operand = Scalar | Address | Group


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int  # in bytes
    alignment: int
    is_extern: bool = False
    initialiser: str = ""  # `initial_values` reads it


@dataclass(frozen=True)
class Register:
    """A declaration. `%r<5>` has the name `%r` and a count of 5."""

    name: str
    type: str
    length: int = 1  # of a vector
    count: int | None = None


@dataclass(eq=False)
class Scope:
    """The names that one pair of braces declares."""

    parent: "Scope | None"
    registers: dict[str, str] = field(default_factory=dict)  # to the type
    numbered: dict[str, tuple[str, int]] = field(default_factory=dict)  # `%r<5>`: `%r` to the type and 5
    variables: dict[str, Variable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)  # to the index of the next statement
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Statement:
    opcode: str  # with its modifiers
    operands: tuple[Operand, ...]
    guard: Name | None
    scope: Scope
    place: Place


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    is_kernel: bool
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    required_block: Dim3 | None
    max_threads: int | None
    body: str | None  # `parse_body` reads it, since most functions of a large file are never run
    line: int  # of the PTX, where the body begins
    required_cluster: Dim3 | None = None
    is_explicit_cluster: bool = False  # it must be launched with a cluster's size
    max_cluster_blocks: int | None = None
    max_registers: int | None = None
    min_blocks: int | None = None  # on one multiprocessor
    registers: tuple[Register, ...] = ()  # the results and parameters that are declared `.reg`


@dataclass(frozen=True)
class PtxTarget:
    sm: int = 0  # 90 for sm_90
    is_specific: bool = False  # as sm_90a is, whose code runs on no later card


@dataclass(frozen=True)
class Source:
    functions: dict[str, Function]
    variables: dict[str, Variable]
    files: dict[int, str]
    target: PtxTarget = PtxTarget()
    version: tuple[int, int] = (0, 0)
