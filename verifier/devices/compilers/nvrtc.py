"""NVRTC, for machines with no CUDA toolkit. It takes device code only, and brings no headers of its own."""

import os
import re
from importlib import import_module
from importlib.resources import files
from typing import Any

from verifier.devices.compilers.host_functions import without_launchers
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate.installation import packaged

MISSING = (
    'compiling CUDA needs nvcc with a host compiler, or NVRTC. Install it with `pip install "numeric-verifier[cuda]"`'
)
HEADER_PACKAGES = ("cudart", "cccl", "nvcc")  # as cuda.pathfinder names them; the last has `crt/`, for mma.h
PACKAGED_HEADERS = {
    12: ("nvidia/cuda_runtime/include", "nvidia/cuda_cccl/include", "nvidia/cuda_nvcc/include"),
    13: ("nvidia/cu13/include", "nvidia/cu13/include/cccl"),
}
# What NVRTC says of code that nvcc may well take: host functions and variables, the host's headers, nvcc's flags.
NEEDS_NVCC = re.compile(
    r"not allowed in JIT mode|could not open source file|cannot open source file|unrecognized option"
)
NOT_FOR_NVRTC = re.compile(
    r"-O\d|-g|-l(?!ineinfo$).+|-L.+|--?expt-(relaxed-constexpr|extended-lambda)|--?extended-lambda"
)
# Headers that are one of those in `include` by another name, or that hold only what NVRTC knows already.
ALIASES = {
    **{"cfloat": "float.h", "climits": "limits.h", "cstddef": "stddef.h", "cuda.h": "stdint.h"},
    **dict.fromkeys(("assert.h", "cassert", "stdio.h", "cstdio", "stdlib.h", "cstdlib"), "stddef.h"),
    **dict.fromkeys(("string.h", "cstring", "stdbool.h"), "stddef.h"),
    **dict.fromkeys(("limits", "type_traits", "utility"), "std_in_kernels.h"),
    "cub/cub.cuh": "cub_in_kernels.cuh",
}
HOST_TOOL_FLAGS = ("-Xcompiler", "--compiler-options", "-Xlinker", "--linker-options", "-ccbin")


def _api() -> Any:
    try:
        api = import_module("cuda.bindings.nvrtc")
        api.nvrtcVersion()  # loads the library
    except (ImportError, RuntimeError):
        raise Unavailable("nvcc", MISSING) from None
    return api


def _header_folders() -> list[str]:
    """Ours come first: the real `cuda_runtime.h` declares host functions.

    CUDA's must be of NVRTC's own major version, and torch may have brought those of another.
    """
    wanted = PACKAGED_HEADERS.get(_api().nvrtcVersion()[1], ())
    folders = [str(path) for relative in wanted for path in packaged(relative)]
    if not any(os.path.exists(os.path.join(folder, "cuda_fp16.h")) for folder in folders):
        find = import_module("cuda.pathfinder").find_nvidia_header_directory
        folders = list(filter(None, map(find, HEADER_PACKAGES)))
    return [str(files(__package__).joinpath("include")), *folders]


def _options(flags: list[str], folder: str) -> list[str]:
    """nvcc's flags, as NVRTC takes them: each in one word, with whole paths, and none that concerns the host."""
    options, words = [], iter(flags)
    for word in words:
        if word in ("-I", "-D", "-U"):
            word += next(words, "")
        elif word in ("-std", "--std", "-Xptxas", *HOST_TOOL_FLAGS):
            word += f"={next(words, '')}"
        if word.startswith("-I"):
            options.append(f"-I{os.path.join(folder, word[2:])}")
        elif not NOT_FOR_NVRTC.fullmatch(word) and not word.startswith(HOST_TOOL_FLAGS):
            options.append(word)
    # nvcc includes these by itself, so much code uses INFINITY or INT_MAX without asking.
    return [*options, *(f"-I{path}" for path in _header_folders()), "--pre-include=cuda_runtime.h"]


def _fetch(api: Any, program: Any, what: str) -> bytes:
    data = bytearray(getattr(api, f"nvrtcGet{what}Size")(program)[1])
    getattr(api, f"nvrtcGet{what}")(program, data)
    return bytes(data)


def _attempt(
    api: Any, text: str, name: str | None, options: list[str], product: str, replaced: dict[str, str]
) -> tuple[bytes | None, str]:
    """The product, or None and the compiler's messages. `replaced` has the text to read for some paths."""
    texts = {alias: f"#include <{to}>" for alias, to in ALIASES.items()} | replaced
    names, headers = [path.encode() for path in texts], [header.encode() for header in texts.values()]
    _, program = api.nvrtcCreateProgram(text.encode(), b"kernel.cu", len(names), headers, names)
    try:
        if name:
            api.nvrtcAddNameExpression(program, name.encode())
        if api.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])[0]:
            return None, _fetch(api, program, "ProgramLog").decode(errors="replace").strip("\0\n ")
        return _fetch(api, program, product), ""
    finally:
        api.nvrtcDestroyProgram(program)


def compiled(text: str, name: str | None, flags: list[str], folder: str, product: str) -> bytes:
    """`product` is PTX or CUBIN. `name` is a kernel to instantiate."""
    api = _api()
    options = _options(flags, folder)
    result, log = _attempt(api, text, name, options, product, {})
    reason = next((line.strip() for line in log.splitlines() if NEEDS_NVCC.search(line)), None)
    if re.search(r'#\s*include\s*"', log):
        reason = None  # one of the user's own headers is missing
    if result is None and reason:
        # Plain helpers, and a reference for the CPU, usually compile as device code too.
        options.append("-default-device")
        result, second_log = _attempt(api, text, name, options, product, {})
        if result is None and (replaced := without_launchers(log, second_log)):
            result, _ = _attempt(api, text, name, options, product, replaced)
    if result is None and reason:
        raise Unavailable("nvcc", f"nvcc was not found, and NVRTC takes device code only: {reason}")
    if result is None:
        raise VerifierError(f"NVRTC failed:\n{log}")
    return result
