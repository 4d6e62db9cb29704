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
from verifier.live.arguments import address_of, evaluated, scalar_bytes, type_and_item
from verifier.live.call import Call, Launcher
from verifier.live.compile_cache import cached_build, run_compiler
from verifier.model import dtypes
from verifier.model.convert import Array
from verifier.model.errors import VerifierError
from verifier.model.wording import shown

ENTRY = "verifier_entry"


def flags_of(options: dict[str, Any]) -> list[str]:
    flags = options.get("flags", [])
    return shlex.split(flags) if isinstance(flags, str) else [str(flag) for flag in flags]


def including(path: Path, function: str, cpp: bool) -> str:
    """The user's file and an accessor, which reaches static, mangled and template functions alike."""
    linkage = 'extern "C" ' * cpp
    visible = '__attribute__((visibility("default")))'
    return f'#include "{path}"\n{linkage}{visible} void *{ENTRY}(void) {{ return (void *)&{function}; }}\n'


def build(call: Call) -> Path:
    path = call.file(call.options["c"])
    if re.search(r"\.(so(\.\d+)*|dylib)$", path.name):
        return path
    cpp = path.suffix != ".c"
    compiler = shlex.split(os.environ.get("CXX" if cpp else "CC") or ("c++" if cpp else "cc"))
    text, flags = including(path, call.options["function"], cpp), flags_of(call.options)

    def compile_in(work: Path) -> None:
        unit = work / ("entry.cpp" if cpp else "entry.c")
        unit.write_text(text)
        outputs = ["-o", str(work / "library.so"), "-MD", "-MF", str(work / "dependencies")]
        # The unit comes last: of several sources, the compiler lists the headers of the last.
        sources = [flag for flag in flags if flag.endswith((".c", ".cc", ".cpp"))]
        others = [flag for flag in flags if flag not in sources]
        run_compiler(
            [*compiler, "-O2", "-fPIC", "-shared", *sources, str(unit), *outputs, *others, "-lm"], call.source.folder
        )

    return cached_build(compiler[0], [*compiler, text, *flags], call.source.folder, compile_in) / "library.so"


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


def _argument(position: int, item: Any, scope: expr.Scope) -> Any:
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
    arguments = [_argument(position, item, scope) for position, item in enumerate(options.get("args", []), 1)]
    function.argtypes, function.restype = [type(argument) for argument in arguments], None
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
