"""Speed and memory, as ratios against what a user would write instead. Usage: speed.py [SUITE ...]

A ratio is the median over alternating runs, after one run of each side to warm up. Exits 1 if a target is missed.
"""

import contextlib
import operator
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import psutil
import torch

import verifier
from verifier.arrays.values import InMemory
from verifier.judging.judge import judge
from verifier.numerics.comparison import Comparison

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


def rules(work):
    a, e = close_arrays(2**26)
    counts, eights = (1000 * e).astype(np.int32), e.astype(ml_dtypes.float8_e4m3fn)
    masked = np.where(np.arange(e.size) // 1000 % 2, e, -np.inf)
    rows, columns = ([side.reshape(shape) for side in (a, e)] for shape in ((-1, 32768), (32768, -1)))
    table = [
        ("ulps", (a, e), {"ulps": 4}, 2.5),
        ("l2 and cosine", (a, e), {"l2": 1e-6, "cosine": 0.9999}, 2.5),
        ("benchdnn", (a, e), {"preset": "benchdnn"}, 2.5),
        ("int32", (counts, counts.copy()), {}, 2.5),
        ("half of them -inf", (masked, masked.copy()), {}, 2.5),
        ("against float64", (a, e.astype(np.float64)), {}, 2.5),
        ("both transposed", [side.T for side in rows], {}, 2.5),
        ("where", (a, e), {"where": "expected > 0"}, 4),
        ("float8", (eights, eights.copy()), {}, 4),
        ("kl, last axis", rows, {"kl": 1e-6}, 4),
        ("top_k, last axis", rows, {"top_k": 5, "allow": "1%"}, 4),
        ("cosine, last axis", rows, {"cosine": 0.9999, "along": -1}, 4),
        ("kl, first axis", columns, {"kl": 1e-6, "along": 0}, 4),
        ("cosine, first axis", columns, {"cosine": 0.9999, "along": 0}, 4),
    ]
    for label, sides, tolerance, target in table:
        ours, equality = partial(verifier.assert_close, *sides, **tolerance), partial(np.array_equal, *sides)
        yield f"2^26, {label}: time over np.array_equal", time_over(ours, equality), "<=", target
    bounded = partial(judge, Comparison(InMemory(a), bounds={"min": -9, "max": 9}))  # only a spec has `bounds`
    yield "2^26, bounds: time over np.array_equal", time_over(bounded, partial(np.array_equal, a, e)), "<=", 4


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
    ours = spec(work, "log", r"actual: {log: train.log, pattern: 'step (?P<step>\d+).* loss (\S+)'}, bounds: {max: 12}")
    theirs = command(work, *PYTHON, "-c", script)
    yield "390 MB log, `pattern`: time over a one-regex script", time_over(ours, theirs, 3), "<=", 1.5


def text(work):
    if not shutil.which("numdiff"):
        print("2 million numbers in text: not measured, since numdiff is not installed")
        return
    numbers = np.random.default_rng(0).standard_normal((500_000, 3))
    for name, rows in (("a.out", numbers * (1 + 1e-9)), ("e.out", numbers)):
        line = "iter %7d energy = %.10e residual = %.10e drift %.10f"
        np.savetxt(work / name, np.column_stack([np.arange(len(rows)), rows]), line)
    sides = "actual: {file: a.out, format: text}, expected: {file: e.out, format: text}"
    ours = spec(work, "text", f"{sides}, tolerance: {{rtol: 1e-4, atol: 1e-9}}")
    numdiff = command(work, "numdiff", "-q", "-r", "1e-4", "-a", "1e-9", "a.out", "e.out")
    yield "2 million numbers in text: time over numdiff", time_over(ours, numdiff, 3), "<=", 1
    yield "2 million numbers in text: MiB", largest_process_mib(ours), "<=", 300


def tables(work):
    import pandas
    import scipy.sparse

    rng = np.random.default_rng(0)
    metrics = pandas.DataFrame({"step": range(500_000)} | {f"m{i}": rng.random(500_000).round(6) for i in range(8)})
    matrix = scipy.sparse.random_array((100_000, 100_000), density=2e-4, format="csr", rng=rng)
    for side in ("actual", "expected"):
        metrics.to_csv(work / f"{side}.csv", index=False)
        metrics.to_json(work / f"{side}.jsonl", orient="records", lines=True)
        scipy.sparse.save_npz(work / f"{side}.npz", matrix, compressed=False)
    frames = "from pandas import *; check = testing.assert_frame_equal"
    matrices = "from scipy.sparse import *\ndef check(a, e): assert abs(a - e).max() <= 1e-7"
    for label, suffix, setup, reading in (
        ("CSVs of 500,000 rows: time over pandas", "csv", frames, "read_csv(name)"),
        ("JSONL files of 500,000 rows: time over pandas", "jsonl", frames, "read_json(name, lines=True)"),
        ("sparse matrices of 2 million entries: time over SciPy", "npz", matrices, "load_npz(name)"),
    ):
        names = (f"actual.{suffix}", f"expected.{suffix}")
        script = command(work, *PYTHON, "-c", f"{setup}\ncheck(*({reading} for name in {names}))")
        ours = command(work, *PYTHON, "-m", "verifier", "compare", *names)
        yield f"two {label}", time_over(ours, script, 3), "<=", 1.5


def live(work):
    (work / "kernel.py").write_text("def triple(x):\n    return 3 * x\n")
    sides = "actual: {python: 'kernel.py:triple', args: [x]}, expected: {torch: x * 3}"
    ours = spec(work, "guarded", f"inputs: {{x: {{random: normal, shape: [2**26]}}}}, {sides}")
    code = "import kernel, torch; x = torch.randn(2**26); torch.testing.assert_close(kernel.triple(x), x * 3)"
    script = command(work, *PYTHON, "-c", code)
    yield "a guarded call: time over an unguarded script", time_over(ours, script, 3), "<=", 1
    yield "a guarded call: memory over the script's", largest_process_mib(ours) / largest_process_mib(script), "<=", 1

    def ten_commands(status):
        source = f"{{run: 'echo score ${{{{ i }}}}; exit {status}', log: output, metric: score}}"
        return partial(
            spec(work, f"exit{status}", f"matrix: {{i: range(10)}}, actual: {source}, bounds: {{}}"), check=False
        )

    yield "ten commands that fail: time over ten that pass", time_over(ten_commands(1), ten_commands(0), 3), "<=", 2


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
    suites = {suite.__name__: suite for suite in (memory, rules, files, log, text, tables, live, cases, jobs, gpu)}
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
