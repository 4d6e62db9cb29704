"""The `c` launcher: a C or C++ file, or a shared library, called through ctypes."""

import ctypes
import os
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import dtypes
from verifier.arrays.convert import Array
from verifier.live.arguments import address_of, evaluated, scalar_bytes, type_and_item
from verifier.live.call import Call, Launcher
from verifier.live.compile_cache import cached_build, run_compiler
from verifier.model.errors import VerifierError
from verifier.model.wording import shown

ENTRY = "verifier_entry"
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")


def flags_of(options: dict[str, Any]) -> list[str]:
    flags = options.get("flags", [])
    return shlex.split(flags) if isinstance(flags, str) else [str(flag) for flag in flags]


def including(path: Path, options: dict[str, Any], cpp: bool) -> str:
    """The user's file and an accessor, which reaches static, mangled and template functions alike.

    It does not compile unless the function takes as many arguments as `args` has.
    """
    function, count = options["function"], len(options.get("args", []))
    accessor = f'__attribute__((visibility("default"))) void *{ENTRY}(void)'
    if not cpp:
        call = f"if (0) {function}({', '.join('0' * count)}); /* `args` has {count} */"
        return f'#include "{path}"\n{accessor} {{\n{call}\nreturn (void *)&{function}; }}\n'
    return (
        f'#include "{path}"\n'
        "template <class R, class... A> constexpr int verifier_count(R (*)(A...)) { return sizeof...(A); }\n"
        f'static_assert(verifier_count(&{function}) == {count}, "{function} does not take the {count} in `args`");\n'
        f'extern "C" {accessor} {{ return (void *)&{function}; }}\n'
    )


def shared_library(compiler: list[str], text: str, suffix: str, flags: list[str], folder: str) -> Path:
    others = [flag for flag in flags if flag.endswith(SOURCE_SUFFIXES) and not flag.startswith("-")]

    def compile_in(work: Path) -> str:
        (unit := work / f"entry{suffix}").write_text(text)
        outputs = ["-o", str(work / "library.so"), *([] if others else ["-MD", "-MF", str(work / "rule")])]
        run_compiler([*compiler, "-O2", "-shared", str(unit), *outputs, *flags, "-lm"], folder)
        # Of several sources, -MF would keep only the last one's headers.
        return run_compiler([*compiler, "-M", str(unit), *flags], folder) if others else (work / "rule").read_text()

    return cached_build(compiler[0], [*compiler, text, *flags], folder, compile_in) / "library.so"


def build(call: Call) -> Path:
    path = call.file(call.options["c"])
    if re.search(r"\.(so(\.\d+)*|dylib)$", path.name):
        return path
    cpp = path.suffix != ".c"
    compiler = shlex.split(os.environ.get("CXX" if cpp else "CC") or ("c++" if cpp else "cc"))
    text, suffix = including(path, call.options, cpp), ".cpp" if cpp else ".c"
    return shared_library([*compiler, "-fPIC"], text, suffix, flags_of(call.options), call.source.folder)


def open_function(library_path: Path, name: str) -> tuple[Any, Any]:
    """The library, and the function in it."""
    try:
        library = ctypes.CDLL(str(library_path))
        if not hasattr(library, ENTRY):
            return library, library[name]
    except OSError as error:
        raise VerifierError(f"cannot load the library: {error}. Add what it links to in `flags`.") from None
    except AttributeError:
        raise VerifierError(f'{shown(library_path)} exports no `{name}`. In C++, declare it extern "C".') from None
    entry = library[ENTRY]
    entry.restype = ctypes.c_void_p
    return library, ctypes.CFUNCTYPE(None)(entry())


def argument(position: int, item: Any, scope: expr.Scope) -> Any:
    stated, _ = type_and_item(item)
    value = evaluated(item, scope)
    if stated == "text":
        return ctypes.c_char_p(value.encode())
    if stated is None:
        if isinstance(item, expr.Code) and item.text == "stream":
            return ctypes.c_void_p(value)
        if value is None or address_of(value) is not None:
            pointer = ctypes.c_void_p(address_of(value))
            pointer.owner = value  # type: ignore[attr-defined]  # a temporary must outlive the call
            return pointer
        likely = "float32" if isinstance(value, float) else "int32"
        raise VerifierError(f"argument {position} is a scalar, so it must state its type, as in {{{likely}: {item}}}.")
    if stated in ("float16", *dtypes.NOT_IN_NUMPY, *dtypes.COMPLEX_PARTS):
        raise VerifierError(f"argument {position}: a host function cannot be passed a {stated} scalar. Use float32.")
    try:
        return np.ctypeslib.as_ctypes_type(np.dtype(stated)).from_buffer_copy(scalar_bytes(value, stated))
    except VerifierError as error:
        raise VerifierError(f"argument {position} {error}.") from None


def bind_arguments(function: Any, options: dict[str, Any], scope: expr.Scope) -> Callable[[], Any]:
    arguments = [argument(position, item, scope) for position, item in enumerate(options.get("args", []), 1)]
    function.argtypes, function.restype = [type(value) for value in arguments], None
    return partial(function, *arguments)


def prepare(call: Call) -> Launcher:
    _, function = open_function(build(call), call.options["function"])

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        def with_torch_methods(name: str) -> Any:
            return scope[name].view(Array) if isinstance(scope[name], np.ndarray) else scope[name]

        return bind_arguments(
            function, call.options, expr.LazyScope({name: name for name in scope}, with_torch_methods)
        )

    return Launcher(bind, takes_torch=False)
