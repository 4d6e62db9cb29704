"""Compiling `.cu` files, with nvcc or, where it is missing, NVRTC. Neither needs a GPU."""

import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from verifier.live.c import flags_of, including, shared_library
from verifier.live.call import Call
from verifier.live.compile_cache import cached_build, run_compiler
from verifier.live.cuda import nvrtc
from verifier.live.cuda.signature import PROBE_LINES, Signature, from_ptx
from verifier.model.errors import Unavailable
from verifier.system import machine

DEFAULT_SM = 90  # where there is no GPU to ask
ARCHITECTURE_FLAGS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code")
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
    """The user's flags, for one real architecture: this GPU's, else the last that they name."""
    flags, named = [], []
    words = iter(flags_of(call.options))
    for word in words:
        if word.partition("=")[0] in ARCHITECTURE_FLAGS:
            named += re.findall(r"(?:sm|compute)_([0-9]+[af]?)", word if "=" in word else next(words, ""))
        else:
            flags.append(word)
    own = str(machine.gpus()[0].sm) if machine.gpus() else None
    fitting = [name for name in named if own in (None, name.rstrip("af"))]
    return [f"-arch=sm_{fitting[-1] if fitting else own or DEFAULT_SM}", *flags]


def kernel(call: Call) -> Kernel:
    name, flags, folder = call.options["kernel"], _flags(call), call.source.folder
    include = f'#include "{call.file(call.options["cuda"])}"\n'
    probed = f"{include}#define VERIFIER_KERNEL {name}\n{files(__package__).joinpath('probe.cuh').read_text()}"
    if not (nvcc := machine.nvcc()):
        ptx, image = nvrtc.compile_kernel(probed, include, name, flags, folder)
        return Kernel(from_ptx(name, ptx), image)

    def compile_in(work: Path) -> str:
        (work / "probe.cu").write_text(probed)
        listing = ["-MD", "-MF", str(work / "rule")]
        run_compiler([nvcc, "-ptx", *flags, *listing, str(work / "probe.cu"), "-o", str(work / "probe.ptx")], folder)
        # The binary is built without the probe, unless debug records refer to it.
        ptx, debugs = (work / "probe.ptx").read_text(), {"-G", "--device-debug"} & set(flags)
        (work / "kernel.ptx").write_text(ptx if debugs else PROBE_LINES.sub("", ptx))
        run_compiler([nvcc, "-cubin", *flags, str(work / "kernel.ptx"), "-o", str(work / "kernel.cubin")], folder)
        return (work / "rule").read_text()

    built = cached_build(nvcc, [probed, *flags], folder, compile_in)
    return Kernel(from_ptx(name, (built / "probe.ptx").read_text()), (built / "kernel.cubin").read_bytes())


def host_library(call: Call) -> Path:
    if not (nvcc := machine.nvcc()):
        raise Unavailable("nvcc", "a host launcher needs nvcc, which was not found")
    text = including(call.file(call.options["cuda"]), call.options, cpp=True) + _LAST_ERROR_SOURCE
    return shared_library([nvcc, "-Xcompiler", "-fPIC"], text, ".cu", _flags(call), call.source.folder)
