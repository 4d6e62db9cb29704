"""Building a C or C++ function into a shared library."""

import contextlib
import ctypes
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from verifier.devices.compilers import dwarf
from verifier.devices.compilers.signature import Signature
from verifier.model.errors import VerifierError
from verifier.model.wording import shown
from verifier.system.compile_cache import Recipe, cached_build
from verifier.system.compiler import compiler, files_in_rule, files_linked, run_compiler

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
# With names that no macro of the user's is likely to have.
TEMPLATES = """\
template <class Result_, class... Args_> constexpr int verifier_count(Result_ (*)(Args_...)) {
    return sizeof...(Args_);
}
template <class Result_, class... Args_> auto verifier_pointer(Result_ (*)(Args_...)) -> Result_ (*)(Args_...);
"""


@dataclass(frozen=True)
class CodeFile:
    path: Path
    flags: tuple[str, ...] = ()
    folder: str = "."  # which the flags' paths are relative to
    others: tuple[Path, ...] = ()  # more files to build and link

    @property
    def is_cuda(self) -> bool:
        return any(path.suffix == ".cu" for path in (self.path, *self.others))


def missing_symbols(library: Path) -> list[str]:
    """The loader itself names only the first."""
    with contextlib.suppress(OSError):
        said = subprocess.run(["ldd", "-r", str(library)], capture_output=True, text=True, errors="replace")
        return sorted({*re.findall(r"undefined symbol: ([\w.$]+)", said.stdout + said.stderr)})
    return []


def _demangled(symbols: list[str]) -> list[str]:
    with contextlib.suppress(VerifierError):
        return run_compiler(["c++filt", *symbols], ".").splitlines()
    return symbols


@dataclass(frozen=True)
class BuiltFunction:
    path: Path
    function: str
    is_ours: bool = True  # built here, with the text that `including` adds

    @cached_property
    def signature(self) -> Signature | None:
        return dwarf.signature_in(self.path, self.function, dwarf.POINTER_VARIABLE if self.is_ours else self.function)

    def open(self, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(str(self.path), mode)
        except OSError as error:
            if "undefined symbol" in str(error) and (missing := missing_symbols(self.path)):
                names = ", ".join(f"`{name}`" for name in _demangled(missing))
                hint = "List the files that define them in `sources`, or add their libraries to `flags`."
                raise VerifierError(f"the code does not link, since nothing defines {names}.", hint=hint) from None
            raise VerifierError(f"cannot load the library: {error}. Add what it links to in `flags`.") from None

    def address_in(self, library: ctypes.CDLL) -> int:
        if self.is_ours:
            return ctypes.c_void_p.in_dll(library, dwarf.POINTER_VARIABLE).value or 0
        try:
            return ctypes.cast(library[self.function], ctypes.c_void_p).value or 0
        except AttributeError:
            problem = f"{shown(self.path)} exports no `{self.function}`."
            raise VerifierError(problem, hint='In C++, declare it extern "C".') from None


def including(path: Path, function: str, count: int | None, cpp: bool) -> str:
    """The user's file and a pointer to the function, which reaches static, mangled and template functions alike.

    It does not compile unless the function takes `count` arguments. C cannot count structs, so None checks nothing.
    """
    variable = f'__attribute__((visibility("default"))) {dwarf.POINTER_VARIABLE}'
    if not cpp:
        call = f"if (0) {function}({', '.join('0' * count)}); /* `args` has {count} */" if count is not None else ""
        return (
            f'#include "{path}"\n'
            f"void verifier_count(void);\nvoid verifier_count(void) {{\n{call}\n}}\n"
            f"__typeof__(&{function}) {variable} = &{function};\n"
        )
    return (
        f'{TEMPLATES}#include "{path}"\n'
        f'static_assert(verifier_count(&{function}) == {count}, "{function} does not take the {count} in `args`");\n'
        f'extern "C" {{ decltype(verifier_pointer(&{function})) {variable} = &{function}; }}\n'
    )


def shared_library(command: list[str], text: str, suffix: str, source: CodeFile) -> Path:
    """`text` includes the source. The debugging records that `-g` adds hold the signature, and change no code."""
    flags, folder = [*map(str, source.others), *source.flags], source.folder
    others = [flag for flag in flags if flag.endswith(SOURCE_SUFFIXES) and not flag.startswith("-")]

    def build(product: Path) -> list[str]:
        unit, rule = product.with_name(f"entry{suffix}"), product.with_name("rule")
        unit.write_text(text)
        listing = ["-Xlinker", "-t", *([] if others else ["-MD", "-MF", str(rule)])]
        linked = run_compiler(
            [*command, "-O2", "-g", "-shared", str(unit), "-o", str(product), *listing, *flags, "-lm"], folder
        )
        # Of several sources, -MF would keep only the last one's headers.
        headers = run_compiler([*command, "-M", str(unit), *flags], folder) if others else rule.read_text()
        return files_in_rule(headers) + files_linked(linked)

    return cached_build(Recipe(tuple(command), tuple(flags), folder, text, str(source.path)), ".so", build)


def library(source: CodeFile, function: str, count: int, has_structs: bool = False) -> BuiltFunction:
    if re.search(r"\.(so(\.\d+)*|dylib)$", source.path.name):
        return BuiltFunction(source.path, function, is_ours=False)
    cpp = source.path.suffix != ".c"
    text = including(source.path, function, None if has_structs and not cpp else count, cpp)
    # A C++ compiler takes a `.c` file for C++ unless it is told, and a C compiler links no C++ library.
    others = [word for path in source.others for word in ("-x", "c" if path.suffix == ".c" else "none", str(path))]
    needs_cpp = any(path.suffix in (".cc", ".cpp", ".cxx") for path in source.others)
    flags = (*others, *(["-x", "none"] if others else []), *source.flags, *(["-lstdc++"] if needs_cpp else []))
    whole = CodeFile(source.path, flags, source.folder)
    return BuiltFunction(shared_library([*compiler(cpp), "-fPIC"], text, ".cpp" if cpp else ".c", whole), function)
