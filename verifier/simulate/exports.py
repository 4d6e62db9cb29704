"""The text of the libraries that carry CUDA's own names.

Each defines every function that NVIDIA's does, so that any program links and loads. One that the core serves jumps
there, and any other fails the run by its name.
"""

import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from verifier.simulate.installation import Installation, packaged

ENTRY_PREFIX = "verifier_entry_"
OWN_BLAS_HEADERS = Path(__file__).with_name("include") / "cublas"
PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")
# Called by nvcc's own code or gone from CUDA 13's headers, and not served.
UNDECLARED = (
    *("__cudaRegisterHostVar", "__cudaRegisterUnifiedTable", "__cudaRegisterTexture", "__cudaRegisterSurface"),
    *("__cudaGetProcAddress", "cudaLaunchCooperativeKernelMultiDevice"),
    *("cudaThreadGetCacheConfig", "cudaThreadGetLimit", "cudaThreadSetCacheConfig", "cudaThreadSetLimit"),
    *("cudaSetDoubleForDevice", "cudaSetDoubleForHost"),
    *("cudaSignalExternalSemaphoresAsync_v2_ptsz", "cudaWaitExternalSemaphoresAsync_v2_ptsz"),
)
# A jump that leaves every register that may hold an argument as it is.
JUMPS = {
    "x86_64": "movq {entry}@GOTPCREL(%rip), %r11; jmp *(%r11)",
    "aarch64": "adrp x16, :got:{entry}; ldr x16, [x16, :got_lo12:{entry}]; ldr x16, [x16]; br x16",
}


class Api(IntEnum):
    """As native/calls.h numbers them."""

    RUNTIME = 0
    DRIVER = 1
    BLAS = 2

    @classmethod
    def of(cls, symbol: str) -> "Api":
        return cls.BLAS if symbol.startswith("cublas") else cls.RUNTIME if "cuda" in symbol[:6] else cls.DRIVER


@dataclass(frozen=True)
class Facade:
    soname: str
    symbols: frozenset[str]
    cuda_major: int
    version: str = ""  # of its symbols, where programs ask for one


def _text_of(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text(errors="replace") for path in paths)


def declared_symbols(cuda: Installation) -> set[str]:
    """With the names that the headers give functions for their version, and for per-thread default streams."""
    headers = [path for folder in cuda.includes for path in folder.glob("cuda*.h") if "Typedefs" not in path.name]
    blas_folders = [*cuda.includes, *packaged("nvidia/cu13/include"), *packaged("nvidia/cublas/include")]
    text = _text_of([*headers, *(path for folder in blas_folders for path in folder.glob("cublas*.h"))])
    names = {*UNDECLARED, *re.findall(r"\b(?:CUDARTAPI|CUDAAPI|CUBLASWINAPI)\s+(cu(?:da|blas)?[A-Z]\w+)\s*\(", text)}
    names |= {*re.findall(r"^\s*#\s*define\s+cu[A-Z]\w+\s+(cu[A-Z]\w+)", text, re.MULTILINE)}
    for kind, name in re.findall(r"__CUDA(?:RT)?_API_(PTSZ|PTDS)\((cu\w+)\)", text):
        names |= {name, f"{name}_{kind.lower()}"}
    # The runtime of another major version has other revisions, and nothing probes for them.
    runtime = {re.sub(r"(_v\d)?(_pt\w\w)?$", "", name) for name in names if Api.of(name) is Api.RUNTIME}
    return names | {name + revision for name in runtime for revision in ("", "_v2")}


def served_symbols(entries: set[str]) -> set[str]:
    return {entry.replace("_in_12", "") for entry in entries}


def _entry_for(symbol: str, entries: set[str], cuda_major: int) -> str | None:
    name, suffix = (symbol[:-5], "_ptsz") if symbol.endswith(PER_THREAD_SUFFIXES) else (symbol, "")
    candidates = [f"{name}_in_12{suffix}"] if cuda_major == 12 else []
    return next((entry for entry in (*candidates, name + suffix) if entry in entries), None)


def facade_source(facade: Facade, entries: set[str]) -> str:
    lines = ["int verifier_unserved(const char *symbol, int api);"]
    for symbol in sorted(facade.symbols):
        if entry := _entry_for(symbol, entries, facade.cuda_major):
            jump = JUMPS[platform.machine()].format(entry=ENTRY_PREFIX + entry)
            lines.append(f'__asm__(".text; .globl {symbol}; .type {symbol}, %function; {symbol}: {jump}");')
        else:
            lines.append(f'int {symbol}(void) {{ return verifier_unserved("{symbol}", {Api.of(symbol):d}); }}')
    return "\n".join(lines) + "\n"


def error_names(cuda: Installation) -> str:
    def table(name: str, header: str, pattern: str) -> str:
        found = re.findall(rf"^\s*({pattern})\s*=\s*(\d+)", _text_of(filter(None, [cuda.header(header)])), re.MULTILINE)
        rows = "".join(f'    {{{code}, "{error}"}},\n' for error, code in found)
        return f"static const ErrorName {name}[] = {{\n{rows}}};\n"

    runtime = table("RUNTIME_ERRORS", "driver_types.h", r"cudaSuccess|cudaError\w+")
    return runtime + table("DRIVER_ERRORS", "cuda.h", r"CUDA_SUCCESS|CUDA_ERROR_\w+")
