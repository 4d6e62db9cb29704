"""torch, Triton and their kin under `verifier simulate`. The suite in suite/ runs as a user's own would."""

import os
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from verifier.system import machine

SUITE = Path(__file__).with_name("suite")
KINDS = "out_of_bounds|uninitialised|use_after_free|stream|host_access"
# What some of the findings must say, besides their kind.
WORDS = {
    "test_finds_out_of_bounds_by_one_element": ["at x_ptr[40]", "# the kernel's line", "# the allocation's line"],
    "test_finds_uninitialised_in_a_copy_to_the_host": ["# the copy's line"],
    "test_finds_out_of_bounds_in_a_configuration_that_does_not_win": ["`add_one` with BLOCK=64"],
}


def failures(report):
    cases = ElementTree.parse(report).iter("testcase")
    return {case.get("name"): "".join(part.text or "skipped" for part in case) for case in cases}


def test_a_finding_fails_its_own_test_and_no_other(project):
    """One run for them all, since torch takes seconds to start. It uses pytest-xdist, and not our installed plugin."""
    pytest.importorskip("triton")
    names = [path.name for path in sorted(SUITE.glob("check_*.py")) if machine.nvcc() or "extension" not in path.name]
    for name in names:
        shutil.copy(SUITE / name, project.root)
    pytest_command = [sys.executable, "-m", "pytest", "-n1", "-p", "no:verifier", "--tb=line", "--junitxml=own.xml"]
    home = project.root / "home"
    env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "TRITON_CACHE_DIR": str(home / "triton")}
    code, output = project.cli("simulate", "--", *pytest_command, *names, env=env)

    told = failures(project.root / "own.xml")
    found = {name: set(re.findall(rf"^({KINDS}): ", text, re.MULTILINE)) or text for name, text in told.items()}
    wanted = {name: set(re.findall(rf"^test_finds_({KINDS})", name)) or "" for name in told}
    assert code == 1 and len(told) > 40 and found == wanted, output
    assert [word for name, words in WORDS.items() for word in words if word not in told[name]] == [], output
    assert [path for path in home.rglob("*") if path.is_file()] == []  # where a GPU's run keeps its caches


def test_the_hooks_and_the_users_sitecustomize_outlive_a_new_pythonpath(project):
    project.write("own/sitecustomize.py", "GREETING = 'mine'")
    project.write("app.py", "import sitecustomize, torch\nprint(sitecustomize.GREETING, torch.ones(2).cuda().sum())")
    code, output = project.cli("simulate", "--", "env", "PYTHONPATH=own", sys.executable, "app.py")
    assert code == 0 and "mine tensor(2., device='cuda:0')" in output, output


def test_an_operation_that_the_host_lacks_fails_the_run_though_it_is_caught(project):
    project.write(
        "app.py",
        """
        import contextlib, torch
        with contextlib.suppress(NotImplementedError):
            torch.batch_norm_stats(torch.ones(2, 2, device="cuda"), 1e-5)
        """,
    )
    code, output = project.cli("simulate", "--", sys.executable, "app.py")
    assert code == 1 and "aten::batch_norm_stats" in output, output


def test_cuda_python_loads_what_nvrtc_compiled(project):
    pytest.importorskip("cuda.bindings.nvrtc")
    project.write(
        "app.py",
        """
        import ctypes
        from cuda.bindings import driver, nvrtc

        def ok(result):
            assert not int(result[0]), result
            return result[1] if result[1:] else None

        program = ok(nvrtc.nvrtcCreateProgram(b'extern "C" __global__ void k(int *y) { y[threadIdx.x] = 1; }', b"k.cu", 0, [], []))
        ok(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]))
        ok(nvrtc.nvrtcGetCUBIN(program, image := bytes(ok(nvrtc.nvrtcGetCUBINSize(program)))))
        ok(driver.cuInit(0))
        ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(0))))
        kernel = ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(image)), b"k"))
        y = ok(driver.cuMemAlloc(16))
        ok(driver.cuLaunchKernel(kernel, 1, 1, 1, 5, 1, 1, 0, 0, ((int(y),), (ctypes.c_void_p,)), 0))
        """,
    )
    code, output = project.cli("simulate", "--", sys.executable, "app.py")
    assert code == 1 and all(word in output for word in ("out_of_bounds", "k.cu:1", "app.py:15")), output
