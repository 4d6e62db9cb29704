"""One live call, as the guard and the launchers see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from verifier import expr
from verifier.arrays.values import Value
from verifier.live.devices import Host
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import shown


@dataclass
class Call:
    source: SourceSpec
    options: dict[str, Any]
    inputs: dict[str, Value] = field(default_factory=dict)
    layouts: dict[str, str] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    device: Host = field(default_factory=Host)
    seed: int = 0
    gradients: list[str] = field(default_factory=list)
    upstream_seed: int = 0
    first_output: str | None = None
    notes: list[str] = field(default_factory=list)
    namespaces: list[dict[str, Any]] = field(default_factory=list)  # the globals of the user's modules

    def file(self, name: str) -> Path:
        path = Path(self.source.folder, name).resolve()
        if not path.is_file():
            raise VerifierError(f"{shown(path)}: no such file. Paths are relative to the spec that holds them.")
        return path


@dataclass
class Launcher:
    """A launcher only compiles and calls. `bind` evaluates the arguments, and what it returns makes the call."""

    bind: Callable[[expr.Scope], Callable[[], Any]]
    takes_torch: bool
    follows_stream: bool = True  # whether the code can know which stream it should use
