"""A Triton driver for a GPU that is not there. Triton compiles as it always does, and the launch goes to a `Target`."""

import gc
import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager
from triton.runtime.driver import driver
from triton.runtime.jit import TensorWrapper

from verifier.arrays import convert, dtypes, tensors
from verifier.devices.device import Geometry
from verifier.devices.triton_on_host import PtxLaunch, Target
from verifier.simulator import CannotRun

WARP = 32
# An A100's, with an H100's shared memory so that kernels which were tuned on one still load.
PROPERTIES = {
    "max_shared_mem": 232_448,
    "max_num_regs": 65_536,
    "multiprocessor_count": 108,
    "warpSize": WARP,
    "sm_clock_rate": 1_410_000,
    "mem_clock_rate": 1_593_000,
    "mem_bus_width": 5120,
}
REGISTERS = 32  # for code that works out its occupancy
FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "f32": "float32", "fp64": "float64"}


def tensors_in(item: Any) -> Iterator[Any]:
    if convert.is_tensor(item):
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from tensors_in(part)
    elif isinstance(item, TensorWrapper) or hasattr(item, "block_shape"):  # or a tensor descriptor
        yield from tensors_in(item.base)


def _parameters(kind: Any, value: Any) -> Iterator[bytes]:
    """The PTX parameters of one argument. `kind` is Triton's name for its type, such as `*fp16` or `i32`."""
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _parameters(*pair)
    elif kind == "constexpr":
        return
    elif kind.startswith("tensordesc"):
        yield from _descriptor(value)
    elif kind.startswith("*"):
        yield struct.pack("=Q", value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
    elif kind in FLOATS:
        with np.errstate(over="ignore"):
            yield np.array(float(value)).astype(dtypes.to_numpy(FLOATS[kind])).tobytes()
    else:
        size = max(int(kind[1:]) // 8, 1)
        yield (int(value) % (1 << 8 * size)).to_bytes(size, "little")


def _descriptor(value: Any) -> Iterator[bytes]:
    """With no TMA, Triton takes a tensor descriptor apart. Releases after 3.6 have the second flag."""
    flags = [value.padding == "nan", *([value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else [])]
    yield from _parameters("*", value.base)
    for kind, numbers in (("i64", value.shape), ("i64", value.strides), ("i1", flags)):
        yield from _parameters((kind,) * len(numbers), numbers)
    for kind, numbers in (("i32", value.shape), ("i64", value.strides)):
        yield from _parameters((kind,) * len(numbers), numbers)


def _living_tensors() -> list[tuple[str, Any]]:
    """For a kernel that makes pointers out of integers, as a grouped product does: they may point at any tensor."""
    torch = tensors.import_torch()
    found = (item for item in gc.get_objects() if type(item) in (torch.Tensor, torch.nn.Parameter))
    return [("a tensor", item) for item in found if item.is_cpu and item.layout == torch.strided]


class _Launcher:
    """Triton makes one for each compiled kernel, and keeps it."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self.kinds: dict[str, Any] = source.signature
        self.metadata = metadata
        # Triton hands a driver only the machine code. The stages before it are in its cache.
        files = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json") or {}
        stages = {Path(path).suffix: Path(path) for path in files.values()}
        if ".ptx" not in stages:
            raise CannotRun("Triton kept no PTX for the simulator. Is TRITON_STORE_BINARY_ONLY set?")
        self.ptx = stages[".ptx"].read_text()
        if hasattr(source, "fn"):
            # Triton's cache ignores file names, so this may have been compiled from a copy of the kernel elsewhere.
            own_file = f'.file 1 "{source.fn.fn.__code__.co_filename}"'
            self.ptx = re.sub(r'\.file\s+1\s+".*"', lambda _: own_file, self.ptx)
        self.makes_pointers = "tt.int_to_ptr" in stages[".ttgir"].read_text()

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        # Then come the stream, the function, two kinds of metadata and two hooks.
        grid, values, metadata = (int(x), int(y), int(z)), rest[6:], self.metadata
        if not math.prod(grid):
            return
        if metadata.num_ctas > 1:
            raise CannotRun("The simulator has no clusters, which `num_ctas` asks for.")
        named = [(str(n), tensor) for n, value in zip(self.kinds, values, strict=True) for tensor in tensors_in(value)]
        arguments = list(_parameters(tuple(self.kinds.values()), values))
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            torch = tensors.import_torch()
            scratch = torch.zeros(size * math.prod(grid), dtype=torch.uint8) if size else None
            arguments += _parameters("*", scratch)
            named += [("scratch", tensor) for tensor in tensors_in(scratch)]
        if self.makes_pointers:
            named += _living_tensors()
        geometry = Geometry(grid, (WARP * metadata.num_warps, 1, 1), metadata.shared, metadata.launch_cooperative_grid)
        driver.active.target.run_ptx(PtxLaunch(self.ptx, metadata.name, geometry, arguments, named))


class _Utilities:
    def get_device_properties(self, device: object) -> dict[str, int]:
        return dict(PROPERTIES)

    def load_binary(self, name: str, image: bytes, shared: int, device: object) -> tuple[None, str, int, int, int]:
        """The module, the function, its registers and spills, and its most threads. No module needs unloading."""
        return None, name, REGISTERS, 0, 1024


class HostDriver:
    utils = _Utilities()
    launcher_cls = _Launcher

    def __init__(self, target: Target, architecture: int) -> None:
        self.target, self.architecture = target, architecture

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.architecture, WARP)

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by this number, so it is one that no GPU has."""
        return -self.architecture

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self.architecture, 10)

    def get_active_torch_device(self) -> Any:
        return tensors.import_torch().device("cpu")
