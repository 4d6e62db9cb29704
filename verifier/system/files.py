"""Reading text as people save it, and writing files atomically."""

import codecs
import contextlib
import gzip
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

GZIP_MAGIC = b"\x1f\x8b"


def open_bytes(path: str | Path) -> Any:
    with open(path, "rb") as file:
        zipped = file.read(2) == GZIP_MAGIC
    return gzip.open(path) if zipped else open(path, "rb")


def open_text(path: str | Path) -> IO[str]:
    """UTF-8 or UTF-16, gzipped or not. Every line end reads as a newline, and a stray byte as U+FFFD."""
    file = open_bytes(path)
    utf16 = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(file, "utf-16" if utf16 else "utf-8-sig", errors="replace")


def tail_of(path: str | Path, lines: int = 20) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 4000))
        return "\n".join(file.read().decode(errors="replace").rstrip().splitlines()[-lines:])


def signature(path: str | Path) -> tuple[tuple[int, ...], ...]:
    """Something that changes whenever a file, or a file in a folder, is written. Empty where there is none."""
    path = Path(path)
    found = (file.stat() for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file())
    return tuple((status.st_mtime_ns, status.st_size, status.st_ino) for status in found)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` when the block ends without an error."""
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8", errors="replace")
