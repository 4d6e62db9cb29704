"""A Triton driver for a GPU that is not there. Triton compiles as it always does, and the launch goes to a `Runner`."""

import gc
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager
from triton.runtime.driver import driver

from verifier.arrays import dtypes, tensors
from verifier.devices.device import Geometry
from verifier.devices.triton_on_host.launches import PtxLaunch, Runner, TensorMap, tensors_in
from verifier.model.errors import VerifierError
from verifier.simulate.frameworks.hooks.triton_driver import with_own_file
from verifier.simulator.cards import Card

WARP, REGISTER_FILE = 32, 65_536
REGISTERS = 32  # for code that works out its occupancy
FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "f32": "float32", "fp64": "float64"}
NO_MAPS: Iterator[Any] = iter(())
# Triton numbers three element types as the device does, and CUtensorMapDataType has them in another order.
MAP_TYPES, MAP_TF32 = {8: 10, 9: 8, 10: 9}, 11


def _parameters(kind: Any, value: Any, maps: Iterator[Any] = NO_MAPS) -> Iterator[bytes | TensorMap]:
    """The PTX parameters of one argument. `kind` is Triton's name for its type, such as `*fp16` or `i32`.

    `maps` says, for each tensor descriptor in turn, how the compiler wants it encoded.
    """
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _parameters(*pair, maps)
    elif kind == "constexpr":
        return
    elif kind.startswith("tensordesc"):
        yield from _descriptor(value, next(maps, None))
    elif kind.startswith("*"):
        yield struct.pack("=Q", value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
    elif kind in FLOATS:
        with np.errstate(over="ignore"):
            yield np.array(float(value)).astype(dtypes.to_numpy(FLOATS[kind])).tobytes()
    else:
        size = max(int(kind[1:]) // 8, 1)
        yield (int(value) % (1 << 8 * size)).to_bytes(size, "little")


def _descriptor(value: Any, encoding: Any) -> Iterator[bytes | TensorMap]:
    """With no TMA, Triton takes a tensor descriptor apart. Releases after 3.6 have the second flag."""
    flags = [value.padding == "nan", *([value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else [])]
    if encoding:
        element_type = MAP_TF32 if any(flags[1:]) else MAP_TYPES.get(encoding["elem_type"], encoding["elem_type"])
        pitches = [stride * encoding["elem_size"] for stride in value.strides[-2::-1]]
        shape, box = value.shape[::-1], encoding["block_size"][::-1]
        yield TensorMap(element_type, value.base.data_ptr(), shape, pitches, box, encoding["swizzle"], flags[0])
    else:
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
        self.kinds, self.metadata, self.card = source.signature, metadata, driver.active.card
        # Triton hands a driver only the machine code. The stages before it are in its cache.
        files = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json") or {}
        stages = {Path(path).suffix: Path(path) for path in files.values()}
        if ".ptx" not in stages:
            raise VerifierError("Triton kept no PTX for the simulator.", hint="Unset TRITON_STORE_BINARY_ONLY.")
        self.ptx = with_own_file(stages[".ptx"].read_text(), source)
        self.makes_pointers = "tt.int_to_ptr" in stages[".ttgir"].read_text()

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        # Then come the stream, the function, two kinds of metadata and two hooks.
        grid, values, metadata = (int(x) * self.metadata.num_ctas, int(y), int(z)), rest[6:], self.metadata
        if not math.prod(grid):
            return
        named = [(str(n), tensor) for n, value in zip(self.kinds, values, strict=True) for tensor in tensors_in(value)]
        maps = iter(getattr(metadata, "tensordesc_meta", None) or ())
        arguments = list(_parameters(tuple(self.kinds.values()), values, maps))
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            torch = tensors.import_torch()
            scratch = torch.zeros(size * math.prod(grid), dtype=torch.uint8) if size else None
            arguments += _parameters("*", scratch)
            named += [("scratch", tensor) for tensor in tensors_in(scratch)]
        if self.makes_pointers:
            named += _living_tensors()
        geometry = Geometry(grid, (WARP * metadata.num_warps, 1, 1), metadata.shared, metadata.launch_cooperative_grid)
        driver.active.runner.run_ptx(PtxLaunch(self.ptx, metadata.name, self.card, geometry, arguments, named))


class _Utilities:
    def __init__(self, card: Card) -> None:
        self.card = card

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": self.card.shared_per_block,
            "max_num_regs": REGISTER_FILE,
            "multiprocessor_count": self.card.multiprocessors,
            "warpSize": WARP,
            "sm_clock_rate": self.card.clock_khz,
            "mem_clock_rate": self.card.memory_clock_khz,
            "mem_bus_width": self.card.memory_bus_bits,
        }

    def load_binary(self, name: str, image: bytes, shared: int, device: object) -> tuple[None, str, int, int, int]:
        """The module, the function, its registers and spills, and its most threads. No module needs unloading."""
        return None, name, REGISTERS, 0, 1024


class HostDriver:
    launcher_cls = _Launcher

    def __init__(self, runner: Runner, card: Card) -> None:
        self.runner, self.card, self.utils = runner, card, _Utilities(card)

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.card.sm, WARP)

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by this number, so it is one that no GPU has."""
        return -self.card.sm

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self.card.sm, 10)

    def get_active_torch_device(self) -> Any:
        return tensors.import_torch().device("cpu")
