"""The simulator for Python that is given the host's memory. Only Triton kernels can be launched on that.

For a kernel that the simulator cannot run, it falls back on Triton's interpreter.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from verifier.devices import regions, triton_on_host
from verifier.devices.configurations import Configurations
from verifier.devices.cpu import Host
from verifier.devices.device import Allowance, Visit
from verifier.devices.interpreter import Interpreter, interpret, interpret_or_skip
from verifier.devices.simulation import Simulation
from verifier.devices.triton_on_host import simulating
from verifier.devices.triton_on_host.launches import CannotInterpret, PtxLaunch, TritonLaunch, is_on_the_host
from verifier.model.errors import VerifierError
from verifier.simulate import variables
from verifier.simulate.frameworks.hooks import runtime as hooks
from verifier.simulate.frameworks.hooks.autotuning import Tuning
from verifier.simulate.process import Runtime
from verifier.simulate.reports import Problem
from verifier.simulator.cards import CARDS, DEFAULT_CARD, Card


class GaveUp(Exception):
    """The simulator cannot run a launch, and has left its memory as it was."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class SimulatedPython(Host):
    name = "simulator"

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self._simulation, self._visit = Simulation(self), Visit()
        self._exits = contextlib.ExitStack()  # of the call under way
        self._is_simulating = False  # since the call's first launch; most Python calls have none
        self._can_fall_back = False
        self._refused: dict[object, Problem] = {}  # the kernels that the interpreter has taken over
        tuning = Tuning(self._describing, applies=is_on_the_host)
        self._configurations = Configurations(tuning, self.allowance.autotune == "all")
        self._described = ""

    @property
    def cards(self) -> Sequence[Card]:
        if self.allowance.gpu:
            return [CARDS[self.allowance.gpu]]
        first = CARDS.get(variables.inherited_card(), DEFAULT_CARD)
        return [card for card in CARDS.values() if card.sm >= first.sm]

    @contextlib.contextmanager
    def _describing(self, sentence: str) -> Iterator[None]:
        """The runtime is told only at a launch, since `validate --compile` must not need it."""
        self._described = sentence
        try:
            yield
        finally:
            self._described = ""

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        try:
            with self._exits, triton_on_host.sending_to(self), self._configurations.applied():
                yield
        finally:
            self._is_simulating = False
            if self._refused:
                self.ran_on = Interpreter.name

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        visit.fill()
        self._visit = visit
        try:
            with self.preparing():
                yield
        finally:
            self._visit = Visit()  # so that the buffers can be freed
        if note := self._configurations.note:
            self.note(note)

    @property
    def configuration(self) -> str:  # type: ignore[override]
        return self._configurations.sentence

    def next_configuration(self, as_tuner: bool) -> bool:
        return self._configurations.advance(as_tuner)

    def run_triton(self, launch: TritonLaunch) -> Any:
        if launch.is_interpreted and self.allowance.insisted:
            raise VerifierError("TRITON_INTERPRET keeps Triton's kernels from the simulator. Unset it.")
        if launch.is_interpreted:
            return interpret_or_skip(launch, self)
        if launch.kernel not in self._refused or launch.warmup:
            self._can_fall_back = not self.allowance.insisted
            try:
                return launch.compile_and_run()
            except GaveUp as gave_up:
                self._refused[launch.kernel] = gave_up.problem
            finally:
                self._can_fall_back = False
        return self._fall_back(launch, self._refused[launch.kernel])

    def _fall_back(self, launch: TritonLaunch, problem: Problem) -> None:
        try:
            interpret(launch, self, self.allowance.deadline)
        except Exception as error:
            # The compiler took this kernel, so the fault is the interpreter's: it lacks libdevice, for one.
            why = error if isinstance(error, CannotInterpret) else f"Triton's interpreter cannot run it either: {error}"
            raise self._simulation.error_for(replace(problem, text=f"{problem.text} {why}.")) from None
        self.note(f"{launch.name} ran in Triton's interpreter, which sees no races or stray reads. {problem.text}")

    def _runtime(self) -> Runtime:
        if not self._is_simulating:
            self._exits.enter_context(self._simulation.call(self._visit.number))
            self._is_simulating = True
        return self._simulation.runtime

    def run_ptx(self, launch: PtxLaunch) -> None:
        runtime = self._runtime()
        touched = simulating.merged(regions.around(*named, self._visit.buffers) for named in launch.tensors)
        saved = simulating.Saved(touched if self._can_fall_back else [])
        with simulating.lent(runtime, touched), hooks.describing(self._described, runtime.library):
            if simulating.run(runtime, launch):
                return
        if self._can_fall_back and (problem := self._simulation.refusal()):
            saved.restore()
            self._simulation.allow(self._visit.number)
            raise GaveUp(problem)
        # Any graver problem takes this one's place when the call ends.
        raise VerifierError(" ".join([f"{launch.symbol} could not be launched.", *self._simulation.refused_calls()]))


DEVICE = SimulatedPython
