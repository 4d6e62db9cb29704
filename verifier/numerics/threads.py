"""Blocks on several threads. NumPy, file reads and the C engine all release the GIL."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from verifier.system.allocator import keep_freed_blocks
from verifier.system.machine import cores

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 8  # memory bandwidth is spent by then, and each thread holds two blocks


def in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, with few results waiting at any time. The order is fixed, so sums do not depend on the threads."""
    if len(items) > 1:
        keep_freed_blocks()
    threads = min(len(items), MOST_THREADS, cores()) if len(items) > 1 else 1
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
