"""What the sources of one case share while it runs."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from verifier import expr
from verifier.arrays.convert import Array, to_python
from verifier.arrays.values import Value
from verifier.devices import placement
from verifier.devices.device import Device
from verifier.live.gradients import Choice, Perturb
from verifier.live.layouts import Layout
from verifier.live.patches import Patches
from verifier.model.case import Case, SourceSpec
from verifier.model.findings import Finding

if TYPE_CHECKING:
    from verifier.sources.call import LiveSource, Prepared
    from verifier.sources.computed import Computed

INPUT_ROLE = "inputs."  # and then its name; the other roles are `actual`, `expected` and `baseline`
WORKERS_PATCHES = Patches()  # they outlive a case, as the modules that made them do


@dataclass
class Context:
    case: Case
    rank: int = 0
    log_queries: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)  # all of the run's, by path
    announce: Callable[[str], None] = lambda _: None  # says what is running, in case it crashes or hangs
    inputs: dict[str, Value] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The rest concerns only sources that are computed.
    started: float = field(default_factory=time.monotonic)
    devices: list[Device] = field(default_factory=list)  # one for each source, actual's first
    computed: dict[str, "Computed"] = field(default_factory=dict)  # the sides, by role
    reviewed: list[Finding] = field(default_factory=list)  # those of `findings` that the next review replaces
    live_actual: "LiveSource | None" = None  # kept for a benchmark
    prepared: dict[str, "Prepared"] = field(default_factory=dict)  # by role, so that a module is made once
    choice: Choice = field(default_factory=Choice)
    patches: Patches = WORKERS_PATCHES
    redrawn: frozenset[str] = frozenset()  # the roles of the inputs that have other values than the seed's own
    perturb: Perturb | None = None  # for parameters and upstream gradients

    @property
    def scope(self) -> dict[str, Any]:
        return self.case.scope_of(self.rank)

    @property
    def number_scope(self) -> expr.Scope:
        """For expressions that only read the inputs, such as `x.shape[0]`."""
        return expr.layered(expr.LazyScope(self.inputs, _read_only), self.scope)

    def seed_for(self, name: str) -> int:
        """Depends on the seed, the name and the rank, and on nothing else."""
        text = f"{self.case.seed}/{name}/{self.rank}" + ("/redrawn" if name in self.redrawn else "")
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")

    def open_device(self, source: SourceSpec, role: str, stays_on_host: bool) -> Device:
        device = placement.device_for(self.case, source, stays_on_host, self.started)
        self.devices.insert(0 if role == "actual" else len(self.devices), device)
        return device

    def call_seed(self, role: str) -> int:
        """The sides share one, so that their dropout masks are alike. Each input has its own."""
        return self.seed_for(role if role.startswith(INPUT_ROLE) else "call")


def _read_only(value: Value) -> Any:
    plain = to_python(value)
    if isinstance(plain, np.ndarray):
        plain = plain.view(Array)
        plain.flags.writeable = False
    return plain
