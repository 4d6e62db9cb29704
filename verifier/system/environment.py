"""The versions and devices that could explain why numbers changed."""

import contextlib
import platform
from functools import cache

import verifier
from verifier.system import machine

PACKAGES = ("numpy", "torch", "triton")


@cache
def describe() -> dict[str, str]:
    from importlib import metadata

    found = {"verifier": verifier.__version__, "python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    found["platform"] = f"{platform.system()} {platform.machine()}"
    found["gpu"] = ", ".join(sorted({gpu.name for gpu in machine.gpus()})) or "none"
    return found
