"""Telling a file that a command wrote from one that was already there."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from verifier.system.files import signature

APPENDABLE = (".csv", ".tsv", ".jsonl", ".txt")
EDGE = 1 << 16  # bytes at each end of the old content that are compared
TICK, COARSE_TICK = 0.02, 2.0  # seconds between the times that a file system can store


class Earlier:
    """A path as it was before the command ran."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.status = self.path.stat() if self.path.is_file() else None
        self.edges = self._edges()
        # One microsecond back, so that a copy that keeps its time (`cp -p`) still shows as written.
        self._set_time(-1000)
        self.signature = signature(path)
        # File times move in ticks. A file rewritten within the tick of its last change would look untouched.
        latest = max((modified for modified, *_ in self.signature), default=0)
        tick = TICK if latest % 10**9 else COARSE_TICK
        time.sleep(min(max(latest / 1e9 + tick - time.time(), 0), tick))

    def _set_time(self, shift: int) -> None:
        if self.status:
            with contextlib.suppress(OSError):
                os.utime(self.path, ns=(self.status.st_atime_ns, self.status.st_mtime_ns + shift))

    def _edges(self) -> bytes:
        if not self.status or not self.status.st_size:
            return b""
        size = min(self.status.st_size, EDGE)
        with open(self.path, "rb") as file:
            return hashlib.sha256(file.read(size) + os.pread(file.fileno(), size, self.status.st_size - size)).digest()

    def objection(self, is_log: bool) -> str | None:
        """Why the file is not the command's own, with `{}` for its name."""
        if not (now := signature(self.path)):
            return "did not write {}"
        if now == self.signature:
            self._set_time(0)
            return "did not write {}, and the one there is from before"
        if self.edges and self.status and self.path.is_file() and (is_log or self.path.suffix in APPENDABLE):
            status = self.path.stat()
            if (
                status.st_ino == self.status.st_ino
                and status.st_size > self.status.st_size
                and self._edges() == self.edges
            ):
                return "seems to have appended to {}, which still starts with an earlier run's lines. Remove it first"
        return None
