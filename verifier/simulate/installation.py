"""What this machine has of CUDA: a toolkit, or only the headers that pip packages bring."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from verifier.model.errors import Unavailable
from verifier.system import machine

NEEDED_HEADERS = ("cuda.h", "cuda_runtime_api.h", "crt/host_defines.h")
OLDEST_VERSION = 12000
# Below site-packages. The folders of one item belong together.
PACKAGED_HEADERS = (
    ("nvidia/cu13/include",),
    ("nvidia/cuda_runtime/include", "nvidia/cuda_nvcc/include"),
    ("triton/backends/nvidia/include",),
)
MISSING = (
    "the simulator needs the headers of CUDA 12 or later. Install the CUDA toolkit, or "
    '`pip install "numeric-verifier[cuda]"`'
)


@dataclass(frozen=True)
class Nvcc:
    """Where nvcc says that its parts are. Distributions and conda each lay them out in their own way."""

    program: Path  # the compiler itself, and no script in front of it
    includes: tuple[Path, ...]
    system_includes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    cicc_folder: Path
    libdevice_folder: Path


@dataclass(frozen=True)
class Installation:
    includes: tuple[Path, ...]
    version: int  # such as 13000
    nvcc: Nvcc | None

    def header(self, name: str) -> Path | None:
        return _header_in(self.includes, name)


def _header_in(folders: tuple[Path, ...], name: str) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _folders(words: list[str], prefix: str) -> tuple[Path, ...]:
    paths = (Path(word.removeprefix(prefix)).resolve() for word in words if word.startswith(prefix))
    return tuple(dict.fromkeys(path for path in paths if path.is_dir()))


def _asked(command: str) -> Nvcc | None:
    try:
        trial = [command, "--dryrun", "-E", "-x", "cu", os.devnull]
        said = subprocess.run(trial, capture_output=True, text=True, errors="replace").stderr
    except OSError:
        return None
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)$", said, re.MULTILINE))
    if "_HERE_" not in settings:
        return None
    here = Path(settings["_HERE_"])
    includes, system, libraries = (
        shlex.split(settings.get(name, "")) for name in ("INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES")
    )
    searched = [settings.get("CICC_PATH", ""), *settings.get("PATH", "").split(os.pathsep)]
    return Nvcc(
        program=(here / "nvcc").resolve(),
        includes=_folders(includes, "-I") or (Path("/usr/include"),),
        system_includes=_folders([word for word in system if word != "-isystem"], ""),
        libraries=_folders(libraries, "-L"),
        cicc_folder=next((Path(folder) for folder in searched if Path(folder, "cicc").is_file()), here).resolve(),
        libdevice_folder=Path(settings.get("NVVMIR_LIBRARY_DIR", here.parent / "nvvm/libdevice")).resolve(),
    )


def packaged(relative: str) -> Iterator[Path]:
    """That path in each folder of installed packages that has it."""
    return (Path(folder, relative) for folder in sys.path if folder and Path(folder, relative).exists())


def _version_in(folders: tuple[Path, ...]) -> int:
    if all(_header_in(folders, name) for name in NEEDED_HEADERS):
        with contextlib.suppress(OSError):
            text = Path(str(_header_in(folders, "cuda_runtime_api.h"))).read_bytes()
            if found := re.search(rb"#define CUDART_VERSION\s+(\d+)", text):
                return int(found[1])
    return 0


@cache
def _found(nvcc_command: str | None) -> Installation:
    nvcc = _asked(nvcc_command) if nvcc_command else None
    if nvcc and (version := _version_in(nvcc.includes)) >= OLDEST_VERSION:
        return Installation(nvcc.includes, version, nvcc)
    for group in PACKAGED_HEADERS:
        folders = tuple(path for relative in group for path in packaged(relative))
        if (version := _version_in(folders)) >= OLDEST_VERSION:
            return Installation(folders, version, None)
    raise Unavailable("nvcc", MISSING)


def installation() -> Installation:
    return _found(machine.nvcc())


def ptxas() -> Path | None:
    """The toolkit's, or else one from a pip package."""
    candidates = [*packaged("nvidia/cu13/bin/ptxas"), *packaged("triton/backends/nvidia/bin/ptxas")]
    with contextlib.suppress(Unavailable):
        if nvcc := installation().nvcc:
            candidates.insert(0, nvcc.program.with_name("ptxas"))
    return next((path for path in candidates if path.is_file()), None)
