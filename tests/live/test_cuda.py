import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from project import ROOT, by_name, kinds

import verifier
from verifier.arrays.values import InMemory
from verifier.expr import Code
from verifier.live.call import Call
from verifier.live.cuda import build, launcher
from verifier.live.guard import Guard
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.spec.load import load
from verifier.system import machine

PLANTED = Path(__file__).parent / "planted"
needs_nvcc = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")


def call_of(folder, **options):
    return Call(SourceSpec("cuda", options, str(folder), "spec.yaml:1"), options)


def code(*texts):
    return [Code(text, "spec.yaml:1:1") for text in texts]


@pytest.mark.gpu
def test_planted_bugs_on_a_gpu():
    results = by_name(verifier.run(PLANTED / "bugs.yaml", out=None))
    for case in load([PLANTED / "bugs.yaml"]):
        status, *findings = case.tags
        assert results[case.name].status == status and kinds(results[case.name]) >= set(findings), results[case.name]


@pytest.mark.gpu
def test_the_examples_on_a_gpu():
    assert verifier.run(
        [ROOT / "specs" / name for name in ("softmax", "layer_norm", "matmul", "attention")], out=None, require="all"
    )


@needs_nvcc
def test_every_planted_cuda_kernel_compiles_and_fits_its_args(project):
    assert project.cli("validate", "--compile", PLANTED / "bugs.yaml")[0] == 0


def test_every_planted_triton_kernel_compiles(tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_CACHE_DIR": str(tmp_path), "TRITON_INTERPRET": "0"}
    done = subprocess.run([sys.executable, PLANTED / "bugs.py"], env=env, capture_output=True, text=True)
    assert done.stdout == "True\n" * 7, done.stderr


@needs_nvcc
def test_arguments_are_packed_by_the_compiled_signature(project):
    project.write(
        "k.cu",
        """
        #include <cuda_fp16.h>
        #include <cuda_bf16.h>
        enum Mode { A, B };
        extern "C" __global__ void pack(const half *p, float4 *v, void *none, bool b, char c, unsigned short u, size_t s,
                                       half h, __nv_bfloat16 bf, float f, double d, Mode m) {}
        """,
    )
    flags = ["-G", "-gencode", "arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
    kernel = build.kernel(call_of(project.root, cuda="k.cu", kernel="pack", flags=flags))
    scope = {"p": torch.ones(2).half(), "v": torch.ones(4)}
    args = [*code("p", "v"), None, True, -3, 65535, 2**40, 1.5, 1.5, 2, 0.1, 1]
    packed, _ = kernel.signature.pack(args, scope)
    pointers = scope["p"].data_ptr(), scope["v"].data_ptr(), 0
    assert b"".join(packed) == struct.pack("=QQQ?bHQeHfdi", *pointers, True, -3, 65535, 2**40, 1.5, 0x3FC0, 2, 0.1, 1)
    assert kernel.image.startswith(b"\x7fELF") and kernel.signature.symbol == "pack"
    for position, wrong, words in [
        (0, *code("v"), "points to float16"),
        (0, 3, "is a pointer"),
        (5, -1, "cannot hold -1"),
        (6, 0.5, "cannot hold 0.5"),
        (9, *code("v"), "got an array"),
        (9, {"float64": 1}, "`args` says float64"),
    ]:
        with pytest.raises(VerifierError, match=f"argument {position + 1} of pack.*{words}"):
            kernel.signature.pack([*args[:position], wrong, *args[position + 1 :]], scope)


@needs_nvcc
def test_validate_refuses_what_cannot_launch(project):
    project.write("k.cu", "__global__ void norm(float *y) {}\nvoid host(float *y, int n) {}")
    project.write("broken.cu", "__global__ void k(float *y) { oops; }")
    out = "outputs: {y: {shape: 4}}, args: [y]"
    calls = [
        "cuda: k.cu, kernel: norm, grid: 1, block: 4096",
        "cuda: k.cu, function: host",
        "cuda: broken.cu, kernel: k, grid: 1, block: 1",
    ]
    status, text = project.cli(
        "validate", "--compile", project.spec(*(f"actual: {{{c}, {out}}}, bounds: {{}}" for c in calls))
    )
    assert status == 2 and all(
        words in text for words in ("4,096 threads", "does not take the 1", '"oops" is undefined')
    )


def test_nvrtc_serves_where_nvcc_is_missing(monkeypatch):
    pytest.importorskip("cuda.bindings.nvrtc")
    monkeypatch.setattr(machine, "nvcc", lambda: None)
    kernel = build.kernel(call_of(ROOT / "specs/layer_norm", cuda="layer_norm.cu", kernel="layer_norm<double>"))
    assert str(kernel.signature).endswith("(float64*, float32*, float32*, float64*, float64*, float64*, int32)")
    assert kernel.signature.symbol.encode() in kernel.image


@needs_nvcc
def test_the_launch_reaches_the_driver_as_it_should(monkeypatch):
    """The driver's entry points are replaced, and the launch does the kernel's work on the host."""
    driver, seen = pytest.importorskip("cuda.bindings.driver"), {}

    def launch(function, *numbers):
        *seen["launch"], parameters, _ = numbers
        y, x, n = (ctypes.c_void_p * 3).from_address(parameters)
        count = ctypes.c_int.from_address(n).value
        y, x = (
            np.ctypeslib.as_array((ctypes.c_float * count).from_address(ctypes.c_void_p.from_address(p).value))
            for p in (y, x)
        )
        y[:] = 2 * x
        return (driver.CUresult.CUDA_SUCCESS,)

    monkeypatch.setattr(driver, "cuModuleLoadData", lambda image: (0, image))
    monkeypatch.setattr(driver, "cuModuleGetFunction", lambda module, symbol: (500 * (symbol not in module), symbol))
    monkeypatch.setattr(driver, "cuFuncSetAttribute", lambda function, name, value: (seen.update(shared=value) or 0,))
    monkeypatch.setattr(driver, "cuLaunchKernel", launch)
    options = {
        "grid": code("cdiv(x.numel(), 2)", "3"),
        "block": 2,
        "shared_memory": 90000,
        "outputs": {"y": {"like": "x"}},
    }
    call = call_of(PLANTED, cuda="bugs.cu", kernel="big_shared", args=code("y", "x", "x.numel()"), **options)
    call.inputs = {"x": InMemory(np.float32([1, 2, 3]))}
    guard = Guard(call, launcher.prepare(call))
    (result,) = guard.run(2, in_group=False)
    assert result.whole().tolist() == [2, 4, 6] and not guard.findings(deterministic=True)
    assert seen == {"shared": 90000, "launch": [2, 3, 1, 2, 1, 1, 90000, 0]}
