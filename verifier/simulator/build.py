"""Compiling the simulator's C, and keeping the result."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    cache: Path  # made if it is missing; any number of processes may share it
    compiler: tuple[str, ...] = ("cc",)  # a command, with any flags of its own
