"""One device's use of the simulated CUDA runtime: what a call is allowed, and what it leaves for the case."""

import contextlib
import time
from collections.abc import Iterator
from functools import cached_property

from verifier.devices.device import Device
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.simulate import process, variables
from verifier.simulate.reports import Problem, ProblemKind
from verifier.simulator.cards import DEFAULT_CARD

NAME = "simulator"
BUDGET = 10**10  # thread-instructions for each call, unless the spec names this device
GIVING_UP = (ProblemKind.LACKS, ProblemKind.TOO_LARGE)  # the code may be right


class Simulation:
    def __init__(self, device: Device, counts_copies: bool = False) -> None:
        """With `counts_copies`, a call that only moves memory has also run on the simulator."""
        self.device, self._counts_copies = device, counts_copies
        self.card = device.allowance.gpu  # None keeps that of `verifier simulate`, or else takes the default
        self._problems: list[Problem] = []
        self._seen: set[object] = set()

    @cached_property
    def runtime(self) -> process.Runtime:
        try:
            return process.runtime()
        except Unavailable as missing:
            raise self.lacking(missing) from None

    def lacking(self, missing: Unavailable) -> Exception:
        """A spec that names this device is never skipped for want of a tool."""
        return VerifierError(str(missing)) if self.device.allowance.insisted else missing

    def _work_done(self) -> int:
        counts = self.runtime.counts()
        return counts.launches + counts.library_calls + (counts.device_calls if self._counts_copies else 0)

    def allow(self, number: int) -> None:
        """Takes up `card`, and starts the budget anew."""
        allowance = self.device.allowance
        self.runtime.choose(self.card or variables.inherited_card() or DEFAULT_CARD.name)
        if allowance.insisted:
            self.runtime.allow(number, is_quiet=number > 0)
        else:
            seconds = min(max(allowance.deadline - time.monotonic(), 1e-3), 1e9)
            self.runtime.allow(number, BUDGET, seconds, is_quiet=number > 0)

    @contextlib.contextmanager
    def call(self, number: int) -> Iterator[None]:
        """What stopped the simulator is raised at the end, even if the user's code went on or raised its own."""
        self._problems = []
        self.allow(number)
        before = self._work_done()
        try:
            yield
        except (Exception, SystemExit):
            self._finish(before)
            raise
        self._finish(before)

    def _finish(self, work_before: int) -> None:
        self._collect()
        if self._work_done() > work_before:
            self.device.ran_on = NAME
        if stops := [problem for problem in self._problems if problem.kind is not ProblemKind.REFUSED]:
            raise self.error_for(stops[0]) from None

    def _collect(self) -> None:
        """A later call meets the same faults, in other threads."""
        taken = self.runtime.take(claim=True)
        self._problems += taken.problems
        known = set(self._seen)
        for finding in taken.findings:
            if (fault := _identity(finding)) not in known:
                self._seen.add(fault)
                self.device.findings.append(finding)

    def refused_calls(self) -> list[str]:
        """Why calls of CUDA have returned errors in this call."""
        self._collect()
        return [problem.text for problem in self._problems if problem.kind is ProblemKind.REFUSED]

    def refusal(self) -> Problem | None:
        """Takes back why the simulator gave up in this call, for a caller that has another way to run the code."""
        self._collect()
        found = next((problem for problem in self._problems if problem.kind in GIVING_UP), None)
        self._problems = [problem for problem in self._problems if problem.kind not in GIVING_UP]
        return found

    def error_for(self, problem: Problem) -> Unavailable | VerifierError:
        if problem.kind not in GIVING_UP or self.device.allowance.insisted:
            earlier = [known.text for known in self._problems if known.kind is ProblemKind.REFUSED]
            return VerifierError(" ".join([problem.text, *earlier[-1:]]))
        if faults := [finding for finding in self.device.findings if finding.level is Level.FAILURE]:
            return VerifierError(f"{faults[0].text} The call did not finish: {problem.text}")
        advice = " Use smaller shapes, or `device: simulator`, which has no budget."
        return Unavailable("cuda", problem.text + (advice if problem.kind is ProblemKind.TOO_LARGE else ""))


def _identity(finding: Finding) -> tuple[Kind, frozenset[tuple[str, int]]]:
    return finding.kind, frozenset((line.file, line.line) for line in finding.source)
