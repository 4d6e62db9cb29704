"""Running a plan on this machine. The parent supervises: it imports neither torch nor the user's code."""

import contextlib
import itertools
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from verifier.judging.judgement import Judgement, Obstacle
from verifier.judging.status import Demands, conclude
from verifier.model.case import Case
from verifier.model.errors import VerifierError, describe_bug
from verifier.model.findings import Level, with_accepted
from verifier.model.result import CaseResult, Status
from verifier.model.settings import Settings
from verifier.runner import leases, preload
from verifier.runner.commands import Commands, on_its_device
from verifier.runner.processes import GRACE_SECONDS, Forkserver
from verifier.runner.references import Protected, ReferenceWatch, refuse_linked_sides
from verifier.runner.slot import Slot
from verifier.runner.units import units_of
from verifier.sources.paths import log_queries
from verifier.spec.load import secrets_of
from verifier.system import machine
from verifier.system.secrets import Secrets
from verifier.worker import modes, requirements

TICK_SECONDS = 0.5
MOST_SENT_AHEAD = 256  # cases. The worker waits at the end of each batch


def not_run(case: Case, status: str, why: str) -> CaseResult:
    obstacle = Obstacle(f"not run: {why}", is_excused=status == Status.SKIPPED, not_run=True)
    return masked(conclude(Judgement(obstacle=obstacle), Demands()).about(case), secrets_of([case]))


def as_error(case: Case, error: object) -> CaseResult:
    return conclude(Judgement.of_error(error), Demands()).about(case)


def masked(result: CaseResult, secrets: Secrets) -> CaseResult:
    """Its name was masked when its spec was read."""
    if not secrets:
        return result
    shown = secrets.masked_in(result)
    shown.spec, shown.name, shown.check, shown.calibration = result.spec, result.name, result.check, result.calibration
    shown.device, shown.engine, shown.direction = result.device, result.engine, result.direction  # our own words
    shown.params = secrets.masked_values(result.params)
    return shown


class Session:
    def __init__(
        self,
        cases: list[Case],
        settings: Settings,
        server: Forkserver,
        jobs: int | str = 1,
        protected: Protected | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        """Where `cases` are only some of the specs' cases, `protected` and `secrets` are those of all."""
        self.cases, self.server = cases, server
        if jobs == "auto":
            jobs = leases.automatic_jobs(any(map(requirements.gpus_needed, cases)) and bool(machine.gpus()))
        self.jobs = max(1, min(int(jobs), len(cases)))
        placed = list(map(on_its_device, cases))
        self.commands, self.leases = Commands(placed, server, protected or Protected(cases)), leases.Leases()
        self.references, self.secrets = ReferenceWatch(cases, server.scratch), secrets or secrets_of(cases)
        self.settings = replace(settings, log_queries=log_queries(placed, self.commands.location))
        self.mode = modes.of(self.settings)
        self.slots = [Slot(number, server, self.settings) for number in range(self.jobs)]
        self.stopped_sweeps: dict[tuple[str, str], str] = {}
        self.first_failure: str | None = None
        self.finished: queue.SimpleQueue[CaseResult] = queue.SimpleQueue()
        runnable = [
            case for case in cases if self.mode.executes and not requirements.missing_for(case, self.settings.require)
        ]
        server.preload, server.preload_env = preload.modules_for(runnable), preload.environment_for(runnable, self.jobs)

    def _obtain(self, case: Case, planned: Case, slot: Slot) -> Judgement:
        if not self.mode.executes:
            return slot.run(case, (), max(case.timeout, Case.timeout))  # a short `timeout` is meant for the call
        if missing := requirements.missing_for(case, self.settings.require):
            return Judgement(obstacle=Obstacle.lacking(missing))
        gpus = leases.gpus_for(slot.number, requirements.gpus_needed(case))
        # NCCL's ranks can deadlock when another group shares their GPUs.
        turn = self.leases.holding(gpus, alone=case.benchmark or len(gpus) > 1)
        with turn, self.commands.prepared(case) as (ready, as_written, spent):
            if spent >= case.timeout:
                raise VerifierError(f"timed out: its command took {spent:.3g} s, and `timeout` is {case.timeout:g}.")
            if ready is not case:
                self._refuse_changed_references(planned)
                self._refuse_what_commands_showed(case)
            judgement = slot.run(ready, gpus if self.jobs > 1 else (), case.timeout - spent)
            refuse_linked_sides(as_written)  # only now: a case that was sent ahead has a reply to be taken
        judgement.seconds += spent
        if ready is not case:
            judgement.findings += self.commands.findings_for(case)
            if self.commands.have_launched(case.sources()):
                judgement.device = "simulator"
            elif case.device == "simulator":
                judgement.device = judgement.device or "cpu"
            judgement.reword(partial(self.commands.in_users_terms, case))
        if self.settings.mode == "record" and judgement.remark:
            self.references.release(case)
        return judgement

    def _refuse_what_commands_showed(self, case: Case) -> None:
        actual = case.sides["actual"]
        launches_later = actual.is_live or (actual.is_computed and actual.takes_simulator)
        if case.must_launch and not launches_later and not self.commands.have_launched([actual, *case.inputs.values()]):
            raise VerifierError(
                "`device: simulator` is set, and actual launched no kernel.",
                hint="A fallback to the CPU must not pass for the kernel. If none is meant to run, remove `device`.",
            )
        if self.settings.mode == "record":
            for finding in with_accepted(self.commands.findings_for(case), case.accept):
                if finding.level is Level.FAILURE:
                    raise VerifierError(f"nothing was recorded: {finding.kind}: {finding.text}")

    def _refuse_changed_references(self, planned: Case) -> None:
        # `record` changes goldens itself, and says which only when it has. So those are left to the run's end.
        if objection := self.references.objection(planned, "expected" if self.settings.mode == "record" else ""):
            raise objection

    def _judge(self, case: Case, planned: Case, slot: Slot) -> Judgement:
        """`case` is the planned one, or one of its fuzzed examples."""
        try:
            if case is not planned:
                self.references.add(case, planned)
            judgement = self._obtain(on_its_device(self.mode.adapt(case)), planned, slot)
            if self.references.runs_code and not judgement.obstacle:
                self._refuse_changed_references(planned)
            return judgement
        except (VerifierError, OSError) as error:
            if self.server.closed:
                raise  # an interrupt, which a search must not take for one more failure
            return Judgement.of_error(error)

    def _reason_not_to_run(self, case: Case) -> Obstacle | None:
        if case.decided:
            return Obstacle(case.decided.message, is_excused=not case.is_invalid_spec)
        if excuse := self.mode.excuse(case):
            return Obstacle(excuse, is_excused=True)
        if failed := self.stopped_sweeps.get((case.spec, case.check)):
            return Obstacle(f"not run: `stop_on_failure`, after {failed}", is_excused=True, not_run=True)
        if self.first_failure and self.settings.fail_fast:
            return Obstacle(f"not run: --fail-fast, after {self.first_failure}", is_excused=True, not_run=True)
        return None

    def run_case(self, case: Case, slot: Slot | None = None) -> CaseResult:
        return masked(self._result_of(case, slot), self.secrets)

    def _result_of(self, case: Case, slot: Slot | None) -> CaseResult:
        if obstacle := self._reason_not_to_run(case):
            return conclude(Judgement(obstacle=obstacle), Demands()).about(case)
        judge = partial(self._judge, planned=case, slot=slot or self.slots[0])
        if case.search:
            from verifier.runner.fuzzing import Fuzzer

            judgement = Fuzzer(case, self.mode, judge).judge()
        else:
            judgement = judge(case)
        result = conclude(judgement, self.mode.demands(case)).about(case)
        if result.status in (Status.FAILED, Status.ERROR):
            self.first_failure = self.first_failure or case.name
            if case.stop_on_failure:
                self.stopped_sweeps[case.spec, case.check] = case.name
        return result

    def late_objections(self) -> list[str]:
        """For a caller of `run_case`, once all have run: a later case may have changed an earlier one's reference."""
        found = ((case, self.references.objection(case)) for case in self.cases)
        return [self.secrets.masked(f"{case.spec}: {case.name}: {objection}") for case, objection in found if objection]

    def _work(self, slot: Slot, batches: deque[list[Case]]) -> None:
        while not self.server.closed:
            try:
                batch = batches.popleft()
            except IndexError:
                return
            if len(batch) > 1 and all(map(self._can_be_sent_ahead, batch)):
                with contextlib.suppress(VerifierError, OSError):  # the first case will meet that again, and report it
                    slot.send(batch)
            for case in batch:
                try:
                    result = self.run_case(case, slot)
                except Exception as error:  # a bug of ours must not lose the case
                    slot.retire()
                    result = masked(as_error(case, describe_bug(error)), self.secrets)
                if self.server.closed:
                    return  # what an interrupt cut short is no result
                self.finished.put(result)

    def _can_be_sent_ahead(self, case: Case) -> bool:
        """Whether the case is sure to run as it is, in a worker that other checks share."""
        if self.settings.mode != "run" or self.settings.fail_fast or case.decided or case.stop_on_failure:
            return False
        if case.search or case.ranks or case.requires or case.device:
            return False
        return not any(source.is_live or source.command for source in case.sources())

    def _batches_for_one_job(self) -> Iterator[list[Case]]:
        """A small case costs the parent as much as the worker. Given several at once, neither waits for the other."""
        for are_plain, group in itertools.groupby(self.cases, self._can_be_sent_ahead):
            while batch := list(itertools.islice(group, MOST_SENT_AHEAD if are_plain else 1)):
                yield batch

    def _batches(self) -> Iterator[list[Case]]:
        for unit in units_of(self.cases):
            yield from [unit.cases] if unit.ordered else ([case] for case in unit.cases)

    def run(self, deliver: Callable[[CaseResult | None], None]) -> None:
        """Deliver each result as it comes, and None now and then while waiting.

        On KeyboardInterrupt, everything is stopped and what had finished is delivered before it is raised again.
        """
        in_order = self._batches_for_one_job() if self.jobs == 1 else self._batches()
        batches = deque(sorted(in_order, key=lambda batch: batch[0].position))
        threads = [threading.Thread(target=self._work, args=(slot, batches), daemon=True) for slot in self.slots]
        try:
            for thread in threads:
                thread.start()
            for _ in self.cases:
                while (result := self._next()) is None:
                    deliver(None)
                deliver(result)
        except BaseException:
            self.server.stop(GRACE_SECONDS)
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(10)
            while not self.finished.empty():
                deliver(self.finished.get())
            raise

    def _next(self) -> CaseResult | None:
        try:
            return self.finished.get(timeout=TICK_SECONDS)
        except queue.Empty:
            return None
