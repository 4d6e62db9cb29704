"""`benchmark`: timing a call that has been verified."""

import time
from typing import Any

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Value, entries_of, stored_values
from verifier.live import group, interpreter
from verifier.live.guard import Guard
from verifier.model.errors import VerifierError, describe_exception

FEWEST, MOST, BUDGET_SECONDS = 5, 1000, 0.2


def _time_calls(guard: Guard, in_group: bool) -> list[float]:
    device, times = guard.call.device, []  # type: ignore[var-annotated]
    # Only what the call reads and also changes is put back between calls, and that is not timed.
    changing = [buffer for buffer in guard.buffers.values() if buffer.writable and buffer.initial is not None]
    staged = [device.stage(buffer.image_for(0)) for buffer in changing]
    invoke = guard.bind().invoke
    deadline = time.monotonic() + BUDGET_SECONDS
    with interpreter.watching(guard.call.notes), device.calling(lambda: None, follows_stream=False):
        while True:
            for buffer, image in zip(changing, staged, strict=True):
                device.fill(buffer.memory, image)
            enough = len(times) >= MOST - 1 or (len(times) >= FEWEST - 1 and time.monotonic() > deadline)
            if group.on_any_rank(enough) if in_group else enough:
                return times
            times.append(device.seconds(invoke)[0])


def measure(guard: Guard, in_group: bool) -> tuple[dict[str, Any], Value | None]:
    """The timings, and the result of the last timed call, which is guarded like any other."""
    try:
        times = _time_calls(guard, in_group)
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
    sizes = {"bytes": nbytes, "elements": sum(values.size for values in results), "iterations": len(times)}
    seconds = {"min": min(times), "p50": p50, "p99": p99, "max": max(times)}
    return sizes | seconds | {"bandwidth": nbytes / p50 if p50 else 0.0, "device": guard.call.device.name}, last
