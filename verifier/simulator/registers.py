"""Laying out a warp's registers, and filling in those that never change."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from verifier.simulator.abi import LANES, Storage
from verifier.simulator.records import Dim3

ROW_BYTES = {Storage.NARROW: 4 * LANES, Storage.WIDE: 8 * LANES}
BLOCK_INDEX = ("%ctaid.x", "%ctaid.y", "%ctaid.z")  # the first three rows, which the runtime fills for each block
CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")
PARAMETERS = "%parameters"  # not PTX's: the address of the kernel's arguments
MULTIPROCESSORS = 108


@dataclass(frozen=True)
class Setting:
    """What special registers depend on."""

    grid: Dim3
    block: Dim3
    static_shared: int
    dynamic_shared: int
    parameters: int
    workspace: int  # the address of a cooperative launch's barrier


Special = Callable[[Setting, np.ndarray], int | np.ndarray]  # of the threads' numbers in their block


def _along(axis: int) -> dict[str, Special]:
    return {
        f"%tid.{'xyz'[axis]}": lambda s, threads: threads // math.prod(s.block[:axis]) % s.block[axis],
        f"%ntid.{'xyz'[axis]}": lambda s, _: s.block[axis],
        f"%nctaid.{'xyz'[axis]}": lambda s, _: s.grid[axis],
    }


SPECIAL: dict[str, Special] = {
    **_along(0),
    **_along(1),
    **_along(2),
    "%laneid": lambda _, threads: threads % LANES,
    "%warpid": lambda _, threads: threads // LANES,
    "%nwarpid": lambda *_: 64,
    "%smid": lambda *_: 0,
    "%nsmid": lambda *_: MULTIPROCESSORS,
    "%gridid": lambda *_: 0,
    "%lanemask_eq": lambda _, threads: 1 << threads % LANES,
    "%lanemask_lt": lambda _, threads: (1 << threads % LANES) - 1,
    "%lanemask_le": lambda _, threads: (2 << threads % LANES) - 1,
    "%lanemask_gt": lambda _, threads: -(2 << threads % LANES),
    "%lanemask_ge": lambda _, threads: -(1 << threads % LANES),
    "%dynamic_smem_size": lambda s, _: s.dynamic_shared,
    "%total_smem_size": lambda s, _: s.static_shared + s.dynamic_shared,
    "%envreg1": lambda s, _: s.workspace >> 32,
    "%envreg2": lambda s, _: s.workspace,
    PARAMETERS: lambda s, _: s.parameters,
}


_STORAGES = tuple(Storage)


def storage(operand: int) -> Storage:
    return _STORAGES[operand & 3]


class RegisterFile:
    """Hands out operands: a register's offset plus its storage."""

    def __init__(self) -> None:
        self.size = self.preset_size = 0
        self._registers: dict[Hashable, int] = {}
        self._presets: dict[tuple[str | None, int, Storage], int] = {}
        self._free_predicates: list[int] = []
        for name in BLOCK_INDEX:
            self.register(name, Storage.NARROW)

    def _rows(self, kind: Storage) -> int:
        self.size += ROW_BYTES[kind]
        return self.size - ROW_BYTES[kind]

    def register(self, key: Hashable, kind: Storage) -> int:
        if key not in self._registers:
            if kind is Storage.PREDICATE and not self._free_predicates:
                self._free_predicates = list(range(self._rows(Storage.NARROW), self.size, 4))
            self._registers[key] = (
                self._free_predicates.pop() if kind is Storage.PREDICATE else self._rows(kind)
            ) + kind
        return self._registers[key]

    def preset(self, value: int, kind: Storage, special: str | None = None) -> int:
        """A constant, or a special register plus a constant."""
        key = (special, -bool(value) if kind is Storage.PREDICATE else value, kind)
        if key not in self._presets:
            self.preset_size += ROW_BYTES.get(kind, ROW_BYTES[Storage.NARROW])
            self._presets[key] = kind - self.preset_size
        return self._presets[key]

    def uses(self, special: str) -> bool:
        return any(name == special for name, _, _ in self._presets)

    def addresses(self) -> list[int]:
        """The presets that may be addresses."""
        return [operand for (special, value, _), operand in self._presets.items() if special or 2**22 <= value < 2**62]

    def preset_values(self, setting: Setting) -> np.ndarray:
        """For each warp of a block, the bytes below offset 0."""
        warps = -(-math.prod(setting.block) // LANES)
        threads = np.arange(warps * LANES, dtype=np.int64).reshape(warps, LANES)
        image = np.empty((warps, self.preset_size), np.uint8)
        for (special, value, kind), operand in self._presets.items():
            dtype = np.dtype(np.uint64 if kind is Storage.WIDE else np.uint32)
            start = self.preset_size + operand - kind
            row = image[:, start : start + LANES * dtype.itemsize].view(dtype)
            row[:] = value % (1 << 8 * dtype.itemsize)
            if special:
                row += np.asarray(SPECIAL[special](setting, threads)).astype(dtype)
        return image
