"""The simulator for Python that is given CUDA tensors. Extensions and Triton reach it as they would reach a GPU."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from verifier.arrays import convert
from verifier.devices.configurations import Configurations
from verifier.devices.cpu import Host
from verifier.devices.cuda import own_stream
from verifier.devices.device import Allowance, Extent, Visit
from verifier.devices.simulation import Simulation
from verifier.devices.torch_setup import import_simulated_torch
from verifier.model.errors import VerifierError
from verifier.simulate import environment, frameworks, process, variables
from verifier.simulate.frameworks.hooks import runtime as hooks
from verifier.simulate.frameworks.hooks.autotuning import Tuning
from verifier.simulate.process import VerifierSpan
from verifier.simulator.cards import CARDS, DEFAULT_CARD


def _on_host(item: Any) -> Any:
    if convert.is_tensor(item):
        return item.detach().cpu() if item.is_cuda else item
    if isinstance(item, Mapping):
        return {key: _on_host(part) for key, part in item.items()}
    return type(item)(map(_on_host, item)) if type(item) in (list, tuple) else item


def _end_loan(address: int, extent: Extent) -> None:
    """Once its storage has gone. The user's code may keep a tensor, and the extent's memory must last as long."""
    process.runtime().take_back(address)


class SimulatedTorch(Host):
    """The guard's buffers stay on the host, where it inspects them. Kernels see each array at another address."""

    name = "simulator"
    torch_device = "cuda"
    is_timed = False

    def __init__(self, allowance: Allowance | None = None) -> None:
        super().__init__(allowance)
        self.ran_on = Host.name
        self._torch, self._runtime, self._simulation = import_simulated_torch(), process.runtime(), Simulation(self)
        card = CARDS.get(self.allowance.gpu or variables.inherited_card(), DEFAULT_CARD)
        if os.environ.get("TRITON_INTERPRET", "0") not in ("", "0"):
            raise VerifierError("TRITON_INTERPRET keeps Triton's kernels from the simulator. Unset it.")
        self._runtime.choose(card.name)
        if os.environ.get(variables.GPU) != card.name:
            os.environ.update(environment.for_building(self._runtime.libraries, card, os.environ))
            os.environ.update(frameworks.build_variables(os.environ))
        self._torch.cuda.init()
        self._stream = own_stream(0)
        self.stream_handle = self._stream.cuda_stream
        self._loans: dict[int, Any] = {}  # a storage for each of the guard's arrays, by its address on the host
        describing = partial(hooks.describing, library=self._runtime.library)
        self._configurations = Configurations(Tuning(describing), self.allowance.autotune == "all")

    def tensor_at(self, extent: Extent) -> Any:
        return self._torch.empty(0, dtype=self._torch.uint8, device=self.torch_device).set_(self._storage_of(extent))

    def _storage_of(self, extent: Extent) -> Any:
        on_host = extent.memory.ctypes.data + extent.start
        if on_host not in self._loans:
            address = self._runtime.lend(on_host, extent.size, extent.name, hidden=True) if extent.size else 0
            device = self._torch.device(self.torch_device, 0)
            self._loans[on_host] = self._torch._C._construct_storage_from_data_pointer(address, device, extent.size)
            weakref.finalize(self._loans[on_host], _end_loan, address, extent).atexit = False
        return self._loans[on_host]

    def _announce(self, title: str, buffers: Sequence[Extent], use: int) -> None:
        """The guard's own work takes its place on the call's stream, so that work which does not wait for it shows."""
        spans = [VerifierSpan(self._storage_of(extent).data_ptr(), extent.size, 1, 0, use) for extent in buffers]
        listed = (VerifierSpan * len(spans))(*spans)
        self._runtime.library.verifier_operation(
            title.encode(), ctypes.c_void_p(self.stream_handle), listed, len(spans)
        )

    @contextlib.contextmanager
    def _watching(self, number: int) -> Iterator[None]:
        with self._simulation.call(number), self._configurations.applied():
            self._torch.cuda.synchronize()
            try:
                yield
            finally:
                with contextlib.suppress(RuntimeError):  # the simulation has the reason
                    self._torch.cuda.synchronize()

    def preparing(self) -> contextlib.AbstractContextManager[None]:
        return self._watching(0)

    @contextlib.contextmanager
    def default(self) -> Iterator[None]:
        with self._watching(0), self._torch.device(self.torch_device):
            yield

    @contextlib.contextmanager
    def calling(self, visit: Visit) -> Iterator[None]:
        """On a stream of its own, as on a GPU."""
        with self._watching(visit.number), self._torch.cuda.stream(self._stream):
            visit.fill()
            self._announce("the caller's filling of its arguments", visit.buffers, VerifierSpan.WRITES)
            yield
            self._announce("the caller's next use of its arguments", visit.buffers, VerifierSpan.MOVES)
            for extent in visit.buffers:
                if extent.name in self.compared:
                    self._runtime.compare(self._storage_of(extent).data_ptr(), extent.size, extent.name)
        if note := self._configurations.note:
            self.note(note)

    def fetched(self, result: Any) -> Any:
        return _on_host(result)

    def late(self, gradient: Any) -> Any:
        """A copy that is still on its way, for any stream that does not wait."""
        return gradient.clone()

    @property
    def configuration(self) -> str:  # type: ignore[override]
        return self._configurations.sentence

    def next_configuration(self, as_tuner: bool) -> bool:
        return self._configurations.advance(as_tuner)


DEVICE = SimulatedTorch
