"""NumPy's `.npz`, and SciPy's sparse matrices in it."""

import math
import struct
import zipfile
import zlib
from functools import partial
from typing import IO

import numpy as np

from verifier.arrays import sparse
from verifier.arrays.traits import LazyText, Remainder, not_compared
from verifier.arrays.values import READ_BLOCK, Bundle, Dense, InMemory, Sparse, Value, ranges
from verifier.formats.npy import NpyHeader, read_header
from verifier.formats.request import ReadRequest, naming
from verifier.formats.stored import ensure_present, stored
from verifier.model.errors import VerifierError, import_extra
from verifier.system.machine import ensure_fits

LOCAL_HEADER = struct.Struct("<26xHH")  # a zip member's own header ends with the lengths of its name and extras


def _check_sum(file: IO[bytes], start: int, member: zipfile.ZipInfo) -> None:
    """A stored member is read in place, so `zipfile` never sees it. It checks a compressed one itself."""
    file.seek(start)
    total = 0
    for piece in ranges(0, member.file_size, READ_BLOCK):
        total = zlib.crc32(file.read(piece.stop - piece.start), total)
    if total != member.CRC:
        raise VerifierError("its bytes do not match the archive's checksum. Write or copy the file again.")


def _entry(request: ReadRequest, member: zipfile.ZipInfo, header: NpyHeader) -> Dense:
    name = member.filename.removesuffix(".npy")
    try:
        storage = header.storage(request.dtype or request.recorded_dtypes.get(name))
        needed = math.prod(header.shape) * storage.itemsize
        ensure_present(needed, member.file_size - header.length)
        if needed < member.file_size - header.length:
            raise VerifierError("bytes follow the array. Write the archive again.")
        if member.compress_type == zipfile.ZIP_STORED:
            with open(request.path, "rb") as file:
                file.seek(member.header_offset)
                start = sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))) + file.tell()
                _check_sum(file, start, member)
            return stored(request.path, start + header.length, header.shape, storage, header.column_major)
        ensure_fits(needed, "a compressed array")
        with zipfile.ZipFile(request.path) as archive, archive.open(member) as packed:
            packed.read(header.length)
            data = packed.read(needed)
        ensure_present(needed, len(data))
        return InMemory(np.frombuffer(data, storage).reshape(header.shape, order="F" if header.column_major else "C"))
    except VerifierError as error:
        error.in_entry(name)
        raise


def _text(request: ReadRequest, member: zipfile.ZipInfo) -> np.ndarray:
    with naming(request.path), zipfile.ZipFile(request.path) as archive, archive.open(member) as file:
        ensure_fits(member.file_size * 4, "an array of text")
        try:
            return np.lib.format.read_array(file)
        except ValueError as error:
            raise VerifierError(f"`{member.filename}` is damaged ({error}).", hint="Write it again.") from None


def _sparse(
    request: ReadRequest, archive: zipfile.ZipFile, members: dict[str, tuple[zipfile.ZipInfo, NpyHeader]]
) -> Sparse:
    def part(name: str) -> np.ndarray:
        if name not in members:
            raise VerifierError(
                f"the sparse matrix lacks its `{name}` array. Save it again with scipy.sparse.save_npz."
            )
        return _entry(request, *members[name]).whole()

    kind = archive.read("format.npy")[members["format"][1].length :].replace(b"\0", b"").decode(errors="replace")
    shape = tuple(part("shape").tolist())
    if kind in ("csr", "csc") and len(shape) == 2:
        return sparse.from_compressed(shape, kind, part("indptr"), part("indices"), part("data"))
    if kind == "coo":
        coordinates = part("coords") if "coords" in members else (part("row"), part("col"))
        return sparse.from_coordinates(shape, kind, coordinates, part("data"))
    scipy_sparse = import_extra("scipy.sparse", f"A {kind} matrix")
    try:
        return sparse.from_scipy(scipy_sparse.load_npz(request.path))
    except (ValueError, KeyError, NotImplementedError) as error:
        raise VerifierError(f"SciPy cannot read this sparse matrix: {error}") from None


def read(request: ReadRequest) -> Value:
    members, others = {}, []
    try:
        with zipfile.ZipFile(request.path) as archive:
            for member in archive.infolist():
                if (name := member.filename.removesuffix(".npy")) in members:
                    raise VerifierError(f"two entries are called `{name}`. Write the archive again.")
                if member.filename.endswith(".npy"):
                    with archive.open(member) as file:
                        members[name] = member, read_header(file)
                elif not member.is_dir() and not name.startswith("__MACOSX/"):
                    others.append(name)
            if {"format", "shape", "data"} <= members.keys() and members["format"][1].holds_text:
                return _sparse(request, archive, members)
    except (NotImplementedError, RuntimeError, UnicodeDecodeError) as error:
        raise VerifierError(f"the archive is damaged or encrypted ({error}). Write it again.") from None
    texts = [name for name, (_, header) in members.items() if header.holds_text]
    request.note_left_out("entries that hold text", texts)
    if request.dtype and any(header.is_untyped for _, header in members.values()):
        # `dtype` names the untyped entries, and says nothing of the others.
        request.recorded_dtypes, request.dtype = dict.fromkeys(members, request.dtype), None
    loaders = {name: partial(_entry, request, *found) for name, found in members.items() if not found[1].holds_text}
    left_out = {name: not_compared(name, "is no npy file") for name in others}
    words = {name: LazyText(partial(_text, request, members[name][0])) for name in texts}
    return Bundle(loaders, remainder=Remainder(left_out, words))
