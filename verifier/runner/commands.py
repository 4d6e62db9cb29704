"""`run` commands: each runs once, and a file that it did not write is never read as its output."""

import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from verifier.model.case import Case
from verifier.model.command import SCRATCH, Command
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, unchecked
from verifier.model.sources import Source
from verifier.model.wording import clipped, listing, shown
from verifier.runner.processes import GRACE_SECONDS, Forkserver, Lost, describe_exit, next_reply
from verifier.runner.staleness import Changes, Earlier, could_overwrite, files_of
from verifier.system.files import signature, tail_of


@dataclass
class Output:
    """A file, folder or glob that a command is to write."""

    path: Path
    location: Path  # where it is read: the path itself, or its stand-in in the scratch folder
    objection: str | None = None  # why it is not this command's own
    left_out: list[Path] = field(default_factory=list)  # its files from before, which are not read
    signatures: list[object] = field(default_factory=list)  # of its files, as the command left them

    def signatures_now(self) -> list[object]:
        return [signature(file) for file in files_of(self.location)]


@dataclass
class Job:
    command: Command
    home: Path
    timeout: float = 0.0  # the longest among its readers, so that the order of cases does not matter
    outputs: dict[str, Output] = field(default_factory=dict)  # by the path that the spec gives
    danger: str | None = None  # why it must not start
    goldens: set[Path] = field(default_factory=set)  # what its output is compared with, which it must leave alone
    overwritten: dict[Path, Path] = field(default_factory=dict)  # those that it changed, each with one such file
    keeps_copies: bool = False  # even of paths that no other command is known to write
    lock: threading.Lock = field(default_factory=threading.Lock)
    seconds: float | None = None  # None until it has run
    failure: str | None = None

    def placed(self, text: str) -> str:
        return text.replace(SCRATCH, str(self.home / "tmp"))

    def stand_in(self, path: Path) -> Path:
        return self.home / "copies" / path.relative_to(path.anchor)

    def shown(self, path: Path) -> str:
        tmp = self.home / "tmp"
        return str("$TMP" / path.relative_to(tmp)) if path.is_relative_to(tmp) else shown(path)

    @property
    def name(self) -> str:
        return f"the command `{clipped(str(self.command))}`"

    def refusal(self, what: str) -> VerifierError:
        output = tail_of(self.home / "output") if (self.home / "output").exists() else ""
        ending = f" Its output ends:\n{output}" if output else " It printed nothing."
        return VerifierError(f"{self.name} {what}.{ending}")


def _stored_paths(case: Case) -> Iterator[tuple[str, Path]]:
    """The files that the sides read and no command of theirs writes, each with its side."""
    for side, source in case.sides.items():
        for stored in source.runs or [source]:
            if stored.path and not stored.command:
                yield side, Path(stored.path)


def _danger(case: Case, job: Job, path: Path) -> str | None:
    """A command that wrote over the golden would destroy it, and then agree with itself."""
    for side, stored in _stored_paths(case):
        if could_overwrite(path, stored):
            return (
                f"was not started: it writes {job.shown(path)}, and `{side}` reads {shown(stored)}. "
                f"Give each side its own file. If the command makes both, give `{side}` the same `run`"
            )
    return None


def _signatures(path: Path) -> dict[Path, object]:
    return {file: signature(file) for file in files_of(path)}


class Commands:
    def __init__(self, cases: list[Case], server: Forkserver) -> None:
        self.server = server
        self.jobs: dict[Command, Job] = {}
        self.writers: Counter[Path] = Counter()
        self._enrolling = threading.Lock()
        for case in cases:
            self._enrol(case, is_planned=not case.search)

    def _enrol(self, case: Case, is_planned: bool) -> None:
        """A fuzzed case's examples are not planned, so any later one may write the same path."""
        inputs = [run for source in case.inputs.values() for run in source.runs or [source]]
        for source in case.sources():
            if source.command is None:
                continue
            job = self.jobs.get(source.command)
            if job is None or (source.path and source.path not in job.outputs and job.seconds is not None):
                # The second is a new path for a command that has run. Nobody watched it, so that runs again.
                known = [] if job is None else list(job.outputs)
                job = self.jobs[source.command] = Job(source.command, self.server.new_path("command"))
                job.keeps_copies = not is_planned
                for name in known:
                    self._expect(job, name)
            job.timeout = max(job.timeout, case.timeout)
            output = self._expect(job, source.path) if source.path else None
            if job.seconds is None and not any(source is other for other in inputs):
                job.goldens.update(path for side, path in _stored_paths(case) if side != "actual")
                if output:
                    job.danger = job.danger or _danger(case, job, output.path)

    def _expect(self, job: Job, name: str) -> Output:
        if name not in job.outputs:
            path = Path(job.placed(name))
            job.outputs[name] = Output(path, path)
            self.writers[path] += 1
        return job.outputs[name]

    def _is_copied(self, job: Job, output: Output) -> bool:
        """A path that several commands write is read from this command's copy."""
        return self.writers[output.path] > 1 or (job.keeps_copies and not output.path.is_relative_to(job.home))

    def location(self, source: Source) -> str | None:
        """Where the source's file will be read."""
        if source.command is None:
            return source.path
        job = self.jobs[source.command]
        if source.path is None:
            return str(job.home / "output")
        output = job.outputs[source.path]
        return str(job.stand_in(output.path) if self._is_copied(job, output) else output.location)

    def _execute(self, job: Job) -> str | None:
        """What went wrong, if anything."""
        env = dict(os.environ) | {name: job.placed(value) for name, value in job.command.env}
        worker = self.server.fork(output=job.home / "output")
        start = time.monotonic()
        worker.send("command", [job.placed(word) for word in job.command.argv], job.command.folder, env)
        try:
            _, status = next_reply([worker], start + job.timeout)
        except Lost as lost:
            job.seconds = time.monotonic() - start
            worker.stop(GRACE_SECONDS)
            if lost.timed_out:
                return f"timed out after {job.timeout:g} s. Raise `timeout` if it needs longer"
            return describe_exit(worker.exit_code)
        job.seconds = time.monotonic() - start
        worker.stop()
        if isinstance(status, str):
            return status
        return describe_exit(status) if status else None

    def _keep(self, job: Job, output: Output, changes: Changes) -> None:
        """Make what the command wrote, and nothing else, the thing that is read."""
        if changes.appended:
            names = listing(map(job.shown, changes.appended), 3)
            output.objection = f"appended to {names}, which still holds an earlier run's values. Remove it first"
            return
        if not changes.written:
            from_before = ", and the one there is from before" if changes.untouched else ""
            output.objection = f"did not write {job.shown(output.path)}{from_before}"
            return
        # TensorBoard starts a new event file for each run, so its old ones are no loss.
        output.left_out = [old for old in changes.untouched if "tfevents" not in old.name and old.name[0] != "."]
        is_copied = self._is_copied(job, output)
        if is_copied or changes.untouched:
            output.location = job.stand_in(output.path)
            for file in changes.written:
                stand_in = job.stand_in(file)
                stand_in.parent.mkdir(parents=True, exist_ok=True)
                if is_copied:
                    stand_in.unlink(missing_ok=True)  # a link, where another of its paths holds this file too
                    shutil.copyfile(file, stand_in)
                elif not stand_in.exists():
                    stand_in.symlink_to(file)

    def _run(self, job: Job) -> None:
        (job.home / "tmp").mkdir(parents=True)
        outputs = list(job.outputs.values())
        goldens = {golden: _signatures(golden) for golden in list(job.goldens)}
        with Earlier([output.path for output in outputs]) as earlier:
            job.failure = self._execute(job)
            job.overwritten = {
                golden: file
                for golden, files in goldens.items()
                for file, old in files.items()
                if signature(file) != old
            }
            if job.failure:
                return
            for output in outputs:
                self._keep(job, output, earlier.changes(output.path))
        for output in outputs:
            output.signatures = output.signatures_now()

    def _ready(self, source: Source) -> Source:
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
                    job.failure += self.server.lack_of_room()
        if job.failure:
            raise job.refusal(job.failure)
        location = job.home / "output"
        if source.path:
            output = job.outputs[source.path]
            if output.objection:
                raise job.refusal(output.objection)
            if output.signatures_now() != output.signatures:
                changed = f"wrote {job.shown(output.path)}, but something has changed it since"
                raise job.refusal(f"{changed}. Give each command its own file")
            location = output.location
        return source.at(str(location))

    def _jobs_of(self, case: Case) -> list[Job]:
        commands = dict.fromkeys(source.command for source in case.sources() if source.command)
        return [self.jobs[command] for command in commands if command in self.jobs]

    def prepare(self, case: Case) -> tuple[Case, float]:
        """Run the case's commands if they have not run. Returns it with its paths filled in, and their seconds."""
        if not any(source.command for source in case.sources()):
            return case, 0.0
        with self._enrolling:
            self._enrol(case, is_planned=False)
        jobs = self._jobs_of(case)
        for job in jobs:
            if job.danger:
                raise VerifierError(f"{job.name} {job.danger}.")
        ready = case.with_sources(self._ready)
        for job in (job for job in jobs if job.overwritten):
            for side, golden in _stored_paths(case):
                if golden in job.overwritten:
                    raise VerifierError(
                        f"{job.name} changed {shown(job.overwritten[golden])}, which `{side}` reads.",
                        hint=f"Restore that file. If the command is meant to make it, give `{side}` the same `run`.",
                    )
        return ready, sum(job.seconds or 0 for job in jobs)

    def findings_for(self, case: Case) -> list[Finding]:
        """After `prepare`: the files in its folders and globs that were not read."""
        texts = []
        for source in case.sources():
            job = self.jobs.get(source.command) if source.command else None
            if job and source.path and (old := job.outputs[source.path].left_out):
                texts.append(
                    f"{job.name} did not write {listing(map(job.shown, old), 5)}, so only the rest was read. "
                    "Remove old files first, or name only those that it writes."
                )
        return list(map(unchecked, dict.fromkeys(texts)))

    def in_users_terms(self, case: Case, text: str) -> str:
        """Replace scratch paths, which are gone by the time that a message is read."""
        for job in self._jobs_of(case):
            for home in dict.fromkeys((str(job.home), shown(job.home))):
                text = text.replace(f"{home}/output", "the command's output").replace(f"{home}/tmp", "$TMP")
                text = text.replace(f"{home}/copies{os.getcwd()}/", "").replace(f"{home}/copies", "")
        return text
