"""NVRTC, for machines that have torch's CUDA libraries but no toolkit. It takes device code only."""

import os
from typing import Any

from verifier.model.errors import VerifierError, import_extra


def _program(api: Any, text: str, name: str | None, options: list[bytes]) -> Any:
    try:
        _, program = api.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], [])
    except RuntimeError as error:
        raise VerifierError(f"neither nvcc nor NVRTC was found ({error}). Install the CUDA toolkit.") from None
    if name:
        api.nvrtcAddNameExpression(program, name.encode())
    if api.nvrtcCompileProgram(program, len(options), options)[0]:
        log = _fetch(api, program, "ProgramLog").decode(errors="replace").strip("\0\n ")
        raise VerifierError(f"NVRTC failed:\n{log}\nnvcc was not found; host code and C headers need it.")
    return program


def _fetch(api: Any, program: Any, what: str) -> bytes:
    data = bytearray(getattr(api, f"nvrtcGet{what}Size")(program)[1])
    getattr(api, f"nvrtcGet{what}")(program, data)
    return bytes(data)


def compile_kernel(probed: str, plain: str, name: str, flags: list[str], folder: str) -> tuple[str, bytes]:
    """The PTX of the probed source, and the binary of the plain one."""
    api = import_extra("cuda.bindings.nvrtc", "Compiling without nvcc")
    headers = import_extra("cuda.pathfinder", "Compiling without nvcc").find_nvidia_header_directory("cudart")
    flags = [f"-I{os.path.join(folder, flag[2:])}" if flag.startswith("-I") else flag for flag in flags]
    options = [flag.encode() for flag in (*flags, *([f"-I{headers}"] if headers else [])) if not flag.startswith("-O")]
    ptx = _fetch(api, _program(api, probed, None, options), "PTX").decode()
    return ptx, _fetch(api, _program(api, plain, name, options), "CUBIN")
