"""Which format a file is in, by its name and its first bytes. Where the two disagree, nothing is guessed."""

import re
import stat
from pathlib import Path

from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.system import plugins
from verifier.system.files import GZIP_MAGIC

EXTENSIONS = {
    **{name: name for name in ("npy", "npz", "safetensors", "json", "jsonl", "mtx")},
    **dict.fromkeys(("pt", "pth", "ckpt"), "pt"),
    **dict.fromkeys(("bin", "raw"), "raw"),
    **dict.fromkeys(("csv", "tsv", "txt", "dat"), "csv"),
    **dict.fromkeys(("h5", "hdf5", "hdf"), "hdf5"),
    "ndjson": "jsonl",
    "mm": "mtx",
}
TEXT_FORMATS = ("csv", "json", "jsonl", "mtx")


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
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "pt" if b".pkl" in head[:200] else "npz"
    if head.startswith(b"\x89HDF\r\n"):
        return "hdf5"
    if head[:20].lower().lstrip(b"\xef\xbb\xbf").startswith(b"%%matrixmarket"):
        return "mtx"
    if head.startswith(b"\x80\x02\x8a\x0al\xfc"):
        return "pt"  # torch's format from before it used zip files
    if b"brain.Event:" in head[:64]:
        return "tensorboard"
    if head[4:10] == b'\0\0\0\0{"':
        return "safetensors"
    return None


def by_name(path: Path) -> str | None:
    name = path.name.lower().removesuffix(".gz")
    if "tfevents" in name:
        return "tensorboard"
    if name.endswith(".safetensors.index.json"):
        return "safetensors"
    return EXTENSIONS.get(name.rpartition(".")[2]) if "." in name else None


def _of_folder(folder: Path) -> str:
    found = {"safetensors": any(folder.glob("*.safetensors*")), "tensorboard": any(folder.rglob("*tfevents*"))}
    if sum(found.values()) == 1:
        return max(found, key=found.__getitem__)
    if any(found.values()):
        raise VerifierError("this folder holds both safetensors and TensorBoard files. Choose with `format`.")
    raise VerifierError("this folder holds no safetensors or TensorBoard files. Name a file in it.")


def format_of(request: ReadRequest) -> str:
    path = request.path
    if path.is_dir():
        if request.format in EXTENSIONS.values() and request.format != "safetensors":
            raise VerifierError(f"this is a folder, not a {request.format} file. Name a file in it.")
        return request.format or _of_folder(path)
    head = first_bytes(path)
    named, magic = request.format or by_name(path), by_magic(head)
    extension = path.suffix.lower()[1:]
    if named is None and extension in plugins.installed(plugins.FORMATS):
        return extension
    if named is None and magic is None and (request.dtype or request.fields):
        named = "raw"
    if named == "raw" and (request.format or request.offset is not None or request.fields or not magic):
        return "raw"
    if named and named not in {*EXTENSIONS.values(), "tensorboard"}:
        return named
    if magic and (named is None or (named == "raw" and not request.dtype)):
        return magic  # such as pytorch_model.bin
    if magic and magic != named:
        raise VerifierError(f"the name says {named}, but the content is {magic}. Rename it, or set `format: {magic}`.")
    if not magic and re.match(rb"\x80[\x02-\x05][\x95c}\](X]", head) and head[4:8] != b"\0\0\0\0":
        raise VerifierError(
            "this is a pickle, which could run code and is never loaded. Save it as npz or safetensors."
        )
    if named is None:
        raise VerifierError("its format is unknown. Set `format`, or read a log with `log:` in place of `file:`.")
    if head.startswith(GZIP_MAGIC + b"\x08") and named not in TEXT_FORMATS:
        raise VerifierError(f"the file is gzipped, and {named} files are read in place. Unpack it.")
    return named
