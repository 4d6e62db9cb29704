"""Building the stand-ins for CUDA's libraries, once for each set of headers and compiler."""

import os
import platform
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from verifier import simulator
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate import exports, toolkit, variables
from verifier.simulate.exports import Api, Facade
from verifier.simulate.installation import Installation, installation, ptxas
from verifier.system import cache, machine
from verifier.system.compiler import compiler, run_compiler

PACKAGE = Path(__file__).parent
NATIVE, INCLUDE = PACKAGE / "native", PACKAGE / "include"
INSTRUCTIONS = Path(simulator.__file__).with_name("instructions")
CORE = "libverifier_cuda.so"
# For a spec's own code. No real library has its name or its version, so it is safe beside one that torch has loaded.
PRIVATE = "libverifier_private.so"
PRIVATE_FOLDER = "private"  # where `-lcudart` finds it, since nvcc links no device code without a runtime
DRIVER = "libcuda.so.1"
RUNTIMES = ("libcudart.so.13", "libcudart.so.12")
FLAGS = ("-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-fno-strict-aliasing", "-pthread", "-w")
SYSTEM_CALLS = "read; pread*; recv; fread; write; pwrite*; send; fwrite; writev;"  # see native/system_io.cpp
EFFORT = {"calls": "-O0", "device": "-O1", "blas": "-O2"}  # for each unit, by where the time goes when it runs


@dataclass(frozen=True)
class StandIns:
    folder: Path
    includes: tuple[Path, ...]  # CUDA's headers, then ours
    cuda_version: int  # such as 13000
    toolkit: Path | None  # the CUDA_HOME to build with; None where there is no nvcc
    ptxas: Path | None

    @property
    def core(self) -> Path:
        return self.folder / CORE

    @property
    def preloaded(self) -> list[Path]:
        """A program's RPATH would find NVIDIA's first."""
        return [self.core, *(self.folder / name for name in (*RUNTIMES, DRIVER))]

    @property
    def own_includes(self) -> list[Path]:
        return [folder for folder in self.includes if folder.is_relative_to(INCLUDE)]

    def to_json(self) -> str:
        return msgspec.json.encode(self, enc_hook=str).decode()

    @classmethod
    def from_json(cls, text: str) -> "StandIns":
        return msgspec.json.decode(text, type=cls, dec_hook=lambda kind, value: kind(value))


def toolchain(assembler: Path | None) -> simulator.Toolchain:
    return simulator.Toolchain(tuple(compiler(cpp=False)), assembler)


def _units() -> dict[str, list[Path]]:
    """Files are compiled many at a time, since reading the headers takes most of the time."""
    calls = sorted(NATIVE.glob("*_calls.cpp"))
    rest = [path for path in sorted(NATIVE.glob("*.cpp")) if path not in calls]
    return {"calls": calls, "device": rest, "blas": sorted(NATIVE.glob("blas/*.cpp"))}


def _stamp(path: str | Path | None) -> str:
    return f"{path} {os.stat(path).st_mtime_ns} {os.stat(path).st_size}" if path else ""


def _unit_key(cuda: Installation, name: str) -> str:
    headers = [Path(simulator.INCLUDE, "api.h"), INSTRUCTIONS / "tensor_map.h", INSTRUCTIONS / "texture_object.h"]
    headers += sorted(path for folder in (NATIVE, INCLUDE) for path in folder.rglob("*.h"))
    tools = [word for cpp in (False, True) for word in (*compiler(cpp), _stamp(shutil.which(compiler(cpp)[0])))]
    texts = (path.read_bytes() for path in (*headers, *_units()[name]))
    return cache.digest(*FLAGS, EFFORT[name], *tools, _stamp(cuda.header("cuda.h")), *texts)


def _compile(cuda: Installation, work: Path, name: str) -> str:
    """An object is kept by itself, so that a change in the machine or in another unit needs only the link."""
    source, output = work / f"{name}.cpp", work / f"{name}.o"

    def compiled() -> bytes:
        source.write_text("".join(f'#include "{path}"\n' for path in _units()[name]))
        folders = [work, INCLUDE, simulator.INCLUDE, INSTRUCTIONS, *cuda.includes]
        command = [*compiler(cpp=True), *FLAGS, EFFORT[name], *(f"-I{folder}" for folder in folders)]
        run_compiler([*command, "-c", str(source), "-o", str(output)], str(work))
        return output.read_bytes()

    output.write_bytes(cache.remembered(_unit_key(cuda, name), compiled))
    return str(output)


def _link(command: list[str], library: Path, exported: str, work: Path) -> None:
    (script := work / f"{library.name}.map").write_text(exported)
    naming = [f"-Wl,-soname,{library.name}", f"-Wl,--version-script={script}", "-Wl,-z,nodelete"]
    run_compiler([*command, "-shared", "-fPIC", *naming, "-o", str(library)], str(work))


def _against(library: Path) -> list[str]:
    return [str(library), "-Xlinker", "-rpath", "-Xlinker", str(library.parent)]


def _build_core(cuda: Installation, machine_library: Path, folder: Path, work: Path) -> set[str]:
    """Gives the names of its entries."""
    (work / "error_names.h").write_text(exports.error_names(cuda))
    with ThreadPoolExecutor(machine.cores()) as pool:
        objects = list(pool.map(partial(_compile, cuda, work), _units()))
    command = [*compiler(cpp=True), *objects, *_against(machine_library), "-pthread", "-ldl"]
    # It is preloaded, so the system's libstdc++ would take the place of a newer one that a program brings along.
    is_static = os.path.isabs(run_compiler([*compiler(cpp=True), "-print-file-name=libstdc++.a"], str(work)))
    exported = f"{{ global: verifier_*; __wrap_*; nvrtc*; {SYSTEM_CALLS} local: *; }};"
    _link([*command, *(["-static-libstdc++"] if is_static else [])], folder / CORE, exported, work)
    listed = run_compiler(["nm", "-D", "--defined-only", str(folder / CORE)], str(work)).split()
    return {word.removeprefix(exports.ENTRY_PREFIX) for word in listed if word.startswith(exports.ENTRY_PREFIX)}


def _facades(symbols: set[str], major: int) -> list[Facade]:
    runtime, driver, blas = (frozenset(name for name in symbols if Api.of(name) is api) for api in Api)
    light = frozenset(name for name in blas if name.startswith("cublasLt"))
    versioned = {f"libcublas.so.{major}": blas - light, f"libcublasLt.so.{major}": light}
    return [
        *(Facade(name, runtime, int(name[-2:]), name) for name in RUNTIMES),
        *(Facade(name, names, major, name) for name, names in versioned.items()),
        Facade(DRIVER, driver, major),
        Facade(PRIVATE, frozenset(symbols), major, "VERIFIER"),
    ]


def _build_facade(entries: set[str], folder: Path, work: Path, facade: Facade) -> None:
    (source := work / f"{facade.soname}.c").write_text(exports.facade_source(facade, entries))
    command = [*compiler(cpp=False), "-w", str(source), *_against(folder / CORE)]
    _link(command, folder / facade.soname, f"{facade.version} {{ global: cu*; __cuda*; local: *; }};", work)


def _build(cuda: Installation, machine_library: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="verifier-build-") as name:
        work, major = Path(name), cuda.version // 1000
        entries = _build_core(cuda, machine_library, folder, work)
        facades = _facades(exports.declared_symbols(cuda) | exports.served_symbols(entries), major)
        with ThreadPoolExecutor(machine.cores()) as pool:
            list(pool.map(partial(_build_facade, entries, folder, work), facades))
    # What `-lcudart` and `-lcudart_static` find. A linker script may stand for an archive.
    (folder / "libcuda.so").symlink_to(DRIVER)
    (folder / PRIVATE_FOLDER).mkdir()
    (folder / PRIVATE_FOLDER / "libcudart.so").symlink_to(folder / PRIVATE)
    for stem in ("libcudart", "libcublas", "libcublasLt"):
        (folder / f"{stem}.so").symlink_to(f"{stem}.so.{major}")
        (folder / f"{stem}_static.a").write_text(f'INPUT("{folder}/{stem}.so.{major}")\n')


def _key(cuda: Installation, machine_library: Path) -> str:
    recipes = (Path(file).read_bytes() for file in (__file__, exports.__file__))
    units = (_unit_key(cuda, name) for name in _units())
    return cache.digest(str(machine_library), _stamp(cuda.header("cublas_api.h")), *recipes, *units)


def built() -> StandIns:
    """Under `verifier simulate`, those that it has loaded into this process."""
    if described := os.environ.get(variables.DESCRIPTION):
        return StandIns.from_json(described)
    if platform.system() != "Linux" or platform.machine() not in exports.JUMPS:
        raise Unavailable("cuda", "the simulated CUDA runtime needs Linux, on x86-64 or 64-bit Arm")
    cuda, assembler = installation(), ptxas()
    if not shutil.which(command := compiler(cpp=True)[0]):
        raise Unavailable("cuda", f"the simulator needs a C++ compiler, and `{command}` was not found. Install g++")
    try:
        machine_library = simulator.machine_library(toolchain(assembler))
        folder = cache.built_folder("runtime", _key(cuda, machine_library), partial(_build, cuda, machine_library))
    except simulator.SimulatorError as error:
        raise Unavailable("cuda", str(error)) from None
    except VerifierError as error:
        raise error.within("building the simulated CUDA runtime") from None
    own = (INCLUDE,) if cuda.header("cublas_v2.h") else (INCLUDE, exports.OWN_BLAS_HEADERS)
    home = toolkit.built(cuda.nvcc, folder, own[1:]) if cuda.nvcc else None
    return StandIns(folder, (*cuda.includes, *own), cuda.version, home, assembler)
