"""Compiling `.cu` files, with nvcc or, where it is missing, NVRTC."""

import re
import shutil
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from verifier.devices.compilers import nvrtc
from verifier.devices.compilers.host import BuiltFunction, CodeFile, including, shared_library
from verifier.devices.compilers.signature import PROBE_LINES, Signature, declared_in_ptx, from_ptx
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.wording import shown
from verifier.simulate import variables
from verifier.simulate.tools.nvcc import AS_WRITTEN
from verifier.simulator.errors import SimulatorError
from verifier.simulator.ptx import link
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


def split_flags(source: CodeFile) -> tuple[list[str], list[str]]:
    """The architectures that the flags name, such as `90a`, and the other flags."""
    named, flags = [], []
    words = iter(source.flags)
    for word in words:
        if word.partition("=")[0] in ARCHITECTURE_FLAGS:
            named += re.findall(r"(?:sm|compute)_([0-9]+[af]?)", word if "=" in word else next(words, ""))
        else:
            flags.append(word)
    if source.path.suffix == ".ptx" and not named:
        named = re.findall(r"^\s*\.target\s+sm_(\d+[af]?)", source.path.read_text(errors="replace"), re.MULTILINE)
    return named, flags


def _number(architecture: str) -> int:
    return int(architecture.rstrip("af"))


def _for_a_gpu(source: CodeFile, sm: int | None) -> tuple[str, list[str]]:
    """One real architecture: this GPU's, else the last that the flags name. Beside 90, 90a has all that is needed."""
    named, flags = split_flags(source)
    number = sm or (_number(named[-1]) if named else DEFAULT_SM)
    return max((name for name in named if _number(name) == number), key=len, default=str(number)), flags


def _nvcc() -> str | None:
    """nvcc is of no use without the host's compiler, even for device code."""
    return machine.nvcc() if shutil.which("gcc") or shutil.which("clang") else None


def require_nvcc() -> str:
    if not (nvcc := _nvcc()):
        lacking = "a host compiler such as gcc" if machine.nvcc() else "nvcc"
        raise Unavailable("nvcc", f"host code in a .cu file needs {lacking}, which was not found")
    return nvcc


def _include(source: CodeFile) -> str:
    return f'#include "{source.path}"\n'


def _probed_ptx(source: CodeFile, name: str, flags: list[str]) -> str:
    try:
        return _compiled(source, name, flags)
    except VerifierError as error:
        raise _about_the_name(error, source, name) from None


def _about_the_name(error: VerifierError, source: CodeFile, name: str) -> VerifierError:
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


def _as_written() -> list[str]:
    """Under `verifier simulate`, nvcc would otherwise build for that run's card, whatever the check names."""
    return [AS_WRITTEN] if variables.is_simulated() else []


def _compiled(source: CodeFile, name: str, flags: list[str]) -> str:
    """To PTX, with the probe where a kernel is named."""
    probe = files(__package__).joinpath("probe.cuh").read_text()
    text = f"{probe}{_include(source)}VERIFIER_PROBE({name})\n" if name else _include(source)
    if not (nvcc := _nvcc()):
        return nvrtc.compiled(text, None, flags, source.folder, "PTX").decode().rstrip("\0")

    def build(product: Path) -> list[str]:
        unit, rule = product.with_name("probe.cu"), product.with_name("rule")
        unit.write_text(text)
        listing = ["-MD", "-MF", str(rule)]
        run_compiler([nvcc, *_as_written(), "-ptx", *flags, *listing, str(unit), "-o", str(product)], source.folder)
        return files_in_rule(rule.read_text())

    return cached_build(Recipe((nvcc,), tuple(flags), source.folder, text, str(source.path)), ".ptx", build).read_text()


def _linked_ptx(source: CodeFile, name: str, flags: list[str]) -> tuple[Signature, str]:
    """With the device code of `sources`."""
    others = [path for path in source.others if path.suffix in (".cu", ".ptx")]
    flags = [*flags, "-rdc=true"] if others and "-rdc=true" not in flags else flags
    if source.path.suffix == ".ptx":
        ptx = source.path.read_text(errors="replace")
        signature = declared_in_ptx(name, ptx, shown(source.path))
    else:
        ptx = _probed_ptx(source, name, flags)
        signature = from_ptx(name, ptx)
        # It is used without the probe, unless debugging records refer to that.
        ptx = ptx if DEBUG_FLAGS & set(flags) else PROBE_LINES.sub("", ptx)
    texts = [
        path.read_text(errors="replace") if path.suffix == ".ptx" else _compiled(replace(source, path=path), "", flags)
        for path in others
    ]
    try:
        return signature, link([ptx, *texts]) if texts or re.search(r"^\.extern \.func", ptx, re.MULTILINE) else ptx
    except SimulatorError as error:
        raise VerifierError(str(error), hint="More files go in `sources`.") from None


def kernel_ptx(source: CodeFile, name: str, architecture: str) -> tuple[Signature, str]:
    """For the simulator, with line numbers."""
    flags = split_flags(source)[1]
    lines = [] if DEBUG_FLAGS & set(flags) or {"-lineinfo", "--generate-line-info"} & set(flags) else ["-lineinfo"]
    return _linked_ptx(source, name, [f"-arch=compute_{architecture}", *lines, *flags])


def kernel_image(source: CodeFile, name: str, sm: int | None) -> tuple[Signature, bytes]:
    """Machine code for a GPU, or else PTX for its driver to assemble."""
    architecture, flags = _for_a_gpu(source, sm)
    flags = [f"-arch=sm_{architecture}", *flags]
    if variables.is_simulated():
        signature, text = kernel_ptx(source, name, architecture)
        return signature, text.encode() + b"\0"
    signature, text = _linked_ptx(source, name, flags)
    if not (nvcc := _nvcc()):
        if source.others or source.path.suffix == ".ptx":
            return signature, text.encode() + b"\0"
        return signature, nvrtc.compiled(_include(source), name, flags, source.folder, "CUBIN")

    def build(product: Path) -> list[str]:
        (unit := product.with_name("kernel.ptx")).write_text(text)
        whole = [flag for flag in flags if flag != "-rdc=true"]  # it has been linked
        run_compiler([nvcc, "-cubin", *whole, str(unit), "-o", str(product)], source.folder)
        return []

    return signature, cached_build(Recipe((nvcc,), tuple(flags), source.folder, text), ".cubin", build).read_bytes()


def with_members(signature: Signature, source: CodeFile, sm: int | None) -> Signature:
    """A kernel's, with the layouts of its structs. Only the host compiler's debugging records have those."""
    if source.path.suffix == ".ptx" or not _nvcc():
        return signature
    described = library(source, signature.name, len(signature.parameters), sm).signature
    return replace(signature, parameters=described.parameters) if described else signature


def host_code(source: CodeFile, function: str, count: int, flags: list[str], appended: str = "") -> BuiltFunction:
    nvcc = require_nvcc()
    if source.path.suffix == ".ptx":
        raise VerifierError(f"{shown(source.path)} is PTX, which has no host functions.", hint="Name a `kernel`.")
    text = including(source.path, function, count, cpp=True) + appended
    if any(path.suffix == ".cu" for path in source.others):
        flags = [*flags, "-rdc=true"]  # their kernels may call each other's functions
    command = [nvcc, "-Xcompiler", "-fPIC"]
    return BuiltFunction(shared_library(command, text, ".cu", replace(source, flags=tuple(flags))), function)


def library(source: CodeFile, function: str, count: int, sm: int | None) -> BuiltFunction:
    """A host function with its kernels, for a GPU."""
    architecture, flags = _for_a_gpu(source, sm)
    # Not `-arch=sm_90a`, which would also compile for plain compute_90, where wgmma does not exist.
    target = ["-gencode", f"arch=compute_{architecture},code=sm_{architecture}"]
    return host_code(source, function, count, [*target, *flags], _LAST_ERROR_SOURCE)
