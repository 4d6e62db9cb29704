"""Laying out a warp's registers, and naming those that the machine fills."""

from collections.abc import Hashable
from typing import NamedTuple

from verifier.simulator.abi import ROW_BYTES, Special, Storage
from verifier.simulator.ptx.syntax import Variable


class Given(NamedTuple):
    """A value that only the launch knows."""

    special: Special
    axis: int = 0


Base = Given | Variable | None  # what a preset's constant is added to: a variable stands for its address

_VECTORS = {
    "%tid": Special.THREAD,
    "%ntid": Special.BLOCK_SIZE,
    "%ctaid": Special.BLOCK,
    "%nctaid": Special.GRID_SIZE,
    "%clusterid": Special.CLUSTER,
    "%nclusterid": Special.CLUSTER_GRID_SIZE,
    "%cluster_ctaid": Special.BLOCK_IN_CLUSTER,
    "%cluster_nctaid": Special.CLUSTER_SIZE,
}
_SCALARS = {
    "%cluster_ctarank": Special.RANK,
    "%cluster_nctarank": Special.CLUSTER_BLOCKS,
    "%is_explicit_cluster": Special.IS_CLUSTERED,
    "%laneid": Special.LANE,
    "%warpid": Special.WARP,
    "%nwarpid": Special.WARP_SLOTS,
    "%smid": Special.MULTIPROCESSOR,
    "%nsmid": Special.MULTIPROCESSORS,
    "%gridid": Special.NONE,
    "%lanemask_eq": Special.LANE_BIT,
    "%lanemask_lt": Special.LANES_BELOW,
    "%lanemask_le": Special.LANES_UP_TO,
    "%lanemask_gt": Special.LANES_ABOVE,
    "%lanemask_ge": Special.LANES_FROM,
    "%dynamic_smem_size": Special.DYNAMIC_SHARED,
    "%total_smem_size": Special.TOTAL_SHARED,
    "%aggr_smem_size": Special.TOTAL_SHARED,
    "%envreg1": Special.WORKSPACE_HIGH,
    "%envreg2": Special.WORKSPACE_LOW,
}
SPECIAL = {
    **{
        f"{name}.{letter}": Given(special, axis)
        for name, special in _VECTORS.items()
        for axis, letter in enumerate("xyz")
    },
    **{name: Given(special) for name, special in _SCALARS.items()},
}
PARAMETERS = Given(Special.PARAMETERS)
CLOCKS = {"%clock": 0, "%clock64": 0, "%globaltimer": 0, "%globaltimer_lo": 0, "%clock_hi": 32, "%globaltimer_hi": 32}
_STORAGES = tuple(Storage)


def storage(operand: int) -> Storage:
    return _STORAGES[operand & 3]


def _bytes(kind: Storage) -> int:
    return 2 * ROW_BYTES if kind is Storage.WIDE else ROW_BYTES


class RegisterFile:
    """Hands out operands: a register's offset plus its storage."""

    def __init__(self) -> None:
        self.size = self.preset_size = 0
        self.presets: dict[tuple[Base, int, Storage], int] = {}
        self._registers: dict[Hashable, int] = {}

    def register(self, key: Hashable, kind: Storage) -> int:
        if key not in self._registers:
            self._registers[key] = self.size + kind
            self.size += _bytes(kind)
        return self._registers[key]

    def preset(self, value: int, kind: Storage, base: Base = None) -> int:
        key = (base, -bool(value) if kind is Storage.PREDICATE else value, kind)
        if key not in self.presets:
            self.preset_size += _bytes(kind)
            self.presets[key] = kind - self.preset_size
        return self.presets[key]

    def uses(self, base: Base) -> bool:
        return any(base == used for used, _, _ in self.presets)

    def addresses(self) -> list[int]:
        """The presets that may be addresses."""
        return [operand for (base, value, _), operand in self.presets.items() if base or 2**22 <= value < 2**62]
