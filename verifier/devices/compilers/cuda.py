"""Compiling `.cu` files, with nvcc or, where it is missing, NVRTC."""

import re
import shutil
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from verifier import simulator
from verifier.devices.compilers import nvrtc
from verifier.devices.compilers.host import Library, Source, including, shared_library
from verifier.devices.compilers.signature import PROBE_LINES, Signature, from_ptx
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.wording import shown
from verifier.system import machine
from verifier.system.compile_cache import Recipe, cached_build
from verifier.system.compiler import files_in_rule, run_compiler

DEFAULT_SM = 90  # where there is no GPU to ask
ARCHITECTURE_FLAGS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code")
DEBUG_FLAGS = {"-G", "--device-debug"}
_COMPILER_ERROR = re.compile(r"^(?P<file>.*)\(\d+\): error: (?P<text>.*)", re.MULTILINE)
_OUR_UNIT = re.compile(r".*/probe\.cu|kernel\.cu")  # for nvcc and for NVRTC
LAST_ERROR = "verifier_last_error"
_LAST_ERROR_SOURCE = f"""
extern "C" __attribute__((visibility("default"))) const char *{LAST_ERROR}() {{
    cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}}
"""


def _split_flags(source: Source) -> tuple[list[str], list[str]]:
    """The architectures that the flags name, such as `90a`, and the other flags."""
    named, flags = [], []
    words = iter(source.flags)
    for word in words:
        if word.partition("=")[0] in ARCHITECTURE_FLAGS:
            named += re.findall(r"(?:sm|compute)_([0-9]+[af]?)", word if "=" in word else next(words, ""))
        else:
            flags.append(word)
    return named, flags


def _number(architecture: str) -> int:
    return int(architecture.rstrip("af"))


def _for_a_gpu(source: Source, sm: int | None) -> tuple[str, list[str]]:
    """One real architecture: this GPU's, else the last that the flags name. Beside 90, 90a has all that is needed."""
    named, flags = _split_flags(source)
    number = sm or (_number(named[-1]) if named else DEFAULT_SM)
    return max((name for name in named if _number(name) == number), key=len, default=str(number)), flags


def _for_the_simulator(source: Source, sm: int) -> tuple[str, list[str]]:
    """The oldest named architecture from `sm` on: `__CUDA_ARCH__` must choose code that the user means to run."""
    named, _ = _split_flags(source)
    return _for_a_gpu(source, min((number for number in map(_number, named) if number >= sm), default=sm))


def _nvcc() -> str | None:
    """nvcc is of no use without the host's compiler, even for device code."""
    return machine.nvcc() if shutil.which("gcc") or shutil.which("clang") else None


def _include(source: Source) -> str:
    return f'#include "{source.path}"\n'


def _probed_ptx(source: Source, name: str, flags: list[str]) -> str:
    try:
        return _with_the_probe(source, name, flags)
    except VerifierError as error:
        raise _about_the_name(error, source, name) from None


def _about_the_name(error: VerifierError, source: Source, name: str) -> VerifierError:
    """If the compiler's first error is in our probe, the file is sound and `kernel` is not."""
    first = _COMPILER_ERROR.search(error.problem)
    if not first or not _OUR_UNIT.fullmatch(first["file"]) or first["file"] == str(source.path):
        return error
    if "verifier_pointer" in first["text"]:
        return VerifierError(
            f"`{name}` is not one kernel of {shown(source.path)}.",
            hint="Give a template all its arguments, as in `norm<float, 128>`. Call an overload from a launcher.",
        )
    if re.search("is undefined|has no member", first["text"]):
        return VerifierError(f"{shown(source.path)} has no kernel `{name}`.")
    return error


def _with_the_probe(source: Source, name: str, flags: list[str]) -> str:
    probe = files(__package__).joinpath("probe.cuh").read_text()
    text = f"{probe}{_include(source)}VERIFIER_PROBE({name})\n"
    if not (nvcc := _nvcc()):
        return nvrtc.compiled(text, None, flags, source.folder, "PTX").decode().rstrip("\0")

    def build(product: Path) -> list[str]:
        unit, rule = product.with_name("probe.cu"), product.with_name("rule")
        unit.write_text(text)
        run_compiler([nvcc, "-ptx", *flags, "-MD", "-MF", str(rule), str(unit), "-o", str(product)], source.folder)
        return files_in_rule(rule.read_text())

    return cached_build(Recipe((nvcc,), tuple(flags), source.folder, text, str(source.path)), ".ptx", build).read_text()


def kernel_ptx(source: Source, name: str, sm: int) -> tuple[Signature, str]:
    """For the simulator, with line numbers."""
    architecture, flags = _for_the_simulator(source, sm)
    lines = [] if DEBUG_FLAGS & set(flags) or {"-lineinfo", "--generate-line-info"} & set(flags) else ["-lineinfo"]
    ptx = _probed_ptx(source, name, [f"-arch=compute_{architecture}", *lines, *flags])
    return from_ptx(name, ptx), ptx


def kernel_image(source: Source, name: str, sm: int | None) -> tuple[Signature, bytes]:
    """Machine code for a GPU."""
    architecture, flags = _for_a_gpu(source, sm)
    flags = [f"-arch=sm_{architecture}", *flags]
    ptx = _probed_ptx(source, name, flags)
    signature = from_ptx(name, ptx)
    if not (nvcc := _nvcc()):
        return signature, nvrtc.compiled(_include(source), name, flags, source.folder, "CUBIN")
    # It is built without the probe, unless debugging records refer to that.
    text = ptx if DEBUG_FLAGS & set(flags) else PROBE_LINES.sub("", ptx)

    def build(product: Path) -> list[str]:
        (unit := product.with_name("kernel.ptx")).write_text(text)
        run_compiler([nvcc, "-cubin", *flags, str(unit), "-o", str(product)], source.folder)
        return []

    return signature, cached_build(Recipe((nvcc,), tuple(flags), source.folder, text), ".cubin", build).read_bytes()


def _host_code(source: Source, function: str, count: int, flags: list[str], appended: str = "") -> Library:
    if not (nvcc := _nvcc()):
        lacking = "a host compiler such as gcc" if machine.nvcc() else "nvcc"
        raise Unavailable("nvcc", f"host code in a .cu file needs {lacking}, which was not found")
    text = including(source.path, function, count, cpp=True) + appended
    command = [nvcc, "-Xcompiler", "-fPIC"]
    return Library(shared_library(command, text, ".cu", replace(source, flags=tuple(flags))), function)


def library(source: Source, function: str, count: int, sm: int | None) -> Library:
    """A host function with its kernels, for a GPU."""
    architecture, flags = _for_a_gpu(source, sm)
    # Not `-arch=sm_90a`, which would also compile for plain compute_90, where wgmma does not exist.
    target = ["-gencode", f"arch=compute_{architecture},code=sm_{architecture}"]
    return _host_code(source, function, count, [*target, *flags], _LAST_ERROR_SOURCE)


def simulated_library(source: Source, function: str, count: int, sm: int) -> Library:
    architecture, flags = _for_the_simulator(source, sm)
    return _host_code(source, function, count, simulator.host_flags(flags, architecture))
