"""`precision`: actual went through a narrower type than it is stored in."""

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import round_to
from verifier.diagnose.evidence import Evidence, rms
from verifier.model.findings import Finding, Kind

NARROWEST_FIRST = ("float8_e5m2", "float8_e4m3fn", "bfloat16", "float16", "float32")
# A float32 value fits float16 by chance once in 2**13 times, so it takes two of them to get past once in 2**20.
BITS_OF_PROOF = 20
# A long sum in float16 is off by several steps, so up to 32 (3%) are "of its size". For float8 that would be 400%.
MOST_STEPS, LARGEST_ERROR = 32, 0.2


def find(evidence: Evidence) -> Finding | None:
    points, own = evidence.points, evidence.float_format
    if own is None:
        return None
    for name in NARROWEST_FIRST:
        narrow = dtypes.FLOATS[name]
        if narrow.bits >= own.bits or not np.array_equal(round_to(points.a, name), points.a):
            continue
        # Whole numbers and zeros fit any type, so only values that should have needed more bits prove anything.
        witnesses = len(np.unique(points.e[round_to(points.e, name) != points.e]))
        error, size = rms(points.a - points.e), rms(points.e)
        is_of_its_size = error <= min(MOST_STEPS * narrow.eps, LARGEST_ERROR) * size
        if is_of_its_size and witnesses * (own.bits - narrow.bits) >= BITS_OF_PROOF:
            return Finding(
                Kind.PRECISION,
                f"computed in {name}: every actual value fits it exactly, and the errors are of its size "
                f"({error / size:.1e} of the values).",
            )
    return None
