"""The guard on memory that NumPy cannot see, as a GPU's is. The stand-in holds it in torch tensors on the host."""

import numpy as np
import pytest
import torch

from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import InMemory
from verifier.devices.cpu import Host
from verifier.expr import Code
from verifier.live.call import Call, Launcher
from verifier.live.guard import Guard
from verifier.model.sources import PythonSource

SIZE = 100_000


class Remote(Host):
    """Counts the bytes that are fetched from it."""

    bytes_fetched = 0

    def allocate(self, nbytes):
        return torch.zeros(nbytes, dtype=torch.uint8)

    def stage(self, image):
        return torch.from_numpy(image.copy())

    def fill(self, memory, staged):
        memory.data.copy_(staged)

    def fetch(self, memory):
        self.bytes_fetched += len(memory)
        return memory.numpy().copy()

    def tensor(self, memory):
        return memory


def guarded(kernel, dtype="float32"):
    options = {"outputs": {"y": {"like": "x"}}, "args": [Code("x", None)]}
    inputs = {"x": InMemory(np.arange(SIZE).astype(dtype))}
    call = Call(PythonSource.read(options | {"python": kernel}), inputs, device=Remote())
    guard = Guard(call, Launcher(lambda scope: lambda: kernel(scope["y"], scope["x"]), takes_torch=True))
    return guard, guard.run(2, in_group=False)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "uint16", "bool"])
def test_a_right_call_brings_nothing_to_the_host(monkeypatch, dtype):
    monkeypatch.setattr(OnDevice, "read", lambda *_: pytest.fail("a result was read"))
    guard, (result,) = guarded(lambda y, x: y.copy_(x), dtype)
    assert isinstance(result, OnDevice) and result.tensor.numpy().tolist() == np.arange(SIZE).astype(dtype).tolist()
    assert not guard.findings(deterministic=True) and guard.call.device.bytes_fetched == 0


@pytest.mark.parametrize(
    "kernel, words",
    [
        pytest.param(lambda y, x: y[:-3].copy_(x[:-3]), "3 of 100,000 elements of `y` were never", id="unwritten"),
        pytest.param(
            lambda y, x: y.copy_(x).as_strided([SIZE + 1], [1])[-1].zero_(), "past its end", id="out of bounds"
        ),
        pytest.param(lambda y, x: y.copy_(x.add_(x == 7)), "1 element, at [7]", id="input modified"),
        pytest.param(lambda y, x: y.fill_(np.random.default_rng().random()), "100,000 values", id="nondeterministic"),
    ],
)
def test_faults_are_found_there(kernel, words):
    guard, _ = guarded(kernel)
    (finding,) = guard.findings(deterministic=True)
    assert words in finding.text
