"""The geometry of the report's plots. The templates turn it into SVG."""

import itertools
import math
from collections.abc import Callable
from typing import Any

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 520, 230, 58, 12, 12, 36
Plot = dict[str, Any]


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 5
    step = next(s for factor in (1, 2, 5, 10) if (s := factor * 10.0 ** math.floor(math.log10(rough))) >= rough)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _axis(
    values: list[float], start: float, end: float, margin: float
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """A mapping from values to pixels, which clamps, and its ticks."""
    finite = [max(-1e300, min(value, 1e300)) for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    pad = (high - low) * margin if high - low > max(1e-12 * abs(low), 1e-300) else max(abs(low) * 0.01, 1e-9)
    low, high = low - pad, high + pad

    def pixel(value: float) -> float:
        return round(start + (min(max(value, low), high) - low) / (high - low) * (end - start), 1)

    return pixel, [(pixel(tick), f"{tick:.6g}") for tick in _ticks(low, high)]


def series(plot: Plot) -> Plot:
    xs, actual, expected, low, high = (
        [float(v) for v in plot[name]] for name in ("x", "actual", "expected", "low", "high")
    )
    x, x_ticks = _axis(xs, LEFT, WIDTH - RIGHT, 0.02)
    y, y_ticks = _axis(actual + expected + low + high, HEIGHT - BOTTOM, TOP, 0.06)

    def line(values: list[float]) -> str:
        runs = itertools.groupby(zip(xs, values, strict=False), lambda point: math.isfinite(point[1]))
        return "".join("M" + "L".join(f"{x(a)} {y(b)}" for a, b in run) for finite, run in runs if finite)

    edges = [*zip(xs, high, strict=True), *reversed([*zip(xs, low, strict=True)])]
    return {
        "actual": line(actual),
        "expected": line(expected),
        "band": " ".join(f"{x(a)},{y(b)}" for a, b in edges if not math.isnan(b)),
        "wrong": [(x(xs[i]), TOP if math.isnan(actual[i]) else y(actual[i])) for i in plot["wrong"]],
        "x_ticks": x_ticks,
        "y_ticks": y_ticks,
    }


def heat_map(plot: Plot) -> Plot:
    """One path for each level, in units of cells."""
    paths: dict[int, str] = {}
    for row, digits in enumerate(plot["cells"]):
        column = 0
        for digit, run in itertools.groupby(digits):
            length = len(list(run))
            paths[int(digit)] = paths.get(int(digit), "") + f"M{column} {row}h{length}v1h-{length}z"
            column += length
    columns, rows = len(plot["cells"][0]), len(plot["cells"])
    width, height = min(WIDTH - LEFT - RIGHT, columns * 28), min(HEIGHT - TOP - BOTTOM, rows * 28)
    return {
        "paths": sorted(paths.items()),
        "width": width,
        "height": height,
        "scale": f"{width / columns:.4f} {height / rows:.4f}",
    }


def histogram(plot: Plot) -> list[Plot]:
    """Bars on a logarithmic scale, so that one outlier shows beside a million passes."""
    counts, edges = plot["counts"], plot["edges"]
    width, tallest = (WIDTH - 2 * RIGHT) / len(counts), math.log10(max(max(counts), 1) * 3)
    bars = []
    for i, count in enumerate(counts):
        height = round(math.log10(count * 3) / tallest * (HEIGHT - BOTTOM - TOP - 14), 1) if count > 0 else 0
        edge = "" if i == len(edges) else f"{edges[i]:g}" if edges[i] < 1e4 else f"1e{math.log10(edges[i]):.0f}"
        label = f"{count / 1e6:.3g}M" if count >= 1e6 else f"{count / 1e3:.0f}k" if count >= 1e4 else str(count)
        geometry = {
            "x": round(RIGHT + i * width, 1),
            "y": HEIGHT - BOTTOM - height,
            "width": round(width, 1),
            "height": height,
        }
        bars.append(geometry | {"edge": edge, "label": label * (count > 0), "fails": i > 0 and edges[i - 1] >= 1})
    return bars
