"""What this machine has: cores, memory, GPUs and nvcc. Nothing here starts CUDA in this process."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from verifier.model.errors import VerifierError
from verifier.model.wording import byte_size


class Gpu(NamedTuple):
    uuid: str
    name: str
    sm: int


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _first_number(path: str, pattern: str) -> int | None:
    try:
        found = re.search(pattern, Path(path).read_text())
    except OSError:
        return None
    return int(found[1]) if found else None


@cache
def total_memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, _first_number("/sys/fs/cgroup/memory.max", r"(\d+)") or physical)


def available_memory() -> int:
    kibibytes = _first_number("/proc/meminfo", r"MemAvailable:\s*(\d+)")
    return min(total_memory(), kibibytes * 1024) if kibibytes else total_memory()


def ensure_fits(nbytes: int, what: str) -> None:
    if nbytes > total_memory():
        raise VerifierError(
            f"{what} must be held whole, which takes {byte_size(nbytes)}; this machine has "
            f"{byte_size(total_memory())} of memory. Use a smaller shape, or compare the files as they are."
        )


_LIST_IN_CUDAS_ORDER = """
import ctypes, uuid
cuda, count, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(count))
for device in range(count.value):
    cuda.cuDeviceGetUuid(raw, device)
    print(f"GPU-{uuid.UUID(bytes=raw.raw)}")
"""


def _output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    try:
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _in_cudas_order(found: list[Gpu]) -> list[Gpu]:
    """nvidia-smi counts by PCI address, and CUDA puts the fastest first, by a rule of its own. So CUDA is asked."""
    is_pinned = os.environ.get("CUDA_VISIBLE_DEVICES", "").startswith(("GPU-", "MIG-"))
    if is_pinned or len({gpu.name for gpu in found}) < 2 or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        return found
    env = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    order = _output_of([sys.executable, "-I", "-c", _LIST_IN_CUDAS_ORDER], env).split()
    return sorted(found, key=lambda gpu: order.index(gpu.uuid) if gpu.uuid in order else len(order))


@cache
def gpus() -> tuple[Gpu, ...]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, as CUDA numbers them."""
    listed = _output_of(["nvidia-smi", "--query-gpu=uuid,name,compute_cap", "--format=csv,noheader"])
    rows = re.findall(r"^(\S+), (.+), (\d+)\.(\d)$", listed, re.MULTILINE)
    found = _in_cudas_order([Gpu(uuid, name, int(major + minor)) for uuid, name, major, minor in rows])
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return tuple(found)
    chosen = []
    for item in map(str.strip, visible.split(",")):
        matches = [gpu for i, gpu in enumerate(found) if item == str(i) or (item and gpu.uuid.startswith(item))]
        if item.startswith("MIG-") and found:
            matches = [found[0]._replace(uuid=item)]
        if not matches:
            break  # CUDA also stops at the first entry that is not a device
        chosen.append(matches[0])
    return tuple(chosen)


def first_sm() -> int | None:
    return gpus()[0].sm if gpus() else None


@cache
def nvcc() -> str | None:
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    return shutil.which("nvcc") or shutil.which("nvcc", path=os.pathsep.join(f"{home}/bin" for home in homes if home))


def gpu_slug(name: str) -> str:
    """`NVIDIA H100 80GB HBM3` gives `h100`, and `NVIDIA GeForce RTX 4090` gives `rtx4090`."""
    words = [word for word in re.findall(r"[a-z0-9]+", name.lower()) if word not in ("nvidia", "geforce", "tesla")]
    model = next((i for i, word in enumerate(words) if re.search(r"\d", word)), len(words))
    return "".join(words[: model + 1])


class Platform:
    """`platform` in expressions. The GPU is looked up only when an expression asks."""

    @property
    def os(self) -> str:
        return sys.platform

    @property
    def arch(self) -> str:
        return platform.machine()

    @property
    def python(self) -> str:
        """For a command that should use verifier's own environment, active or not."""
        return sys.executable

    @property
    def gpu(self) -> str:
        return gpu_slug(gpus()[0].name) if gpus() else "none"

    @property
    def sm(self) -> int:
        return first_sm() or 0

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)
