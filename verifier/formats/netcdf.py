"""netCDF, through netCDF4: every variable by its path, unpacked, with its missing values marked."""

import mmap
import threading
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from verifier.arrays import dtypes, exact
from verifier.arrays.traits import EarlyEnd, Remainder
from verifier.arrays.values import READ_BLOCK, Bundle, Dense, Value, flat_pieces, ranges
from verifier.formats import detect, hdf5
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import counted, shown

_LIBRARY = threading.Lock()  # it serves one thread at a time, and blocks are compared in several


class _Masked:
    """Flat blocks of a variable, as the library gives them."""

    def __init__(self, path: Path, variable: Any, field: str | None) -> None:
        self.path, self.variable, self.field = path, variable, field
        self.shape, self.size = variable.shape, int(np.prod(variable.shape, dtype=object))

    def read(self, start: int, stop: int) -> np.ma.MaskedArray:
        try:
            with _LIBRARY, warnings.catch_warnings():
                # It warns of a limit or fill value that the variable's type cannot hold, and then masks nothing.
                warnings.simplefilter("ignore", UserWarning)
                whole = not self.shape or not self.size
                pieces = [self.variable[...]] if whole else list(flat_pieces(self.variable, start, stop))
        except (RuntimeError, OSError) as error:
            raise VerifierError(f"the data is damaged ({error}).").in_file(shown(self.path)) from None
        return np.ma.concatenate([np.ma.ravel(piece[self.field] if self.field else piece) for piece in pieces])


class NetcdfVariable(Dense):
    def __init__(self, masked: _Masked, dtype: np.dtype) -> None:
        super().__init__(masked.shape, dtypes.from_numpy(dtype))
        self.masked, self.storage = masked, dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        block = self.masked.read(start, stop).astype(self.storage)
        return (
            np.ma.filled(block, np.nan if self.storage.kind == "f" else 0)
            if np.ma.is_masked(block)
            else np.ma.getdata(block)
        )


class Missing(Dense):
    def __init__(self, masked: _Masked) -> None:
        super().__init__(masked.shape, "bool")
        self.masked = masked

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.ma.getmaskarray(self.masked.read(start, stop))


def _marks(variable: Any) -> np.ndarray:
    """The numbers that it declares to stand for a missing value. xarray's is NaN, unless it is told otherwise."""
    given = (np.ravel(variable.getncattr(key)) for key in ("_FillValue", "missing_value") if key in variable.ncattrs())
    return np.concatenate([np.empty(0), *(mark for mark in given if mark.dtype.kind in "iuf")])


def _count_missing(masked: _Masked) -> tuple[int, int]:
    """All of them, and those that hold no mark: the library also masks what is unwritten, or out of the valid range."""
    marks, count, unmarked = _marks(masked.variable), 0, 0
    for where in ranges(0, masked.size, READ_BLOCK):
        block = masked.read(where.start, where.stop)
        stored = np.ma.getdata(block)[np.ma.getmaskarray(block)]
        count += stored.size
        unmarked += int(np.count_nonzero(~np.isin(stored, marks) & (stored == stored)))
    return count, unmarked


def _entry(request: ReadRequest, name: str, variable: Any, field: str | None) -> Dense:
    masked = _Masked(request.path, variable, field)
    dtype = masked.read(0, 1).dtype.newbyteorder("=")
    missing = Missing(masked)
    count, unmarked = _count_missing(masked)
    values = NetcdfVariable(masked, np.dtype(np.float64) if count and dtype.kind != "f" else dtype)
    if count and dtype.kind != "f":
        values = values.with_traits(was_whole=True, excess=exact.excess_of(NetcdfVariable(masked, dtype)))
    if not count or request.blanks == "nan":
        return values
    has = f"`{name}` has {counted(count, 'missing value')}"
    request.notes.append(f"{request.path.name}: {has}")
    left_out = {}
    if not request.blanks and np.isnan(_marks(variable)).any():
        left_out[name] = (
            f"{has}, which NaN marks, so a NaN that was computed is one too. Set `blanks` to `nan` or `skip`."
        )
    sign = f"`{name}` has {counted(unmarked, 'value')} never written, or outside its valid range"
    end = EarlyEnd(sign, False, "Set `blanks` to `nan` or `skip`.") if unmarked and not request.blanks else None
    return values.with_traits(missing=missing, remainder=Remainder(left_out, early_end=end))


def _ragged(name: str) -> Dense:
    raise VerifierError(f"`{name}` holds rows of several lengths, which are no array.", hint="Drop it with `keys`.")


def _variables(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    yield from ((prefix + name, variable) for name, variable in group.variables.items())
    for name, inner in group.groups.items():
        yield from _variables(inner, f"{prefix}{name}/")


def _attributes(group: Any, path: str = "") -> Iterator[tuple[str, np.ndarray | str]]:
    """But for those on how the values are stored, which the library has applied."""
    prefix = f"{path}/" if path else ""
    for owner, item in ((path, group), *((prefix + name, variable) for name, variable in group.variables.items())):
        for key in item.ncattrs():
            if item is group or key not in ("scale_factor", "add_offset", "valid_range", "valid_min", "valid_max"):
                try:
                    yield from hdf5.attribute(f"{owner}:{key}", item.getncattr(key))
                except KeyError:
                    yield f"{owner}:{key}", "(of a type that netCDF4 cannot read)"
    for name, inner in group.groups.items():
        yield from _attributes(inner, prefix + name)


def _text_of(variable: Any) -> list[str]:
    variable.set_auto_chartostring(False)
    values = np.ma.filled(variable[...], b"") if variable.dtype is not str else np.asarray(variable[...], object)
    if values.dtype.kind != "S" or not values.size:
        return [str(item) for item in values.reshape(-1)]
    rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
    return [b"".join(row).decode(errors="replace") for row in rows.tolist()]


def _ensure_whole(library: Any, path: Path) -> None:
    """Past the end of a classic file the library reads zeros. Past the end of a block of memory, it refuses."""
    with (
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as memory,
        library.Dataset(path.name, memory=memory) as dataset,
    ):
        for name, variable in dataset.variables.items():
            try:
                variable[(-1,) * variable.ndim] if variable.size else None
            except (RuntimeError, OSError):
                raise VerifierError(f"the file ends before `{name}` does.", hint="Did its writer finish?") from None


def _through_its_library(request: ReadRequest) -> Bundle:
    library = import_extra("netCDF4", "A netCDF file")
    loaders, texts = {}, {}
    with warnings.catch_warnings(record=True) as skipped:
        warnings.simplefilter("always", UserWarning)
        dataset = library.Dataset(request.path)
    if dataset.disk_format == "NETCDF3":
        _ensure_whole(library, request.path)
    for name, variable in _variables(dataset):
        if variable.dtype is str or variable.dtype.kind in "SU":
            texts[name] = _text_of(variable)
        elif isinstance(variable.datatype, library.VLType):
            loaders[name] = partial(_ragged, name)
        else:
            for field in variable.dtype.names or [None]:
                entry = f"{name}/{field}" if field else name
                loaders[entry] = partial(_entry, request, entry, variable, field)
    left_out = {
        f"(unsupported {i})": f"netCDF4 did not read all of {request.path.name} ({warning.message})."
        for i, warning in enumerate(skipped, 1)
        if warning.category is UserWarning
    }
    return Bundle(loaders, remainder=Remainder(left_out, texts, attributes=dict(_attributes(dataset))))


def read(request: ReadRequest) -> Value:
    if not find_spec("netCDF4") and detect.by_magic(detect.first_bytes(request.path)) == "hdf5" and find_spec("h5py"):
        return hdf5.read(request, as_netcdf=True)
    try:
        return _through_its_library(request)
    except (OSError, RuntimeError, AttributeError, UnicodeError) as error:
        raise VerifierError(f"the file is cut short, or is not netCDF ({error}).") from None
