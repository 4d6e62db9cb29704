"""Speed and memory, as ratios against what a user would write instead. Usage: speed.py [SUITE ...]

A ratio is the median over alternating runs, after one run of each side to warm up. Exits 1 if a target is missed.
"""

import contextlib
import operator
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

import verifier

LIMITS = {"rtol": 1e-5, "atol": 1e-6}
PYTHON, RUN = [sys.executable], [sys.executable, "-m", "verifier", "run"]


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def time_over(job, other, rounds=5):
    return float(np.median([seconds(job) / seconds(other) for _ in range(rounds + 1)][1:]))


def command(work, *words):
    return partial(subprocess.run, words, cwd=work, check=True, stdout=subprocess.DEVNULL)


def spec(work, name, check):
    (work / f"{name}.yaml").write_text(f"checks:\n- {{name: {name}, {check}}}\n")
    return command(work, *RUN, f"{name}.yaml")


def largest_process_mib(job):
    root, largest = psutil.Popen(job.args[0], cwd=job.keywords["cwd"], stdout=subprocess.DEVNULL), 0
    while root.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            largest = max([largest] + [process.memory_info().rss for process in [root, *root.children(True)]])

        time.sleep(0.005)
    return largest / 2**20


def close_arrays(size):
    expected = np.random.default_rng(0).standard_normal(size, np.float32)
    return np.nextafter(expected, np.float32(0)), expected


def memory(work):
    a, e = close_arrays(2**26)
    ours, numpys = (partial(check, a, e, **LIMITS) for check in (verifier.assert_close, np.testing.assert_allclose))
    yield "2^26 float32: times faster than numpy.testing", time_over(numpys, ours), ">=", 15
    yield "2^26 float32: time over np.array_equal", time_over(ours, partial(np.array_equal, a, e)), "<=", 2
    for label, shape in (("vector", -1), ("matrix", (8192, 8192))):
        wrong = partial(verifier.compare, (e + 1).reshape(shape), e.reshape(shape), **LIMITS)
        yield f"2^26 float32 {label}, all wrong: time over NumPy's pass", time_over(wrong, numpys, 3), "<=", 2
    halves = [torch.from_numpy(array).bfloat16() for array in (a, e)]
    theirs, ours = (partial(check, *halves) for check in (torch.testing.assert_close, verifier.assert_close))
    yield "2^26 bfloat16: times faster than torch.testing", time_over(theirs, ours, 3), ">=", 10


def files(work):
    for name, array in zip(("a.npy", "e.npy"), close_arrays(2**28), strict=True):
        np.save(work / name, array)
    ours = spec(work, "files", f"actual: a.npy, expected: e.npy, tolerance: {LIMITS}")
    script = f"import numpy as np; np.testing.assert_allclose(np.load('a.npy'), np.load('e.npy'), **{LIMITS})"
    yield (
        "two 1 GiB files: times faster than a script",
        time_over(command(work, *PYTHON, "-c", script), ours, 3),
        ">=",
        4,
    )
    yield "two 1 GiB files: MiB", largest_process_mib(ours), "<=", 300


def log(work):
    chatter = "[rank5] dataloader: prefetched shard 0412 of 2048, 4194304 tokens, queue depth 6, cache warm, all ok\n"
    with open(work / "train.log", "w") as file:
        for step in range(200_000):
            file.write(f"step {step} | loss {12 / (1 + step) ** 0.1:.6f} | lr 3.0e-04\n{chatter * 19}")
    ours = spec(work, "log", "actual: {log: train.log, metric: loss}, bounds: {max: 12}")
    script = (
        r"import re; find = re.compile(r'step (\d+).* loss (\S+)').search;"
        "assert max(float(found[2]) for found in map(find, open('train.log')) if found) <= 12"
    )
    yield (
        "390 MB log: time over a one-regex script",
        time_over(ours, command(work, *PYTHON, "-c", script), 3),
        "<=",
        1.5,
    )
    yield "390 MB log: MiB", largest_process_mib(ours), "<=", 300


def cases(work):
    sides = "actual: {numpy: np.arange(100.0) + n}, expected: {ramp: n, shape: [100]}"
    one, many, more = (
        spec(work, f"n{count}", f"matrix: {{n: range({count})}}, {sides}") for count in (1, 2000, 20_000)
    )
    (work / "test_cases.py").write_text(
        "import numpy as np, pytest\n\n@pytest.mark.parametrize('n', range(2000))\ndef test_case(n):\n"
        "    np.testing.assert_allclose(np.arange(100.0) + n, np.arange(n, n + 100))\n"
    )
    imports = command(work, *PYTHON, "-c", "import jinja2, jsonschema, numpy, yaml")
    pytest = command(work, *PYTHON, "-m", "pytest", "-q", "--junitxml=junit.xml")
    yield "one case: time over importing the core dependencies", time_over(one, imports), "<=", 2.5
    yield "2,000 cases: time over pytest", time_over(many, pytest, 3), "<=", 1
    yield "20,000 cases: time over 2,000", time_over(more, many, 1), "<=", 11


def jobs(work):
    (work / "busy.py").write_text("def busy(n):\n    return sum(i * i % 7 for i in range(4_000_000)) + n\n")
    spec(work, "jobs", "matrix: {n: range(24)}, actual: {python: 'busy.py:busy', as: numpy, args: [n]}, bounds: {}")
    one, two = (command(work, *RUN, "jobs.yaml", "--jobs", count) for count in "12")
    yield "24 CPU-bound cases: times faster with two jobs", time_over(one, two, 3), ">=", 1.7


def gpu(work):
    if not torch.cuda.is_available():
        print("2^28 float16 on a GPU: not measured, since there is none")
        return
    e = torch.randn(2**28, device="cuda").half()
    a, copy = e.clone(), torch.empty_like(e)

    def finished(job, *args):
        return lambda: (job(*args), torch.cuda.synchronize())

    ours, card = finished(verifier.assert_close, a, e), torch.cuda.get_device_name()
    yield (
        f"2^28 float16, {card}: times faster than torch.testing",
        time_over(finished(torch.testing.assert_close, a, e), ours),
        ">=",
        5,
    )
    # A copy reads one array and writes one; the scan reads two.
    yield f"2^28 float16, {card}: share of the copy bandwidth", time_over(finished(copy.copy_, e), ours, 21), ">=", 0.7


def main(names):
    suites = {suite.__name__: suite for suite in (memory, files, log, cases, jobs, gpu)}
    if unknown := set(names) - suites.keys():
        sys.exit(f"unknown suite {', '.join(unknown)}. Choose from: {', '.join(suites)}")
    missed = False
    for name in names or suites:
        with tempfile.TemporaryDirectory() as work:
            for label, figure, sense, target in suites[name](Path(work)):
                met = {">=": operator.ge, "<=": operator.le}[sense](figure, target)
                missed |= not met
                print(f"{label}: {figure:.2f} (target {sense} {target}){'' if met else ' MISSED'}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
