"""The line of the user's source that a host call came from."""

import os
import re
import subprocess
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple

# Code that is not the user's, whose lines are no help and whose symbols are slow to read.
_FOREIGN_PROGRAM = re.compile(
    r"^/(usr/)?lib(64)?/|/lib(torch|c10|python|ffi|verifier)[^/]*$|/lib-dynload/|/python[\d.]*$"
)
_FOREIGN_SOURCE = re.compile(
    r"^/usr/(include|lib)/|/(site|dist)-packages/|/include/(cccl|crt|thrust|cub|cuda)/|tmpxft_"
)


class CodeAddress(NamedTuple):
    program: str  # the executable or shared library
    offset: str  # in hexadecimal


class HostLine(NamedTuple):
    file: str
    line: int


@cache
def _lines_at(program: str, offsets: tuple[str, ...], modified: int) -> list[HostLine]:
    """Innermost first, through inlined calls."""
    try:
        said = subprocess.run(["addr2line", "-i", "-e", program, *offsets], capture_output=True).stdout
    except OSError:
        return []
    found = re.findall(r"^(/.*):([1-9]\d*)", os.fsdecode(said), re.MULTILINE)
    return [HostLine(os.path.normpath(file), int(line)) for file, line in found]


def _is_the_users(place: HostLine) -> bool:
    is_in_toolkit = os.path.exists(os.path.join(os.path.dirname(place.file), "cuda_runtime_api.h"))
    return os.path.isfile(place.file) and not is_in_toolkit and not _FOREIGN_SOURCE.search(place.file)


def users_line(stack: Iterable[CodeAddress]) -> HostLine | None:
    for program, frames in groupby(stack, lambda frame: frame.program):
        if _FOREIGN_PROGRAM.search(program) or not os.path.exists(program):
            continue
        is_in_stub = False  # the frame after nvcc's stub has the kernel's own line, and not its launch's
        for place in _lines_at(program, tuple(frame.offset for frame in frames), os.stat(program).st_mtime_ns):
            if _is_the_users(place) and not is_in_stub:
                return place
            is_in_stub = place.file.endswith(".stub.c")
    return None
