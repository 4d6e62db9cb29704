"""Compiling `.cu` files, with nvcc or, where it is missing, NVRTC. Neither needs a GPU."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from verifier.live.c import flags_of, including
from verifier.live.call import Call
from verifier.live.compile_cache import cached_build, run_compiler
from verifier.live.cuda import nvrtc
from verifier.live.cuda.signature import PROBE_LINES, Signature, from_ptx
from verifier.model import machine
from verifier.model.errors import Unavailable

DEFAULT_SM = 90  # where there is no GPU to ask
LAST_ERROR = "verifier_last_error"
_LAST_ERROR_SOURCE = f"""
extern "C" const char *{LAST_ERROR}(int wait) {{
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess && wait) error = cudaDeviceSynchronize();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}}
"""


@dataclass(frozen=True)
class Kernel:
    signature: Signature
    image: bytes


def _flags(call: Call) -> list[str]:
    flags = flags_of(call.options)
    if any(flag.startswith(("-arch", "--gpu-architecture", "-gencode", "--generate-code")) for flag in flags):
        return flags
    return [f"-arch=sm_{machine.gpus()[0].sm if machine.gpus() else DEFAULT_SM}", *flags]


def kernel(call: Call) -> Kernel:
    path, name, flags, folder = (
        call.file(call.options["cuda"]),
        call.options["kernel"],
        _flags(call),
        call.source.folder,
    )
    include = f'#include "{path}"\n'
    probed = f"{include}#define VERIFIER_KERNEL {name}\n{files(__package__).joinpath('probe.cuh').read_text()}"
    if not (nvcc := machine.nvcc()):
        ptx, image = nvrtc.compile_kernel(probed, include, name, flags, folder)
        return Kernel(from_ptx(name, ptx), image)

    def compile_in(work: Path) -> None:
        (work / "probe.cu").write_text(probed)
        listing = ["-MD", "-MF", str(work / "dependencies")]
        run_compiler([nvcc, "-ptx", *flags, *listing, str(work / "probe.cu"), "-o", str(work / "probe.ptx")], folder)
        # The binary is built without the probe, so it is what the user's own build would give.
        (work / "kernel.ptx").write_text(PROBE_LINES.sub("", (work / "probe.ptx").read_text()))
        run_compiler([nvcc, "-cubin", *flags, str(work / "kernel.ptx"), "-o", str(work / "kernel.cubin")], folder)

    built = cached_build(nvcc, [probed, *flags], folder, compile_in)
    return Kernel(from_ptx(name, (built / "probe.ptx").read_text()), (built / "kernel.cubin").read_bytes())


def host_library(call: Call) -> Path:
    if not (nvcc := machine.nvcc()):
        raise Unavailable("nvcc", "a host launcher needs nvcc, which was not found")
    text = including(call.file(call.options["cuda"]), call.options["function"], cpp=True) + _LAST_ERROR_SOURCE
    flags, folder = _flags(call), call.source.folder

    def compile_in(work: Path) -> None:
        (work / "entry.cu").write_text(text)
        outputs = ["-MD", "-MF", str(work / "dependencies"), "-o", str(work / "library.so")]
        run_compiler([nvcc, "-O2", "-shared", "-Xcompiler", "-fPIC", str(work / "entry.cu"), *outputs, *flags], folder)

    return cached_build(nvcc, [text, *flags], folder, compile_in) / "library.so"
