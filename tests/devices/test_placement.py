import json
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from project import ROOT

from verifier import devices
from verifier.devices.placement import device_for, place
from verifier.model.case import Case
from verifier.model.sources import KINDS
from verifier.system import machine
from verifier.worker.requirements import missing_for


def case_of(kind, device=None, **more):
    sides = {"actual": KINDS[kind].read({kind: "k"}, ".", "spec.yaml:1")}
    return Case("spec.yaml", 1, "c", "c", sides=sides, device=device, **more)


def with_gpus(monkeypatch, count):
    monkeypatch.setattr(machine, "gpus", lambda: (machine.Gpu("GPU-0", "H100", 90),) * count)


@pytest.mark.parametrize(
    "kind, device, with_one, with_none",
    [
        ("cuda", None, "cuda", "simulator"),
        ("triton", None, "cuda", "simulator"),
        ("triton", "auto", "cuda", "simulator"),
        ("triton", "cpu", "simulator", "simulator"),
        ("triton", "interpreter", "interpreter", "interpreter"),
        ("cuda", "simulator", "simulator", "simulator"),
        ("cuda", "cuda", "cuda", "cuda"),
        ("python", None, "cpu", "cpu"),
        ("python", "auto", "cuda", "cpu"),
    ],
)
def test_where_a_case_runs(monkeypatch, kind, device, with_one, with_none):
    with_gpus(monkeypatch, 1)
    assert place(case_of(kind, device)).device == with_one
    with_gpus(monkeypatch, 0)
    assert place(case_of(kind, device)).device == with_none


@pytest.mark.parametrize(
    "kind, device, would_use_one",
    [
        ("cuda", None, True),
        ("triton", None, True),
        ("torch", "auto", True),
        ("python", None, False),
        ("cuda", "simulator", False),
    ],
)
def test_require_cuda_lets_nothing_stand_in(monkeypatch, kind, device, would_use_one):
    with_gpus(monkeypatch, 0)
    case = case_of(kind, device)
    assert missing_for(case) is None and missing_for(case, ("all",)) is None
    assert bool(missing_for(case, ("cuda",))) == would_use_one


def test_each_rank_needs_a_gpu(monkeypatch):
    with_gpus(monkeypatch, 1)
    assert "needs 2 GPUs" in str(missing_for(case_of("python", "cuda", ranks=2)))


def test_a_wrapper_on_host_memory_is_simulated_beside_a_gpu(monkeypatch):
    with_gpus(monkeypatch, 1)
    case = case_of("python")
    device = device_for(case, case.sides["actual"], 0.0)
    assert (device.name, device.allowance.insisted, device.ran_on) == ("simulator", False, "cpu")


def test_the_schema_lists_every_device():
    modules = [import_module(f"verifier.devices.{module.name}") for module in pkgutil.iter_modules(devices.__path__)]
    names = {module.DEVICE.name for module in modules if hasattr(module, "DEVICE")}
    lists = []
    json.loads((ROOT / "schemas/spec.schema.json").read_text(), object_hook=lambda node: lists.append(node.get("enum")))
    assert {*names, "auto"} in [set(listed) for listed in lists if isinstance(listed, list)]
    assert all(devices.device_class(name).name == name for name in names)


def test_asking_imports_nothing_heavy():
    heavy = {"numpy", "torch", "triton", "verifier.simulator", "verifier.devices.compilers"}
    code = f"import sys, verifier.worker.requirements, verifier.runner.preload; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    "variables, expected",
    [
        pytest.param({}, ["H100", "T4"], id="fastest first"),
        pytest.param({"CUDA_VISIBLE_DEVICES": "1"}, ["T4"], id="by CUDA's number"),
        pytest.param({"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["H100"], id="by address"),
        pytest.param({"CUDA_VISIBLE_DEVICES": "GPU-00"}, ["T4"], id="by identifier"),
    ],
)
def test_mixed_gpus_are_numbered_as_cuda_does(project, monkeypatch, variables, expected):
    """nvidia-smi and the driver library are stand-ins. The T4 comes first on the bus, and second for CUDA."""
    t4, h100 = (f"GPU-{first}000000-0000-0000-0000-000000000000" for first in ("00", "01"))
    project.write("nvidia-smi", f"#!/bin/sh\necho '{t4}, T4, 7.5'; echo '{h100}, H100, 9.0'").chmod(0o755)
    project.write(
        "driver.c",
        """
        int cuInit(int flags) { return 0; }
        int cuDeviceGetCount(int *count) { *count = 2; return 0; }
        int cuDeviceGetUuid(char *uuid, int device) { uuid[0] = !device; return 0; }
        """,
    )
    subprocess.run(["cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"], check=True)
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(project.root), prepend=":")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [gpu.name for gpu in machine.gpus.__wrapped__()] == expected
