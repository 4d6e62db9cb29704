"""Triton's own CUDA driver, on the simulated libcuda."""

import re
from typing import Any

from . import runtime, settings
from .autotuning import Tuning

OLDEST = (3, 6)


def is_supported(triton: Any) -> bool:
    """Code that merely imports an older Triton, as many libraries do, must still run."""
    return tuple(map(int, re.findall(r"\d+", str(getattr(triton, "__version__", "")))[:2])) >= OLDEST


def with_own_file(ptx: str, source: Any) -> str:
    """Triton's cache ignores file names, so this may have been compiled from a copy of the kernel elsewhere."""
    if not hasattr(source, "fn"):
        return ptx
    own_file = f'.file 1 "{source.fn.fn.__code__.co_filename}"'
    return re.sub(r'\.file\s+1\s+".*"', lambda _: own_file, ptx)


def _loading_ptx(load: Any) -> Any:
    def load_ptx(kernel: Any) -> None:
        """A driver is given `kernel.kernel`, which would be machine code."""
        if kernel.module is None and kernel.metadata.target.backend == "cuda":
            if "ptx" not in kernel.asm:
                raise runtime.lack("a Triton kernel's PTX. Is TRITON_STORE_BINARY_ONLY set?")
            kernel.kernel = with_own_file(kernel.asm["ptx"], kernel.src).encode()
        load(kernel)

    return load_ptx


def _naming_tensors(launcher_class: Any) -> Any:
    """PTX only numbers a kernel's parameters, and a finding should say `x_ptr[200]`."""

    class Launcher(launcher_class):
        def __init__(self, source: Any, metadata: Any) -> None:
            super().__init__(source, metadata)
            self.parameter_names = [str(name).encode() for name in source.signature]

        def __call__(self, *args: Any) -> None:
            values = args[len(args) - len(self.parameter_names) :]
            named = [pair for pair in zip(self.parameter_names, values, strict=True) if _is_nameless(pair[1])]
            for name, tensor in named:
                runtime.name(tensor.data_ptr(), name, tensor.element_size())
            try:
                super().__call__(*args)
            finally:
                for _, tensor in named:
                    runtime.name(tensor.data_ptr(), b"", tensor.element_size())

    return Launcher


def _is_nameless(value: Any) -> bool:
    """Memory that is not torch's own, such as a spec's input, keeps the name that it has."""
    return getattr(value, "is_cuda", False) and value.untyped_storage().resizable()


def _small_cache(driver: Any) -> Any:
    """`do_bench` clears 256 MiB before each call, to empty a cache that the simulator does not have."""
    import torch

    return torch.empty(1, dtype=torch.int, device="cuda")


def adapt(triton: Any) -> None:
    if not is_supported(triton):
        return
    from triton.backends.nvidia import driver
    from triton.compiler.compiler import CompiledKernel
    from triton.runtime.autotuner import Autotuner

    CompiledKernel._init_handles = _loading_ptx(CompiledKernel._init_handles)
    driver.CudaLauncher = _naming_tensors(driver.CudaLauncher)
    driver.CudaDriver.get_empty_cache_for_benchmark = _small_cache
    tuning = Tuning(runtime.describing, None if settings.tunes_every_configuration() else 0)
    for name, method in tuning.methods().items():
        setattr(Autotuner, name, method)
