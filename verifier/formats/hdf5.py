"""HDF5, through h5py: every dataset that holds numbers, by its path, and beside them its text and attributes."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.traits import LazyText, Remainder, as_text, not_compared
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, flat_pieces, native
from verifier.formats.request import DROP_IT, ReadRequest, naming
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import natural_order, shown

Fields = tuple[str, ...]  # the way to a member of a compound type


class Dataset(Dense):
    def __init__(self, dataset: Any, declared: str | None, fields: Fields = ()) -> None:
        storage = reduce(getitem, fields, dataset.dtype)
        if storage.kind == "V":
            if not declared or dtypes.to_numpy(declared).itemsize != storage.itemsize:
                raise VerifierError(f"`{dataset.name}` holds untyped bytes. Say what they are with `dtype`.")
            storage = dtypes.to_numpy(declared)
        super().__init__(dataset.shape, dtypes.from_numpy(storage))
        self.dataset, self.storage, self.fields = dataset, storage, fields

    def read(self, start: int, stop: int) -> np.ndarray:
        try:
            pieces = flat_pieces(self.dataset, start, stop) if self.shape else [self.dataset[...].reshape(1)]
            block = np.concatenate([reduce(getitem, self.fields, piece) for piece in pieces])
        except OSError as error:
            raise VerifierError(f"the data is damaged ({error}).").in_file(shown(self.dataset.file.filename)) from None
        return native(block.view(self.storage) if block.dtype.kind == "V" else block)


def _walk(h5py: Any, group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """What each path leads to, or None. h5py's own walk passes over links, and visits a dataset only once."""
    for key in group:
        try:
            item = group.get(key)
        except (OSError, RuntimeError):  # links that lead round in a circle
            item = None
        if not isinstance(item, h5py.Group):
            yield f"{prefix}{key}", item
        elif item not in (*above, group):
            yield f"{prefix}{key}", item
            yield from _walk(h5py, item, f"{prefix}{key}/", (*above, group))


def _members(storage: np.dtype, fields: Fields = ()) -> Iterator[tuple[Fields, np.dtype]]:
    if not storage.base.names:
        yield fields, storage
    for name in storage.base.names or ():
        yield from _members(storage.base[name], (*fields, name))


def _lost_source(h5py: Any, dataset: Any, depth: int = 0) -> str | None:
    """HDF5 reads the part of a virtual dataset whose source is gone as zeros, and says nothing."""
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        own, name = Path(dataset.file.filename), source.file_name
        places = [own] if name == "." else [own.parent / name, own.parent / Path(name).name, Path(name)]
        with (
            contextlib.suppress(OSError, KeyError, StopIteration),
            h5py.File(next(filter(Path.is_file, places))) as file,
        ):
            found = file[source.dset_name]
            if isinstance(found, h5py.Dataset) and depth < 8 and not _lost_source(h5py, found, depth + 1):
                continue
        return f"{name}:{source.dset_name}"
    return None


def _unreadable(name: str, why: str) -> NoReturn:
    raise VerifierError(f"`{name}` {why}.", hint=DROP_IT)


def _entry(h5py: Any, name: str, dataset: Any, fields: Fields, storage: np.dtype, declared: str | None) -> Entry:
    if h5py.check_vlen_dtype(storage.base) is not None:
        _unreadable(name, "holds numbers of variable length, which cannot be read")
    if lost := _lost_source(h5py, dataset):
        _unreadable(name, f"is a virtual dataset whose source {lost} cannot be read")
    is_in_array = any(reduce(lambda t, f: t.base[f], fields[:n], dataset.dtype).shape for n in range(len(fields) + 1))
    if is_in_array:  # each element is an array itself, which adds axes
        return InMemory(reduce(getitem, fields, dataset[...]))
    return Dataset(dataset, declared, fields)


def _text(path: Path, dataset: Any, fields: Fields) -> Any:
    with naming(path):
        return reduce(getitem, fields, dataset[...])


def attribute(name: str, value: Any) -> Iterator[tuple[str, np.ndarray | str]]:
    """As numbers or as text. The libraries' bookkeeping and the marks of missing values say nothing of a result."""
    own, array = name.rpartition(":")[2], np.asarray(value)
    if own.startswith("_") or own in ("missing_value", "DIMENSION_LIST", "REFERENCE_LIST"):
        return
    for field in array.dtype.names or ():
        yield from attribute(f"{name}/{field}", array[field])
    if array.dtype.kind == "O" and array.size and all(isinstance(row, np.ndarray) for row in array.flat):
        array = np.concatenate(list(array.flat))  # of variable length
    if array.dtype.kind in "biufc" and array.size:
        numbers = (
            array if array.dtype.name in dtypes.NAMES else array.astype(complex if array.dtype.kind == "c" else float)
        )
        yield name, numbers.reshape(()) if array.size == 1 else numbers  # writers differ on `1` and `[1]`
    elif not array.dtype.names:
        yield name, " ".join(map(as_text, array.reshape(-1).tolist()))


def _attributes(path: str, item: Any, left_out: dict[str, str]) -> Iterator[tuple[str, np.ndarray | str]]:
    for key in item.attrs:
        name = f"{path}:{as_text(key)}"
        try:
            value = item.attrs[key]
        except (OSError, TypeError):
            left_out[name] = not_compared(name, "is an attribute of a type that h5py cannot read")
        else:
            yield from attribute(name, value)


def _refuse_netcdf_meaning(name: str, dataset: Any) -> None:
    """As plain HDF5, packed temperatures 40 K apart can be the same integers, and a missing value is a number."""
    attributes = dataset.attrs
    hint = "Install netCDF4, and set `format: netcdf` if the name does not say so. `format: hdf5` reads what is stored."
    if "scale_factor" in attributes or "add_offset" in attributes or "_Unsigned" in attributes:
        raise VerifierError(f"`{name}` is packed, which only netCDF's own library undoes.", hint=hint)
    if dataset.dtype.kind not in "iuf":
        return
    marks = [np.ravel(attributes[key]) for key in ("_FillValue", "missing_value") if key in attributes]
    if dataset.fillvalue and dataset.dtype.itemsize > 1:  # netCDF's default, for what was never written
        marks.append(np.ravel(dataset.fillvalue))
    low, high = np.ravel(attributes.get("valid_range", (-np.inf, np.inf)))[[0, -1]]
    low, high = attributes.get("valid_min", low), attributes.get("valid_max", high)
    for block in Dataset(dataset, None).blocks():
        is_marked = any(np.isin(block, mark).any() for mark in marks if mark.dtype.kind in "iuf")
        if is_marked or (block < low).any() or (block > high).any():
            raise VerifierError(f"`{name}` has missing values, which only netCDF's own library knows.", hint=hint)


def read(request: ReadRequest, as_netcdf: bool = False) -> Value:
    """`as_netcdf` is for netCDF-4 without its library, which can be read where the stored numbers are the values."""
    h5py = import_extra("h5py", "An HDF5 file")

    def load(name: str, dataset: Any, fields: Fields, storage: np.dtype) -> Entry:
        if as_netcdf or ("_NCProperties" in dataset.file.attrs and not request.format):
            _refuse_netcdf_meaning(name, dataset)
        return _entry(h5py, name, dataset, fields, storage, request.dtype)

    loaders: dict[str, Callable[[], Entry]] = {}
    texts: dict[str, LazyText] = {}
    others: list[str] = []
    left_out: dict[str, str] = {}
    try:
        file = h5py.File(request.path, "r")
        attributes = dict(_attributes("", file, left_out))
        for path, item in _walk(h5py, file):
            if item is None:
                loaders[path] = partial(_unreadable, path, "is a link that leads nowhere")
                continue
            attributes.update(_attributes(path, item, left_out))
            if isinstance(item, h5py.Group):
                continue
            if not isinstance(item, h5py.Dataset) or item.shape is None:
                others.append(path)
            else:
                for fields, storage in _members(item.dtype):
                    name = "/".join((path, *fields))
                    if h5py.check_string_dtype(storage.base):
                        texts[name] = LazyText(partial(_text, request.path, item, fields))
                    elif h5py.check_ref_dtype(storage.base):
                        others.append(name)
                    else:
                        loaders[name] = partial(load, name, item, fields, storage)
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        raise VerifierError(f"the file is cut short, or is not HDF5 ({error}).") from None
    request.note_left_out("entries that hold no numbers", [*texts, *others])
    in_order = {name: loaders[name] for name in sorted(loaders, key=natural_order)}
    return Bundle(in_order, ordered=False, remainder=Remainder(left_out, texts, attributes=attributes))
