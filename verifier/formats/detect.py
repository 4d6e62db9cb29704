"""Which format a file is in, by its name and its first bytes. Where the two disagree, nothing is guessed."""

import re
import stat
from fnmatch import fnmatchcase
from pathlib import Path

from verifier.formats.registry import FORMATS
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.system import folder_paths, plugins
from verifier.system.files import GZIP_MAGIC

SNIFFED = 1 << 16


def first_bytes(path: Path) -> bytes:
    """The start of a file that has some content of its own."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise VerifierError("this is a folder or a device, not a file. Name a file.")
    with open(path, "rb") as file:
        head = file.read(512)
    if not head:
        raise VerifierError("the file is empty. Did its writer finish?")
    if head.startswith(b"version https://git-lfs"):
        raise VerifierError("this is a Git LFS pointer, not the data. Run `git lfs pull`.")
    return head


def by_magic(head: bytes) -> str | None:
    return next((format.name for format in FORMATS.values() if format.starts(head)), None)


def by_name(path: Path) -> str | None:
    name = path.name.lower().removesuffix(".gz")
    fitting = [
        (len(glob), format.name) for format in FORMATS.values() for glob in format.file_names if fnmatchcase(name, glob)
    ]
    return max(fitting)[1] if fitting else None


def _is_pickle(head: bytes) -> bool:
    # A safetensors header of 640 bytes starts with 80 02 too, but the rest of its 64-bit length is zeros.
    return bool(re.match(rb"\x80[\x02-\x05][\x95c}\](X]", head)) and head[4:8] != b"\0\0\0\0"


def is_many_files(request: ReadRequest) -> bool:
    """A glob, or a folder that is not one value as a checkpoint or a TensorBoard run is."""
    if not request.path.is_dir():
        return folder_paths.is_glob(request.path)
    if request.format:
        return request.format in FORMATS and not FORMATS[request.format].folder_mark
    return not any(format.marks(request.path) for format in FORMATS.values())


def _of_folder(request: ReadRequest) -> str:
    found = [request.format] if request.format else [one.name for one in FORMATS.values() if one.marks(request.path)]
    if len(found) > 1:
        raise VerifierError(f"this folder holds both {' and '.join(found)} files. Choose with `format`.")
    if not found or is_many_files(request):
        raise VerifierError("this is a folder. Name a file in it.")
    return found[0]


def _was_written_by_netcdf(path: Path) -> bool:
    """Models name their netCDF-4 files as they like, as in `wrfout_d01`. The library signs the root group."""
    with open(path, "rb") as file:
        return b"_NCProperties" in file.read(SNIFFED)


def format_of(request: ReadRequest) -> str:
    """The name of a format: one of ours, a plugin's, or whatever `format` says."""
    path = request.path
    if path.is_dir():
        return _of_folder(request)
    head = first_bytes(path)
    named, magic = request.format or by_name(path), by_magic(head)
    extension = path.suffix.lower()[1:]
    if named is None and extension in plugins.installed(plugins.FORMATS):
        return extension
    if named is None and magic is None and (request.dtype or request.fields):
        named = "raw"
    if named == "raw" and (request.format or request.offset is not None or request.fields or not magic):
        return "raw"
    if named and named not in FORMATS:
        return named
    if magic == "hdf5" and named is None and _was_written_by_netcdf(path):
        return "netcdf"
    if magic and (named is None or (named == "raw" and not request.dtype)):
        return magic  # such as pytorch_model.bin
    if not magic and _is_pickle(head):
        raise VerifierError(
            "this is a pickle, which could run code and is never loaded. Save it as npz or safetensors."
        )
    if named is None:
        raise VerifierError(
            "its format is unknown. Set `format`, such as `text`, or read a log with `log:` in place of `file:`."
        )
    if named == "fortran" or (named == "text" and magic == "mtx"):
        return named
    if magic and magic not in (named, FORMATS[named].wraps):
        raise VerifierError(f"the name says {named}, but the content is {magic}. Rename it, or set `format: {magic}`.")
    if head.startswith(GZIP_MAGIC + b"\x08") and not FORMATS[named].is_text:
        raise VerifierError(f"the file is gzipped, and {named} files are read in place. Unpack it.")
    return named
