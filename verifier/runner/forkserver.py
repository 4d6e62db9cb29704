"""The process that workers are forked from. It imports the heavy modules once, and never touches CUDA.

multiprocessing's own forkserver imports the caller's `__main__` again, which breaks scripts and notebooks.
Each request is a line of JSON with two sockets: the worker's connection, and one for its pid and exit status.
"""

import contextlib
import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

PR_SET_CHILD_SUBREAPER = 36


class WorkerRequest(NamedTuple):
    preload: list[str]  # modules for the server to import first
    preload_env: dict[str, str]  # set before those imports
    env: dict[str, str]  # the worker's own
    output: str  # the file for all that the worker prints


def _adopt_orphans() -> None:
    """On Linux, make descendants that lose their parent our children, even if they left our process group."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _children() -> set[int]:
    found = set()
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(status.parent.name))
    return found


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _kill_strays(workers: set[int]) -> None:
    """A living worker holds on to its own orphans, so any other child of ours was left by a dead one."""
    spared = set(workers)
    while strays := _children() - spared:
        for pid in strays:
            try:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            except OSError:
                spared.add(pid)


def _become_worker(request: WorkerRequest, connection: int, inherited: list[Any]) -> None:
    status = 1
    try:
        os.setsid()
        _adopt_orphans()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for other in inherited:
            other.close()
        gc.enable()  # off while the server imported, which only makes objects that stay
        os.set_inheritable(connection, False)
        os.environ.update(request.env)
        import_module("verifier.worker.loop").serve(connection, request.output)
        status = 0
    finally:
        os._exit(status)


def _reap(workers: dict[int, socket.socket]) -> None:
    for pid in list(workers):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            _kill_group(pid)
            with workers.pop(pid) as report, contextlib.suppress(OSError):
                _kill_strays(set(workers))
                report.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def _preload(request: WorkerRequest) -> None:
    os.environ.update(request.preload_env)
    for target in request.preload:
        name, _, function = target.partition(":")  # a function in it may finish the work
        if name not in sys.modules:
            with contextlib.suppress(Exception):  # the case that needs it will say why it cannot be imported
                module = import_module(name)
                if function:
                    getattr(module, function)()
    gc.freeze()


def main(control_descriptor: int) -> None:
    control, (woken, wake) = socket.socket(fileno=control_descriptor), socket.socketpair()
    workers: dict[int, socket.socket] = {}
    _adopt_orphans()
    import_module("verifier.worker.loop")
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # not inherited as ignored by commands
    try:
        while True:
            ready = select.select([control, woken], [], [])[0]
            if woken in ready:
                woken.recv(4096)
                _reap(workers)
            if control in ready:
                message, descriptors, _, _ = socket.recv_fds(control, 1 << 16, 2)
                if not message:
                    return  # the parent has finished, or died
                request, report = WorkerRequest(*json.loads(message)), socket.socket(fileno=descriptors[1])
                _preload(request)
                if not (pid := os.fork()):
                    _become_worker(request, descriptors[0], [control, woken, wake, report, *workers.values()])
                os.close(descriptors[0])
                workers[pid] = report
                report.sendall(b"%d\n" % pid)
    finally:
        for pid in workers:
            _kill_group(pid)
        _kill_strays(set())
        os._exit(0)
