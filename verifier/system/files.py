"""Reading text as people save it, and writing files atomically."""

import contextlib
import gc
import gzip
import io
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from verifier.model.errors import VerifierError
from verifier.model.wording import byte_size
from verifier.system.machine import ensure_fits

GZIP_MAGIC = b"\x1f\x8b"
PIECE, LONGEST_LINE = 1 << 20, 1 << 25  # characters
# Text shrinks 3 to 30 times under gzip. Only a file made to fill memory, or one of zeros, nears the limit of 1,032.
MOST_EXPANSION, ALWAYS_EXPANDED = 200, 1 << 26


def open_bytes(path: str | Path) -> Any:
    with open(path, "rb") as file:
        zipped = file.read(2) == GZIP_MAGIC
    return gzip.open(path) if zipped else open(path, "rb")


def open_text(path: str | Path, errors: str = "replace") -> IO[str]:
    """UTF-8, or UTF-16 with its byte order mark, gzipped or not. Every line end reads as a newline."""
    file = open_bytes(path)
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(3)[:3].ljust(3)), errors)


def is_binary(path: str | Path) -> bool:
    """As git tells it: text has no NUL near its start."""
    with open_text(path) as file:
        return "\0" in file.read(8000)


def whole_lines(file: IO[str], size: int) -> Iterator[str]:
    """Pieces of about `size` characters that end with a newline. A line that would fill memory is refused."""
    while text := file.read(size):
        if not text.endswith("\n"):
            rest = file.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise VerifierError(f"a line is longer than {LONGEST_LINE:,} characters.", hint="Is this file text?")
            text += rest.removesuffix("\n") + "\n"
        yield text


def read_text(path: Path, what: str, bytes_per_character: int, by_lines: bool = True) -> str:
    """A whole file whose reader then needs `bytes_per_character` of memory. It stops as soon as that is too much."""
    ensure_fits(path.stat().st_size * bytes_per_character, what)
    pieces, length = [], 0
    with open_text(path) as file:
        packed = getattr(file.buffer, "fileobj", None)  # type: ignore[attr-defined]
        for piece in whole_lines(file, PIECE) if by_lines else iter(partial(file.read, PIECE), ""):
            pieces.append(piece)
            length += len(piece)
            ensure_fits(length * bytes_per_character, what)
            if packed and length > max(ALWAYS_EXPANDED, MOST_EXPANSION * packed.tell()):
                raise VerifierError(
                    f"the gzip file expands more than {MOST_EXPANSION} times, to over {byte_size(length)}.",
                    hint="If that is right, unpack it first.",
                )
    return "".join(pieces)


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """A parser makes millions of lists and no cycles, and Python would spend half of its time looking for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def tail_of(path: str | Path, lines: int = 20) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 4000))
        return "\n".join(file.read().decode(errors="replace").rstrip().splitlines()[-lines:])


def take_tail(path: str | Path) -> str:
    """The end of what has been written to a file since this last emptied it."""
    try:
        if not os.stat(path).st_size:
            return ""
        text = tail_of(path)
        os.truncate(path, 0)
    except OSError:
        return ""
    return text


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
