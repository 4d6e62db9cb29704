"""Files that a reference's code opens itself, which no spec names and the parent therefore cannot watch.

If actual has just written one, the reference only repeats what actual said. Python's audit events show what is opened
from Python, and a file's time of change shows whether a command wrote it.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from verifier.model.case import Case
from verifier.model.findings import Finding, unchecked
from verifier.model.wording import listing, shown

CLOCK_TICK = 10**7  # nanoseconds by which a file's time may be early
Listener = Callable[[str, bool], None]  # is told a path, and whether it is written

_listeners: list[Listener] = []
_by_actual: dict[str, tuple[int, int] | None] = {}  # what this worker's calls wrote, and the state that they left


def _hear(event: str, arguments: tuple[object, ...]) -> None:
    if not _listeners or event not in ("open", "os.rename"):
        return
    path, flags = (arguments[0], arguments[2]) if event == "open" else (arguments[1], os.O_WRONLY)
    if isinstance(path, str | bytes | os.PathLike) and isinstance(flags, int):
        with contextlib.suppress(OSError, ValueError):
            _listeners[-1](os.path.realpath(os.fsdecode(path)), flags & os.O_ACCMODE != os.O_RDONLY)


@cache
def _install() -> None:
    sys.addaudithook(_hear)


@contextlib.contextmanager
def _listening(listener: Listener) -> Iterator[None]:
    _install()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def _state(path: str) -> tuple[int, int] | None:
    """Its time of change and its size."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            return (status := os.stat(path)).st_ctime_ns, status.st_size
    return None


def _is_concerned(case: Case) -> bool:
    """A hook cannot be removed, so none goes into the caller's process for `verifier.check`, whose case has no spec."""
    return bool(case.spec) and any(source.is_computed for role, source in case.sides.items() if role != "actual")


def _is_the_projects(path: str, case: Case) -> bool:
    """Elsewhere, and in hidden folders, both sides share the caches of compilers and downloads."""
    homes = {os.path.realpath(folder) for folder in (".", os.path.dirname(case.spec))}
    inside = (Path(path).relative_to(home) for home in homes if Path(path).is_relative_to(home))
    return any(not any(part.startswith((".", "__pycache__")) for part in place.parts) for place in inside)


@contextlib.contextmanager
def noting_writes(case: Case) -> Iterator[None]:
    """Around actual."""
    written: set[str] = set()

    def note(path: str, is_written: bool) -> None:
        if is_written:
            written.add(path)

    try:
        with _listening(note) if _is_concerned(case) else contextlib.nullcontext():
            yield
    finally:
        _by_actual.update({path: _state(path) for path in written})


def _is_actuals(path: str, case: Case) -> bool:
    if not (state := _state(path)):
        return False
    spans = (source.command.ran for source in case.sides["actual"].every_reading() if source.command)
    return state == _by_actual.get(path) or any(start - CLOCK_TICK < state[0] <= end for start, end in spans)


@contextlib.contextmanager
def watching_reads(case: Case) -> Iterator[list[Finding]]:
    """Around the references. The list is filled when the block ends."""
    findings: list[Finding] = []
    borrowed: list[str] = []
    own: set[str] = set()

    def note(path: str, is_written: bool) -> None:
        if is_written:
            own.add(path)
        elif path not in own and _is_actuals(path, case):
            borrowed.append(path)

    with _listening(note) if _is_concerned(case) else contextlib.nullcontext():
        yield findings
    declared = [os.path.realpath(source.path) for source in case.inputs.values() if source.path] if borrowed else []
    borrowed = [path for path in borrowed if not any(map(Path(path).is_relative_to, declared))]
    if names := [shown(path) for path in dict.fromkeys(borrowed) if _is_the_projects(path, case)]:
        text = f"the reference's code reads {listing(names, 3)}, which actual wrote, so it may only repeat actual."
        advice = "Keep actual from writing there. If a command is meant to make that file, list it in `inputs`."
        findings.append(unchecked(f"{text} {advice}"))
