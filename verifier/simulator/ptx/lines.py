"""From `.loc` directives to lines of the user's own source."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from verifier.simulator.records import Place

_LOCATION = re.compile(r"(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})", re.ASCII)
_COMMENTED_CALLER = re.compile(r"@\[ (.+?):(\d{1,9})", re.ASCII)  # Triton has no `inlined_at`


@dataclass(frozen=True)
class KnownLibrary:
    name: str
    path: str  # a pattern, which also serves for code that was built on another machine
    landmarks: tuple[str, ...] = ()  # a folder that holds one of these files is the library's, wherever it lies


# The first that fits counts, since CUB and Thrust lie inside the toolkit.
LIBRARIES = (
    KnownLibrary("CUB", r"/(include|cccl)/cub/", ("agent/agent_reduce.cuh",)),
    KnownLibrary("Thrust", r"/(include|cccl)/thrust/", ("detail/config/device_system.h",)),
    KnownLibrary("CUTLASS", r"/include/(cutlass|cute)/", ("gemm_coord.h", "atom/mma_atom.hpp")),
    KnownLibrary("torch", r"/torch/(include|_inductor)/|/include/(ATen|c10)/"),
    KnownLibrary("Triton", r"/triton/(language|tools|experimental)/"),
    KnownLibrary("Numba", r"-packages/numba(_cuda)?/"),
    KnownLibrary(
        "CUDA",
        r"/targets/[\w-]+-linux/include/|/cuda(-[\d.]+)?/include/(crt/|cuda_|sm_\d|device_|cooperative_groups)"
        r"|/cuda/(std/)?__\w+/|-packages/nvidia/|(^|/)__nv_nvrtc_builtin_header\.h$|^/usr/include/",
        ("crt/host_defines.h", "cuda_runtime_api.h", "cuda/std/version"),
    ),
)


@cache
def _is_home(folder: Path, library: KnownLibrary) -> bool:
    return any(os.path.exists(folder / landmark) for landmark in library.landmarks)


@cache
def library_of(file: str) -> KnownLibrary | None:
    path = Path(os.path.normpath(file))
    # Only headers can be a library's by their folder, and a bare name says nothing of where it lies.
    folders = path.parents if path.is_absolute() and path.suffix not in (".cu", ".py") else ()
    for library in LIBRARIES:
        if re.search(library.path, str(path)) or any(_is_home(folder, library) for folder in folders):
            return library
    return None


def is_library(file: str) -> bool:
    return library_of(file) is not None


def _blamed(chain: list[Place]) -> Place:
    """The innermost line of the user's, or else of the library that the whole function belongs to."""
    libraries = [library_of(place.file) for place in chain]
    place = chain[libraries.index(None if None in libraries else libraries[-1])]
    return replace(place, in_cub=any(library and library.name == "CUB" for library in libraries))


class Lines:
    """Follows one function's directives. Code that is inlined from a library belongs to the calling line."""

    def __init__(self, files: dict[int, str]) -> None:
        self.current: Place | None = None
        self._files = files
        self._by_name = {Path(file).name: file for file in sorted(files.values(), key=is_library, reverse=True)}
        self._chains: dict[tuple[str, ...], list[Place]] = {}  # from a location outwards, through its callers

    def follow(self, directive: str) -> None:
        directive, _, comment = directive.partition("//")
        locations = _LOCATION.findall(directive)
        if not locations or int(locations[0][0]) not in self._files:
            return
        chain = [Place(self._files[int(locations[0][0])], int(locations[0][1]))]
        for caller in locations[1:]:
            chain += self._chains.get(caller) or [Place(self._files.get(int(caller[0]), ""), int(caller[1]))]
        chain += [Place(self._by_name.get(name, name), int(line)) for name, line in _COMMENTED_CALLER.findall(comment)]
        self._chains[locations[0]] = chain = list(dict.fromkeys(chain))
        if (place := _blamed(chain)).line:  # 0 marks code that the compiler merged from several lines
            self.current = place
