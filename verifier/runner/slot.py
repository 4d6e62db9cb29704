"""One of a run's parallel places: it keeps a worker for as long as that worker can be trusted."""

import contextlib
import time
from collections import deque
from dataclasses import replace

from verifier.devices import cuda_tensors
from verifier.devices.placement import place
from verifier.judging.combine import across_ranks
from verifier.judging.judgement import Judgement
from verifier.model.case import Case
from verifier.model.findings import Kind
from verifier.model.settings import Settings
from verifier.runner.processes import Forkserver, Lost, Worker, describe_exit, next_reply
from verifier.system.files import take_tail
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
    return replace(Judgement.of_error(message, take_tail(worker.output)), device=device)


class Slot:
    def __init__(self, number: int, server: Forkserver, settings: Settings) -> None:
        self.number, self.server, self.settings = number, server, settings
        self.worker: Worker | None = None
        self.owner: object = None  # the check whose code the worker has run, if any, and its GPUs
        self.sent: deque[Case] = deque()  # the cases whose replies have not been taken yet

    def _fork(self, case: Case, gpus: tuple[str, ...]) -> Worker:
        server = self.server.with_simulated_torch() if cuda_tensors.needed_by(case) else self.server
        worker = server.fork({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {})
        worker.send("settings", self.settings)
        return worker

    def retire(self) -> None:
        if self.worker:
            self.worker.stop()
        self.worker = None
        self.sent.clear()

    def send(self, cases: list[Case], gpus: tuple[str, ...] = ()) -> Worker:
        """Start cases that can share a worker. `run` then waits for each in turn."""
        first = cases[0]
        # torch and Triton remember their card, so each gets a worker of its own.
        runs_own_code = first.is_live or cuda_tensors.needed_by(first)
        owner = ((first.spec, first.check, first.device, first.gpu) if runs_own_code else None, gpus)
        if owner != self.owner or self.sent or (self.worker and self.worker.is_gone):
            self.retire()
        self.worker, self.owner = self.worker or self._fork(first, gpus), owner
        self.worker.send("cases", cases, 0, None)
        self.sent.extend(cases)
        return self.worker

    def run(self, case: Case, gpus: tuple[str, ...], seconds: float) -> Judgement:
        if case.ranks and modes.of(self.settings).executes:
            return self._run_ranks(case, gpus, seconds)
        worker = self.worker if self.worker and self.sent and self.sent[0] is case else self.send([case], gpus)
        self.sent.popleft()
        start = time.monotonic()
        try:
            _, result = next_reply([worker], start + seconds)
        except Lost as lost:
            result = replace(_lost(lost, case), seconds=time.monotonic() - start)
            self.retire()
        # Code that wrote out of bounds may have damaged the process, and a device fault ends CUDA for it.
        suspect = result.obstacle or any(finding.kind is Kind.OUT_OF_BOUNDS for finding in result.findings)
        if suspect and (case.is_live or place(case).gpus):
            self.retire()
        return result

    def _run_ranks(self, case: Case, gpus: tuple[str, ...], seconds: float) -> Judgement:
        with contextlib.ExitStack() as stack:
            workers = []
            for _ in range(case.ranks or 1):
                workers.append(self._fork(case, gpus))
                stack.callback(workers[-1].stop)
            start, rendezvous = time.monotonic(), str(self.server.new_path("rendezvous"))
            for rank, worker in enumerate(workers):
                worker.send("cases", [case], rank, rendezvous)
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
            if results[worker].obstacle and not broken:
                # The others may be waiting for this rank. Its error may also be the echo of another's death.
                broken, deadline = worker, min(deadline, time.monotonic() + DEATH_NOTICE_SECONDS)
        if broken and (obstacle := results[broken].obstacle):
            reason = f"rank {workers.index(broken)}: {obstacle.reason}"
            return replace(results[broken], obstacle=replace(obstacle, reason=reason))
        return across_ranks([results[worker] for worker in workers], self.settings.show_all_errors)
