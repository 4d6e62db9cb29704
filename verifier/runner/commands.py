"""`run` commands: each runs once, and a file that it did not write is never read as its output."""

import contextlib
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from verifier.model.case import Case
from verifier.model.command import SCRATCH, Command, OnSimulator
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, unchecked
from verifier.model.sources import Source
from verifier.model.wording import clipped, listing, shown
from verifier.runner.processes import GRACE_SECONDS, Forkserver, Lost, describe_exit, next_reply
from verifier.runner.references import Protected, Reader, references_of
from verifier.runner.staleness import Changes, Earlier, could_overwrite, files_of
from verifier.runner.turns import turn_to_write
from verifier.system import bytecode
from verifier.system.files import signature, tail_of


@dataclass
class CommandOutput:
    """A file, folder or glob that a command is to write."""

    path: Path
    location: Path  # where it is read: the path itself, or its stand-in in the scratch folder
    objection: str | None = None  # why it is not this command's own
    left_out: list[Path] = field(default_factory=list)  # its files from before, which are not read
    signatures: list[object] = field(default_factory=list)  # of its files, as the command left them

    def signatures_now(self) -> list[object]:
        return [signature(file) for file in files_of(self.location)]

    @property
    def has_changed(self) -> bool:
        return not self.objection and self.signatures_now() != self.signatures


@dataclass
class Job:
    command: Command
    home: Path
    timeout: float = 0.0  # the longest among its readers, so that the order of cases does not matter
    outputs: dict[str, CommandOutput] = field(default_factory=dict)  # by the path that the spec gives
    danger: str | None = None  # why it must not start
    keeps_copies: bool = False  # even of paths that no other command is known to write
    lock: threading.Lock = field(default_factory=threading.Lock)
    seconds: float | None = None  # None until it has run
    ran: tuple[int, int] = (0, 0)  # as in `Command`
    failure: str | None = None
    findings: list[Finding] = field(default_factory=list)  # the simulator's
    has_launched: bool = False  # a kernel, in the simulator

    def placed(self, text: str) -> str:
        return text.replace(SCRATCH, str(self.home / "tmp"))

    def stand_in(self, path: Path) -> Path:
        return self.home / "copies" / path.relative_to(path.anchor)

    def shown(self, path: Path) -> str:
        tmp = self.home / "tmp"
        return str("$TMP" / path.relative_to(tmp)) if path.is_relative_to(tmp) else shown(path)

    @property
    def name(self) -> str:
        run = f" (run {self.command.run + 1})" if self.command.run else ""
        again = ", when it was run again," if self.command.repetition else ""
        return f"the command `{clipped(str(self.command))}`{run}{again}"

    def refusal(self, what: str) -> VerifierError:
        output = tail_of(self.home / "output") if (self.home / "output").exists() else ""
        ending = f" Its output ends:\n{output}" if output else " It printed nothing."
        return VerifierError(f"{self.name} {what}.{ending}")


class ReadyCase(NamedTuple):
    case: Case  # with the paths at which its commands' outputs are read
    as_written: Case  # with the paths that the commands were given
    seconds: float


def on_its_device(case: Case) -> Case:
    """With `device: simulator`, a case's commands run as under `verifier simulate`."""

    def simulated(source: Source) -> Source:
        if source.command is None:
            return source
        return replace(source, command=replace(source.command, simulated=OnSimulator(case.gpu, case.autotune)))

    is_concerned = case.device == "simulator" and any(source.command for source in case.sources())
    return case.with_sources(simulated) if is_concerned else case


def _danger(job: Job, path: Path, reader: Reader) -> str:
    """A command that wrote over a golden would destroy it, and then agree with itself."""
    return (
        f"was not started: it writes {job.shown(path)}, and `{reader.role}` of {reader.case} ({reader.spec}) reads "
        f"{shown(reader.path)}. Give each its own file. If the command makes both, give `{reader.role}` the same `run`"
    )


def _stored_sides(case: Case) -> Iterator[Reader]:
    """The files of a case's own that the command of one of its sides must not write."""
    yield from references_of(case)
    actual = case.sides["actual"]
    for source in actual.runs or [actual]:
        if source.path and not source.command:
            yield Reader(source.path, "actual", case.spec, case.name)


def _code_folders(command: Command, env: dict[str, str]) -> Iterator[str]:
    """Where the Python modules that it imports are likely to be."""
    words = (word.strip("'\"") for text in (*command.argv, *dict(command.env).values()) for word in text.split())
    scripts = (os.path.dirname(word) for word in words if word.endswith(".py"))
    for folder in ("", *scripts, *env.get("PYTHONPATH", "").split(os.pathsep)):
        yield os.path.normpath(os.path.join(command.folder, folder))


class Commands:
    def __init__(self, cases: list[Case], server: Forkserver, protected: Protected) -> None:
        self.server, self.protected = server, protected
        self.jobs: dict[Command, Job] = {}
        self.writers: Counter[Path] = Counter()
        self._latest: Job | None = None  # the last to have started
        self._swept: set[str] = set()  # the folders that hold no outdated bytecode
        self._enrolling = threading.Lock()
        for case in cases:
            self._enrol(case, is_planned=not case.search)

    def _enrol(self, case: Case, is_planned: bool) -> None:
        """A fuzzed case's examples are not planned, so any later one may write the same path."""
        inputs = [run for source in case.inputs.values() for run in source.every_reading()]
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
            if source.command.repetition:  # it writes all that the first run did, once more
                self.jobs[replace(source.command, repetition=0)].keeps_copies = True
            output = self._expect(job, source.path) if source.path else None
            if output and job.seconds is None and not output.path.is_relative_to(job.home):
                own = () if any(source is other for other in inputs) else _stored_sides(case)
                for reader in (reader for reader in own if could_overwrite(output.path, Path(reader.path))):
                    job.danger = _danger(job, output.path, reader)

    def _expect(self, job: Job, name: str) -> CommandOutput:
        if name not in job.outputs:
            path = Path(job.placed(name))
            job.outputs[name] = CommandOutput(path, path)
            self.writers[path] += 1
        return job.outputs[name]

    def _is_copied(self, job: Job, output: CommandOutput) -> bool:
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
        argv = [job.placed(word) for word in job.command.argv]
        if not job.command.simulated:
            return self._start_and_wait(job, argv)
        from verifier.simulate import spec_command

        report = job.home / "simulated.json"
        ending = self._start_and_wait(job, spec_command.wrapped(argv, *job.command.simulated, report))
        run = spec_command.read(report)
        job.findings, job.has_launched = run.reported.findings, run.activity.has_launched
        return spec_command.failure_of(run, ending)

    def _start_and_wait(self, job: Job, argv: list[str]) -> str | None:
        env = dict(os.environ) | {name: job.placed(value) for name, value in job.command.env}
        folders = [folder for folder in dict.fromkeys(_code_folders(job.command, env)) if folder not in self._swept]
        bytecode.drop_outdated_below(folders)
        self._swept.update(folders)
        worker = self.server.fork(output=job.home / "output")
        start = time.monotonic()
        worker.send("command", argv, job.command.folder, env)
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

    def _keep(self, job: Job, output: CommandOutput, changes: Changes) -> None:
        """Make what the command wrote, and nothing else, the thing that is read."""
        if changes.appended:
            names = listing(map(job.shown, changes.appended), 3)
            output.objection = f"appended to {names}, which still holds an earlier run's values. Remove it first"
            return
        if not changes.written:
            from_before = ", and the one there is from before (touching it is not writing)" if changes.untouched else ""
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
        self._latest = job
        if job.seconds is not None:
            shutil.rmtree(job.home)
            job.outputs = {name: CommandOutput(output.path, output.path) for name, output in job.outputs.items()}
        (job.home / "tmp").mkdir(parents=True)
        outputs = list(job.outputs.values())
        with Earlier([output.path for output in outputs]) as earlier:
            start = time.time_ns()
            job.failure, job.ran = self._execute(job), (start, time.time_ns())
            if job.failure:
                return
            for output in outputs:
                self._keep(job, output, earlier.changes(output.path, str(job.command)))
        for output in outputs:
            output.signatures = output.signatures_now()

    def _was_overwritten_by_another_run(self, job: Job) -> bool:
        """Between two of this run's turns, and none of its own commands can have done it."""
        shared = (output for output in job.outputs.values() if not output.location.is_relative_to(job.home / "tmp"))
        return job is self._latest and not job.failure and any(output.has_changed for output in shared)

    def _ensure_run(self, job: Job) -> None:
        with job.lock:
            if job.seconds is None or self._was_overwritten_by_another_run(job):
                try:
                    self._run(job)
                except OSError as error:
                    job.seconds, job.failure = 0.0, f"could not be run, or its output kept ({error})"
                if job.failure:
                    job.failure += self.server.lack_of_room()
        if job.failure:
            raise job.refusal(job.failure)

    def _refuse_danger(self, job: Job) -> None:
        if job.seconds is None and not job.danger:
            for path in (output.path for output in job.outputs.values() if not output.path.is_relative_to(job.home)):
                if reader := self.protected.threatened_by(path):
                    job.danger = _danger(job, path, reader)
        if job.danger:
            raise VerifierError(f"{job.name} {job.danger}.")

    def _refuse_others_outputs(self, case: Case) -> None:
        for source in case.sources():
            if source.command and source.path:
                job = self.jobs[source.command]
                if (output := job.outputs[source.path]).objection:
                    raise job.refusal(output.objection)
                if output.has_changed:
                    changed = f"wrote {job.shown(output.path)}, but something has changed it since"
                    raise job.refusal(f"{changed}. Give each command its own file")

    def _where_read(self, source: Source) -> Source:
        if source.command is None:
            return source
        job = self.jobs[source.command]
        location = job.outputs[source.path].location if source.path else job.home / "output"
        return replace(source.at(str(location)), command=replace(source.command, ran=job.ran))

    def _where_written(self, source: Source) -> Source:
        return source.at(self.jobs[source.command].placed(source.path)) if source.command and source.path else source

    def _jobs_of(self, case: Case) -> list[Job]:
        commands = dict.fromkeys(source.command for source in case.sources() if source.command)
        return [self.jobs[command] for command in commands if command in self.jobs]

    @contextlib.contextmanager
    def prepared(self, case: Case) -> Iterator[ReadyCase]:
        """Run the case's commands if they have not run. Their outputs must stay theirs until the block ends."""
        if not any(source.command for source in case.sources()):
            yield ReadyCase(case, case, 0.0)
            return
        with self._enrolling:
            self._enrol(case, is_planned=False)
        jobs = self._jobs_of(case)
        for job in jobs:
            self._refuse_danger(job)
        paths = [one.path for job in jobs for one in job.outputs.values() if not one.path.is_relative_to(job.home)]
        with turn_to_write(self, paths, case.timeout, lambda: self.server.closed):
            for job in jobs:
                self._ensure_run(job)
            self._refuse_others_outputs(case)
            seconds = sum(job.seconds or 0 for job in jobs)
            yield ReadyCase(case.with_sources(self._where_read), case.with_sources(self._where_written), seconds)
            self._refuse_others_outputs(case)

    def findings_for(self, case: Case) -> list[Finding]:
        """Once it is prepared: what the simulator found, and the files in its folders and globs that were not read."""
        texts = []
        for source in case.sources():
            job = self.jobs.get(source.command) if source.command else None
            if job and source.path and (old := job.outputs[source.path].left_out):
                texts.append(
                    f"{job.name} did not write {listing(map(job.shown, old), 5)}, so only the rest was read. "
                    "Remove old files first, name only those that it writes in `file`, or add `accept: [unchecked]`."
                )
        found = {(one.kind, one.text): replace(one) for job in self._jobs_of(case) for one in job.findings}
        return [*found.values(), *map(unchecked, dict.fromkeys(texts))]

    def have_launched(self, sources: Iterable[Source]) -> bool:
        """Whether a command of theirs launched a kernel in the simulator."""
        readings = (reading for source in sources for reading in source.every_reading())
        return any(self.jobs[reading.command].has_launched for reading in readings if reading.command)

    def in_users_terms(self, case: Case, text: str) -> str:
        """Replace scratch paths, which are gone by the time that a message is read."""
        for job in self._jobs_of(case):
            for home in dict.fromkeys((str(job.home), shown(job.home))):
                text = text.replace(f"{home}/output", "the command's output").replace(f"{home}/tmp", "$TMP")
                text = text.replace(f"{home}/copies{os.getcwd()}/", "").replace(f"{home}/copies", "")
        return text
