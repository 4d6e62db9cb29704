"""The GPU engine: compares tensors where they are. One row of statistics for each program reaches the host.

Its loop divides only in steps that fail or set a new maximum. Any other step takes 33 instructions for each pair of
float32 values, as `cuobjdump` counts them in the sm_90 code of Triton 3.7.1.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from verifier.arrays.tensors import OnDevice, import_torch
from verifier.arrays.values import ranges
from verifier.numerics.engines.limits import TYPES, Limits
from verifier.numerics.totals import ScanTotals

PROGRAMS = 4096
LANES = 256
# One warp a program, so that its lanes agree on a branch with no barrier. Fused arithmetic would differ from NumPy's.
OPTIONS = {"num_warps": 1, "enable_fp_fusion": False}
LAUNCH = 1 << 30  # elements, so that offsets inside a launch fit 32 bits
STRIDED_LAUNCH = 1 << 24  # strided tensors are copied on the device, this many elements at a time
SUMS, COLUMNS = 5, 9  # a row holds ScanTotals's sums after `compared`, then its maxima


def can_scan(actual: OnDevice, expected: OnDevice) -> bool:
    return actual.tensor.is_cuda and actual.tensor.device == expected.tensor.device and _works_on(actual.tensor.device)


@cache
def _works_on(device: object) -> bool:
    """Triton builds its launcher at first use, which takes a C compiler, Python's headers and a GPU that it knows."""
    one = OnDevice(import_torch().ones(1, device=device))
    try:
        list(scan(one, one, Limits(0.0, 0.0, 0.0, 0, 0, 0, 0, 0)))
    except Exception:
        return False  # the host's engines take over
    return True


def constants(actual_dtype: str, expected_dtype: str, limits: Limits) -> dict[str, int]:
    """The kernel's `constexpr` arguments."""
    choices = {name.upper(): getattr(limits, name) for name in Limits._fields[3:]}
    types = {"ACTUAL_TYPE": TYPES.index(actual_dtype), "EXPECTED_TYPE": TYPES.index(expected_dtype)}
    return types | choices | {"LANES": LANES}


def scan(actual: OnDevice, expected: OnDevice, limits: Limits) -> Iterator[tuple[slice, ScanTotals]]:
    from verifier.numerics.engines.gpu_kernel import scan_kernel

    torch, device = import_torch(), actual.tensor.device
    # In a tensor, because Triton would pass Python's floats as float32.
    scalars = torch.tensor(limits[:3], dtype=torch.float64, device=device)
    rows = torch.empty((PROGRAMS, COLUMNS), dtype=torch.float64, device=device)
    options = constants(actual.dtype, expected.dtype, limits) | OPTIONS
    for launch in ranges(0, actual.size, LAUNCH if actual.order == expected.order == "row" else STRIDED_LAUNCH):
        count = launch.stop - launch.start
        share = -(-count // (PROGRAMS * LANES)) * LANES
        programs = -(-count // share)
        blocks = [side.device_block(launch.start, launch.stop) for side in (actual, expected)]
        operands = [block.view(torch.int16) if block.dtype == torch.bfloat16 else block for block in blocks]
        with torch.cuda.device_of(rows):
            scan_kernel[(programs,)](*operands, scalars, rows, count, share, **options)
        found = rows[:programs].cpu().numpy()
        if not found[:, 0].any():
            yield launch, _summary(count, found)
            continue
        for program, span in enumerate(ranges(launch.start, launch.stop, share)):
            yield span, _summary(span.stop - span.start, found[program : program + 1])


def _summary(count: int, rows: np.ndarray) -> ScanTotals:
    with np.errstate(over="ignore"):
        *counts, sum_error = rows[:, :SUMS].sum(axis=0).tolist()
    return ScanTotals(count, *map(int, counts), sum_error, *rows[:, SUMS:].max(axis=0).tolist())  # type: ignore[call-arg, arg-type]
