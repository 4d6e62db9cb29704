import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from project import ROOT

import verifier
from verifier.arrays import tensors

HERE = Path(__file__).parent


def test_the_result_says_which_engine_ran(monkeypatch):
    ones = np.ones(3)
    assert verifier.compare(ones, ones).engine.startswith("c-")
    assert verifier.compare(ones * 1j, ones * 1j).engine == "numpy"
    monkeypatch.setenv("VERIFIER_ENGINE", "numpy")
    assert verifier.compare(ones, ones).engine == "numpy"


def test_the_c_engine_under_address_sanitizer(tmp_path):
    engines = ROOT / "verifier/numerics/engines"
    flags = [
        "-O2",
        "-g",
        "-ffp-contract=off",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-Werror",
        "-Wall",
    ]
    subprocess.run(
        [
            "cc",
            *flags,
            f"-I{engines}",
            HERE / "sanitized.c",
            engines / "scan.c",
            engines / "avx2.c",
            engines / "avx512.c",
            "-lm",
            "-o",
            tmp_path / "scan",
        ],
        check=True,
    )
    done = subprocess.run([tmp_path / "scan"], capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (done.returncode, done.stdout) == (0, "agreed\n"), done.stderr


@pytest.mark.parametrize("check, interpret", [("arithmetic", "1"), ("compiles", "0")])
def test_the_gpu_kernel_without_a_gpu(check, interpret, tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_INTERPRET": interpret, "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "numerics.gpu_checks", check], cwd=HERE.parent, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.gpu
def test_the_gpu_engine_counts_as_numpy_does():
    from numerics import gpu_checks

    gpu_checks.arithmetic("cuda")


@pytest.mark.gpu
def test_the_gpu_engine_needs_constant_device_memory():
    torch = tensors.import_torch()
    e = torch.ones(2**27, device="cuda", dtype=torch.float16)
    a = e.clone()
    a[2**26 + 5] = 2
    torch.cuda.reset_peak_memory_stats()
    result = verifier.compare(a, e)
    assert (result.engine, [sample.index for sample in result.samples]) == ("gpu", [[2**26 + 5]])
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 2**24


def test_a_tensor_on_a_device_is_read_in_blocks_and_at_positions():
    torch = tensors.import_torch()
    tensor = torch.arange(120).reshape(4, 5, 6).permute(2, 0, 1).bfloat16()
    values, flat = tensors.OnDevice(tensor), tensor.float().numpy().reshape(-1)
    assert values.read(7, 93).astype(float).tolist() == flat[7:93].tolist()
    assert values.take(np.array([119, 0, 31])).astype(float).tolist() == flat[[119, 0, 31]].tolist()
