"""One case of a spec, ready to be sent to a worker."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from verifier.model.findings import Acceptance, Kind
from verifier.model.space import Params, Point, Space
from verifier.model.tolerance import Tolerance

FINDERS = ("metric", "pattern", "field", "chars")  # the keys that find a log's values
# `${{ tmp }}` while planning. It looks absolute, and its space makes a shell command quote it.
SCRATCH = "/<scratch folder>"


@dataclass(frozen=True)
class Command:
    """A `run` command. Equal commands run once."""

    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    folder: str
    run: int = 0  # with `runs`, the same text really runs again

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
    is_live: bool = False
    # With `runs`, the source as each seed makes it. Empty for a glob, whose files are the runs.
    runs: tuple["SourceSpec", ...] = ()

    @property
    def is_stored(self) -> bool:
        return self.kind in ("file", "log")

    @property
    def reads_output(self) -> bool:
        return self.kind == "log" and self.command is not None and self.options["log"] == "output"

    @property
    def path(self) -> str | None:
        """The data file, where it is known before the case runs."""
        name = self.options[self.kind]
        if not self.is_stored or not isinstance(name, str) or self.reads_output:
            return None
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(name)))

    def changed(self, change: Callable[["SourceSpec"], "SourceSpec"]) -> "SourceSpec":
        return replace(self, runs=tuple(map(change, self.runs))) if self.runs else change(self)


@dataclass
class Upstream:
    """The long form of `gradients`."""

    outputs: list[str] | None = None  # those that get an upstream gradient; None leaves the choice to the call
    layout: str | list[int] = "contiguous"


class Decision(NamedTuple):
    """Why a case needs no running."""

    status: str
    message: str


class CaseMaker(Protocol):
    def make(self, params: Params, seed: int) -> "Case | None":
        """The check's case for these names, or None where its `when` is false."""


@dataclass
class Search:
    """A fuzzed case's examples, and the means to make others while shrinking."""

    space: Space
    points: list[Point]
    maker: CaseMaker


@dataclass
class Case:
    spec: str
    line: int
    check: str
    name: str
    position: int = 0  # in the whole plan, before sharding
    folder: str = ""
    spec_digest: str = ""  # of the text of its spec and includes
    overridden: frozenset[str] = frozenset()  # the names from --set that its spec knows
    params: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    sides: dict[str, SourceSpec] = field(default_factory=dict)  # actual, expected, baseline
    inputs: dict[str, SourceSpec] = field(default_factory=dict)
    bounds: dict[str, Any] | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    search: Search | None = None  # with `fuzz`. The sources above are then those of its first example
    decided: Decision | None = None
    description: str = ""
    tags: list[str] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    gradients: list[str] = field(default_factory=list)
    upstream: Upstream = field(default_factory=Upstream)
    accept_faults: list[str] = field(default_factory=list)
    accept: list[Acceptance] = field(default_factory=list)
    stop_on_failure: bool = False
    must_fail: bool | Kind = False
    xfail: str | None = None
    strict: bool = False
    allow_empty: bool = False
    timeout: float = 600
    seed: int = 0
    device: str | None = None  # as the spec or --device names it; `devices.placement` decides where it runs
    gpu: str | None = None  # the card to simulate
    autotune: str = "all"
    isolate: bool = False
    repeat: int = 2
    deterministic: bool = False
    ranks: int | None = None
    benchmark: bool = False

    def sources(self) -> Iterator[SourceSpec]:
        for source in (*self.inputs.values(), *self.sides.values()):
            yield from source.runs or [source]

    def with_sources(self, change: Callable[[SourceSpec], SourceSpec]) -> "Case":
        return replace(
            self,
            inputs={name: source.changed(change) for name, source in self.inputs.items()},
            sides={name: source.changed(change) for name, source in self.sides.items()},
        )

    def scope_of(self, rank: int) -> dict[str, Any]:
        """Without `ranks`, a spec is free to use these names for something else."""
        return {"rank": rank, "ranks": self.ranks or 1} | self.scope

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources())

    @property
    def is_noisy(self) -> bool:
        return any("runs" in source.options for source in self.sides.values())

    @property
    def is_invalid_spec(self) -> bool:
        return self.decided is not None and self.decided.status == "error"
