"""Telling the files that a command wrote from those that were already there."""

import contextlib
import fnmatch
import hashlib
import mmap
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from verifier.system import folder_paths

EDGE = 1 << 16  # bytes at each end of the old content that are compared
TICK, COARSE_TICK = 0.02, 2.0  # seconds between the times that a file system can store
FAR_AHEAD = 365 * 86_400 * 10**9  # nanoseconds
TOUCH_M = re.compile(r"\btouch\b[^;&|\n]*\s(-[a-z]*m[a-z]*\b|--time=m)")  # it leaves the times that a write would
MOST_TRIPWIRES = 100  # each holds a descriptor
# HDF5, netCDF and zip. Adding to one rewrites its header or index, so its old bytes do not stay as they were.
CONTAINERS = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05", b"PK\x03\x04")
# On these, a file that is held open outlives `rm` under a hidden name, and `rm -r` of its folder fails.
REMOTE_FILE_SYSTEMS = ("nfs", "fuse", "cifs", "smb", "9p", "virtiofs")


def _files_under(path: Path, seen: set[str]) -> Iterator[Path]:
    """Links to folders are followed, as the readers follow them, but not in circles."""
    if path.is_file():
        yield path
    elif path.is_dir() and os.access(path, os.R_OK | os.X_OK) and (real := os.path.realpath(path)) not in seen:
        for child in sorted(path.iterdir()):
            yield from _files_under(child, seen | {real})


def files_of(path: Path) -> list[Path]:
    """The file itself, or all those in a folder or matched by a glob."""
    tops = folder_paths.matches(path) if folder_paths.is_glob(path) else [path]
    return list(dict.fromkeys(file for top in tops for file in _files_under(top, set())))


def could_overwrite(written: Path, other: Path) -> bool:
    """Whether writing the first file, folder or glob can change what the second holds, by any name."""
    one, two = (Path(os.path.realpath(path)) for path in (written, other))
    if one.is_relative_to(two) or two.is_relative_to(one):
        return True
    for pattern, path in ((one, two), (two, one)):
        is_match = len(pattern.parts) == len(path.parts) and all(map(fnmatch.fnmatchcase, path.parts, pattern.parts))
        if is_match and folder_paths.is_glob(pattern):
            return True
    ours, theirs = ({(s.st_dev, s.st_ino) for s in map(os.stat, files_of(path))} for path in (written, other))
    return not ours.isdisjoint(theirs)


@cache
def _local_devices() -> frozenset[int]:
    """Empty but on Linux."""
    found = set()
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            # 36 35 98:0 /mnt1 /mnt2 rw,noatime master:1 - ext3 /dev/root rw
            if not line.partition(" - ")[2].startswith(REMOTE_FILE_SYSTEMS):
                found.add(os.makedev(*map(int, line.split()[2].split(":"))))
    return frozenset(found)


class Tripwire:
    """Notices that a file was emptied, as `>` does and `>>` does not, even if the same bytes were written again.

    It changes one byte of a private mapping, which no other process sees. Linux drops such changes on truncation.
    """

    def __init__(self, path: Path) -> None:
        with open(path, "rb") as file:
            self._memory = mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_COPY)
        self._memory[0] = self._mark = self._memory[0] ^ 0xFF

    def was_emptied(self) -> bool:
        """Only for a file that is not empty now."""
        return self._memory[0] != self._mark

    def close(self) -> None:
        self._memory.close()


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mtime_ns, status.st_size, status.st_ino


class _EarlierFile:
    def __init__(self, path: Path, with_tripwire: bool) -> None:
        self.path, self.status = path, path.stat()
        # One microsecond back, so that a copy that keeps its time (`cp -p`) still shows as written.
        # The access time goes where no read will change it, so that only `touch` and its kin do.
        self.set_times(time.time_ns() + FAR_AHEAD, self.status.st_mtime_ns - 1000)
        self.marked = path.stat()
        self.edges: bytes | None = None
        self.is_container = False
        self.tripwire: Tripwire | None = None
        with contextlib.suppress(OSError, ValueError):  # a file that cannot be read may still be replaced
            if self.status.st_size:
                with open(path, "rb") as file:
                    self.is_container = file.read(4) in CONTAINERS
                self.edges = self._edges()
                if with_tripwire and self.marked.st_dev in _local_devices():
                    self.tripwire = Tripwire(path)

    def set_times(self, accessed: int, modified: int) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.path, ns=(accessed, modified))

    def restore_times(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_untouched():
                self.set_times(self.status.st_atime_ns, self.status.st_mtime_ns)
            elif (now := self.path.stat()).st_atime_ns == self.marked.st_atime_ns:
                self.set_times(self.status.st_atime_ns, now.st_mtime_ns)

    def _edges(self) -> bytes:
        size = min(self.status.st_size, EDGE)
        with open(self.path, "rb") as file:
            return hashlib.sha256(file.read(size) + os.pread(file.fileno(), size, self.status.st_size - size)).digest()

    def is_untouched(self) -> bool:
        return self.path.is_file() and _signature(self.path.stat()) == _signature(self.marked)

    def was_only_touched(self, sets_times: bool) -> bool:
        """It looks as it did, and its times were set, which no write does.

        Fortran and `r+` write the same bytes again without emptying the file, so that alone does not tell.
        """
        now = self.path.stat()
        if self.edges is None or (now.st_ino, now.st_size) != (self.marked.st_ino, self.marked.st_size):
            return False
        if self.tripwire is None:
            were_set = now.st_atime_ns == now.st_mtime_ns == now.st_ctime_ns
        else:
            were_set = now.st_atime_ns != self.marked.st_atime_ns or now.st_mtime_ns != now.st_ctime_ns or sets_times
            were_set = were_set and not self.tripwire.was_emptied()
        return were_set and self._edges() == self.edges

    def was_appended_to(self) -> bool:
        """Or, for a container, updated in place: what it held from before would be read as new.

        Without a tripwire, a longer file that is a container or starts as the old one did is taken for an append.
        """
        now = self.path.stat()
        if self.edges is None or now.st_ino != self.marked.st_ino or not now.st_size:
            return False
        if self.tripwire and self.tripwire.was_emptied():
            return False
        if now.st_size <= self.status.st_size:
            return self.is_container and self.tripwire is not None
        return self.is_container or self._edges() == self.edges


@dataclass
class Changes:
    """What a command did to the files of one path."""

    written: list[Path] = field(default_factory=list)
    appended: list[Path] = field(default_factory=list)
    untouched: list[Path] = field(default_factory=list)


class Earlier:
    """The files of these paths as they were before a command ran. Hold it in a `with` while the command runs."""

    def __init__(self, paths: list[Path]) -> None:
        files = dict.fromkeys(file for path in paths for file in files_of(path))
        self._files = {file: _EarlierFile(file, number < MOST_TRIPWIRES) for number, file in enumerate(files)}
        # File times move in ticks. A file rewritten within the tick of its last change would look untouched.
        latest = max((file.marked.st_mtime_ns for file in self._files.values()), default=0)
        tick = TICK if latest % 10**9 else COARSE_TICK
        time.sleep(min(max(latest / 1e9 + tick - time.time(), 0), tick))

    def changes(self, path: Path, command: str = "") -> Changes:
        found = Changes()
        for file in files_of(path):
            earlier = self._files.get(file)
            if earlier and (earlier.is_untouched() or earlier.was_only_touched(bool(TOUCH_M.search(command)))):
                found.untouched.append(file)
            elif earlier and earlier.was_appended_to():
                found.appended.append(file)
            else:
                found.written.append(file)
        return found

    def __enter__(self) -> "Earlier":
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            if file.tripwire:
                file.tripwire.close()
            file.restore_times()
