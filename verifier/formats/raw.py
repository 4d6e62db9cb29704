"""Bytes with no header: one array, several fields in order, or a mask."""

import math

import numpy as np

from verifier.arrays.traits import Remainder
from verifier.arrays.values import Bundle, Dense, Shape, Value
from verifier.formats.fortran import looks_like_records
from verifier.formats.request import ReadRequest
from verifier.formats.stored import Stored, in_byte_order, stored
from verifier.model.errors import VerifierError


class BitMask(Dense):
    """One bit for each element, least significant first."""

    def __init__(self, packed: Dense, shape: Shape) -> None:
        super().__init__(shape, "bool")
        self.packed = packed

    def read(self, start: int, stop: int) -> np.ndarray:
        bits = np.unpackbits(self.packed.read(start // 8, -(-stop // 8)), bitorder="little")
        return bits[start % 8 :][: stop - start].view(bool)


def _mask(request: ReadRequest, offset: int, available: int) -> Dense:
    if request.shape is None:
        raise VerifierError("`dtype: mask` needs `shape`, which tells bits from bytes.")
    size = math.prod(request.shape)
    if available == size:
        return Stored(request.path, offset, request.shape, np.dtype(bool))
    if available == -(-size // 8):
        return BitMask(Stored(request.path, offset, (available,), np.dtype(np.uint8)), request.shape)
    raise VerifierError(
        f"a mask of {size:,} elements takes {size:,} bytes, or {-(-size // 8):,} as bits, "
        f"but {available:,} are there. Check `shape`."
    )


def read(request: ReadRequest) -> Value:
    offset, size = request.offset or 0, request.path.stat().st_size
    if offset > size:
        raise VerifierError(f"`offset` is {offset:,}, and the file has only {size:,} bytes.")
    if request.fields and (request.dtype or request.shape):
        raise VerifierError("with `fields`, `dtype` and `shape` belong inside each field.")
    if request.dtype == "mask":
        return _mask(request, offset, size - offset)
    if not request.fields and not request.dtype:
        raise VerifierError("a raw file does not say what it holds. Give `dtype`, or `fields`.")
    entries = {}
    for name, field in (request.fields or {"": {"dtype": request.dtype, "shape": request.shape}}).items():
        storage, shape = in_byte_order(field["dtype"], request.byte_order), field.get("shape", ())
        if shape is None:
            if (size - offset) % storage.itemsize:
                raise VerifierError(f"{size - offset:,} bytes are not a whole number of {field['dtype']} values.")
            shape = (size - offset) // storage.itemsize
        entries[name] = stored(request.path, offset, (shape,) if isinstance(shape, int) else tuple(shape), storage)
        offset += entries[name].size * storage.itemsize
    if offset < size and request.offset is None:
        raise VerifierError(
            f"{size - offset:,} of its {size:,} bytes are left over. Check `dtype` and `shape`, "
            "or give `offset` (0 will do) to read only a part."
        )
    if request.offset is None and not request.fields and looks_like_records(request.path):
        why = (
            f"{request.path.name} looks like Fortran records, whose markers were read as values. "
            "Set `format: fortran`, or `offset: 0` if it is raw."
        )
        return entries[""].with_traits(remainder=Remainder({"markers": why}))
    return Bundle.of(entries) if request.fields else entries[""]
