"""One live call, as the guard and the launchers see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from verifier import expr
from verifier.arrays.values import Value
from verifier.devices.cpu import Host
from verifier.devices.device import Device
from verifier.live.gradients import Backward
from verifier.live.imports import Home
from verifier.live.layouts import MemoryLayout
from verifier.live.modules import Model
from verifier.model.errors import VerifierError
from verifier.model.sources import LiveSource
from verifier.model.wording import shown

# Each launcher takes the calls of its own kind. `Call` alone is any kind's.
LiveT = TypeVar("LiveT", bound=LiveSource, covariant=True)


@dataclass
class Call(Generic[LiveT]):
    source: LiveT  # with its keys computed
    inputs: Mapping[str, Value] = field(default_factory=dict)
    layouts: Mapping[str, MemoryLayout] = field(default_factory=dict)  # of the inputs that are not to be contiguous
    scope: expr.Scope = field(default_factory=dict)
    device: Device = field(default_factory=Host)
    is_reference: bool = False
    isolates: bool = False  # the check has `isolate`
    seed: int = 0
    init_seed: int = 0  # the same for every side and rank, so that like modules get like weights
    backward: Backward | None = None  # with `gradients`
    notes: list[str] = field(default_factory=list)
    home: Home | None = None  # of the user's Python code, once that is imported
    namespaces: list[dict[str, object]] = field(default_factory=list)  # the globals of the user's modules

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
    model: Model | None = None  # where what is called is a torch module


class Prepared(NamedTuple):
    launcher: Launcher
    call: Call  # the one that it was made for, which knows where the user's code lives
