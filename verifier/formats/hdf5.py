"""HDF5, through h5py: every numeric dataset, by its path."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.globs import natural_order
from verifier.arrays.values import Bundle, Dense, Value, flat_pieces, native
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import shown


class Dataset(Dense):
    def __init__(self, dataset: Any, declared: str | None, field: str | None = None) -> None:
        storage = dataset.dtype[field] if field else dataset.dtype
        if storage.kind == "V":
            if not declared or dtypes.to_numpy(declared).itemsize != storage.itemsize:
                raise VerifierError(f"`{dataset.name}` holds untyped bytes. Say what they are with `dtype`.")
            storage = dtypes.to_numpy(declared)
        super().__init__(dataset.shape, dtypes.from_numpy(storage))
        self.dataset, self.storage, self.field = dataset, storage, field

    def read(self, start: int, stop: int) -> np.ndarray:
        try:
            pieces = flat_pieces(self.dataset, start, stop) if self.shape else [self.dataset[...].reshape(1)]
            block = np.concatenate([piece[self.field] if self.field else piece for piece in pieces])
        except OSError as error:
            raise VerifierError(f"{shown(self.dataset.file.filename)}: the data is damaged ({error}).") from None
        return native(block.view(self.storage) if block.dtype.kind == "V" else block)


def _walk(h5py: Any, group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """What each path leads to, or None. h5py's own walk passes over links, and visits a dataset only once."""
    for key in group:
        external = isinstance(group.get(key, getlink=True), h5py.ExternalLink)
        item = None if external else group.get(key)
        if not isinstance(item, h5py.Group):
            yield f"{prefix}{key}", item
        elif item not in (*above, group):
            yield from _walk(h5py, item, f"{prefix}{key}/", (*above, group))


def read(request: ReadRequest) -> Value:
    h5py = import_extra("h5py", "An HDF5 file")
    loaders, left_out = {}, []
    try:
        for path, item in _walk(h5py, h5py.File(request.path, "r")):
            if not isinstance(item, h5py.Dataset) or item.shape is None:
                left_out.append(path)
                continue
            for field in item.dtype.names or [None]:
                name, storage = (f"{path}/{field}", item.dtype[field]) if field else (path, item.dtype)
                if storage.kind in "biufc" or (storage.kind == "V" and not field):
                    loaders[name] = partial(Dataset, item, request.dtype, field)
                else:
                    left_out.append(name)
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        raise VerifierError(f"the file is cut short, or is not HDF5 ({error}).") from None
    request.note_left_out("entries that are not plain numbers in this file", left_out)
    return Bundle({name: loaders[name] for name in sorted(loaders, key=natural_order)}, ordered=False)
