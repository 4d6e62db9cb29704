"""Triton's interpreter, which runs a kernel's Python on NumPy arrays. It checks no access and finds no race."""

import contextlib
from collections.abc import Iterator

from verifier.devices import triton_on_host
from verifier.devices.configurations import Configurations
from verifier.devices.cpu import Host
from verifier.devices.device import Allowance, Device, Visit
from verifier.devices.triton_on_host.launches import CannotInterpret, PtxLaunch, TritonLaunch, is_on_the_host
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate.frameworks.hooks.autotuning import Tuning
from verifier.simulator.cards import DEFAULT_CARD


def interpret(launch: TritonLaunch, device: Device, deadline: float | None = None) -> None:
    from verifier.devices.triton_on_host import interpreting

    if not launch.warmup:
        device.ran_on = Interpreter.name
        interpreting.interpret(launch, deadline)


def interpret_or_skip(launch: TritonLaunch, device: Device) -> None:
    try:
        interpret(launch, device)
    except CannotInterpret as problem:
        raise Unavailable("cuda", f"{problem}, so this case needs the simulator or a GPU") from None


class Interpreter(Host):
    name = "interpreter"
    cards = (DEFAULT_CARD,)  # for code that asks

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        tuning = Tuning(lambda sentence: contextlib.nullcontext(), applies=is_on_the_host)
        self._configurations = Configurations(tuning, tries_all=False)

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        with triton_on_host.sending_to(self), self._configurations.applied():
            yield

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        visit.fill()
        with self.preparing():
            yield
        if note := self._configurations.note:
            self.note(note)

    def run_triton(self, launch: TritonLaunch) -> None:
        interpret_or_skip(launch, self)

    def run_ptx(self, launch: PtxLaunch) -> None:
        raise VerifierError("Triton's interpreter cannot launch a kernel that is already compiled.")


DEVICE = Interpreter
