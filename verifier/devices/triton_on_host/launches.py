"""A launch, as Triton makes it and as the simulator takes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from verifier.arrays import convert
from verifier.devices.device import Geometry
from verifier.simulator.cards import Card


class CannotInterpret(Exception):
    """The interpreter would give a wrong result, or take too long."""


@dataclass(frozen=True)
class TritonLaunch:
    """`kernel[grid](*args, **kwargs)`, after any autotuner and heuristics have added their arguments."""

    kernel: Any
    grid: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, object]
    warmup: bool  # it is only to be compiled
    is_interpreted: bool  # TRITON_INTERPRET was set when it was defined
    compile_and_run: Callable[[], Any]  # through Triton's compiler, which ends in `Runner.run_ptx`

    @property
    def name(self) -> str:
        return self.kernel.fn.__name__


@dataclass(frozen=True)
class TensorMap:
    """What `cuTensorMapEncodeTiled` takes. Axes come innermost first."""

    element_type: int
    address: int
    shape: Sequence[int]
    pitches: Sequence[int]  # in bytes, of all axes but the innermost
    box: Sequence[int]
    swizzle: int
    pads_with_nan: bool


@dataclass(frozen=True)
class PtxLaunch:
    ptx: str
    symbol: str
    card: Card
    geometry: Geometry
    arguments: list[bytes | TensorMap]
    tensors: list[tuple[str, Any]]  # what it may touch, each with its parameter's name


class Runner(Protocol):
    @property
    def cards(self) -> Sequence[Card]:
        """A kernel is compiled for the first that it suits."""

    def run_triton(self, launch: TritonLaunch) -> Any: ...

    def run_ptx(self, launch: PtxLaunch) -> None: ...


def tensors_in(item: Any) -> Iterator[Any]:
    if convert.is_tensor(item):
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from tensors_in(part)
    elif convert.is_tensor(base := getattr(item, "base", None)):  # a reinterpreted tensor, or a tensor descriptor
        yield base


def is_on_the_host(*args: object, **kwargs: object) -> bool:
    return all(tensor.device.type in ("cpu", "meta") for tensor in tensors_in((*args, *kwargs.values())))
