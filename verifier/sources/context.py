"""What the sources of one case share while it runs."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays.convert import Array, to_python
from verifier.arrays.values import Value
from verifier.model.case import Case
from verifier.model.findings import Finding


@dataclass
class Context:
    case: Case
    rank: int = 0
    log_queries: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)  # all of the run's, by path
    announce: Callable[[str], None] = lambda _: None  # says what is running, in case it crashes or hangs
    inputs: dict[str, Value] = field(default_factory=dict)
    layouts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    first_output: str | None = None  # the name that takes the upstream gradient
    time_actual: Callable[[], tuple[dict[str, Any], Value | None]] | None = None

    @property
    def scope(self) -> dict[str, Any]:
        return self.case.scope_of(self.rank)

    @property
    def number_scope(self) -> expr.Scope:
        """For expressions that only read the inputs, such as `x.shape[0]`."""
        return expr.layered(expr.LazyScope(self.inputs, _read_only), self.scope)

    def seed_for(self, name: str) -> int:
        """Depends on the seed, the name and the rank, and on nothing else."""
        return int.from_bytes(hashlib.sha256(f"{self.case.seed}/{name}/{self.rank}".encode()).digest()[:8], "little")


def _read_only(value: Value) -> Any:
    plain = to_python(value)
    if isinstance(plain, np.ndarray):
        plain = plain.view(Array)
        plain.flags.writeable = False
    return plain
