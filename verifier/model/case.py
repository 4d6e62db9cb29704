"""One case of a spec, ready to be sent to a worker."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from verifier.model.tolerance import Tolerance
from verifier.system import machine

LIVE_KINDS = ("python", "c", "cuda", "triton")
FINDERS = ("metric", "pattern", "field", "chars")  # the keys that find a log's values
# `${{ tmp }}` while planning. It looks absolute, and its space makes a shell command quote it.
SCRATCH = "/<scratch folder>"


@dataclass(frozen=True)
class Command:
    """A `run` command. Equal commands run once."""

    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    folder: str

    def __str__(self) -> str:
        return (self.argv[-1] if self.argv[:2] == ("bash", "-eo") else " ".join(self.argv)).strip()


@dataclass(frozen=True)
class Typed:
    """Numbers as they were typed in `values`. The wrapper keeps tree walks out of a long list."""

    data: Any


@dataclass
class SourceSpec:
    kind: str
    options: dict[str, Any]  # holds the kind's own key too; values may be expressions still to evaluate
    folder: str
    where: str  # file:line
    command: Command | None = None

    @property
    def reads_output(self) -> bool:
        return self.kind == "log" and self.command is not None and self.options["log"] == "output"

    @property
    def path(self) -> str | None:
        """The data file, where it is known before the case runs."""
        name = self.options[self.kind]
        if self.kind not in ("file", "log") or not isinstance(name, str) or self.reads_output:
            return None
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(name)))


@dataclass
class Case:
    spec: str
    line: int
    check: str
    name: str
    position: int = 0  # in the whole plan, before sharding
    folder: str = ""
    overridden: frozenset[str] = frozenset()  # the names from --set that its spec knows
    params: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    sides: dict[str, SourceSpec] = field(default_factory=dict)  # actual, expected, baseline
    inputs: dict[str, SourceSpec] = field(default_factory=dict)
    bounds: dict[str, Any] | None = None
    tolerance: Tolerance = field(default_factory=dict)
    decided: tuple[str, str] | None = None  # the status and message of a case that needs no running
    description: str = ""
    tags: list[str] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    gradients: list[str] = field(default_factory=list)
    accept_faults: list[str] = field(default_factory=list)
    stop_on_failure: bool = False
    must_fail: bool = False
    xfail: str | None = None
    allow_empty: bool = False
    timeout: float = 600
    seed: int = 0
    device: str = "cpu"
    repeat: int = 2
    deterministic: bool = False
    ranks: int | None = None
    benchmark: bool = False

    def sources(self) -> Iterator[SourceSpec]:
        yield from self.inputs.values()
        yield from self.sides.values()

    def scope_of(self, rank: int) -> dict[str, Any]:
        """Without `ranks`, a spec is free to use these names for something else."""
        return {"rank": rank, "ranks": self.ranks or 1} | self.scope

    @property
    def uses_gpu(self) -> bool:
        return self.device == "cuda" or (self.device == "auto" and bool(machine.gpus()))

    @property
    def is_live(self) -> bool:
        return any(source.kind in LIVE_KINDS for source in self.sources())

    @property
    def is_invalid_spec(self) -> bool:
        return self.decided is not None and self.decided[0] == "error"
