"""What callers give the simulator, and what they get back."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Buffer:
    """Host memory that kernels may use as global memory. Give a strided view as its whole extent."""

    name: str
    address: int
    size: int
    writable: bool = True

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Parameter:
    name: str
    size: int
    type: str  # as PTX has it: `u64`, `f32`, or `b8` for a struct


@dataclass(frozen=True)
class Kernel:
    name: str  # mangled
    parameters: tuple[Parameter, ...]
    required_block: Dim3 | None = None
    max_threads: int | None = None  # from `__launch_bounds__`


@dataclass(frozen=True)
class Place:
    """A line of the user's source, or of the PTX if that has no line information."""

    file: str
    line: int
    in_cub: bool = field(default=False, compare=False)  # the code is CUB's, and this line called it

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Site:
    """One thread at one line."""

    place: Place
    block: Dim3
    thread: Dim3


class FindingKind(StrEnum):
    OUT_OF_BOUNDS = "out_of_bounds"
    MISALIGNED = "misaligned"
    RACE = "race"
    BARRIER = "barrier"
    UNINITIALISED = "uninitialised"


@dataclass(frozen=True)
class Finding:
    """The first occurrence of one fault at one line, or one pair of lines."""

    kind: FindingKind
    fails: bool  # else it is a warning
    text: str  # whole sentences, which give all that is below
    kernel: str  # demangled
    sites: tuple[Site, ...]  # two for a race, earlier first, and for most barrier faults
    memory: str | None  # the buffer or variable
