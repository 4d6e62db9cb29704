"""What a source is given, and what it gives back."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from verifier import expr
from verifier.arrays.convert import Array, to_python
from verifier.arrays.values import Value
from verifier.devices import cuda_tensors, placement
from verifier.devices.device import Device
from verifier.live.gradients import PARAMETERS, Backward, ChosenOutputs, Perturb
from verifier.live.layouts import MemoryLayout
from verifier.live.patches import Patches
from verifier.live.watch import Visible
from verifier.model.case import Case
from verifier.model.findings import Finding
from verifier.model.result import Benchmark
from verifier.model.sources import Query, Source, SourceT

if TYPE_CHECKING:  # a case that calls nothing need not import the guard
    from verifier.live.call import Prepared

INPUT_ROLE = "inputs."  # and then its name; the other roles are `actual`, `expected` and `baseline`
WORKERS_PATCHES = Patches()  # they outlive a case, as the modules that made them do


@dataclass(frozen=True)
class Inputs:
    """A case's inputs, as far as they have been loaded."""

    values: Mapping[str, Value] = field(default_factory=dict)
    layouts: Mapping[str, MemoryLayout] = field(default_factory=dict)  # of those that are not to be contiguous
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Journal:
    """What is told of a case even if it ends in an error. It is only appended to.

    Notes cannot be returned with a value, since a bundle's entries are read when they are compared.
    """

    notes: list[str] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)  # one for each computed source, actual's first


@dataclass(frozen=True)
class Assignment:
    """One case, as it is handed to one process."""

    case: Case
    rank: int = 0
    log_queries: Mapping[str, Sequence[Query]] = field(default_factory=dict)  # all of the run's, by path
    announce: Callable[[str], None] = lambda _: None  # says what is running, in case it crashes or hangs
    patches: Patches = WORKERS_PATCHES
    given: Inputs = Inputs()  # the caller's own arrays, from `verifier.check`
    started: float = field(default_factory=time.monotonic)
    journal: Journal = field(default_factory=Journal)


@dataclass(frozen=True)
class BetweenSides:
    """What the first side to run settles for those that follow."""

    choice: ChosenOutputs = field(default_factory=ChosenOutputs)
    references: dict[str, "Prepared"] = field(default_factory=dict)  # by role, so that a module is made once


@dataclass(frozen=True)
class Request:
    """All that a source may depend on, besides its own keys."""

    assignment: Assignment
    inputs: Inputs
    role: str = "actual"
    between_sides: BetweenSides = field(default_factory=BetweenSides)
    is_redrawn: bool = False  # this input is to have other values than the seed's own
    perturb: Perturb | None = None  # for upstream gradients

    def for_role(self, role: str) -> "Request":
        return self if role == self.role else replace(self, role=role)

    @property
    def case(self) -> Case:
        return self.assignment.case

    @property
    def notes(self) -> list[str]:
        return self.assignment.journal.notes

    @property
    def is_actual(self) -> bool:
        return self.role == "actual"

    @property
    def is_input(self) -> bool:
        return self.role.startswith(INPUT_ROLE)

    @property
    def scope(self) -> expr.Scope:
        return self.case.scope_of(self.assignment.rank)

    @property
    def number_scope(self) -> expr.Scope:
        """For expressions that only read the inputs, such as `x.shape[0]`."""
        inputs = self.inputs.values
        return expr.layered(expr.LazyScope(inputs, _read_only), self.scope) if inputs else self.scope

    def computed(self, source: SourceT) -> SourceT:
        scope = self.number_scope
        return source.computed(lambda value: expr.resolve(value, scope))

    def seed_for(self, name: str) -> int:
        """Depends on the seed, the name and the rank, and on nothing else."""
        text = f"{self.case.seed}/{name}/{self.assignment.rank}"
        text += "/redrawn" if self.is_redrawn and name == self.role else ""
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")

    @property
    def call_seed(self) -> int:
        """The sides share one, so that their dropout masks are alike. Each input has its own."""
        return self.seed_for(self.role if self.is_input else "call")

    def open_device(self, source: Source) -> Device:
        # A seed must give the same input on every device, and simulated CUDA tensors have a generator of their own.
        case = replace(self.case, device="cpu") if self.is_input and cuda_tensors.needed_by(self.case) else self.case
        device = placement.device_for(case, source, self.assignment.started)
        devices = self.assignment.journal.devices
        devices.insert(0 if self.is_actual else len(devices), device)
        return device

    def backward(self, source: Source, device: Device) -> Backward | None:
        """The source's backward pass, where the check has `gradients`."""
        case = self.case
        if not case.gradients or self.is_input:
            return None
        inputs = [name for name in case.gradients if name in self.inputs.values]
        return Backward(
            inputs=inputs,
            of_parameters=PARAMETERS in case.gradients and PARAMETERS not in inputs,
            upstream=case.upstream,
            seed=self.seed_for("upstream"),
            choice=self.between_sides.choice,
            leads=self.is_actual,
            device=device,
            perturb=self.perturb,
            renames=source.rename,
            stays_real=any(side.is_stored for side in case.sides.values()),
        )


def _read_only(value: Value) -> Any:
    plain = to_python(value)
    if isinstance(plain, np.ndarray):
        plain = plain.view(Array)
        plain.flags.writeable = False
    return plain


class Timeable(Protocol):
    """A live actual that is kept for a benchmark."""

    def timed(self) -> tuple[Benchmark, Value | None]:
        """The timings, and the result of the last timed call."""

    def once_more(self, request: Request) -> "Loaded":
        """One more call, on that request's inputs."""


@dataclass(frozen=True)
class Loaded:
    """What a source gave, and what was found on the way."""

    source: Source  # with its keys computed
    # The first value, and each later one whose bits differ from it. None is nothing to compare.
    values: Sequence[Value | None]
    findings: Sequence[Finding] = ()
    # What the guard saw. That depends on which part of the result is compared, so `review` asks for it later.
    guarded: Callable[[Visible], list[Finding]] | None = None
    own_dtypes: frozenset[str] = frozenset()  # those of its results that the code chose, and not the spec
    weight_dtypes: frozenset[str] = frozenset()  # of the module that it called
    timeable: Timeable | None = None
    configurations: Sequence[str] = ()  # for each value, a sentence on what autotuned kernels took, or ""

    @property
    def value(self) -> Value | None:
        return self.values[0]
