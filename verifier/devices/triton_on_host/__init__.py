"""Sends Triton kernels that are launched on host memory to a device of ours. It does not import Triton itself."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Protocol

from verifier.devices.device import Geometry

OLDEST = (3, 6)


class CannotInterpret(Exception):
    """The interpreter would give a wrong result, or take too long."""


@dataclass(frozen=True)
class TritonLaunch:
    """`kernel[grid](*args, **kwargs)`, after any autotuner and heuristics have added their arguments."""

    kernel: Any
    grid: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    warmup: bool  # it is only to be compiled
    is_interpreted: bool  # TRITON_INTERPRET was set when it was defined
    compile_and_run: Callable[[], Any]  # through Triton's compiler, which ends in `Target.run_ptx`

    @property
    def name(self) -> str:
        return self.kernel.fn.__name__


@dataclass(frozen=True)
class PtxLaunch:
    ptx: str
    symbol: str
    geometry: Geometry
    arguments: list[bytes]
    tensors: list[tuple[str, Any]]  # what it may touch, each with its parameter's name


class Target(Protocol):
    def run_triton(self, launch: TritonLaunch) -> Any: ...

    def run_ptx(self, launch: PtxLaunch) -> None: ...

    def note(self, text: str) -> None: ...


class _AfterImport:
    """An import hook that calls `then` once Triton has been imported."""

    def __init__(self, then: Callable[[], object]) -> None:
        self.then = then

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "triton":
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _AfterImport))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                if self in sys.meta_path:
                    self.then()

            spec.loader.exec_module = execute_then  # type: ignore[method-assign]
        return spec


def _release(triton: ModuleType) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", str(getattr(triton, "__version__", "")))[:2]))


@contextlib.contextmanager
def sending_to(target: Target) -> Iterator[None]:
    """Inside the block, and only there. Triton may be imported before it, or inside it."""
    with contextlib.ExitStack() as stack:

        def install() -> None:
            # Code that merely imports an older Triton, as many libraries do, must still run.
            if _release(sys.modules["triton"]) >= OLDEST:
                from verifier.devices.triton_on_host.hooks import installed

                stack.enter_context(installed(target))

        if sys.modules.get("triton"):
            install()
        else:
            sys.meta_path.insert(0, hook := _AfterImport(install))
            stack.callback(sys.meta_path.remove, hook)
        yield
