"""Writing goldens, in the formats that keep a value exactly."""

import json
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.traits import Container
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Series, Sparse, Value
from verifier.formats.safetensors import DTYPES
from verifier.model.errors import VerifierError
from verifier.model.wording import listing

LONE_NAME = "value"  # of one array in a format that names its entries


def _dense(entry: Entry) -> Dense:
    if isinstance(entry, Series):
        raise VerifierError("this format would lose a series' steps. Record it to a .json file.")
    if isinstance(entry, Sparse):
        raise VerifierError("a sparse array can be recorded only on its own, to an .npz file.")
    return entry


def _named(value: Value) -> Bundle:
    return value if isinstance(value, Bundle) else Bundle.of({LONE_NAME: value})


def texts_of(value: Value) -> dict[str, list[str]]:
    """Those that a golden keeps. A checkpoint's settings are files of their own."""
    if not isinstance(value, Bundle) or value.remainder.container is Container.CHECKPOINT:
        return {}
    return {name: list(cells) for name, cells in (value.remainder.texts or {}).items()}


def _write_data(file: IO[bytes], values: Dense) -> None:
    for block in values.blocks():
        file.write(block.astype(dtypes.to_numpy(values.dtype), copy=False).tobytes())


def _write_array(file: IO[bytes], values: Dense) -> None:
    storage = dtypes.to_numpy(values.dtype)
    by_column = values.order == "column"
    descr = f"|V{storage.itemsize}" if values.dtype in dtypes.NOT_IN_NUMPY else storage.str
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": by_column, "shape": values.shape})
    _write_data(file, InMemory(values.whole().T) if by_column else values)


def _npy(path: Path, value: Value) -> None:
    if isinstance(value, Bundle):
        raise VerifierError("an npy file holds one array, and actual is a bundle. Use .npz, .safetensors or `key`.")
    with open(path, "wb") as file:
        _write_array(file, _dense(value))


def _npz(path: Path, value: Value) -> None:
    if isinstance(value, Sparse):
        from scipy.sparse import save_npz

        from verifier.arrays.convert import to_python

        with open(path, "wb") as file:
            save_npz(file, to_python(value))
        return
    with zipfile.ZipFile(path, "w") as archive:
        for name, entry in _named(value).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                _write_array(member, _dense(entry))
        for name, cells in texts_of(value).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.array(cells, str))


def _safetensors(path: Path, value: Value) -> None:
    if texts := texts_of(value):
        problem = f"safetensors cannot hold the text of {listing(texts, 5)}."
        raise VerifierError(problem, hint="Record to an .npz or .json file, or drop it with `keys` on actual.")
    codes, header, end = {name: code for code, name in DTYPES.items()}, {}, 0
    for name, entry in _named(value).items():
        values = _dense(entry)
        if values.dtype not in codes:
            raise VerifierError(f"safetensors cannot hold {values.dtype}. Record to an .npz file.")
        start, end = end, end + values.size * dtypes.to_numpy(values.dtype).itemsize
        header[name] = {"dtype": codes[values.dtype], "shape": values.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, entry in _named(value).items():
            _write_data(file, _dense(entry))


def _plain(entry: Entry) -> Any:
    values = entry.values if isinstance(entry, Series) else _dense(entry)
    if values.dtype in dtypes.COMPLEX_PARTS:
        raise VerifierError("JSON cannot hold complex numbers. Record to an .npy or .npz file.")
    array = values.whole() if dtypes.is_whole(values.dtype) else widen(values.whole())
    numbers = [x if math.isfinite(x) else str(x) for x in array.reshape(-1).tolist()]
    if isinstance(entry, Series):
        return dict(zip(map(str, entry.steps.tolist()), numbers, strict=True))
    return np.array(numbers, object).reshape(values.shape).tolist()


def _json(path: Path, value: Value) -> None:
    if isinstance(value, Bundle):
        texts = {name: cells[0] if len(cells) == 1 else cells for name, cells in texts_of(value).items() if any(cells)}
        document = {name: _plain(entry) for name, entry in value.items()} | texts
    else:
        document = _plain(value)
    path.write_text(json.dumps(document, indent=1) + "\n")


WRITERS: dict[str, Callable[[Path, Value], None]] = {
    "npy": _npy,
    "npz": _npz,
    "safetensors": _safetensors,
    "json": _json,
}
