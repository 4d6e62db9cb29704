"""An array that stays in its file and is read a block at a time."""

import math
import os
import sys
from pathlib import Path

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense, InMemory, Shape, native
from verifier.model.errors import VerifierError
from verifier.model.wording import shown


def ensure_present(needed: int, available: int) -> None:
    if needed > available:
        raise VerifierError(
            f"the file is cut short: {needed:,} bytes of data are declared, and {max(available, 0):,} are there. "
            "Write or copy it again."
        )


def in_byte_order(dtype: str, byte_order: str | None) -> np.dtype:
    """How `dtype` is stored under the key `byte_order`. None is this machine's order."""
    if byte_order not in (None, "little", "big"):
        raise VerifierError(f"`byte_order` is little or big, not {byte_order!r}.", key="byte_order")
    storage = dtypes.to_numpy(dtype)
    return storage if byte_order in (None, sys.byteorder) or storage.itemsize == 1 else storage.newbyteorder()


class Stored(Dense):
    # Read, not mapped: mapped pages would count as the process's memory.
    def __init__(self, path: Path, offset: int, shape: Shape, storage: np.dtype) -> None:
        super().__init__(shape, dtypes.from_numpy(storage))
        self.path, self.offset, self.storage = path, offset, storage

    def read(self, start: int, stop: int) -> np.ndarray:
        count, offset = stop - start, self.offset + start * self.storage.itemsize
        block = np.empty(count * self.storage.itemsize, np.uint8)
        with open(self.path, "rb", buffering=0) as file:
            if os.preadv(file.fileno(), [block.data], offset) != block.size:
                raise VerifierError("the file shrank while it was read. Let its writer finish.").in_file(
                    shown(self.path)
                )
        return block != 0 if self.dtype == "bool" else native(block.view(self.storage))


def stored(path: Path, offset: int, shape: Shape, storage: np.dtype, column_major: bool = False) -> Dense:
    ensure_present(math.prod(shape) * storage.itemsize, path.stat().st_size - offset)
    if column_major and math.prod(shape) > max(shape, default=1):
        return InMemory(np.asarray(np.memmap(path, storage, "r", offset, shape, "F")))
    return Stored(path, offset, shape, storage)
