"""What one file of a folder gives: the values of its format, or else its text, or else its bytes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from verifier import formats
from verifier.arrays.values import Bundle, Value, entries_of, stored_values
from verifier.formats import detect, provenance
from verifier.formats.registry import FORMAT_KEYS, FORMATS
from verifier.formats.request import ReadRequest
from verifier.formats.stored import Stored
from verifier.formats.text import Text
from verifier.model.errors import VerifierError
from verifier.system import plugins
from verifier.system.files import is_binary

ANY_TEXT = (".txt", ".dat")  # tables have these names, and so has everything else


class Opaque(Stored):
    """A binary file of no known format."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 0, (path.stat().st_size,), np.dtype(np.uint8))


def _format_of(path: Path, request: ReadRequest) -> str | None:
    """None for a file of no known format."""
    if request.format:
        return request.format
    if path.is_file() and not path.stat().st_size:
        named = detect.by_name(path)  # an empty `stderr.txt` is as it should be, and an empty `u.npy` is not
        return None if named is None or FORMATS[named].is_text or named == "raw" else named
    magic, named = detect.by_magic(detect.first_bytes(path)), detect.by_name(path)
    if named is None and path.suffix.lower()[1:] in plugins.installed(plugins.FORMATS):
        return path.suffix.lower()[1:]
    if named == "raw" and not magic:
        return "raw" if request.dtype or request.fields else None
    if named and FORMATS[named].is_text:
        return None if is_binary(path) else named
    # Any zip file starts as an npz file does.
    return named or (detect.format_of(ReadRequest(path)) if magic and magic != "npz" else None)


def _request_for(path: Path, name: str, request: ReadRequest) -> ReadRequest:
    """Each key goes to the files whose format takes it. `dtype` and `shape` go to those that do not state their own."""
    unused = [key for key in FORMAT_KEYS if name not in FORMATS or key not in FORMATS[name].keys]
    if name != "raw" and not request.format and request.path.is_dir():
        unused += ["dtype", "shape"]
    cleared: dict[str, Any] = dict.fromkeys(unused)
    return replace(request, path=path, recorded_dtypes=provenance.read(path, "dtypes"), **cleared)


def _is_all_numbers(table: Value) -> bool:
    remainders = [stored_values(entry).traits.remainder for _, entry in entries_of(table)]
    remainders += [table.remainder] if isinstance(table, Bundle) else []
    return not any(one.left_out or any(map(any, (one.texts or {}).values())) for one in remainders)


def value_of(path: Path, request: ReadRequest) -> Value:
    """`request` is the folder's."""
    with formats.naming(path):
        name = _format_of(path, request)
        if name is None:
            return Opaque(path) if path.stat().st_size and is_binary(path) else Text(path)
    own = _request_for(path, name, request)
    if request.format or name not in FORMATS or not FORMATS[name].is_text:
        return formats.read(own)
    # Read as text, a file has every word and number compared, so nothing is lost by that.
    may_be_prose = path.name.lower().removesuffix(".gz").endswith(ANY_TEXT)
    try:
        table = formats.read(replace(own, notes=[]) if may_be_prose else own)
        return Text(path) if may_be_prose and not _is_all_numbers(table) else table
    except VerifierError as error:
        if error.key and getattr(request, error.key, None) is not None and not may_be_prose:
            raise
        if not may_be_prose:
            request.notes.append(f"compared as text, because {error}")
        return Text(path)
