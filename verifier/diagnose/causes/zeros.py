"""`zeros`: nothing but zeros was written."""

import numpy as np

from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding, Kind


def find(evidence: Evidence) -> Finding | None:
    points = evidence.points
    # The sample settles nearly every case. Only if it is all zeros is the whole array read.
    if len(points) < 2 or points.a.any() or any(np.count_nonzero(block) for block in evidence.pair.actual.blocks()):
        return None
    return Finding(Kind.ZEROS, f"actual is all zeros, where expected reaches {evidence.summary.max_expected:.6g}.")
