"""`torch.utils.cpp_extension`: where an extension finds the headers and libraries that this torch lacks."""

import fcntl
import os
from functools import wraps
from pathlib import Path
from typing import Any

from . import bridge

INCLUDE = str(Path(__file__).parent.parent / "include")


class _BuildLock:
    """In place of torch's lock file, which outlives a killed build and makes every later one wait for ever.

    Nobody would look for it in our cache. A process that had to wait builds too, and ninja finds nothing left to do.
    """

    def __init__(self, path: str, **_: object) -> None:
        self.path = f"{path}.held"

    def try_acquire(self) -> bool:
        self.descriptor = os.open(self.path, os.O_CREAT | os.O_RDWR)
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)
        return True

    def release(self) -> None:
        os.close(self.descriptor)


def _leading_with(original: Any, folder: str) -> Any:
    @wraps(original)
    def paths(device_type: str = "cpu", *args: Any, **kwargs: Any) -> list[str]:
        found = original(device_type, *args, **kwargs)
        # After torch's own, so that a CUDA build's headers win.
        return [*found[:1], folder, *found[1:]] if device_type == "cuda" else found

    return paths


def adapt(module: Any) -> None:
    module.FileBaton = _BuildLock
    module.include_paths = _leading_with(module.include_paths, INCLUDE)
    # A project's list of cards may lack ours, and each would cost a compilation.
    choose_cards = module._get_cuda_arch_flags

    def card_flags(*args: Any, **kwargs: Any) -> list[str]:
        listed = os.environ.pop("TORCH_CUDA_ARCH_LIST", None)
        try:
            return choose_cards(*args, **kwargs)
        finally:
            if listed is not None:
                os.environ["TORCH_CUDA_ARCH_LIST"] = listed

    module._get_cuda_arch_flags = card_flags
    if bridge.is_cpu_build():
        folder, link_flags = str(bridge.folder()), module._prepare_ldflags
        module.library_paths = _leading_with(module.library_paths, folder)
        module._prepare_ldflags = lambda *args, **kwargs: [f"-L{folder}", *link_flags(*args, **kwargs)]
