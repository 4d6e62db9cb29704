"""The `cuda` launcher: a kernel through the driver API, or a host function through ctypes."""

import ctypes
from collections.abc import Callable
from typing import Any

from verifier import expr
from verifier.live import c
from verifier.live.arguments import dimensions, evaluated, names_used
from verifier.live.call import Call, Launcher
from verifier.live.cuda import build
from verifier.model.errors import VerifierError, import_extra


def _driver() -> Any:
    return import_extra("cuda.bindings.driver", "A `cuda` source")


def _checked(result: tuple[Any, ...], doing: str) -> Any:
    if int(result[0]):
        raise VerifierError(f"{doing} failed with {getattr(result[0], 'name', result[0])}.")
    return result[1] if result[1:] else None


def _kernel(call: Call) -> Launcher:
    options, driver, kernel = call.options, _driver(), build.kernel(call)
    call.device.allocate(1)  # makes torch's context current on this thread
    module = _checked(driver.cuModuleLoadData(kernel.image), "loading the compiled kernel")
    function = _checked(driver.cuModuleGetFunction(module, kernel.signature.symbol.encode()), "finding the kernel")

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        grid, block = (dimensions(options[key], scope, key) for key in ("grid", "block"))
        shared = expr.Wanted(("integer",), 0).convert(evaluated(options.get("shared_memory", 0), scope))
        packed, values = kernel.signature.pack(options.get("args", []), scope)
        slots = [ctypes.create_string_buffer(item, len(item)) for item in packed]
        pointers = (ctypes.c_void_p * len(slots))(*map(ctypes.addressof, slots))
        if shared:  # above 48 KiB, static and dynamic together, a kernel must opt in
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            _checked(
                driver.cuFuncSetAttribute(function, limit, shared), f"asking for {shared:,} bytes of shared memory"
            )

        def launch(kept: object = (slots, values)) -> None:
            if all(grid):  # an empty grid is an error to CUDA, and no work to us
                stream, parameters = call.device.stream_handle, ctypes.addressof(pointers) if packed else 0
                launched = driver.cuLaunchKernel(function, *grid, *block, shared, stream, parameters, 0)
                _checked(launched, f"launching {kernel.signature} with grid {list(grid)} and block {list(block)}")

        return launch

    return Launcher(bind, takes_torch=True)


def _host_function(call: Call) -> Launcher:
    library, function = c.open_function(build.host_library(call), call.options["function"])
    last_error = library[build.LAST_ERROR]
    last_error.restype = ctypes.c_char_p
    follows_stream = "stream" in names_used(call.options)

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        run = c.bind_arguments(function, call.options, scope)

        def launch() -> None:
            run()
            # A launcher that is given no stream uses its own, so its work is waited for here.
            if error := last_error(not follows_stream):
                raise VerifierError(f"{call.options['function']} left a CUDA error: {error.decode()}.")

        return launch

    return Launcher(bind, takes_torch=True, follows_stream=follows_stream)


def prepare(call: Call) -> Launcher:
    return _kernel(call) if "kernel" in call.options else _host_function(call)
