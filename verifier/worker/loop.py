"""The loop inside a worker process: a request brings a command or some cases, and each gets a reply."""

import contextlib
import math
import os
import select
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Connection

from verifier.judging.judgement import Judgement
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.sources.request import Assignment
from verifier.system.files import take_tail
from verifier.worker.case import run_case
from verifier.worker.requirements import gpus_needed

STRAGGLER_SECONDS = 0.5  # for output from processes that outlive the command, such as `tee`


def _run_command(argv: list[str], folder: str, env: dict[str, str]) -> int | str:
    """The exit status, or what else became of it. Its output goes where this worker's does."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # the command gets the signal too, and may take a moment to stop
    try:
        # Through a pipe: `> /dev/stderr` would reopen a file, and erase what it holds.
        process = subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except (OSError, ValueError) as error:
        return f"could not start ({error})"
    assert process.stdout
    deadline = math.inf
    while time.monotonic() < deadline:
        if select.select([process.stdout], [], [], 0.05)[0]:
            if not (data := os.read(process.stdout.fileno(), 1 << 20)):
                break
            try:
                while data:
                    data = data[os.write(1, data) :]
            except OSError as error:
                return f"printed more than could be kept ({error.strerror})"
        if deadline == math.inf and process.poll() is not None:
            deadline = time.monotonic() + STRAGGLER_SECONDS
    return process.wait()


def _join_group(case: Case, rank: int, rendezvous: str) -> Judgement | None:
    """The case's judgement, if that fails."""
    from verifier.live import group

    try:
        group.join(rank, case.ranks or 1, rendezvous, bool(gpus_needed(case)), case.timeout)
    except (VerifierError, RuntimeError) as error:
        return Judgement.of_error(f"could not join the process group: {error}")
    return None


def serve(descriptor: int, output: str) -> None:
    captured = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for stream in (1, 2):
        os.dup2(captured, stream)
    connection, settings = Connection(descriptor), Settings()

    def announce(text: str) -> None:
        connection.send(("stage", text))

    while True:
        kind, *arguments = connection.recv()
        if kind == "settings":
            (settings,) = arguments
            continue
        if kind == "command":
            connection.send(("done", _run_command(*arguments)))
            return  # so that a command which stops when asked to is not waited for any longer
        cases, rank, rendezvous = arguments
        for case in cases:
            start = time.monotonic()
            refusal = _join_group(case, rank, rendezvous) if rendezvous else None
            judgement = refusal or run_case(Assignment(case, rank, settings.log_queries, announce), settings)
            with contextlib.suppress(OSError, ValueError):  # a full disk, or user code that closed a stream
                sys.stdout.flush()
                sys.stderr.flush()
            judgement.seconds, printed = time.monotonic() - start, take_tail(output)
            # What a passing case prints is noise, but for a simulated kernel's `printf`, which has no other way out.
            if not judgement.holds or judgement.device == "simulator":
                judgement.output = printed
            connection.send(("done", judgement))
