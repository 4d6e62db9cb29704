"""How often `verifier history` is wrong on seeded curves, and what a large history costs.

python benchmarks/history.py          # labels; exits 1 if 1% of any steady noise gets one
python benchmarks/history.py scale    # 1,000 runs of 2,000 cases, which take 1.2 GB of disk
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from verifier.history.labels import labels_of
from verifier.history.runs import ROW, PastRun
from verifier.history.series import CaseHistory

Curve = Callable[[np.random.Generator, int], np.ndarray]
START = datetime(2025, 1, 1, tzinfo=UTC)
LENGTHS, STEADY_CASES, PLANTED_CASES = (6, 12, 30, 100, 1000), 1000, 100
STEADY: dict[str, Curve] = {
    "normal": lambda random, n: random.normal(0.3, 0.05, n),
    "uniform": lambda random, n: random.uniform(0.05, 0.9, n),
    "lognormal": lambda random, n: 0.02 * random.lognormal(0, 0.8, n),
    "largest of many": lambda random, n: random.gumbel(0.3, 0.04, n),
    "rare spikes": lambda random, n: random.normal(0.1, 0.01, n) + 0.5 * (random.random(n) < 0.03),
    "whole ulps": lambda random, n: (1 + random.poisson(1.5, n)) / 16,
}


def _step(random: np.random.Generator, n: int) -> np.ndarray:
    return np.arange(n) >= random.integers(n // 3, 2 * n // 3 + 1)


PLANTED: dict[str, tuple[str, Curve]] = {
    "5.7% to 95%, by factors": ("drifting", lambda r, n: np.geomspace(0.057, 0.9, n) * r.normal(1, 0.03, n)),
    "20% to 60%, noise 3%": ("drifting", lambda r, n: np.linspace(0.2, 0.6, n) + r.normal(0, 0.03, n)),
    "ten exact stairs": ("drifting", lambda r, n: 0.1 + 0.05 * (np.arange(n) * 10 // n)),
    "20% to 50%, noise 3%": ("jumped", lambda r, n: 0.2 + 0.3 * _step(r, n) + r.normal(0, 0.03, n)),
    "doubled exactly": ("jumped", lambda r, n: 0.01 * (1 + _step(r, n))),
}


def kinds(curve: np.ndarray, runs: list[PastRun]) -> tuple[str, ...]:
    rows = np.zeros(len(curve), ROW)
    rows["used"] = curve.clip(0, 1)
    return tuple(label.kind for label in labels_of(CaseHistory("run", "", "", np.arange(len(curve)), rows), runs))


def labels() -> int:
    random, worst = np.random.default_rng(0), 0.0
    runs = [PastRun("", "run", START, 0, None, {}, None, [], np.zeros(0, ROW), 0)] * max(LENGTHS)

    def counts(curve: Curve, cases: int) -> list[Counter[tuple[str, ...]]]:
        return [Counter(kinds(curve(random, n), runs[:n]) for _ in range(cases)) for n in LENGTHS]

    print(f"{'runs':<44}", *(f"{n:>6}" for n in LENGTHS))
    for name, curve in STEADY.items():
        shares = [1 - found[()] / STEADY_CASES for found in counts(curve, STEADY_CASES)]
        print(f"{f'any label, on steady noise: {name}':<44}", *(f"{share:6.1%}" for share in shares))
        worst = max(worst, *shares)
    for name, (kind, curve) in PLANTED.items():
        shares = [found[kind,] / PLANTED_CASES for found in counts(curve, PLANTED_CASES)]
        print(f"{f'only {kind}: {name}':<44}", *(f"{share:6.0%}" for share in shares))
    return int(worst >= 0.01)


def write_reports(folder: Path, runs: int, cases: int) -> None:
    """Copies of a real run's results, in which one case in a hundred drifts, one jumps and one breaks."""
    check = {"name": "gemm", "actual": {"numpy": "np.ones(9) + 1e-4"}, "expected": 1, "tolerance": {"rtol": 1e-3}}
    (folder / "spec.yaml").write_text(json.dumps({"checks": [check]}))
    subprocess.run([sys.executable, "-m", "verifier", "run", "spec.yaml"], cwd=folder, check=True, capture_output=True)
    results = json.loads((folder / "verifier-report/results.json").read_text())
    case = json.dumps(results.pop("cases")[0] | {"name": "gemm[n=%d]", "status": "%s", "tolerance_used": "USED"})
    case, random, kind = case.replace('"USED"', "%r"), np.random.default_rng(0), np.arange(cases) % 100
    for run in range(runs):
        is_late = run > 0.7 * runs
        used = random.gumbel(0.2, 0.02, cases) + (kind == 0) * 0.5 * run / runs
        used += is_late * (0.3 * (kind == 1) + 5 * (kind == 2))
        lines = (case % (n, "failed" if share > 1 else "passed", share) for n, share in enumerate(used.tolist()))
        head = results | {"started": (START + timedelta(hours=run)).isoformat(), "commit": random.bytes(20).hex()}
        (folder / f"runs/{run}").mkdir(parents=True)
        (folder / f"runs/{run}/results.json").write_text(f'{json.dumps(head)[:-1]}, "cases": [{",".join(lines)}]}}')


def scale(runs: int = 1000, cases: int = 2000) -> int:
    with tempfile.TemporaryDirectory() as name:
        write_reports(Path(name), runs, cases)
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = subprocess.run([sys.executable, "-m", "verifier", "history", "runs"], cwd=name, stdout=subprocess.PIPE)
        after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - started
        page = Path(name, "verifier-report/history.html").stat().st_size
    busy, memory = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, after.ru_maxrss / 1024
    print(done.stdout.decode().splitlines()[-1])
    print(f"{seconds:.1f} s, {busy:.1f} s of CPU time, {memory:.0f} MiB; the page has {page / 1e6:.1f} MB")
    return int(busy >= 60 or memory >= 1024)


if __name__ == "__main__":
    sys.exit(scale() if sys.argv[1:] == ["scale"] else labels())
