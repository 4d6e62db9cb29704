"""A CUDA toolkit made of links to the real one, in which nvcc is our wrapper and the libraries are our stand-ins."""

import platform
import re
import shlex
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from verifier.simulate.installation import Nvcc
from verifier.system import cache

TOOLS = Path(__file__).with_name("tools")
PROGRAMS = re.compile(r"bin2c|cicc|crt|cu\+\+filt|cudafe\+\+|cuobjdump|fatbinary|nvdisasm|nvlink|nvprune|ptxas")
# For toolkits that share their folders with the rest of the system.
LIBRARIES = re.compile(r"cmake|lib(cu(da|blas|dnn|fft|file|filt|libos|pti|rand|solver|sparse|tensor)|npp|nv|nccl).*")
# nvcc reads this from beside the name that it was called by, and CMake takes the toolkit's place from it.
PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += {system_includes} $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"""


def script_text(tool: str, *arguments: object) -> str:
    """A command that runs one of tools/, with no packages loaded so that it starts at once."""
    words = [sys.executable, "-I", "-S", TOOLS / f"{tool}.py", *arguments]
    return f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n'


def write_script(path: Path, tool: str, *arguments: object) -> None:
    path.write_text(script_text(tool, *arguments))
    path.chmod(0o755)


def _link_all(folder: Path, targets: Iterable[Path]) -> None:
    """The first of each name."""
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        if not (folder / target.name).is_symlink():
            (folder / target.name).symlink_to(target)


def _entries(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.iterdir()) if not path.name.startswith(".")]


def _build(nvcc: Nvcc, stand_ins: Path, own_includes: tuple[Path, ...], home: Path) -> None:
    _link_all(home / "bin", (path for path in _entries([nvcc.program.parent]) if PROGRAMS.fullmatch(path.name)))
    write_script(home / "bin/nvcc", "nvcc", home, nvcc.program)
    write_script(home / "bin/nvcc-by-path", "nvcc", home)
    write_script(home / "bin/__nvcc_device_query", "device_query")

    # Linking all of /usr/include into another folder would break the compiler's own `#include_next`.
    real_includes = [folder for folder in nvcc.includes if folder != Path("/usr/include")]
    own_headers = _entries(own_includes)
    is_cuda = re.compile(r"cu|nv").match
    headers = _entries(real_includes) or [path for path in _entries(nvcc.includes) if is_cuda(path.name)]
    _link_all(home / "include", [*headers, *own_headers])
    profile = PROFILE.format(system_includes=" ".join(f'"-isystem" "{folder}"' for folder in nvcc.system_includes))
    (home / "bin/nvcc.profile").write_text(profile)

    replaced = re.compile(r"lib(cuda|cudart|cublas|cublasLt)(\.so|_static\.a)")
    theirs = [path for path in _entries(nvcc.libraries) if LIBRARIES.fullmatch(path.name)]
    _link_all(home / "lib64", [*_entries([stand_ins]), *(path for path in theirs if not replaced.match(path.name))])
    _link_all(home / "lib64/stubs", [stand_ins / "libcuda.so"])
    (home / "lib").symlink_to("lib64")
    _link_all(home / "targets" / f"{platform.machine()}-linux", [home / "include", home / "lib"])
    (home / "nvvm").mkdir()
    (home / "nvvm/bin").symlink_to(nvcc.cicc_folder)
    (home / "nvvm/libdevice").symlink_to(nvcc.libdevice_folder)
    _link_all(
        home / "nvvm", (path for path in _entries([nvcc.libdevice_folder.parent]) if path.name in ("include", "lib64"))
    )


def built(nvcc: Nvcc, stand_ins: Path, own_includes: tuple[Path, ...]) -> Path:
    listed = [path.name for path in _entries([*nvcc.includes, *nvcc.libraries])]  # a library may be installed later
    key = cache.digest(repr(nvcc), str(stand_ins), sys.executable, __file__, Path(__file__).read_bytes(), *listed)
    return cache.built_folder("toolkit", key, partial(_build, nvcc, stand_ins, own_includes))
