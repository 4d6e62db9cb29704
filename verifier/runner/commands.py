"""`run` commands: each runs once, and a file that it did not write is never read as its output."""

import os
import shutil
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from verifier.model.case import SCRATCH, Case, Command, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped, shown
from verifier.runner.processes import GRACE_SECONDS, Forkserver, Lost, describe_exit, next_reply
from verifier.runner.staleness import Earlier
from verifier.system.files import signature, tail_of


@dataclass
class Job:
    command: Command
    home: Path
    timeout: float = 0.0  # the longest among its readers, so that the order of cases does not matter
    paths: set[str] = field(default_factory=set)
    logs: set[str] = field(default_factory=set)  # those of the paths that are read as logs
    stale: dict[str, str] = field(default_factory=dict)  # why a path is not this command's own
    lock: threading.Lock = field(default_factory=threading.Lock)
    seconds: float | None = None  # None until it has run
    failure: str | None = None
    written: dict[str, object] = field(default_factory=dict)  # the signature of each path that it wrote

    def placed(self, text: str) -> str:
        return text.replace(SCRATCH, str(self.home / "tmp"))

    def refusal(self, what: str) -> VerifierError:
        output = tail_of(self.home / "output") if (self.home / "output").exists() else ""
        ending = f" Its output ends:\n{output}" if output else " It printed nothing."
        return VerifierError(f"the command `{clipped(str(self.command).replace(SCRATCH, '$TMP'))}` {what}.{ending}")


class Commands:
    def __init__(self, cases: list[Case], server: Forkserver) -> None:
        self.server = server
        self.jobs: dict[Command, Job] = {}
        for case in cases:
            for source in case.sources():
                if source.command:
                    if source.command not in self.jobs:
                        self.jobs[source.command] = Job(source.command, server.new_path("command"))
                    job = self.jobs[source.command]
                    job.timeout = max(job.timeout, case.timeout)
                    if source.path:
                        job.paths.add(job.placed(source.path))
                        job.logs |= {job.placed(source.path)} if source.kind == "log" else set()
        self.writers = Counter(path for job in self.jobs.values() for path in job.paths)

    def location(self, source: SourceSpec) -> str | None:
        """Where the source's file is read. A path that several commands write is read from this command's copy."""
        if source.command is None:
            return source.path
        job = self.jobs[source.command]
        return str(job.home / "output") if source.path is None else self._kept_at(job, job.placed(source.path))

    def _kept_at(self, job: Job, path: str) -> str:
        return path if self.writers[path] == 1 else str(job.home / "copies" / path.lstrip(os.sep))

    def _run(self, job: Job) -> None:
        (job.home / "tmp").mkdir(parents=True)
        earlier = {path: Earlier(path) for path in job.paths}
        env = dict(os.environ) | {name: job.placed(value) for name, value in job.command.env}
        worker = self.server.fork(output=job.home / "output")
        start = time.monotonic()
        worker.send("command", [job.placed(word) for word in job.command.argv], job.command.folder, env)
        try:
            _, status = next_reply([worker], start + job.timeout)
            job.failure = (
                f"could not start ({status})" if isinstance(status, str) else describe_exit(status) if status else None
            )
        except Lost as lost:
            job.failure = (
                f"timed out after {job.timeout:g} s. Raise `timeout` if it needs longer"
                if lost.timed_out
                else "was killed"
            )
        job.seconds = time.monotonic() - start
        worker.stop(GRACE_SECONDS if job.failure else 0)
        for path in job.paths:
            if objection := earlier[path].objection(path in job.logs):
                job.stale[path] = objection
                continue
            if (kept := self._kept_at(job, path)) != path:
                os.makedirs(os.path.dirname(kept), exist_ok=True)
                (shutil.copytree if os.path.isdir(path) else shutil.copyfile)(path, kept)
            job.written[path] = signature(kept)

    def _ready(self, source: SourceSpec) -> SourceSpec:
        if source.command is None:
            return source
        job = self.jobs[source.command]
        with job.lock:
            if job.seconds is None:
                try:
                    self._run(job)
                except OSError as error:
                    job.seconds, job.failure = 0.0, f"could not be run, or its output kept ({error})"
        if job.failure:
            raise job.refusal(job.failure)
        location = str(self.location(source))
        if source.path:
            path = job.placed(source.path)
            if path in job.stale:
                raise job.refusal(job.stale[path].format(shown(source.path).replace(SCRATCH, "$TMP")))
            if signature(location) != job.written[path]:
                raise job.refusal(
                    f"wrote {shown(path)}, but something has changed it since. Give each command its own file"
                )
        return replace(source, options=source.options | {source.kind: location})

    def prepare(self, case: Case) -> tuple[Case, float]:
        """Run the case's commands if they have not run. Returns it with its paths filled in, and their seconds."""
        commands = {source.command for source in case.sources() if source.command}
        if not commands:
            return case, 0.0
        inputs, sides = ({name: self._ready(s) for name, s in group.items()} for group in (case.inputs, case.sides))
        return replace(case, inputs=inputs, sides=sides), sum(self.jobs[command].seconds or 0 for command in commands)

    def in_users_terms(self, case: Case, text: str) -> str:
        """Replace scratch paths, which are gone by the time that a message is read."""
        for command in {source.command for source in case.sources() if source.command}:
            for home in dict.fromkeys((str(self.jobs[command].home), shown(self.jobs[command].home))):
                text = text.replace(f"{home}/output", "the command's output").replace(f"{home}/tmp", "$TMP")
                text = text.replace(f"{home}/copies{os.getcwd()}/", "").replace(f"{home}/copies", "")
        return text
