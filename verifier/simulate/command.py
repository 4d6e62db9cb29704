"""Running one command with the simulator as its GPU, and leaving no process behind."""

import contextlib
import ctypes
import json
import os
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from verifier.model.findings import Acceptance
from verifier.simulate import environment, frameworks, libraries, variables
from verifier.simulate.reports import Activity, SimulatedRun
from verifier.simulate.server import Server
from verifier.simulator import cards

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
ONLY_THIS_THREADS = 0x20000000  # __WNOTHREAD: the server's threads wait for their own compilers
GRACE_SECONDS = 2
COUNTS = struct.Struct("=4Q")  # as native/reports.h orders them
LONGEST_TEMPORARY_PATH = 70  # a socket's path has at most 107 bytes


@dataclass(frozen=True)
class SimulationOptions:
    gpu: str | None = None
    autotune: str = "all"
    accept: tuple[Acceptance, ...] = ()

    @property
    def card(self) -> cards.Card:
        return cards.CARDS[self.gpu] if self.gpu else cards.DEFAULT_CARD


class CommandStage:
    """A server, and the environment in which commands reach it."""

    def __init__(self, options: SimulationOptions, folder: Path, given: Mapping[str, str]) -> None:
        found, self._folder = libraries.built(), folder
        (folder / "counts").write_bytes(bytes(COUNTS.size))
        (folder / "builds").touch()
        self.server = Server(options.card, libraries.toolchain(found.ptxas), options.accept)
        self.environment = environment.for_running(found, options.card, folder / "socket", given)
        self.environment[variables.AUTOTUNE] = options.autotune
        self.environment[variables.ACCEPT] = json.dumps(list(map(str, options.accept)))
        self.environment |= frameworks.environment(self.environment)

    def so_far(self) -> SimulatedRun:
        activity = Activity(*COUNTS.unpack((self._folder / "counts").read_bytes()))
        activity.builds = (self._folder / "builds").stat().st_size
        return SimulatedRun(activity, self.server.reported())


@contextlib.contextmanager
def staged(options: SimulationOptions, given: Mapping[str, str]) -> Iterator[CommandStage]:
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMPORARY_PATH else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="verifier-", dir=parent, ignore_cleanup_errors=True) as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        stage = CommandStage(options, Path(folder), given)
        listener.bind(stage.environment[variables.SOCKET])
        listener.listen(socket.SOMAXCONN)
        threading.Thread(target=stage.server.serve, args=(listener,), daemon=True).start()
        try:
            yield stage
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _descendants(spared: set[int]) -> set[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(status.parent.name)] = int(status.read_bytes().rpartition(b")")[2].split()[1])
    found, newest = set[int](), {os.getpid()}
    while newest := {child for child, parent in parents.items() if parent in newest} - spared:
        found |= newest
    return found


def _end_descendants(spared: set[int]) -> None:
    """They are asked first, so that make can remove a half-written file."""
    asked, deadline = set[int](), time.monotonic() + GRACE_SECONDS
    while left := _descendants(spared):
        is_late = time.monotonic() > deadline
        for pid in left:
            try:
                if is_late or pid not in asked:
                    os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
                os.waitpid(pid, os.WNOHANG)
            except PermissionError:
                spared = spared | {pid}
            except OSError:  # it has gone, or is not yet our own child
                continue
        asked |= left
        time.sleep(0.01)


def _wait_for(command: int) -> int:
    """Orphans are collected meanwhile, as init would, or a script that waits for one to go would wait for ever."""
    while True:
        pid, status = os.waitpid(-1, ONLY_THIS_THREADS)
        if pid == command:
            return os.waitstatus_to_exitcode(status)


def run_to_the_end(command: Sequence[str], variables: Mapping[str, str], folder: str | None = None) -> int:
    """With our own input and output. Gives its exit status, which is negative for a signal."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that a process whose parent has gone is still ours to find
    spared = _descendants(set())
    try:
        child = subprocess.Popen(
            command,
            env=variables,
            cwd=folder,
            close_fds=False,  # make's job server passes down descriptors
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0),
        )
        child.returncode = _wait_for(child.pid)
        return child.returncode
    finally:
        _end_descendants(spared)
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
