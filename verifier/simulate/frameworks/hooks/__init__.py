"""What makes Python's frameworks use the simulated device. Each hook waits until its framework is imported.

This package also runs in a project's own Python, under another name. So it imports only itself, by relative imports,
and the standard library, and it starts quickly.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module

from .imports import ImportHook

# When each of our functions is called. One that runs after an import is given the module.
BEFORE = {
    "torch._C": "bridge:load_device",  # torch asks for its CUDA hooks only once
    "torch.cuda": "torch_device:prepare",
}
AFTER = {
    "torch": "torch_device:start",
    "torch.utils.cpp_extension": "extensions:adapt",
    "torch._dynamo": "inductor:adapt_dynamo",
    "torch._inductor.runtime.benchmarking": "inductor:adapt_benchmarks",
    "torch._inductor.compile_fx": "inductor:adapt_graphs",
    "triton": "triton_driver:adapt",
    "numba.cuda.cudadrv.driver": "numba_cuda:adapt_linker",
    "numba.cuda.dispatcher": "numba_cuda:adapt_kernels",
}


def _deferred(target: str) -> Callable[..., None]:
    module, _, function = target.partition(":")
    return lambda *args: getattr(import_module(f"{__name__}.{module}"), function)(*args)


def is_installed() -> bool:
    """Under either of this package's names."""
    return any(getattr(finder, "purpose", "") == "simulated device" for finder in sys.meta_path)


def install() -> None:
    if not is_installed():
        before, after = ({name: _deferred(target) for name, target in table.items()} for table in (BEFORE, AFTER))
        sys.meta_path.insert(0, ImportHook(before, after, "simulated device"))


def watch_pytest() -> None:
    plugins = filter(None, [*os.environ.get("PYTEST_PLUGINS", "").split(","), f"{__name__}.pytest_plugin"])
    os.environ["PYTEST_PLUGINS"] = ",".join(dict.fromkeys(plugins))
