"""The parent's handles on the forkserver and on its workers."""

import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from verifier.model.errors import UsageError, VerifierError
from verifier.runner.forkserver import WorkerRequest
from verifier.system.files import tail_of

GRACE_SECONDS = 2.0
LONGEST_WAIT = 3600.0
NEARLY_FULL = 1 << 16  # bytes
MAKE_ROOM = "Make room there, or set TMPDIR to another folder."
BOOTSTRAP = (
    "import gc, json, sys; gc.disable(); sys.path[:] = json.loads(sys.argv[1]); "
    "from verifier.runner.forkserver import main; main(int(sys.argv[2]))"
)


def wait(ends: list[Connection | socket.socket], seconds: float) -> list[Connection | socket.socket]:
    """Those that can be read, or have closed. multiprocessing's own takes several times as long, twice a case."""
    poll = select.poll()
    for end in ends:
        poll.register(end, select.POLLIN)
    ready = {descriptor for descriptor, _ in poll.poll(1000 * seconds)}
    return [end for end in ends if end.fileno() in ready]


class Lost(Exception):
    """The worker died, or ran out of time."""

    def __init__(self, worker: "Worker", timed_out: bool) -> None:
        self.worker, self.timed_out = worker, timed_out


class Worker:
    def __init__(
        self, connection: Connection, report: socket.socket, output: Path, server: subprocess.Popen[bytes]
    ) -> None:
        self.connection, self.report, self.output, self._server = connection, report, output, server
        self.stage = ""
        self.exit_code: int | None = None
        self.pid = self._read_report()

    def _read_report(self) -> int | None:
        line = b""
        with contextlib.suppress(OSError):
            while not line.endswith(b"\n") and (byte := self.report.recv(1)):
                line += byte
        return int(line) if line else None

    @property
    def is_gone(self) -> bool:
        """For an idle worker: it has died, or its fork server has."""
        return self.connection.closed or bool(wait([self.report], 0))

    def send(self, *message: Any) -> None:
        with contextlib.suppress(OSError):  # a dead worker shows when its reply is awaited
            self.connection.send(message)

    def signal(self, number: int) -> None:
        if self.pid and self.exit_code is None:
            # Right after the fork, the worker has no group of its own yet.
            for send in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    return send(self.pid, number)

    def stop(self, grace: float = 0.0) -> None:
        """Returns once the worker, and all that it started, is gone."""
        if self.connection.closed:
            return
        if grace:
            self.signal(signal.SIGTERM)
        if not wait([self.report], grace):
            self.signal(signal.SIGKILL)
        if wait([self.report], 30):  # a process stuck in a driver may not die
            self.exit_code = self._read_report()
        self.signal(signal.SIGKILL)  # with no exit code, the fork server is gone and cannot have ended it
        if self.pid and self.exit_code is None:
            # A dying server closes its sockets one by one. Until it has, its idle workers would seem fit for a case.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(GRACE_SECONDS)
        self.connection.close()
        self.report.close()


def next_reply(workers: list[Worker], deadline: float) -> tuple[Worker, Any]:
    """The first of these workers to finish. Raises `Lost` for the first to die, or at the deadline."""
    while True:
        left = deadline - time.monotonic()
        ready = wait([end for w in workers for end in (w.connection, w.report)], min(max(left, 0), LONGEST_WAIT))
        if not ready and left <= LONGEST_WAIT:
            raise Lost(workers[0], timed_out=True)
        for worker in workers:
            if worker.connection in ready:
                try:
                    kind, payload = worker.connection.recv()
                except (EOFError, OSError):
                    wait([worker.report], 5)  # for its own exit status, before anyone kills it
                    raise Lost(worker, timed_out=False) from None
                if kind == "done":
                    worker.stage = ""
                    return worker, payload
                worker.stage = payload
            elif worker.report in ready:
                raise Lost(worker, timed_out=False)


def describe_exit(code: int | None) -> str:
    if code is None:
        return "was lost (did something kill verifier's fork server?)"
    if code >= 0:
        return f"exited with status {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = {"SIGSEGV": " (a segmentation fault)", "SIGKILL": " (out of memory?)", "SIGABRT": " (an abort)"}
    return f"was killed by {name}{hint.get(name, '')}"


class Forkserver:
    """Start it early: it imports NumPy while the parent reads the specs."""

    def __init__(self) -> None:
        self.preload: list[str] = []
        self.preload_env: dict[str, str] = {}
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._workers: list[Worker] = []
        self._sibling: Forkserver | None = None
        self.closed = False
        try:
            self.scratch = Path(tempfile.mkdtemp(prefix="verifier-"))
            (self.scratch / "forkserver").touch()
        except OSError as error:
            raise UsageError(f"cannot make a temporary folder: {error}.", hint=MAKE_ROOM) from None
        self._start()

    def _start(self) -> None:
        self.control, theirs = socket.socketpair()
        paths = json.dumps([os.path.abspath(path) for path in sys.path])
        with theirs, open(self.scratch / "forkserver", "wb") as log:
            # In its own session, so that Ctrl-C reaches the parent alone, which then stops the rest in order.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", BOOTSTRAP, paths, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def _restart(self) -> None:
        self.control.close()
        self.process.kill()
        self.process.wait()
        self._start()

    def with_simulated_torch(self) -> "Forkserver":
        """A second server, since torch must be given its simulated device while it is imported, and keeps it."""
        with self._lock:
            if not self._sibling and not self.closed:
                self._sibling = Forkserver()
                self._sibling.preload = ["verifier.devices.torch_setup:import_simulated_torch", *self.preload]
                self._sibling.preload_env = self.preload_env
            return self._sibling or self

    def new_path(self, name: str) -> Path:
        return self.scratch / f"{name}-{next(self._numbers)}"

    def lack_of_room(self) -> str:
        """A sentence to put after a failure, where a full temporary disk may be its real cause."""
        with contextlib.suppress(OSError):
            disk = os.statvfs(self.scratch)
            if disk.f_bavail * disk.f_frsize < NEARLY_FULL or (disk.f_files and not disk.f_favail):
                return f". The temporary folder {self.scratch.parent} is full. {MAKE_ROOM.rstrip('.')}"
        return ""

    def _ask_for_worker(self, request: WorkerRequest, output: Path) -> Worker:
        (ours, theirs), (report, their_report) = socket.socketpair(), socket.socketpair()
        with theirs, their_report, contextlib.suppress(OSError):
            if not self.closed:
                socket.send_fds(self.control, [json.dumps(request).encode()], [theirs.fileno(), their_report.fileno()])
        return Worker(Connection(ours.detach()), report, output, self.process)

    def fork(self, env: dict[str, str] | None = None, output: Path | None = None) -> Worker:
        output = output or self.new_path("output")
        try:
            output.touch(0o600)
        except OSError as error:
            raise VerifierError(f"cannot write in {self.scratch.parent}: {error.strerror}.", hint=MAKE_ROOM) from None
        request = WorkerRequest(self.preload, self.preload_env, env or {}, str(output))
        with self._lock:
            worker = self._ask_for_worker(request, output)
            if worker.pid is None and not self.closed:  # something killed the server
                worker.stop()
                self._restart()
                worker = self._ask_for_worker(request, output)
            self._workers = [other for other in self._workers if not other.connection.closed] + [worker]
        if worker.pid is None:
            worker.stop()
            raise VerifierError(f"could not start a worker process. {tail_of(self.scratch / 'forkserver', 3)}")
        return worker

    def stop(self, grace: float = 0.0) -> None:
        """End every worker. Threads that wait on one see it as lost."""
        self.closed = True
        if self._sibling:
            self._sibling.stop(grace)
        living = [worker for worker in self._workers if not worker.connection.closed]
        if grace:
            for worker in living:
                worker.signal(signal.SIGTERM)
            deadline = time.monotonic() + grace
            while time.monotonic() < deadline and not all(worker.connection.closed for worker in living):
                time.sleep(0.02)
        if not self._workers:
            self.process.kill()  # it may still be importing, and has nothing to clean up
        with contextlib.suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(30)

    def __enter__(self) -> "Forkserver":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._sibling:
            self._sibling.__exit__()
        self.control.close()
        for worker in self._workers:
            worker.connection.close()
            worker.report.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
