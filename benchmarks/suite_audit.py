"""What `pytest --verifier-audit` adds to a suite's CPU time and memory.

    python benchmarks/suite_audit.py                 # the suites below
    python benchmarks/suite_audit.py PYTEST_ARGS...  # any other

Each figure is the least of several whole pytest runs, with and without the flag in turn.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROUNDS, MOST_ADDED, MOST_GROWTH = 3, 0.2, 2.0  # a share of the time; MiB

KERNELS = """
import pytest, torch
torch.set_num_threads(1)

@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rows, cols", [(1, 7), (8, 128), (33, 1000), (512, 1024), (1024, 2048)])
def test_rms_norm(rows, cols, dtype, seed):
    torch.manual_seed(seed)
    x = torch.randn(rows, cols, dtype=dtype, requires_grad=True)
    ours = (x.float() * x.float().square().mean(-1, True).add(1e-6).rsqrt()).to(dtype)
    theirs = torch.nn.functional.rms_norm(x, [cols], eps=1e-6)
    torch.testing.assert_close(ours, theirs)
    upstream = torch.randn_like(x)
    assert torch.allclose(*(torch.autograd.grad(y, x, upstream)[0] for y in (ours, theirs)), rtol=0.05, atol=0.05)
"""
SMALL_ARRAYS = """
import numpy as np, pytest
from numpy.testing import assert_allclose, assert_array_almost_equal

@pytest.mark.parametrize("seed", range(1000))
@pytest.mark.parametrize("n", [2, 5, 20, 50])
def test_solve(n, seed):
    random = np.random.default_rng(seed)
    a, b = random.random((n, n)) + n * np.eye(n), random.random(n)
    assert_allclose(a @ np.linalg.solve(a, b), b)
    assert_array_almost_equal(a @ np.linalg.inv(a), np.eye(n))
    assert np.allclose(np.matmul(*np.linalg.qr(a)), a)
"""
ONLY_COMPARISONS = """
import numpy as np

def test_loop():
    x = np.linspace(1, 2, 16)
    for n in range(CALLS):
        np.testing.assert_allclose(x + 1e-9, x, atol=n / CALLS / 1000)
"""
ONLY_ALLCLOSE = """
import torch
torch.set_num_threads(1)

def test_loop():
    x = torch.linspace(1, 2, 16)
    for _ in range(30_000):
        assert torch.allclose(x + 1e-7, x)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def cost(words: list[str], folder: str) -> Cost:
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"pytest could not run {' '.join(words)}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def added(name: str, words: list[str], folder: str, out: str) -> tuple[float, Cost]:
    audit = ["--verifier-audit", f"--verifier-out={out}"]
    rounds = [(cost(words, folder), cost([*words, *audit], folder)) for _ in range(ROUNDS)]
    plain, audited = map(min, zip(*rounds, strict=True))
    share = audited.seconds / plain.seconds - 1
    print(f"{name:<42} {plain.seconds:5.1f} s -> {audited.seconds:5.1f} s  {share:+4.0%}", end="   ")
    print(f"{plain.mebibytes:.0f} MiB -> {audited.mebibytes:.0f} MiB")
    return share, audited


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        out = f"{folder}/report"
        if sys.argv[1:]:
            return int(added("the given suite", sys.argv[1:], ".", out)[0] > MOST_ADDED)

        def of(name: str, suite: str) -> tuple[float, Cost]:
            Path(folder, "test_suite.py").write_text(suite)
            return added(name, ["test_suite.py"], folder, out)

        shares = [of("50 tests of a torch kernel", KERNELS)[0], of("4,000 tests on small arrays", SMALL_ARRAYS)[0]]
        # The worst cases for time, and one that would show memory kept for each call.
        (of_few, few), (of_many, many) = (
            of(f"nothing but {calls:,} comparisons", ONLY_COMPARISONS.replace("CALLS", str(calls)))
            for calls in (1000, 100_000)
        )
        shares += of_few, of_many, of("nothing but 30,000 torch.allclose", ONLY_ALLCLOSE)[0]
    return int(max(shares) > MOST_ADDED or many.mebibytes - few.mebibytes > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
