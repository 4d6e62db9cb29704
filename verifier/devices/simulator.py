"""The PTX simulator as a device. For a Triton kernel that it cannot run, it falls back on the interpreter."""

import contextlib
import linecache
import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from verifier import simulator
from verifier.devices import regions
from verifier.devices.compilers import cuda, host
from verifier.devices.compilers.host import Source
from verifier.devices.device import Allowance, Function, Geometry, Kernel, Visit
from verifier.devices.interpreter import Interpreter
from verifier.devices.triton_on_host import CannotInterpret, PtxLaunch, TritonLaunch
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.findings import Finding, Kind, Level, SourceLine
from verifier.model.wording import shown
from verifier.system.cache import cache_folder

BUDGET = 10**10  # thread-instructions for each call, unless the spec names this device
Built = TypeVar("Built")
Refusal = simulator.CannotRun | simulator.OverBudget


def _toolchain() -> simulator.Toolchain:
    return simulator.Toolchain(cache_folder() / "simulator", tuple(host.compiler(cpp=False)))


@lru_cache(maxsize=64)
def _module(ptx: str) -> simulator.Module:
    return simulator.Module(ptx)


@cache
def _host_library(path: Path) -> simulator.HostLibrary:
    return simulator.HostLibrary(path, _toolchain())


def _for_the_oldest(build: Callable[[int], Built]) -> Built:
    """For sm_80. Code that needs Hopper to compile is not wrong, and the simulator will say what it lacks."""
    try:
        return build(80)
    except VerifierError as error:
        try:
            return build(90)
        except VerifierError:
            raise error from None


def _source_lines(found: simulator.Finding) -> list[SourceLine]:
    places = dict.fromkeys(site.place for site in found.sites)
    linecache.checkcache()
    lines = [SourceLine(shown(at.file), at.line, linecache.getline(at.file, at.line).rstrip()) for at in places]
    return sorted((line for line in lines if line.text), key=lambda line: (line.file, line.line))


class Simulator(Interpreter):
    name = "simulator"

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self._visit = Visit()
        self._run: simulator.Run | None = None  # made at a call's first launch, since most Python calls have none
        self._faults_seen: set[object] = set()
        self._refused: dict[object, Refusal] = {}  # Triton kernels that the interpreter has taken over
        self._in_triton = False

    def load_kernel(self, source: Source, name: str) -> Kernel:
        self.ran_on = self.name
        with self._explained():
            signature, ptx = _for_the_oldest(lambda sm: cuda.kernel_ptx(source, name, sm))
            module = _module(ptx)
            module.check(signature.symbol)
            module.reset()  # on a GPU, each case loads it anew

        def launch(geometry: Geometry, arguments: list[bytes]) -> None:
            with self._explained():
                self._launch(module, signature.symbol, geometry, arguments)

        return Kernel(signature, launch)

    def load_launcher(self, source: Source, name: str, count: int) -> Function:
        with self._explained():
            built = _for_the_oldest(lambda sm: cuda.simulated_library(source, name, count, sm))
            library = _host_library(built.path)
        address = built.address_in(library.handle)

        def call(arguments: list[Any]) -> None:
            run = self._current_run()
            try:
                with self._explained(), library.attached(run):
                    library.call(address, arguments)
            finally:
                if run.launches:
                    self.ran_on = self.name

        return Function(built.signature, call)

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        self._visit, self._run = visit, None
        try:
            with super().calling(visit):
                yield
        finally:
            self._collect()
            self._visit = Visit()  # so that the buffers can be freed

    def expose(self, name: str, array: Any) -> None:
        self.ran_on = self.name
        self._current_run().add(regions.around(name, array, self._visit.buffers))

    def _current_run(self) -> simulator.Run:
        if self._run is None:
            budget, deadline = (None, None) if self.allowance.insisted else (BUDGET, self.allowance.deadline)
            self._run = simulator.Run(_toolchain(), order=self._visit.number, budget=budget, deadline=deadline)
        return self._run

    def _launch(self, module: simulator.Module, symbol: str, geometry: Geometry, arguments: list[bytes]) -> None:
        grid, block, shared_bytes, cooperative = geometry
        self._current_run().launch(module, symbol, grid, block, arguments, shared_bytes, cooperative=cooperative)

    def _collect(self) -> None:
        """Takes the call's findings and output. A later call meets the same faults, in other threads."""
        if self._run is None:
            return
        for found in self._run.findings:
            fault = found.kind, found.fails, frozenset(site.place for site in found.sites), found.memory
            if fault not in self._faults_seen:
                self._faults_seen.add(fault)
                level = Level.FAILURE if found.fails else Level.WARNING
                self.findings.append(Finding(Kind(found.kind), found.text, level, _source_lines(found)))
        if self._visit.number == 0:
            sys.stdout.write(self._run.output)
        self._run = None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns the simulator's errors into the case's."""
        try:
            yield
        except (simulator.CannotRun, simulator.OverBudget) as refusal:
            raise self._give_up(refusal) from None
        except Unavailable as missing:
            raise self.stop(VerifierError(str(missing)) if self.allowance.insisted else missing) from None
        except simulator.SimulatorError as error:
            raise self.stop(VerifierError(str(error))) from None

    def _give_up(self, refusal: Refusal, also: str = "") -> Exception:
        reason = f"{refusal} {also}".strip()
        if self.allowance.insisted:
            return self.stop(VerifierError(reason))
        if faults := [found for found in (self._run.findings if self._run else ()) if found.fails]:
            return self.stop(VerifierError(f"{faults[0].text} The call did not finish: {reason}"))
        if isinstance(refusal, simulator.OverBudget):
            reason += " Use smaller shapes, or `device: simulator`, which has no budget."
        return self.stop(Unavailable("cuda", reason))

    def run_triton(self, launch: TritonLaunch) -> Any:
        if launch.is_interpreted and self.allowance.insisted:
            raise self.stop(VerifierError("TRITON_INTERPRET keeps Triton's kernels from the simulator. Unset it."))
        if launch.is_interpreted:
            return super().run_triton(launch)
        if launch.kernel not in self._refused or launch.warmup:
            self._in_triton = True
            try:
                return launch.compile_and_run()
            except (simulator.CannotRun, simulator.OverBudget) as refusal:
                if self.allowance.insisted:
                    raise self._give_up(refusal) from None
                self._refused[launch.kernel] = refusal
            finally:
                self._in_triton = False
        return self._fall_back(launch, self._refused[launch.kernel])

    def _fall_back(self, launch: TritonLaunch, refusal: Refusal) -> None:
        try:
            self.interpret(launch, self.allowance.deadline)
        except CannotInterpret as problem:
            raise self._give_up(refusal, f"{problem}.") from None
        except Exception as error:
            # The compiler took this kernel, so the fault is the interpreter's: it lacks libdevice, for one.
            raise self._give_up(refusal, f"Triton's interpreter cannot run it either: {error}.") from None
        self.note(f"{launch.name} ran in Triton's interpreter, which sees no races or stray reads. {refusal}")

    def run_ptx(self, launch: PtxLaunch) -> None:
        if self.ran_on == "cpu":
            self.ran_on = self.name
        run = self._current_run()
        buffers = [regions.around(name, tensor, self._visit.buffers) for name, tensor in launch.tensors]
        can_fall_back = self._in_triton and not self.allowance.insisted
        saved = regions.Saved(buffers if can_fall_back else [])
        # Only for this launch: torch may free a tensor next, and give its memory to another.
        for buffer in buffers:
            run.add(buffer)
        try:
            self._launch(_module(launch.ptx), launch.symbol, launch.geometry, launch.arguments)
        except simulator.SimulatorError as error:
            if can_fall_back and isinstance(error, Refusal):
                saved.restore()
                raise
            with self._explained():
                raise
        finally:
            for buffer in buffers:
                run.remove(buffer)


DEVICE = Simulator
