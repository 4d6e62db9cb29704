"""The heat equation on a ring, by explicit finite differences: `heat.py FOLDER`."""

import math
import sys
import time
from pathlib import Path

END = 0.01
GRIDS = (16, 32, 64, 128)


def exact(x: float, t: float) -> float:
    return 2 + math.exp(-4 * math.pi**2 * t) * math.sin(2 * math.pi * x)


def advance(u: list[float], ratio: float) -> list[float]:
    return [u[i] + ratio * (u[i - 1] - 2 * u[i] + u[(i + 1) % len(u)]) for i in range(len(u))]


def solve(cells: int, verbose: bool) -> list[float]:
    steps = cells**2 // 16  # the time step shrinks with the square of the cell, so the scheme is of second order
    u = [exact(i / cells, 0) for i in range(cells)]
    for step in range(steps + 1):
        if verbose and step % (steps // 8) == 0:
            print(f"{step:6d}  {END * step / steps:.5f}  {sum(u) / cells:.14f}  {max(u):.8f}")
        if step < steps:
            u = advance(u, END / steps * cells**2)
    return u


def main(folder: Path) -> None:
    started = time.perf_counter()
    print(f"Heat on a ring, started {time.ctime()}")
    print("  Step     Time              Heat        Peak")
    solutions = {cells: solve(cells, verbose=cells == GRIDS[-1]) for cells in GRIDS}
    for cells, u in solutions.items():
        error = max(abs(value - exact(i / cells, END)) for i, value in enumerate(u))
        print(f"With {cells} cells, error = {error:.4e}")
    folder.mkdir(parents=True, exist_ok=True)
    for cells in GRIDS[:2]:
        rows = "".join(f"{i / cells},{value:.12f}\n" for i, value in enumerate(solutions[cells]))
        (folder / f"u{cells}.csv").write_text("x,u\n" + rows)
    print(f"Finished in {time.perf_counter() - started:.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
