"""One case of a spec, ready to be sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypedDict

from verifier.model.findings import Acceptance, Kind
from verifier.model.sources import Source
from verifier.model.space import Params, Point, Space
from verifier.model.tolerance import Tolerance


@dataclass
class Upstream:
    """The long form of `gradients`."""

    outputs: list[str] | None = None  # those that get an upstream gradient; None leaves the choice to the call
    layout: str | list[int] = "contiguous"


class StatedBounds(TypedDict, total=False):
    """Each is a number, or an expression that may need the inputs."""

    min: Any
    max: Any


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
    params: Params = field(default_factory=dict)
    scope: Params = field(default_factory=dict)  # the variables, `seed` and `params`
    sides: dict[str, Source] = field(default_factory=dict)  # actual, expected, baseline
    inputs: dict[str, Source] = field(default_factory=dict)
    bounds: StatedBounds | None = None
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
    must_launch: bool = False  # the spec says `device: simulator`, so a fallback to the host must not pass
    gpu: str | None = None  # the card to simulate
    autotune: str = "all"
    isolate: bool = False
    repeat: int = 2  # calls of a live actual
    evaluations: int = 1  # of an expression or a command as actual, which is repeated only where the check asks
    deterministic: bool = False
    ranks: int | None = None
    benchmark: bool = False

    def sources(self) -> list[Source]:
        found: list[Source] = []
        for source in (*self.inputs.values(), *self.sides.values()):
            # A run asks this dozens of times for each case, and nearly every source is read once.
            found += source.every_reading() if source.runs or source.repeats else (source,)
        return found

    def with_sources(self, change: Callable[[Source], Source]) -> "Case":
        return replace(
            self,
            inputs={name: source.changed(change) for name, source in self.inputs.items()},
            sides={name: source.changed(change) for name, source in self.sides.items()},
        )

    def scope_of(self, rank: int) -> Params:
        """Without `ranks`, a spec is free to use these names for something else."""
        return {"rank": rank, "ranks": self.ranks or 1, **self.scope}

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources())

    @property
    def is_noisy(self) -> bool:
        return any(source.run_count is not None for source in self.sides.values())

    @property
    def is_invalid_spec(self) -> bool:
        return self.decided is not None and self.decided.status == "error"
