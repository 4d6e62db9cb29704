"""Triton's interpreter, which runs a kernel's Python on NumPy arrays. It checks no access and finds no race."""

import contextlib
from collections.abc import Iterator
from typing import Any

from verifier.devices import triton_on_host
from verifier.devices.cpu import Host
from verifier.devices.device import Allowance, Visit
from verifier.devices.triton_on_host import CannotInterpret, TritonLaunch
from verifier.model.errors import Unavailable, VerifierError


class Interpreter(Host):
    name = "interpreter"

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self._stopped: Unavailable | VerifierError | None = None

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        with self._taking_triton():
            yield

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        visit.fill()
        with self._taking_triton():
            yield

    @contextlib.contextmanager
    def _taking_triton(self) -> Iterator[None]:
        self._stopped = None
        try:
            with triton_on_host.sending_to(self):
                yield
        finally:
            # The user's code may have caught it and gone another way, or autograd may have wrapped it.
            if self._stopped:
                raise self._stopped from None

    def stop(self, reason: Unavailable | VerifierError) -> Exception:
        """For raising. It ends the call, whoever catches it."""
        self._stopped = self._stopped or reason
        return reason

    def run_triton(self, launch: TritonLaunch) -> Any:
        try:
            return self.interpret(launch, deadline=None)
        except CannotInterpret as problem:
            raise self.stop(Unavailable("cuda", f"{problem}, so this case needs the simulator or a GPU")) from None

    def interpret(self, launch: TritonLaunch, deadline: float | None) -> None:
        from verifier.devices.triton_on_host.interpreting import interpret

        if not launch.warmup:
            self.ran_on = Interpreter.name
            interpret(launch, deadline)

    def run_ptx(self, launch: triton_on_host.PtxLaunch) -> None:
        raise self.stop(VerifierError("Triton's interpreter cannot launch a kernel that is already compiled."))


DEVICE = Interpreter
