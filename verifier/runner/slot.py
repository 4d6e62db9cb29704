"""One of a run's parallel places: it keeps a worker for as long as that worker can be trusted."""

import contextlib
import time
from dataclasses import replace

from verifier.devices.placement import place
from verifier.judging.combine import across_ranks
from verifier.judging.judgement import Judgement
from verifier.model.case import Case
from verifier.model.findings import Kind
from verifier.model.settings import Settings
from verifier.runner.processes import Forkserver, Lost, Worker, describe_exit, next_reply
from verifier.worker import modes

DEATH_NOTICE_SECONDS = 0.3


def _lost(lost: Lost, case: Case) -> Judgement:
    worker = lost.worker
    worker.stop()
    during = f" while {worker.stage}" if worker.stage else ""
    if lost.timed_out:
        message = f"timed out after {case.timeout:g} s{during}. Look for a hang, or raise `timeout`."
    else:
        message = f"the process {describe_exit(worker.exit_code)}{during}."
    device = place(case).device if case.is_live else ""
    return replace(Judgement.of_error(message, worker.take_output()), device=device)


def _worth_keeping(judgement: Judgement, output: str) -> str:
    """What a passing case prints is noise, but for a simulated kernel's `printf`, which has no other way out."""
    return output if not judgement.holds or judgement.device == "simulator" else ""


class Slot:
    def __init__(self, number: int, server: Forkserver, settings: Settings) -> None:
        self.number, self.server, self.settings = number, server, settings
        self.worker: Worker | None = None
        self.owner: object = None  # the check whose code the worker has run, if any, and its GPUs

    def _fork(self, gpus: tuple[str, ...]) -> Worker:
        worker = self.server.fork({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {})
        worker.send("settings", self.settings)
        return worker

    def retire(self) -> None:
        if self.worker:
            self.worker.stop()
        self.worker = None

    def run(self, case: Case, gpus: tuple[str, ...], seconds: float) -> Judgement:
        if case.ranks and modes.of(self.settings).executes:
            return self._run_ranks(case, gpus, seconds)
        owner = ((case.spec, case.check, case.device) if case.is_live else None, gpus)
        if owner != self.owner or (self.worker and self.worker.is_gone):
            self.retire()
        self.worker, self.owner = self.worker or self._fork(gpus), owner
        start = time.monotonic()
        self.worker.send("case", case, 0, None)
        try:
            _, result = next_reply([self.worker], start + seconds)
            result.output = _worth_keeping(result, self.worker.take_output())
        except Lost as lost:
            result, self.worker = _lost(lost, case), None
        result.seconds = time.monotonic() - start
        # Code that wrote out of bounds may have damaged the process, and a device fault ends CUDA for it.
        suspect = result.obstacle or any(finding.kind is Kind.OUT_OF_BOUNDS for finding in result.findings)
        if suspect and (case.is_live or place(case).gpus):
            self.retire()
        return result

    def _run_ranks(self, case: Case, gpus: tuple[str, ...], seconds: float) -> Judgement:
        with contextlib.ExitStack() as stack:
            workers = []
            for _ in range(case.ranks or 1):
                workers.append(self._fork(gpus))
                stack.callback(workers[-1].stop)
            start, rendezvous = time.monotonic(), str(self.server.new_path("rendezvous"))
            for rank, worker in enumerate(workers):
                worker.send("case", case, rank, rendezvous)
            result = self._gather(case, workers, start + seconds)
            result.seconds = time.monotonic() - start
        return result

    def _gather(self, case: Case, workers: list[Worker], deadline: float) -> Judgement:
        results: dict[Worker, Judgement] = {}
        broken: Worker | None = None
        while waiting := [worker for worker in workers if worker not in results]:
            try:
                worker, results[worker] = next_reply(waiting, deadline)
            except Lost as lost:
                if not (broken and lost.timed_out):
                    broken, results[lost.worker] = lost.worker, _lost(lost, case)
                break
            results[worker].output = _worth_keeping(results[worker], worker.take_output())
            if results[worker].obstacle and not broken:
                # The others may be waiting for this rank. Its error may also be the echo of another's death.
                broken, deadline = worker, min(deadline, time.monotonic() + DEATH_NOTICE_SECONDS)
        if broken and (obstacle := results[broken].obstacle):
            reason = f"rank {workers.index(broken)}: {obstacle.reason}"
            return replace(results[broken], obstacle=replace(obstacle, reason=reason))
        return across_ranks([results[worker] for worker in workers], self.settings.show_all_errors)
