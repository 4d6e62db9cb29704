"""Compiling the simulator's C, and keeping the result.

Nothing is compiled for a kernel as a whole. The runtime is built once, and so is each form of arithmetic instruction,
so the compiler's time does not grow with the kernel, and most kernels need only forms that an earlier one built.
"""

import contextlib
import ctypes
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from verifier.simulator import abi
from verifier.simulator.errors import CannotRun, NoCompiler

RUNTIME = Path(__file__).with_name("runtime")
FLAGS = (
    *("-std=gnu11", "-O2", "-ftree-vectorize", "-shared", "-fPIC", "-fno-semantic-interposition", "-w"),
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
)
X86_FEATURES = {"avx2": "-mavx2", "fma": "-mfma", "bmi1": "-mbmi", "bmi2": "-mbmi2", "popcnt": "-mpopcnt"}
SEAL_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Toolchain:
    cache: Path  # made if it is missing; any number of processes may share it
    compiler: tuple[str, ...] = ("cc",)  # a command, with any flags of its own


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:24]


def _processor_flags() -> list[str]:
    try:
        with open("/proc/cpuinfo") as lines:
            features = next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return []
    return [flag for feature, flag in X86_FEATURES.items() if feature in features]


def _is_whole(library: Path) -> bool:
    """A library ends with its own hash, since loading a truncated one would crash the process."""
    try:
        content = library.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-SEAL_BYTES]).digest() == content[-SEAL_BYTES:]


class Builder:
    def __init__(self, toolchain: Toolchain) -> None:
        self._command = [*toolchain.compiler, *FLAGS, *_processor_flags()]
        self._sources = sorted(RUNTIME.glob("*.[ch]"))
        texts = (source.read_text() for source in self._sources)
        self._folder = toolchain.cache.absolute() / f"simulator-{digest(os.uname().machine, *self._command, *texts)}"
        self._forms: dict[str, int] = {}
        self._libraries: dict[str, ctypes.CDLL] = {}
        self.runtime_path = self.library("runtime", [str(source) for source in self._sources if source.suffix == ".c"])
        self.runtime = ctypes.CDLL(str(self.runtime_path))
        abi.declare(self.runtime)

    def _publish(self, name: str, write: Callable[[Path], object]) -> None:
        """Other processes see the whole file or none of it."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder, prefix="building-") as work:
                write(Path(work, name))
                os.replace(Path(work, name), self._folder / name)
        except OSError as error:
            raise CannotRun(f"The simulator cannot write to its cache {self._folder}: {error.strerror}.") from None

    def _compile(self, arguments: Sequence[str], text: str, output: Path) -> None:
        source = output.with_name("generated.c")
        source.write_text(text)
        command = [*self._command, f"-I{RUNTIME}", str(source), *arguments, "-lm", "-o", str(output)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise NoCompiler(
                f"The simulator needs a C compiler, and cannot run `{command[0]}`: {error.strerror}. "
                "Install gcc or clang."
            ) from None
        if done.returncode:
            raise NoCompiler(
                f"The simulator needs a working C compiler, and `{command[0]}` failed:\n{done.stderr.strip()[:2000]}"
            )
        content = output.read_bytes()
        output.write_bytes(content + hashlib.sha256(content).digest())

    def library(self, name: str, arguments: Sequence[str] = (), text: str = "") -> Path:
        """`name` must change whenever what goes in does."""
        path = self._folder / f"{name}.so"
        if not _is_whole(path):
            self._publish(path.name, lambda output: self._compile(arguments, text, output))
        return path

    def _find_form(self, name: str) -> bool:
        """Each form has a symbolic link to the library that it was built in."""
        with contextlib.suppress(OSError):
            library = os.readlink(self._folder / name)
            if library not in self._libraries and _is_whole(self._folder / library):
                self._libraries[library] = ctypes.CDLL(str(self._folder / library))
            if library in self._libraries:
                self._forms[name] = address_of(self._libraries[library], name)
        return name in self._forms

    def forms(self, functions: Iterable[str]) -> dict[str, int]:
        """The address of each function, given as its parameters and body."""
        names = {function: f"form_{digest(function)}" for function in functions}
        missing = {
            name: text for text, name in sorted(names.items()) if not (name in self._forms or self._find_form(name))
        }
        if missing:
            source = '#include "numbers.h"\n' + "".join(f"void {name}{text}" for name, text in missing.items())
            path = self.library(f"forms-{digest(source)}", text=source)
            library = self._libraries[path.name] = ctypes.CDLL(str(path))
            for name in missing:
                self._forms[name] = address_of(library, name)
                with contextlib.suppress(CannotRun):  # without links, a later process finds the same library by name
                    self._publish(name, lambda link: link.symlink_to(path.name))
        return {function: self._forms[name] for function, name in names.items()}


def address_of(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


@cache
def builder(toolchain: Toolchain) -> Builder:
    return Builder(toolchain)
