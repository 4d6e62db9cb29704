"""The files that cases judge by: goldens and inputs that no command of their own makes.

Code under test that writes one would then agree with itself. So a command that is declared to write one is not started,
and a case is an error if one of its files was made, changed or removed at any time during the run.
"""

import contextlib
import filecmp
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import Source
from verifier.model.wording import shown
from verifier.runner.staleness import could_overwrite, files_of
from verifier.sources.paths import paths_of
from verifier.system import folder_paths

LARGEST_COPY, MOST_COPIED = 16 << 20, 64 << 20  # bytes, of one file and of a run


# What git, the desktop, editors, NFS, Python and `record` keep in a folder for themselves.
_PASSING = re.compile(r"(^|/)(\.git|\.DS_Store|\.nfs|\.verifier-|__pycache__)|\.(sw[a-p]|provenance\.json)$")


class Reader(NamedTuple):
    path: str  # a file, a folder or a glob
    role: str
    spec: str
    case: str


def references_of(case: Case) -> Iterator[Reader]:
    sources = {f"inputs.{name}": source for name, source in case.inputs.items()} | case.sides
    for role, source in sources.items():
        if role != "actual" and source.is_stored and not source.command:
            for run in source.runs or [source]:
                paths = [path] if (path := run.path) else paths_of(run, case)
                yield from (Reader(path, role, case.spec, case.name) for path in paths)


def _identity(file: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Protected:
    """The references of all of the specs' cases, chosen or not: `-k` must not cost another check its golden."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.readers = {reader.path: reader for case in cases for reader in references_of(case)}
        self._is_indexed = False
        self._at: dict[Path, Reader] = {}
        self._below: dict[Path, Reader] = {}
        self._globs: list[Reader] = []
        self._files: dict[tuple[int, int] | None, Reader] = {}

    def _index(self) -> None:
        """A plan may have thousands of commands and of goldens, so most are found by name."""
        for reader in self.readers.values():
            real = Path(os.path.realpath(reader.path))
            self._at[real] = reader
            self._below |= dict.fromkeys(real.parents, reader)
            self._files |= dict.fromkeys(filter(None, map(_identity, files_of(real))), reader)
            if folder_paths.is_glob(real):
                self._globs.append(reader)
        self._is_indexed = True

    def threatened_by(self, written: Path) -> Reader | None:
        """A reference that writing this file, folder or glob can change, by any name."""
        if not self._is_indexed:
            self._index()
        real = Path(os.path.realpath(written))
        others = self.readers.values() if folder_paths.is_glob(real) else self._globs
        found = (
            self._below.get(real),
            *map(self._at.get, (real, *real.parents)),
            *(self._files.get(_identity(file)) for file in files_of(real)),
            *(reader for reader in others if could_overwrite(real, Path(reader.path))),
        )
        return next(filter(None, found), None)


def _files_now(path: str) -> dict[str, os.stat_result]:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return {path: status}
    found = {}
    for file in files_of(Path(path)):
        if not _PASSING.search(os.path.relpath(file, path)):
            with contextlib.suppress(OSError):
                found[str(file)] = file.stat()
    return found


def _are_equal(copy: Path, file: str) -> bool:
    filecmp.clear_cache()  # which goes by size and time
    try:
        return filecmp.cmp(copy, file, shallow=False)
    except OSError:
        return False


@dataclass
class _Before:
    files: dict[str, os.stat_result]
    copies: dict[str, Path] = field(default_factory=dict)
    change: str | None = None  # once seen it stays, even if the file is put back


class ReferenceWatch:
    """`scratch` takes copies of the smaller files, so that a golden which is overwritten is not lost."""

    def __init__(self, cases: list[Case], scratch: Path | None) -> None:
        self.runs_code = any(one.command or one.is_computed for case in cases for one in case.sources())
        self.scratch, self._room = scratch if self.runs_code else None, MOST_COPIED
        self._before: dict[str, _Before] = {}
        self._readers: dict[tuple[str, str], dict[str, Reader]] = {}  # by spec and case, and then by path
        self._lock = threading.Lock()
        for case in cases:
            self.add(case, case)

    def add(self, case: Case, planned: Case) -> None:
        """`planned` is the case that is reported, of which this may be one fuzzed example."""
        for reader in references_of(case):
            with self._lock:
                self._readers.setdefault((planned.spec, planned.name), {})[reader.path] = reader
                if reader.path not in self._before:
                    self._before[reader.path] = self._snapshot(reader.path)

    def _snapshot(self, path: str) -> _Before:
        before = _Before(_files_now(path))
        for file, status in before.files.items():
            if self.scratch and status.st_size <= LARGEST_COPY and status.st_size < self._room:
                self._room -= max(status.st_size, 1 << 14)  # or countless small files would take long
                with contextlib.suppress(OSError):
                    before.copies[file] = Path(shutil.copyfile(file, self.scratch / f"reference-{self._room}"))
        return before

    def release(self, case: Case) -> None:
        """Stop watching the case's golden, which `record` has written."""
        with self._lock:
            for reader in references_of(case):
                if reader.role == "expected":
                    self._before[reader.path] = _Before({}, change="")

    def _differs(self, before: _Before, file: str, now: os.stat_result | None) -> bool:
        old = before.files.get(file)
        if old is None or now is None:
            return True
        if (old.st_mtime_ns, old.st_size, old.st_ino) != (now.st_mtime_ns, now.st_size, now.st_ino):
            return True
        if old.st_ctime_ns == now.st_ctime_ns:
            return False
        # Either it was written and its time put back, as by `cp -p`, or it only got another mode or link.
        if copy := before.copies.get(file):
            return not _are_equal(copy, file)
        return (old.st_mode, old.st_nlink, old.st_gid) == (now.st_mode, now.st_nlink, now.st_gid)

    def _change(self, path: str, before: _Before) -> str | None:
        now = _files_now(path)
        changed = [file for file in before.files | now if self._differs(before, file, now.get(file))]
        if not changed:
            return None
        verb = "removed" if changed[0] not in now else "changed" if changed[0] in before.files else "made"
        return f"{shown(changed[0])} was {verb} during the run{_rescued(before, changed, path)}"

    def objection(self, case: Case, but_for: str = "") -> VerifierError | None:
        """Ask after the case, and again when the run ends. `but_for` is a role to leave out."""
        with self._lock:
            for reader in self._readers.get((case.spec, case.name), {}).values():
                if reader.role == but_for:
                    continue
                before = self._before[reader.path]
                if before.change is None:
                    before.change = self._change(reader.path, before)
                if before.change:
                    return VerifierError(
                        f"`{reader.role}` cannot be trusted: {before.change}.",
                        hint=f"Keep the code from writing there. If a command is meant to make that file, "
                        f"give `{reader.role}` the same `run`.",
                    )
        return None


def _rescued(before: _Before, changed: list[str], path: str) -> str:
    """They are not put back, since a person may have made the change."""
    lost = {file: copy for file in changed if (copy := before.copies.get(file))}
    with contextlib.suppress(OSError):
        lost = {file: copy for file, copy in lost.items() if not _are_equal(copy, file)}
        if lost:
            folder, base = Path(tempfile.mkdtemp(prefix="verifier-kept-")), folder_paths.base_of(Path(path)).parent
            for file, copy in lost.items():
                kept = folder / os.path.relpath(file, base)
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(copy, kept)
            return f", and what it held before is kept in {folder}"
    return ""


def _linked_file(first: str, second: str, may_drop_files: bool) -> tuple[Path, Path] | None:
    """Two names of one file. Two folders may both link to a third place, as to a mesh, for some of their files."""
    ours, theirs = files_of(Path(first)), {_identity(file): file for file in files_of(Path(second))}
    pairs = [(file, other) for file in ours if (other := theirs.get(_identity(file))) and other != file]
    if len(pairs) < len(ours):
        roots = [os.path.realpath(folder_paths.base_of(Path(path))) for path in (first, second)]
        inside = [pair for pair in pairs if any(map(pair[0].resolve().is_relative_to, roots))]
        pairs = [] if may_drop_files else inside
    return pairs[0] if pairs else None


def _reading(source: Source) -> list[str]:
    """What it takes from its file."""
    ignored = (source.kind, "format", "dtype", "layout")
    return sorted(
        f"{key}: {getattr(item, 'text', item)}" for key, item in source.written().items() if key not in ignored
    )


def refuse_linked_sides(case: Case) -> None:
    """After its commands have run. Two sides may read different parts of one file."""
    actual = case.sides.get("actual")
    if actual is None or not (path := actual.path):
        return
    others = {role: source for role, source in case.sides.items() if role != "actual"}
    if actual.command:
        others |= {f"inputs.{name}": source for name, source in case.inputs.items()}
    for role, other in others.items():
        if not (other_path := other.path) or other_path == path:
            continue
        are_two_files = os.path.isfile(path) and os.path.isfile(other_path) and not os.path.samefile(path, other_path)
        if are_two_files or _reading(actual) != _reading(other):
            continue
        if pair := _linked_file(path, other_path, may_drop_files=bool(actual.keys or actual.key)):
            raise VerifierError(
                f"{shown(pair[0])} of `actual` and {shown(pair[1])} of `{role}` are one file, through a link, "
                "so they could never disagree.",
                hint="Give each side a file of its own.",
            )
