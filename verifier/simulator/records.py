"""What callers give the simulator, and what they get back."""

from dataclasses import dataclass, field
from pathlib import PurePath

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Buffer:
    """Host memory that kernels may use as global memory. Give a strided view as its whole extent."""

    name: str
    address: int
    size: int
    writable: bool = True
    initialised: bool = True
    element_size: int = 0  # 0 takes the width of each access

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
class Fault:
    """What a check found, at one line or one pair of lines."""

    kind: str  # as specs name it
    text: str  # whole sentences, which give all that is below
    kernel: str
    places: tuple[Place, ...]  # for a race, the earlier access first
    memory: str | None  # the buffer or variable
    threads: int
