"""`--cluster`: Ray places batches of cases, and each node runs its batch as a local run would."""

import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from verifier.devices.placement import place
from verifier.model.case import Case
from verifier.model.errors import UsageError, VerifierError, import_extra
from verifier.model.result import CaseResult, Status
from verifier.model.settings import Settings
from verifier.runner.processes import Forkserver
from verifier.runner.references import Protected
from verifier.runner.session import TICK_SECONDS, Session, not_run
from verifier.runner.units import split, units_of
from verifier.system import machine
from verifier.system.secrets import Secrets

BATCHES_FOR_A_CPU = 3  # each batch imports torch once; more of them balance better, and lose less with a node
# Thread counts decide the order of sums. Ray would set the first to a task's CPUs.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
Environment = dict[str, str | None]  # None stands for a variable that is not set


def _environment_for(gpus: float) -> Environment:
    """What makes a task behave as a run here would. Ray leaves all GPUs visible to one that asked for none."""
    threads: Environment = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    return threads if gpus else threads | {"CUDA_VISIBLE_DEVICES": ""}


def _set_environment(wanted: Environment) -> Environment:
    """Returns what undoes it."""
    before = {name: os.environ.pop(name, None) for name in wanted}
    os.environ.update({name: value for name, value in wanted.items() if value is not None})
    return before


def run_batch(
    cases: list[Case], settings: Settings, folder: str, environment: Environment, protected: Protected, secrets: Secrets
) -> Iterator[CaseResult]:
    """On a node, in a process that Ray may use again."""
    os.chdir(folder)
    before = _set_environment(environment)
    machine.gpus.cache_clear()  # each task has its own CUDA_VISIBLE_DEVICES
    try:
        with Forkserver() as server:
            session = Session(cases, settings, server, protected=protected, secrets=secrets)
            for case in cases:  # not `yield from`: Ray resumes a task with `send`
                yield session.run_case(case)
    finally:
        _set_environment(before)


def _connect(address: str) -> Any:
    # Usage statistics are on by default, and probe cloud metadata addresses.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray = import_extra("ray", "--cluster")
        local = {"include_dashboard": False} if address == "local" else {}
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False, **local)
    except VerifierError:
        raise UsageError("--cluster needs Ray. Install it with `pip install ray`.") from None
    except (ConnectionError, ValueError, RuntimeError, OSError) as error:
        raise UsageError(f"cannot reach a Ray cluster at `{address}`: {error}") from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would exit with no reports
    return ray


def _nodes(ray: Any) -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _batches(cases: list[Case], nodes: list[dict[str, float]]) -> Iterator[tuple[list[Case], dict[str, float]]]:
    """Batches of cases with the same needs, and the resources that each asks for."""
    most_cpus, most_gpus = (int(max(node.get(name, 0) for node in nodes)) for name in ("CPU", "GPU"))
    by_needs: dict[tuple[int, int], list[Case]] = {}
    for unit in units_of(cases):
        # With too few GPUs anywhere, the case goes to any node, which skips or simulates it.
        gpus = min(max(place(case).wanted_gpus for case in unit.cases), most_gpus)
        if gpus:
            cpus = 1
        elif any(case.benchmark for case in unit.cases):
            cpus = most_cpus
        else:
            cpus = max(case.ranks or 1 for case in unit.cases)
        by_needs.setdefault((max(min(cpus, most_cpus), 1), gpus), []).extend(unit.cases)
    count = max(1, int(sum(node.get("CPU", 0) for node in nodes)) * BATCHES_FOR_A_CPU)
    for (cpus, gpus), alike in by_needs.items():
        yield from ((batch, {"CPU": float(cpus), "GPU": float(gpus)}) for batch in split(alike, count) if batch)


class _Batch:
    """Follows one Ray task. Whatever the task does not deliver becomes an error."""

    def __init__(
        self, ray: Any, task: Any, cases: list[Case], needs: dict[str, float], results: "queue.SimpleQueue[CaseResult]"
    ) -> None:
        self.ray, self.task, self.cases, self.needs, self.results = ray, task, cases, needs, results
        self.cancelled: tuple[Status, str] | None = None
        self.thread = threading.Thread(target=self._follow, daemon=True)
        self.thread.start()

    def _follow(self) -> None:
        done, why = 0, "its task ended early"
        try:
            for reference in self.task:
                self.results.put(self.ray.get(reference))
                done += 1
        except Exception as error:
            lines = str(error).strip().splitlines() or [""]
            detail = lines[-1] if hasattr(error, "cause") else lines[0]
            why = f"its node or task was lost ({type(error).__name__}: {detail[:300]})"
        for case in self.cases[done:]:
            self.results.put(not_run(case, *(self.cancelled or (Status.ERROR, why))))

    def cancel(self, status: Status, why: str) -> None:
        if self.thread.is_alive() and not self.cancelled:
            self.cancelled = status, why
            self.ray.cancel(self.task, force=True)


def run(
    cases: list[Case],
    settings: Settings,
    address: str,
    deliver: Callable[[CaseResult | None], None],
    protected: Protected,
    secrets: Secrets,
) -> None:
    ray, batches = _connect(address), []
    results: queue.SimpleQueue[CaseResult] = queue.SimpleQueue()
    try:
        # No retries: a case that kills its node must be reported, not sent on to the next.
        remote = ray.remote(max_retries=0)(run_batch)
        for batch, needs in _batches(cases, _nodes(ray)):
            placed = remote.options(num_cpus=needs["CPU"], num_gpus=needs["GPU"])
            task = placed.remote(batch, settings, os.getcwd(), _environment_for(needs["GPU"]), protected, secrets)
            batches.append(_Batch(ray, task, batch, needs, results))
        left, checked = len(cases), time.monotonic()
        while left:
            try:
                result = results.get(timeout=TICK_SECONDS)
                left -= 1
            except queue.Empty:
                result = None
            deliver(result)
            if settings.fail_fast and result is not None and result.is_bad and not result.invalid_spec:
                for pending in batches:
                    pending.cancel(Status.SKIPPED, f"--fail-fast, after {result.name}")
            if time.monotonic() > checked + 5:
                nodes, checked = _nodes(ray), time.monotonic()
                for pending in batches:
                    if not any(all(node.get(name, 0) >= n for name, n in pending.needs.items()) for node in nodes):
                        pending.cancel(Status.ERROR, "the nodes that could run it were lost")
    finally:
        for pending in batches:
            pending.cancel(Status.ERROR, "the run was interrupted")
        while not results.empty():
            deliver(results.get())
        ray.shutdown()
