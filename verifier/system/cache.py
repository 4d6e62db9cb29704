"""The one folder that keeps what is slow to build, within a limit on its size.

Each entry is a file or a folder at its top, named by a digest. Using one renews its time, and the least recently used
go first. Any number of processes may share the folder.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.system.files import replacing

LEAST_FREE_BYTES = 32 << 20
LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "VERIFIER_CACHE_GB", 5
TRIM_EVERY = 3600  # seconds
MAY_BE_IN_USE = 24 * 3600  # seconds since its last use, for which an entry stays whatever the limit
SEAL_BYTES = hashlib.sha256().digest_size
_ENTRY = re.compile(r"([a-z]+-)?[0-9a-f]{24,32}(\.\w+)?")  # VERIFIER_CACHE may name a folder with other things in it


def digest(*parts: str | bytes) -> str:
    joined = b"\0".join(part.encode(errors="surrogateescape") if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(joined).hexdigest()[:32]


def lasting_folder() -> Path | None:
    """None where it cannot be written, or its disk is full."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    preferred = Path(os.environ.get("VERIFIER_CACHE") or Path(home, "verifier"))
    with contextlib.suppress(OSError):
        preferred.mkdir(parents=True, exist_ok=True)
        if os.access(preferred, os.W_OK) and shutil.disk_usage(preferred).free >= LEAST_FREE_BYTES:
            return preferred.resolve()
    return None


def cache_folder() -> Path:
    return lasting_folder() or temporary_folder()


@cache
def temporary_folder() -> Path:
    """With a full disk, or no writable home as in some containers, builds last for this process only."""
    return Path(tempfile.mkdtemp(prefix="verifier-"))


def renew(entry: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(entry)


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise VerifierError(f"{LIMIT_VARIABLE} is `{text}`.", hint="Give a number of gigabytes, such as 5.")
    return float(text) * 1e9


def _size(entry: Path) -> int:
    files = [Path(folder, name) for folder, _, names in os.walk(entry) for name in names]
    return sum(path.lstat().st_size for path in (entry, *files))


def trim() -> None:
    """For after something was added. It does nothing if any process has trimmed lately."""
    folder, limit, now = cache_folder(), _limit(), time.time()
    with contextlib.suppress(OSError):  # another process may be trimming too
        stamp = folder / "last-trimmed"
        if stamp.exists() and stamp.stat().st_mtime > now - TRIM_EVERY:
            return
        stamp.touch()
        entries = [(entry.lstat().st_mtime, entry) for entry in folder.iterdir() if _ENTRY.fullmatch(entry.name)]
        total = 0
        for used, entry in sorted(entries, reverse=True):
            total += _size(entry)
            if total > limit and used < now - MAY_BE_IN_USE:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def remembered(key: str, compute: Callable[[], bytes]) -> bytes:
    """Bytes that depend on nothing but what the digest `key` was made of. Damaged ones are computed again."""
    entry = cache_folder() / f"{key}.bin"
    with contextlib.suppress(OSError):
        content = entry.read_bytes()
        if hashlib.sha256(content[SEAL_BYTES:]).digest() == content[:SEAL_BYTES]:
            renew(entry)
            return content[SEAL_BYTES:]
    content = compute()
    with contextlib.suppress(OSError), replacing(entry) as temporary:
        temporary.write_bytes(hashlib.sha256(content).digest() + content)
    trim()
    return content


def open_folder(name: str, key: str) -> Path:
    """An entry that others fill as they like. `name` is one lower-case word."""
    folder = cache_folder() / f"{name}-{key}"
    folder.mkdir(exist_ok=True)
    renew(folder)
    return folder


def _seal_of(folder: Path) -> str:
    files = (path for path in sorted(folder.iterdir()) if not path.name.startswith(".") and not path.is_symlink())
    return digest(*(part for path in files for part in (path.name, path.read_bytes() if path.is_file() else b"")))


def built_folder(name: str, key: str, build: Callable[[Path], None]) -> Path:
    """An entry that `build` fills in place, once, while other processes wait. A damaged one is built again."""
    folder = open_folder(name, key)
    with (folder / ".seal").open("a+") as seal:
        with contextlib.suppress(OSError):  # some cluster file systems are mounted without locks
            fcntl.flock(seal, fcntl.LOCK_EX)
        seal.seek(0)
        if seal.read() != _seal_of(folder):
            for old in (path for path in folder.iterdir() if path.name != ".seal"):
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
            build(folder)
            seal.truncate(0)
            seal.write(_seal_of(folder))
            trim()
    return folder
