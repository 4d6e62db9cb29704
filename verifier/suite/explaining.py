"""verifier's own account of a comparison that failed its test."""

import contextlib
import warnings
from dataclasses import replace

import numpy as np

import verifier
from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.model.findings import Level
from verifier.model.result import CaseResult
from verifier.suite.calls import WatchedCall
from verifier.suite.operands import Operands, copied_to_the_host, operands_of, unobserved


def _copies(call: WatchedCall) -> list[Operands]:
    return [
        replace(pair, actual=copied_to_the_host(pair.actual), expected=copied_to_the_host(pair.expected))
        for pair in operands_of(call)
    ]


def snapshot(call: WatchedCall) -> list[Operands]:
    """Copies, so that the test may change or free its own."""
    return unobserved(_copies, call)


def _narrowed(side: np.ndarray, dtype: str) -> np.ndarray:
    """A half-precision tensor was widened to be measured, and the causes of a failure go by its own dtype."""
    if dtype not in ("float16", "bfloat16"):
        return side
    narrow = side.astype(dtypes.to_numpy(dtype))
    return narrow if np.array_equal(narrow.astype(side.dtype), side, equal_nan=True) else side


def _sides(pair: Operands, broadcasts: bool) -> list[np.ndarray]:
    sides = [_narrowed(side, pair.limits.dtype) for side in (pair.actual, pair.expected)]
    if broadcasts or not pair.expected.ndim or not pair.actual.ndim:
        with contextlib.suppress(ValueError):
            return list(np.broadcast_arrays(*sides))
    return sides


def explained(call: WatchedCall, pairs: list[Operands]) -> CaseResult | None:
    """Of the first pair that differs. None where the values agree, and the library objected to a dtype or a device."""
    for number, pair in enumerate(pairs, 1):
        with contextlib.suppress(VerifierError), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            limits, nan = pair.limits, "equal" if call.equal_nan else None
            actual, expected = _sides(pair, broadcasts=not call.raises)
            result = verifier.compare(actual, expected, rtol=limits.rtol, atol=limits.atol, nan=nan, allow_empty=True)
            result.findings = [finding for finding in result.findings if finding.level is Level.CAUSE]
            if not result.passed and (result.mismatches or not result.compared):
                result.notes = [f"this is pair {number} of the {len(pairs)} in the call"] if pairs[1:] else []
                return result
    return None
