"""The usual call, read in one step by the C engine: two finite floating arrays of one shape and order, on the host.

Most calls of a suite compare a handful of values, so each line here counts. `measuring` reads all the other calls,
and any that might be blind.
"""

import sys
from typing import Any

import numpy as np

from verifier.numerics.engines import binding
from verifier.suite.calls import WatchedCall
from verifier.suite.operands import default_tolerance, unobserved
from verifier.suite.tally import LineTally

_ENGINE = binding.library()
_PLAIN = frozenset({np.ndarray, np.float64, np.float32, float})  # a subclass may have a mask, or units


def _of_tensors(call: WatchedCall) -> Any:
    torch, a, e = sys.modules["torch"], call.actual, call.expected
    plain = torch.Tensor, torch.nn.Parameter
    if type(a) not in plain or type(e) not in plain or not a.is_cpu or a.is_neg() or e.is_neg():
        return None
    try:
        capsules = torch._C._to_dlpack(a), torch._C._to_dlpack(e)
    except (BufferError, RuntimeError):  # such as a sparse tensor
        return None
    return *capsules, *(default_tolerance(a.dtype, e.dtype) if call.rtol is None else (call.rtol, call.atol))


def counted(call: WatchedCall, tally: LineTally, test: str) -> bool:
    """Adds a call that held to its line's tally, if it is a usual one."""
    if call.is_torch:
        if not (given := unobserved(_of_tensors, call)):
            return False
        actual, expected, rtol, atol = given
    else:
        actual, expected, rtol, atol = call.actual, call.expected, call.rtol, call.atol
        if type(actual) not in _PLAIN or type(expected) not in _PLAIN:
            return False
    if not (_ENGINE and (peaks := _ENGINE.module.peaks(actual, expected, rtol, atol))):
        return False
    code, compared, used, error, largest = peaks
    if 0 < largest <= atol + rtol * largest:  # zeros may pass
        return False
    tally.sharp += 1
    tally.measure((rtol, atol, call.decimal, binding.TYPES[code]), compared, used, error, largest, test)
    return True
