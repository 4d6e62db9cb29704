"""Sharing a machine between parallel cases: GPUs, a benchmark's need to be alone, and memory."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from verifier.system import machine

MEMORY_FOR_A_JOB = 2 << 30
LOW_MEMORY_SHARE = 0.1


def automatic_jobs(uses_gpus: bool) -> int:
    jobs = min(machine.cores(), machine.available_memory() // MEMORY_FOR_A_JOB)
    return max(1, min(jobs, len(machine.gpus())) if uses_gpus else jobs)


def gpus_for(slot: int, count: int) -> tuple[str, ...]:
    """A slot keeps its own GPU, and a case with ranks takes the next ones too."""
    gpus = machine.gpus()
    return tuple(gpus[(slot + i) % len(gpus)].uuid for i in range(count))


@dataclass(eq=False)
class _Claim:
    devices: frozenset[str]
    alone_on: frozenset[str]


class Leases:
    """First come, first served, so that a benchmark is not kept waiting by a stream of other cases."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._claims: list[_Claim] = []

    def _may_start(self, claim: _Claim) -> bool:
        earlier = self._claims[: self._claims.index(claim)]
        if any(claim.devices & other.alone_on or claim.alone_on & other.devices for other in earlier):
            return False
        return not earlier or machine.available_memory() > LOW_MEMORY_SHARE * machine.total_memory()

    @contextlib.contextmanager
    def holding(self, gpus: tuple[str, ...], alone: bool) -> Iterator[None]:
        claim = _Claim(frozenset({"cpu", *gpus}), frozenset((gpus or ("cpu",)) if alone else ()))
        with self._changed:
            self._claims.append(claim)
            while not self._may_start(claim):
                self._changed.wait(0.5)
        try:
            yield
        finally:
            with self._changed:
                self._claims.remove(claim)
                self._changed.notify_all()
