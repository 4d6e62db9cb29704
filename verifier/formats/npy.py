"""NumPy's `.npy`. The header is parsed here, because NumPy's reader refuses float8 and long headers."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.traits import LazyText, Remainder
from verifier.arrays.values import Bundle, Dense, InMemory, Shape, Value
from verifier.formats.request import DROP_IT, ReadRequest
from verifier.formats.stored import ensure_present, stored
from verifier.model.errors import VerifierError

LONGEST_HEADER = 1 << 20
# Python 2 wrote a shape as `(3L,)`. A field's name, such as `'ch1L'`, keeps its L.
QUOTED_OR_LONG = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<=\d)L\b""")


@dataclass
class NpyHeader:
    descr: Any
    shape: Shape
    column_major: bool
    length: int

    @property
    def is_untyped(self) -> bool:
        return isinstance(self.descr, str) and bool(re.fullmatch(r"[<>|=]?V\d+", self.descr))

    @property
    def holds_text(self) -> bool:
        return isinstance(self.descr, str) and self.descr.lstrip("<>|=")[:1] in ("U", "S", "M")

    def storage(self, declared: str | None) -> np.dtype:
        if self.descr in ("<f1", "|f1"):
            return dtypes.to_numpy("float8_e5m2")
        try:
            storage = np.lib.format.descr_to_dtype(self.descr)
        except (TypeError, ValueError, IndexError, SyntaxError):
            raise VerifierError(f"the header is damaged: {self.descr!r} is not a dtype.") from None
        if storage.hasobject:
            raise VerifierError("it holds pickled Python objects, which are never loaded. Save plain numeric arrays.")
        if not self.is_untyped:
            return storage
        likely = "bfloat16" if storage.itemsize == 2 else "float8_e4m3fn"
        if declared in (None, "mask") or dtypes.to_numpy(str(declared)).itemsize != storage.itemsize:
            raise VerifierError(
                f"it holds untyped {storage.itemsize}-byte values. Say what they are, as in `dtype: {likely}`."
            )
        return dtypes.to_numpy(str(declared))


def read_header(file: IO[bytes]) -> NpyHeader:
    start = file.read(8)
    if len(start) < 8 or not start.startswith(b"\x93NUMPY"):
        raise VerifierError(
            "this is not a whole npy file: it does not start like one. Check its name, or set `format`."
        )
    width = 2 if start[6] == 1 else 4
    length = int.from_bytes(file.read(width), "little")
    text = file.read(min(length, LONGEST_HEADER))
    try:
        source = text.decode("utf-8" if start[6] == 3 else "latin-1")
        fields = ast.literal_eval(QUOTED_OR_LONG.sub(lambda found: found[1] or "", source))
        header = NpyHeader(fields["descr"], tuple(fields["shape"]), bool(fields["fortran_order"]), 8 + width + length)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        header = None
    if not header or len(text) != length or not all(type(n) is int and 0 <= n < 2**63 for n in header.shape):
        raise VerifierError("the header is cut short or damaged. Write or copy the file again.")
    return header


def _fields(records: np.ndarray, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            yield from _fields(records[name], f"{prefix}{name}.")
        else:
            yield prefix + name, records[name]


def _field(name: str, array: np.ndarray) -> Dense:
    if array.dtype.name not in dtypes.NAMES:
        raise VerifierError(f"the field `{name}` has the dtype {array.dtype}, which cannot be read.", hint=DROP_IT)
    return InMemory(array)


def columns(records: np.ndarray, request: ReadRequest) -> Bundle:
    """The fields of a structured array, but for those of text or dates."""
    fields = dict(_fields(records))
    texts = [name for name, array in fields.items() if array.dtype.kind in "USM"]
    request.note_left_out("fields that hold text or dates", texts)
    loaders = {name: partial(_field, name, array) for name, array in fields.items() if name not in texts}
    return Bundle(loaders, remainder=Remainder(texts={name: LazyText(fields[name].view) for name in texts}))


def read(request: ReadRequest) -> Value:
    with open(request.path, "rb") as file:
        header = read_header(file)
        storage = header.storage(request.dtype or request.recorded_dtypes.get(""))
        needed, available = math.prod(header.shape) * storage.itemsize, request.path.stat().st_size - header.length
        ensure_present(needed, available)
        if needed < available:
            raise VerifierError(
                f"{available - needed:,} bytes follow the array. If several arrays were saved to one file, use npz."
            )
    if not storage.names:
        return stored(request.path, header.length, header.shape, storage, header.column_major)
    if not needed:
        return columns(np.empty(header.shape, storage), request)
    order: Any = "F" if header.column_major else "C"
    return columns(np.asarray(np.memmap(request.path, storage, "r", header.length, header.shape, order)), request)
