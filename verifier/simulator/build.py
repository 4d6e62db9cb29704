"""Compiling the simulator's C, and keeping the result.

Nothing is compiled for a kernel as a whole. The machine is built once, and so is each form of arithmetic instruction,
so the compiler's time does not grow with the kernel, and most kernels need only forms that an earlier one built.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from verifier.simulator.errors import CannotRun, NoCompiler
from verifier.system.cache import SEAL_BYTES, cache_folder, digest, open_folder

SOURCES = Path(__file__).parent
INCLUDE = SOURCES / "machine"  # api.h is there
FORM_HEADERS = ("machine/api.h", "machine/image.h", "machine/lanes.h", "instructions/numbers.h")
FLAGS = (
    *("-std=gnu11", "-O2", "-ftree-vectorize", "-fPIC", "-fno-semantic-interposition", "-w"),
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
)
# A first run waits for the compiler, so its effort goes where a launch spends its time.
UNROLLED = "-fpeel-loops"
EFFORT = {
    **dict.fromkeys(("machine/memory.c", "machine/parcels.c"), UNROLLED),
    **dict.fromkeys(("machine/launch.c", "machine/modules.c", "machine/buffers.c", "instructions/library.c"), "-O1"),
    **dict.fromkeys(("checks/findings.c", "checks/addresses.c", "checks/beginnings.c", "checks/waits.c"), "-O1"),
    **dict.fromkeys(("checks/dependent_launch.c", "instructions/tensor_copies.c", "instructions/bulk.c"), "-O1"),
    "instructions/textures.c": "-O1",
}
# The code is built where it runs, so it may use whatever this processor has.
X86_FEATURES = {
    **{name: f"-m{name}" for name in ("avx2", "fma", "f16c", "bmi2", "popcnt")},
    **{name: f"-m{name}" for name in ("avx512f", "avx512bw", "avx512dq", "avx512vl")},
    **{"bmi1": "-mbmi", "abm": "-mlzcnt"},
}


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...] = ("cc",)  # a command, with any flags of its own
    ptxas: Path | None = None


PLAIN_TOOLCHAIN = Toolchain()


def _processor_flags() -> list[str]:
    try:
        with open("/proc/cpuinfo") as lines:
            features = next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return []
    flags = [flag for feature, flag in X86_FEATURES.items() if feature in features]
    return flags + ["-mprefer-vector-width=512"] * ("avx512f" in features)


def _is_whole(path: Path) -> bool:
    """A kept file ends with its own hash, since loading a truncated one would crash the process."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-SEAL_BYTES]).digest() == content[-SEAL_BYTES:]


def _seal(path: Path) -> None:
    content = path.read_bytes()
    path.write_bytes(content + hashlib.sha256(content).digest())


def _table_of_natives(sources: Iterable[str]) -> str:
    """The machine exports only its interface, so it finds an image's functions in a table of its own."""
    names = [name for text in sources for name in re.findall(r"^void ((?:op|together)_\w+)\(", text, re.MULTILINE)]
    declarations = "".join(f"Native {name};\n" for name in names)
    tests = "".join(f'    if (!strcmp(name, "{name}")) return {name};\n' for name in names)
    finder = f"Native *native_named(const char *name) {{\n{tests}    return 0;\n}}\n"
    return f"#include <string.h>\ntypedef void Native(void);\n{declarations}{finder}"


class Builder:
    def __init__(self, toolchain: Toolchain) -> None:
        self._command = [*toolchain.compiler, *FLAGS, *_processor_flags()]
        headers = ((SOURCES / name).read_text() for name in FORM_HEADERS)
        self._folder = open_folder("simulator", digest(os.uname().machine, *self._command, repr(EFFORT), *headers))
        self._forms: dict[str, Path] = {}  # each name's library

    def _publish(self, name: str, write: Callable[[Path], object]) -> None:
        """Other processes see the whole file or none of it."""
        try:
            self._folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder, prefix="building-") as work:
                write(Path(work, name))
                os.replace(Path(work, name), self._folder / name)
        except OSError as error:
            raise CannotRun(f"The simulator cannot write to its cache {self._folder}: {error.strerror}.") from None

    def _compile(self, arguments: Sequence[str], text: str, output: Path) -> None:
        command = [*self._command, f"-I{SOURCES}", *arguments, "-o", str(output)]
        try:
            done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise NoCompiler(
                f"The simulator needs a C compiler, and cannot run `{command[0]}`: {error.strerror}. "
                "Install gcc or clang."
            ) from None
        if done.returncode:
            raise NoCompiler(
                f"The simulator needs a working C compiler, and `{command[0]}` failed:\n{done.stderr.strip()[:2000]}"
            )
        _seal(output)

    def _built(self, name: str, arguments: Sequence[str], text: str = "") -> Path:
        """`name` must change whenever what goes in does. The argument `-` is the text."""
        if not _is_whole(self._folder / name):
            self._publish(name, lambda output: self._compile(arguments, text, output))
        return self._folder / name

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """So that processes which start together do not each build the same. Nothing breaks without the lock."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                fcntl.flock(stack.enter_context(open(self._folder / "lock", "w")), fcntl.LOCK_EX)
            yield

    @cached_property
    def machine(self) -> Path:
        """The shared library behind api.h. Its file name is also its soname."""
        headers = digest(*(path.read_text() for path in sorted(SOURCES.rglob("*.h"))))
        sources = {path: path.read_text() for path in sorted(SOURCES.rglob("*.c"))}
        name = f"libverifier-machine-{digest(headers, *sources.values())}.so"
        if _is_whole(self._folder / name):
            return self._folder / name

        def compiled(path: Path) -> str:
            effort = [EFFORT[file]] if (file := path.relative_to(SOURCES).as_posix()) in EFFORT else []
            arguments = [*effort, "-fvisibility=hidden", "-c", str(path)]
            return str(self._built(f"{path.stem}-{digest(headers, sources[path])}.o", arguments))

        with self._turn(), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compiled, sorted(sources, key=lambda path: -len(sources[path]))))
        linking = [
            "-shared",
            "-fvisibility=hidden",
            f"-Wl,-soname,{name}",
            "-Wl,-z,nodelete",
            *objects,
            "-xc",
            "-",
            "-lm",
            "-ldl",
            "-pthread",
        ]
        return self._built(name, linking, _table_of_natives(sources.values()))

    def _find_form(self, name: str, whole: dict[Path, bool]) -> bool:
        """Each form has a symbolic link to the library that it was built in."""
        with contextlib.suppress(OSError):
            library = self._folder / os.readlink(self._folder / name)
            if library not in whole:
                whole[library] = _is_whole(library)
            if whole[library]:
                self._forms[name] = library
        return name in self._forms

    def forms(self, functions: Iterable[str]) -> dict[str, tuple[str, str]]:
        """The library and the name of each function, given as its parameters and body."""
        names, whole = {function: f"form_{digest(function)}" for function in functions}, dict[Path, bool]()
        missing = {
            name: text
            for text, name in sorted(names.items())
            if not (name in self._forms or self._find_form(name, whole))
        }
        if missing:
            source = '#include "instructions/numbers.h"\n' + "".join(
                f"void {name}{text}" for name, text in missing.items()
            )
            path = self._built(f"forms-{digest(source)}.so", [UNROLLED, "-shared", "-xc", "-", "-lm"], source)
            for name in missing:
                self._forms[name] = path
                with contextlib.suppress(CannotRun):  # without links, a later process finds the same library by name
                    self._publish(name, lambda link: link.symlink_to(path.name))
        return {function: (str(self._forms[name]), name) for function, name in names.items()}


@cache
def _builder(toolchain: Toolchain, _: Path) -> Builder:
    return Builder(toolchain)


def builder(toolchain: Toolchain) -> Builder:
    return _builder(toolchain, cache_folder())


def machine_library(toolchain: Toolchain) -> Path:
    return builder(toolchain).machine
