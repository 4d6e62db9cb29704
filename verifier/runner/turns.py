"""Taking turns with other runs on this machine, so that no case reads what another run's command wrote.

Each path stands for one byte of a lock file, which the system frees when a process dies. Nothing is left beside the
outputs. A path is locked exclusively and its folders are shared, so a folder also waits for the files in it.
"""

import contextlib
import fcntl
import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.model.wording import listing, shown
from verifier.runner.staleness import files_of
from verifier.system import folder_paths

POLL_SECONDS = 0.05
Claims = dict[int, bool]  # for each byte, whether it is wanted exclusively

# The system's locks belong to the whole process, so it keeps its own count, by run.
_holders: dict[int, Counter[tuple[object, bool]]] = {}
_changing = threading.Lock()


@cache
def _lock_file() -> int | None:
    """Not in TMPDIR, which a scheduler sets for each job."""
    try:
        return os.open(f"/tmp/verifier-{os.getuid()}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError:
        return None


def _claims(paths: Iterable[Path]) -> Claims:
    def byte(path: Path) -> int:
        return int.from_bytes(hashlib.sha256(bytes(path)).digest()[:7])

    named = (name for path in paths for name in (path, *(files_of(path) if folder_paths.is_glob(path) else ())))
    real = [Path(os.path.realpath(path)) for path in named]
    return {byte(folder): False for path in real for folder in path.parents} | dict.fromkeys(map(byte, real), True)


def _tell_system(byte: int) -> bool:
    """False where another process is in the way."""
    holders = _holders.get(byte, ())
    how = fcntl.LOCK_EX if any(alone for _, alone in holders) else fcntl.LOCK_SH if holders else fcntl.LOCK_UN
    try:
        if (descriptor := _lock_file()) is not None:
            fcntl.lockf(descriptor, how if how == fcntl.LOCK_UN else how | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # a file system without locks. A case still sees that its output has changed
    return True


def _give_back(run: object, claims: Claims) -> None:
    for byte, alone in claims.items():
        _holders[byte] -= Counter([(run, alone)])
        if not _holders[byte]:
            del _holders[byte]
        _tell_system(byte)


def _take(run: object, claims: Claims) -> bool:
    """All or none, so that two runs cannot wait for each other."""
    taken: Claims = {}
    for byte, alone in claims.items():
        holders = _holders.setdefault(byte, Counter())
        is_free = all(other is run or not (alone or is_alone) for other, is_alone in holders)
        holders[run, alone] += 1
        taken[byte] = alone
        if not (is_free and _tell_system(byte)):
            _give_back(run, taken)
            return False
    return True


@contextlib.contextmanager
def turn_to_write(run: object, paths: list[Path], seconds: float, is_stopped: Callable[[], bool]) -> Iterator[None]:
    """The cases of one run may hold a path together."""
    claims, deadline = _claims(paths), time.monotonic() + seconds
    while True:
        with _changing:
            if _take(run, claims):
                break
        if is_stopped() or time.monotonic() > deadline:
            raise VerifierError(
                f"another run was still writing {listing(map(shown, paths), 3)} after {seconds:g} s.",
                hint="Wait for it, or write to `${{ tmp }}`.",
            )
        time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        with _changing:
            _give_back(run, claims)
