"""MATLAB's files: through SciPy up to version 7, and through h5py for 7.3.

Arrays keep MATLAB's shapes. A struct's fields are `s/x`, and the items of a cell array `c/0`, `c/1` in MATLAB's order.
"""

import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from verifier.arrays import convert, dtypes
from verifier.arrays.traits import Remainder
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, flat_pieces, native
from verifier.formats import detect
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import shown

Loader = Callable[[], Entry]
Leaf = tuple[str, Loader | list[str] | None]  # a name, with its array or its text, or None where it is empty
NUMERIC = ("double", "single", "logical", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
DEEPEST = 50


def _unreadable(name: str, kind: str) -> Entry:
    raise VerifierError(
        f"`{name}` is a MATLAB {kind}, which only MATLAB can read.", hint="Save it as a struct, or drop it with `keys`."
    )


def _loaded_leaves(name: str, value: Any) -> Iterator[Leaf]:
    """Of what SciPy gives."""
    if type(value).__name__ in ("MatlabOpaque", "MatlabFunction"):
        yield name, partial(_unreadable, name, "object")
    elif not isinstance(value, np.ndarray):  # sparse, or None for a struct with no fields
        yield name, None if value is None else partial(convert.to_entry, value)
    elif not value.size:
        yield name, None
    elif value.dtype.kind == "U":
        yield name, value.reshape(-1).tolist()
    elif value.dtype.names:
        for i, item in enumerate(value.ravel("F")):
            for field in value.dtype.names:
                yield from _loaded_leaves(f"{name}/{field}" if value.size == 1 else f"{name}/{i}/{field}", item[field])
    elif value.dtype.kind == "O":
        for i, item in enumerate(value.ravel("F")):
            yield from _loaded_leaves(f"{name}/{i}", item)
    else:
        yield name, partial(InMemory, native(value))


def _up_to_version_7(request: ReadRequest) -> Iterator[Leaf]:
    io = import_extra("scipy.io", "A MATLAB file")

    def through_scipy(read: Callable[..., Any], **options: Any) -> Any:
        try:
            with open(request.path, "rb") as file:
                return read(file, **options)
        except (io.matlab.MatReadError, OSError, ValueError, TypeError, IndexError, KeyError, zlib.error) as error:
            raise VerifierError(f"the file is cut short, or is not MATLAB's ({error}).") from None

    @lru_cache(1)
    def variable(name: str) -> Any:
        # MATLAB stores a double array as bytes where it can. `mat_dtype` undoes that, but drops imaginary parts.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            value = through_scipy(io.loadmat, variable_names=[name], mat_dtype=True)[name]
        if any(warning.category.__name__ == "ComplexWarning" for warning in caught):
            value = through_scipy(io.loadmat, variable_names=[name])[name]
        return value

    def array(name: str) -> Entry:
        return convert.to_entry(variable(name))

    for name, shape, kind in through_scipy(io.whosmat):
        if kind in NUMERIC and name != "__function_workspace__":
            yield name, partial(array, name) if all(shape) else None
        elif name != "__function_workspace__":  # the insides of the objects, which are refused
            yield from _loaded_leaves(name, variable(name))


class Transposed(Dense):
    """MATLAB writes columns first, so HDF5 has its axes in reverse."""

    def __init__(self, dataset: Any, is_logical: bool) -> None:
        self.dataset, self.is_logical = dataset, is_logical
        super().__init__(dataset.shape[::-1], dtypes.from_numpy(self._meant(np.zeros(1, dataset.dtype)).dtype))

    def _meant(self, block: np.ndarray) -> np.ndarray:
        if block.dtype.names:
            numbers = block["real"].astype(np.result_type(block["real"], np.complex64))
            numbers.imag = block["imag"]
            return numbers
        return block != 0 if self.is_logical else native(block)

    def read(self, start: int, stop: int) -> np.ndarray:
        try:
            return self._meant(np.concatenate(list(flat_pieces(_Reversed(self.dataset), start, stop))))
        except OSError as error:
            raise VerifierError(f"the data is damaged ({error}).").in_file(shown(self.dataset.file.filename)) from None


class _Reversed:
    def __init__(self, dataset: Any) -> None:
        self.dataset, self.shape = dataset, dataset.shape[::-1]

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        return self.dataset[(..., *index[::-1])].T


def _sparse(group: Any) -> Entry:
    sparse = import_extra("scipy.sparse", "A sparse MATLAB array")
    starts = group["jc"][...].astype(np.int64)
    rows = group["ir"][: starts[-1]].astype(np.int64) if "ir" in group else np.empty(0, np.int64)
    is_logical = group.attrs["MATLAB_class"] == b"logical"
    values = Transposed(group["data"], is_logical).whole()[: starts[-1]] if "data" in group else np.empty(0)
    shape = int(group.attrs["MATLAB_sparse"]), len(starts) - 1
    return convert.to_entry(sparse.csc_array((values, rows, starts), shape))


def _stored_leaves(name: str, item: Any, depth: int = 0) -> Iterator[Leaf]:
    """Of a group or a dataset in a file of version 7.3."""
    kind = bytes(item.attrs.get("MATLAB_class", b"")).decode()
    is_group = not hasattr(item, "dtype")
    if item.attrs.get("MATLAB_empty"):
        yield name, None
    elif "MATLAB_sparse" in item.attrs:
        yield name, partial(_sparse, item)
    elif depth > DEEPEST or kind not in (*NUMERIC, "char", "cell", "struct", ""):
        yield name, partial(_unreadable, name, kind or "object")
    elif is_group:
        for field, inner in item.items():
            if not hasattr(inner, "dtype") or "MATLAB_class" in inner.attrs or inner.dtype.kind != "O":
                yield from _stored_leaves(f"{name}/{field}", inner, depth + 1)
                continue
            for i, reference in enumerate(inner[...].reshape(-1)):  # the field of each struct in an array of them
                yield from _stored_leaves(f"{name}/{i}/{field}", item.file[reference], depth + 1)
    elif item.dtype.kind == "O":
        for i, reference in enumerate(item[...].reshape(-1)):
            yield from _stored_leaves(f"{name}/{i}", item.file[reference], depth + 1)
    elif kind == "char":
        rows = item[...].T.astype("<u2").reshape(item.shape[-1], -1)
        yield name, [row.tobytes().decode("utf-16-le", "replace") for row in rows]
    else:
        yield name, partial(Transposed, item, kind == "logical")


def _version_7_3(request: ReadRequest) -> Iterator[Leaf]:
    h5py = import_extra("h5py", "A MATLAB file of version 7.3")
    try:
        for name, item in h5py.File(request.path, "r").items():
            if not name.startswith("#"):  # what cells and objects refer to
                yield from _stored_leaves(name, item)
    except (OSError, RuntimeError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise VerifierError(f"the file is cut short, or is not MATLAB's ({error}).") from None


def read(request: ReadRequest) -> Bundle:
    is_hdf5 = detect.first_bytes(request.path)[124:128] in (b"\x00\x02IM", b"\x02\x00MI")
    leaves = dict(_version_7_3(request) if is_hdf5 else _up_to_version_7(request))
    request.note_left_out("empty arrays", [name for name, leaf in leaves.items() if leaf is None])
    texts = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, list)}
    loaders = {name: leaf for name, leaf in leaves.items() if callable(leaf)}
    return Bundle(loaders, ordered=not is_hdf5, remainder=Remainder(texts=texts))
