"""Numba's CUDA target, from the numba-cuda package."""

import ctypes
from typing import Any

from . import runtime

PTX = 1  # CU_JIT_INPUT_PTX


def _joined(texts: list[bytes]) -> bytes:
    """By the simulated driver's linker, which gives PTX."""
    driver, state, image, size = runtime.driver(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    codes = [driver.cuLinkCreate_v2(0, None, None, ctypes.byref(state))]
    for text in texts:
        codes.append(driver.cuLinkAddData_v2(state, PTX, text, ctypes.c_size_t(len(text) + 1), b"", 0, None, None))
    codes.append(driver.cuLinkComplete(state, ctypes.byref(image), ctypes.byref(size)))
    joined = b"" if any(codes) else ctypes.string_at(image, size.value)
    driver.cuLinkDestroy(state)
    if not joined:
        raise runtime.lack("a way to link this Numba kernel's PTX")
    return joined


def adapt_linker(module: Any) -> None:
    link = module._Linker.complete

    def link_to_ptx(linker: Any) -> Any:
        link(linker)  # for its errors and its log
        if linker._has_ltoir:
            return module.ObjectCode.from_ptx(linker.get_linked_ptx())
        # Numba adds the device runtime's archive for `grid.sync()`, which the simulator serves itself.
        texts = [bytes(code.code).rstrip(b"\0") for code in linker._object_codes if code.code_type == "ptx"]
        return module.ObjectCode.from_ptx(texts[0] if len(texts) == 1 else _joined(texts))

    module._Linker.complete = link_to_ptx


def adapt_kernels(module: Any) -> None:
    """Findings need line numbers, which Numba leaves out by default."""
    initialise = module.CUDADispatcher.__init__

    def with_lines(dispatcher: Any, function: Any, targetoptions: Any, *args: Any, **kwargs: Any) -> None:
        options = {**targetoptions, "lineinfo": not targetoptions.get("debug")}
        initialise(dispatcher, function, options, *args, **kwargs)

    module.CUDADispatcher.__init__ = with_lines
