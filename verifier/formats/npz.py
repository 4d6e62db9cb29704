"""NumPy's `.npz`, and SciPy's sparse matrices in it."""

import math
import struct
import zipfile
from functools import partial

import numpy as np

from verifier.arrays import sparse
from verifier.arrays.values import Bundle, Dense, InMemory, Sparse, Value
from verifier.formats.npy import Header, read_header
from verifier.formats.request import ReadRequest
from verifier.formats.stored import ensure_present, stored
from verifier.model.errors import VerifierError, import_extra
from verifier.system.machine import ensure_fits

LOCAL_HEADER = struct.Struct("<26xHH")  # a zip member's own header ends with the lengths of its name and extras


def _entry(request: ReadRequest, member: zipfile.ZipInfo, header: Header) -> Dense:
    name = member.filename.removesuffix(".npy")
    try:
        storage = header.storage(request.dtype or request.recorded_dtypes.get(name))
        needed = math.prod(header.shape) * storage.itemsize
        ensure_present(needed, member.file_size - header.length)
        if member.compress_type == zipfile.ZIP_STORED:
            with open(request.path, "rb") as file:
                file.seek(member.header_offset)
                start = sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))) + file.tell()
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


def _sparse(
    request: ReadRequest, archive: zipfile.ZipFile, members: dict[str, tuple[zipfile.ZipInfo, Header]]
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
    members = {}
    try:
        with zipfile.ZipFile(request.path) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".npy"):
                    with archive.open(member) as file:
                        members[member.filename.removesuffix(".npy")] = member, read_header(file)
            if {"format", "shape", "data"} <= members.keys() and members["format"][1].holds_text:
                return _sparse(request, archive, members)
    except (NotImplementedError, RuntimeError, UnicodeDecodeError) as error:
        raise VerifierError(f"the archive is damaged or encrypted ({error}). Write it again.") from None
    texts = [name for name, (_, header) in members.items() if header.holds_text]
    request.note_left_out("entries that hold text", texts)
    if request.dtype and any(header.is_untyped for _, header in members.values()):
        # `dtype` names the untyped entries, and says nothing of the others.
        request.recorded_dtypes, request.dtype = dict.fromkeys(members, request.dtype), None
    return Bundle({name: partial(_entry, request, *found) for name, found in members.items() if name not in texts})
