"""`benchmark`: timing a call that has been verified."""

import time

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Value, entries_of, stored_values
from verifier.devices.device import Visit
from verifier.live import group
from verifier.live.guard import Guard
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.result import Benchmark

FEWEST, MOST, BUDGET_SECONDS = 5, 1000, 0.2


def _time_calls(guard: Guard, in_group: bool) -> list[float]:
    device, invoke = guard.call.device, guard.bind().invoke
    # Only what the call reads and also changes is put back between calls, and that is not timed.
    changing = [buffer for buffer in guard.buffers.values() if buffer.writable and buffer.initial is not None]
    times: list[float] = []
    deadline = time.monotonic() + BUDGET_SECONDS
    with device.calling(Visit(follows_stream=guard.launcher.follows_stream)):
        while True:
            for buffer in changing:
                buffer.body.fill()
            enough = len(times) >= MOST - 1 or (len(times) >= FEWEST - 1 and time.monotonic() > deadline)
            if group.on_any_rank(enough) if in_group else enough:
                return times
            times.append(device.seconds(invoke)[0])


def measure(guard: Guard, ranks: int | None) -> tuple[Benchmark, Value | None]:
    """The timings, and the result of the last timed call, which is guarded like any other."""
    try:
        times = _time_calls(guard, in_group=ranks is not None)
    except VerifierError:
        raise
    except Exception as error:
        raise VerifierError(f"a timed call raised {describe_exception(error)}") from None
    last = guard.once(timed=times)
    results = [stored_values(entry) for _, entry in entries_of(last)]
    nbytes = sum(buffer.nbytes for buffer in guard.buffers.values())
    if not guard.results:
        nbytes += sum(values.size * dtypes.to_numpy(values.dtype).itemsize for values in results)
    p50, p99 = np.percentile(times, [50, 99]).tolist()
    timings = Benchmark(
        bytes=nbytes,
        elements=sum(values.size for values in results),
        iterations=len(times),
        min=min(times),
        p50=p50,
        p99=p99,
        max=max(times),
        bandwidth=nbytes / p50 if p50 else 0.0,
        device=guard.call.device.ran_on,
        ranks=ranks or 1,
    )
    return timings, last
