"""`torch.compile`. Its kernels are Triton's, so little is left to do."""

from collections.abc import Callable
from typing import Any

import torch

from . import bridge


def adapt_dynamo(_: Any) -> None:
    if bridge.is_cpu_build():

        def empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
            return torch.empty_strided(size, stride, dtype=dtype, device="cuda")

        torch._C._dynamo.guards._empty_strided_cuda = empty_strided


def _run_once(self: Any, work: Callable[[], object], *args: Any, **kwargs: Any) -> Any:
    """Times mean nothing here. All are equal, so the first candidate wins."""
    work()
    return [1.0] * len(kwargs["quantiles"]) if kwargs.get("quantiles") else 1.0


def adapt_benchmarks(module: Any) -> None:
    for benchmarker in vars(module).values():
        if isinstance(benchmarker, type) and "benchmark_gpu" in vars(benchmarker):
            benchmarker.benchmark_gpu = _run_once  # type: ignore[attr-defined]


def adapt_graphs(module: Any) -> None:
    """`mode="reduce-overhead"` rests on the layout of torch's own allocator. The same kernels run without a graph."""
    module.cudagraphify = lambda model, *args, **kwargs: model
