"""What `verifier simulate` adds to a small program, and what a launch costs. Exits 1 if a target is missed.

It needs nvcc. Times are processor times, with the cache warm.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().with_suffix(".cu")
MOST_SECONDS, MOST_MILLISECONDS = 1.0, 0.5
ALLOCATIONS, LAUNCHES, REPEATS = (10, 10_000), 5000, 5


def simulate(folder: str, *command: object) -> tuple[float, str]:
    """The processor time of verifier and the command together, and what the command printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    whole = [sys.executable, "-m", "verifier", "simulate", "--", *map(str, command)]
    printed = subprocess.run(whole, cwd=folder, check=True, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        simulate(folder, "nvcc", "-O2", SOURCE, "-o", "app")
        simulate(folder, "./app", 1, 1)
        seconds = statistics.median(simulate(folder, "./app", 1, 1)[0] for _ in range(REPEATS))
        few, many = (float(simulate(folder, "./app", count, LAUNCHES)[1]) for count in ALLOCATIONS)
    print(f"a program with two launches, all told: {seconds:.2f} s (target {MOST_SECONDS:g})")
    for count, milliseconds in zip(ALLOCATIONS, (few, many), strict=True):
        print(f"a launch with {count:,} live allocations: {milliseconds:.3f} ms (target {MOST_MILLISECONDS:g})")
    print(f"ratio of the two: {many / few:.2f}")
    return int(seconds > MOST_SECONDS or max(few, many) > MOST_MILLISECONDS)


if __name__ == "__main__":
    sys.exit(main())
