"""The libraries that give this process's torch its `cuda` device."""

import ctypes
import json
import os
import subprocess
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path

from . import runtime, settings

_built: dict[str, Path] = {}  # for each folder of torch's


def _torch_folder() -> str:
    return next(iter(sys.modules["torch"].__path__))


def is_cpu_build() -> bool:
    return not Path(_torch_folder(), "lib", settings.DEVICE).exists()


def build(torch: str) -> Path:
    """Gives the libraries' folder. The first build for an installation of torch takes about a minute."""
    if torch not in _built:
        command = [*json.loads(os.environ[settings.BUILDER]), os.environ[settings.LIBRARIES], torch]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            # Not an ImportError, which a test suite takes as a reason to skip.
            raise runtime.lack(
                f"a device for the torch in {torch}, since its build failed. It needs torch 2.11 or later, with its "
                "headers, and a compiler for C++20"
            )
        _built[torch] = Path(done.stdout.strip())
    return _built[torch]


def folder() -> Path:
    return build(_torch_folder())


@cache
def device() -> ctypes.CDLL:
    """native/cpu_build. An extension that names either library then finds it loaded."""
    library = ctypes.CDLL(str(folder() / settings.DEVICE))
    ctypes.CDLL(str(folder() / settings.DEVICE_SECOND_NAME))
    library.bridge_current_stream.restype = ctypes.c_size_t
    return library


def load_device(_: ModuleSpec) -> None:
    if is_cpu_build():
        device()


@cache
def operations() -> ctypes.CDLL:
    """native/library.cpp."""
    return ctypes.CDLL(str(folder() / settings.OPERATIONS))
