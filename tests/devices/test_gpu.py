"""The GPU's path. Most of these run against stand-ins for torch.cuda and the driver; the marked ones need a GPU."""

import contextlib
import ctypes
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from project import ROOT, kinds
from torch.utils._python_dispatch import TorchDispatchMode

import verifier
from verifier.arrays.tensors import OnDevice
from verifier.devices import cuda
from verifier.devices.compilers.host import CodeFile
from verifier.devices.device import Geometry
from verifier.live import group, randomness
from verifier.model.errors import VerifierError
from verifier.model.settings import Settings
from verifier.numerics.engines import gpu
from verifier.simulate import variables
from verifier.sources.request import Assignment
from verifier.spec.load import load
from verifier.system import machine
from verifier.worker.case import examine


class OneStream(TorchDispatchMode):
    """Stands in for torch.cuda, on host tensors. After `_sleep`, copies wait until something synchronises.

    So code that synchronises first is like code on the call's stream, and code that does not is like code on another.
    """

    cuda_stream = 7

    def __init__(self):
        super().__init__()
        self.waiting, self.log = None, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten.zero_.default:
            self.log.append(f"zero {args[0].numel()}")
        if operation is torch.ops.aten.copy_.default and self.waiting is not None:
            self.waiting.append(lambda: args[0].data.copy_(args[1]))
            return args[0]
        return operation(*args, **(kwargs or {}))

    def _sleep(self, cycles):
        self.waiting = self.waiting or []
        self.log.append("sleep")

    def synchronize(self):
        waiting, self.waiting = self.waiting or [], None
        for copy in waiting:
            copy()

    def stream(self, stream):
        return contextlib.nullcontext()

    def current_device(self):
        return 0

    def get_device_capability(self, index):
        return 9, 0

    def get_device_properties(self, index):
        return SimpleNamespace(L2_cache_size=500)

    def Event(self, enable_timing):
        def record():
            self.log.append("record")

        return SimpleNamespace(record=record, synchronize=self.synchronize, elapsed_time=lambda end: 2.0)


@pytest.fixture
def stand_in(monkeypatch):
    stream = OneStream()
    proxy = SimpleNamespace(
        cuda=stream, **{name: getattr(torch, name) for name in ("zeros", "zeros_like", "uint8", "device")}
    )
    monkeypatch.setattr(machine, "gpus", lambda: (machine.Gpu("GPU-0", "H100", 90),))
    monkeypatch.setattr(cuda, "usable_torch", lambda: proxy)
    monkeypatch.setattr(cuda, "own_stream", lambda index: stream)
    monkeypatch.setattr(cuda.Cuda, "torch_device", "cpu")
    monkeypatch.setitem(sys.modules, "stand_in", SimpleNamespace(stream=stream))
    with stream:
        yield stream


def examined(project, actual, more="expected: {torch: 2 * x}"):
    (case,) = load(
        [project.spec(f"device: cuda, inputs: {{x: {{random: normal, shape: 3}}}}, actual: {{{actual}}}, {more}")]
    )
    return examine(Assignment(case), Settings())


STREAMS = """
    import os, torch
    from stand_in import stream

    def right(x):
        stream.synchronize()
        return 2 * x

    def wrong(x):
        return 2 * x

    def noisy(x):
        return right(x) + os.urandom(1)[0] * 1e-7

    def differentiable(backward):
        passes = {"forward": lambda context, x: right(x), "backward": lambda context, gradient: backward(gradient)}
        return type("Twice", (torch.autograd.Function,), {name: staticmethod(f) for name, f in passes.items()}).apply

    right_backward, wrong_backward = differentiable(right), differentiable(wrong)
"""


@pytest.mark.parametrize(
    "function, is_found",
    [("right", False), ("noisy", False), ("wrong", True), ("right_backward", False), ("wrong_backward", True)],
)
def test_work_on_another_stream_is_named(project, stand_in, function, is_found):
    project.write("ops.py", STREAMS)
    more = (
        f"expected: {{torch: 2 * x}}, tolerance: {{atol: 1e-3}}{', gradients: [x]' if 'backward' in function else ''}"
    )
    judgement = examined(project, f"python: 'ops.py:{function}', args: [x]", more)
    assert ("stream" in kinds(judgement), judgement.holds) == (is_found, not is_found)


def test_a_timed_call_starts_from_a_cold_cache_behind_a_delay(stand_in):
    seconds, _ = cuda.Cuda().seconds(lambda: stand_in.log.append("work"))
    assert (seconds, stand_in.log) == (0.002, ["zero 1000", "sleep", "record", "work", "record"])


@pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
def test_the_launch_reaches_the_driver_as_it_should(project, stand_in, monkeypatch):
    """The driver's entry points are replaced, and the launch does the kernel's work on the host."""
    driver, seen = pytest.importorskip("cuda.bindings.driver"), {}

    def launch(function, *numbers):
        *seen["launch"], parameters, _ = numbers
        *pointers, n = (ctypes.c_void_p * 3).from_address(parameters)
        array = ctypes.c_float * ctypes.c_int.from_address(n).value
        y, x = (np.ctypeslib.as_array(array.from_address(ctypes.c_void_p.from_address(p).value)) for p in pointers)
        stand_in.synchronize()
        y[:] = 2 * x
        return (driver.CUresult.CUDA_SUCCESS,)

    monkeypatch.setattr(driver, "cuModuleLoadData", lambda image: (0, image))
    monkeypatch.setattr(driver, "cuModuleGetFunction", lambda module, symbol: (500 * (symbol not in module), symbol))
    monkeypatch.setattr(driver, "cuFuncSetAttribute", lambda function, name, value: (seen.update(shared=value) or 0,))
    monkeypatch.setattr(driver, "cuLaunchKernel", launch)
    judgement = examined(
        project,
        f"cuda: {ROOT}/tests/live/planted/bugs.cu, kernel: big_shared, grid: ['cdiv(x.numel(), 2)', 3], block: 2, "
        "shared_memory: 90000, outputs: {y: {like: x}}, args: [y, x, x.numel()]",
    )
    assert judgement.holds and not judgement.findings
    assert seen == {"shared": 90000, "launch": [2, 3, 1, 2, 1, 1, 90000, 7]}


@pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
def test_the_limit_on_shared_memory_follows_each_launch(stand_in, monkeypatch):
    driver, limits = pytest.importorskip("cuda.bindings.driver"), []
    for name in ("cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel"):
        monkeypatch.setattr(driver, name, lambda *_: (0, 0))
    monkeypatch.setattr(driver, "cuFuncSetAttribute", lambda function, name, value: (limits.append(value) or 0,))
    kernel = cuda.Cuda().load_kernel(CodeFile(ROOT / "tests/live/planted/bugs.cu"), "big_shared")
    for size in (90_000, 90_000, 100, 90_000):
        kernel.launch(Geometry((1, 1, 1), (1, 1, 1), size), [])
    assert limits == [90_000, 100, 90_000]


def test_blocking_launches_are_turned_off_before_cuda_starts(monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    cuda.usable_torch()
    assert "CUDA_LAUNCH_BLOCKING" not in os.environ


def test_blocking_launches_that_are_already_on_leave_streams_unchecked(project, stand_in, monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    project.write("ops.py", STREAMS)
    judgement = examined(project, "python: 'ops.py:right', args: [x]")
    assert [finding.kind for finding in judgement.failures] == ["unchecked"]


def test_cudas_generator_is_seeded_before_cuda_starts(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    randomness.reset(5)
    assert seeds == [5]


def test_ranks_say_that_torch_cannot_use_the_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(group.os, "environ", {})
    with pytest.raises(VerifierError, match="Install a CUDA build"):
        group.join(0, 1, "unused", on_gpu=True, timeout=1)


def test_a_tensors_own_stream_is_waited_for_before_other_threads_read_it(monkeypatch):
    waited = []
    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda device: SimpleNamespace(synchronize=lambda: waited.append(device))
    )
    OnDevice(torch.ones(2))
    assert waited == [torch.device("cpu")]


def test_the_engine_gives_way_where_triton_cannot_launch(monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(gpu, "scan", fail)
    assert not gpu._works_on.__wrapped__("cpu")


@pytest.mark.gpu
def test_the_first_random_numbers_on_a_gpu_are_seeded():
    code = (
        "import torch; from verifier.live import randomness; randomness.reset(5); print(torch.rand(3, device='cuda'))"
    )
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1


@pytest.mark.gpu
def test_compare_waits_for_the_callers_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        actual = torch.zeros(2**24, dtype=torch.int32, device="cuda")
        torch.cuda._sleep(10**9)
        assert verifier.compare(actual.add_(1), np.ones(2**24, np.int32)).passed


@pytest.mark.gpu
def test_a_wrapper_on_host_memory_runs_beside_a_gpu(project):
    call = f"python: '{ROOT}/tests/devices/kernels.py:wrapper', args: [x]"
    check = f"inputs: {{x: {{random: normal, shape: 60}}}}, actual: {{{call}}}, expected: {{torch: 2 * x}}"
    assert [case.device for case in project.run(check, f"{check}, device: auto") if case.passed] == [
        "simulator",
        "simulator" if variables.is_simulated() else "cuda",
    ]
