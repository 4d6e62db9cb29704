"""Fortran's unformatted sequential files: each record between two markers that give its length."""

import math
import os
import struct
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, Dense, InMemory, native
from verifier.formats.request import ReadRequest
from verifier.formats.stored import Stored, in_byte_order
from verifier.model.errors import VerifierError

MARKERS = {"little": ("<i", "<q"), "big": (">i", ">q")}  # 8 bytes are `-frecord-marker=8`
RECORDS_TRIED = 64


class RecordPart(NamedTuple):
    offset: int
    length: int


class BrokenRecord(VerifierError):
    pass


def _records(path: Path, marker: struct.Struct) -> Iterator[list[RecordPart]]:
    """gfortran and Intel split a record of over 2 GiB into parts. A negative first marker says that one follows."""
    size, at = path.stat().st_size, 0
    parts: list[RecordPart] = []
    with open(path, "rb", buffering=0) as file:

        def marker_at(offset: int) -> int:
            if offset + marker.size > size:
                raise BrokenRecord(f"the record at byte {at:,} runs past the end of the file.")
            return marker.unpack(os.pread(file.fileno(), marker.size, offset))[0]

        while at < size or parts:
            length = marker_at(at)
            part = RecordPart(at + marker.size, abs(length))
            if marker_at(part.offset + part.length) != (-part.length if parts else part.length):
                raise BrokenRecord(f"the two markers of the record at byte {at:,} differ.")
            parts.append(part)
            at = part.offset + part.length + marker.size
            if length >= 0:
                yield parts
                parts = []


def _fits(path: Path, marker: str, most: int) -> bool:
    """Zeros read as empty records, so some record must hold data."""
    try:
        return any(part.length for parts in list(islice(_records(path, struct.Struct(marker)), most)) for part in parts)
    except BrokenRecord:
        return False


def looks_like_records(path: Path) -> bool:
    return any(_fits(path, marker, RECORDS_TRIED) for markers in MARKERS.values() for marker in markers)


class FortranRecord(Dense):
    def __init__(self, path: Path, parts: list[RecordPart], storage: np.dtype) -> None:
        self.starts = [0, *accumulate(part.length for part in parts)]
        if self.starts[-1] % storage.itemsize:
            raise VerifierError(
                f"a record of {self.starts[-1]:,} bytes is no whole number of {dtypes.from_numpy(storage)} values.",
                hint="Drop it with `keys`, or check it with another `dtype`.",
                key="dtype",
            )
        super().__init__((self.starts[-1] // storage.itemsize,), dtypes.from_numpy(storage))
        self.parts = [Stored(path, part.offset, (part.length,), np.dtype(np.uint8)) for part in parts]
        self.storage = storage

    def read(self, start: int, stop: int) -> np.ndarray:
        at, end = start * self.storage.itemsize, stop * self.storage.itemsize
        pieces = [np.empty(0, np.uint8)]
        while at < end:  # a value may lie across two parts
            i = bisect_right(self.starts, at) - 1
            pieces.append(self.parts[i].read(at - self.starts[i], min(end, self.starts[i + 1]) - self.starts[i]))
            at += len(pieces[-1])
        block = np.concatenate(pieces)
        return block != 0 if self.dtype == "bool" else native(block.view(self.storage))


def _entry(request: ReadRequest, parts: list[RecordPart], storage: np.dtype) -> Dense:
    record = FortranRecord(request.path, parts, storage)
    if request.shape is None or math.prod(request.shape) != record.size:
        return record
    return InMemory(record.whole().reshape(request.shape, order="F"))


def _marker(request: ReadRequest) -> str:
    order = request.byte_order or sys.byteorder
    other = "big" if order == "little" else "little"
    for most in (RECORDS_TRIED, 1):  # where only the first record fits, a later one is reported as broken
        if marker := next((marker for marker in MARKERS[order] if _fits(request.path, marker, most)), None):
            return marker
        if any(_fits(request.path, marker, most) for marker in MARKERS[other]):
            raise VerifierError(
                f"its records are {other}-endian.", hint=f"Set `byte_order: {other}`.", key="byte_order"
            )
    raise VerifierError(
        "it does not start with a whole Fortran record.",
        hint="It may be cut short. A file with stream or direct access has no markers, and is `format: raw`.",
    )


def read(request: ReadRequest) -> Bundle:
    if request.dtype in (None, "mask"):
        raise VerifierError("Fortran records do not say what they hold.", hint="Give `dtype`.", key="dtype")
    storage = in_byte_order(str(request.dtype), request.byte_order)
    try:
        records = {str(i): parts for i, parts in enumerate(_records(request.path, struct.Struct(_marker(request))))}
    except BrokenRecord as error:
        error.hint = "Did its writer finish?"
        raise
    filled = {name: parts for name, parts in records.items() if any(part.length for part in parts)}
    request.note_left_out("empty records", [name for name in records if name not in filled])
    return Bundle({name: partial(_entry, request, parts, storage) for name, parts in filled.items()})
