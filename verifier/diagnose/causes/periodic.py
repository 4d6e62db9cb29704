"""`periodic`: the mismatches fill every k-th index, as when one lane of a vector or a warp is dropped."""

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import Whereabouts, chance, lone_axes
from verifier.diagnose.survey import MismatchExtent
from verifier.model.findings import Kind

# There are about k * k patterns with a period up to k, and the chance of this one is multiplied by that.
# Values 1, 5 and 9 of 12 have 16 / 220, and are not claimed; 1, 5, ..., 21 of 24 have 16 / 134,596, and are.
UNLIKELY_FOR_ANY_PERIOD = 1e-3


def along_an_axis(evidence: Evidence) -> Whereabouts | None:
    for axis in lone_axes(evidence):
        extent = evidence.survey.axes[axis]
        if _is_periodic(evidence, extent):
            return _place(extent, evidence.indices_of(axis))
    return None


def in_memory(evidence: Evidence) -> Whereabouts | None:
    """Every 8th value of rows of 75 falls in other columns in each row."""
    flat = evidence.survey.flat
    if evidence.is_vector or flat.count <= 3 or not _is_periodic(evidence, flat):
        return None
    return _place(flat, "values in memory")


def _is_periodic(evidence: Evidence, extent: MismatchExtent) -> bool:
    # The pattern must reach both ends. In a vector three members there may pass by chance; a whole slice does not.
    periods_to_the_end = 1 if evidence.pair.size > extent.length else 4
    margin = max(extent.low, extent.length - 1 - extent.high)
    if extent.period < 2 or extent.count < 3 or margin >= periods_to_the_end * extent.period:
        return False
    members = len(range(extent.low % extent.period, extent.length, extent.period))
    region = evidence.pair.size // extent.length * members
    return chance(evidence, region) * extent.period**2 < UNLIKELY_FOR_ANY_PERIOD


def _place(extent: MismatchExtent, things: str) -> Whereabouts:
    start, period = extent.low % extent.period, extent.period
    text = f"only one in every {period:,} {things} is wrong: {start}, {start + period}, and so on."
    return Whereabouts(Kind.PERIODIC, text)
