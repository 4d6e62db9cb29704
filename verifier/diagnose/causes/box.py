"""`slice` and `block`: the mismatches fill one index of an axis, or one box."""

from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import (
    UNLIKELY_ANYWHERE,
    Span,
    Whereabouts,
    chance,
    fades_out,
    partial_axes,
    placements,
    volume,
)
from verifier.model.findings import Kind

FEWEST = 3  # any two neighbours make a box


def find(evidence: Evidence) -> Whereabouts | None:
    extents = {axis: evidence.survey.axes[axis] for axis in partial_axes(evidence)}
    if not extents or evidence.survey.count < FEWEST or any(extent.period > 1 for extent in extents.values()):
        return None
    spans = [Span(axis, extent.low, extent.high) for axis, extent in extents.items()]
    if chance(evidence, volume(evidence, spans)) * placements(evidence, spans) > UNLIKELY_ANYWHERE:
        return None
    if any(fades_out(evidence, span) for span in spans):
        return None
    where = ", ".join(span.text(evidence) for span in spans)
    if all(span.width == 1 for span in spans):
        return Whereabouts(Kind.SLICE, f"only {where} is wrong.")
    return Whereabouts(Kind.BLOCK, f"only one block is wrong: {where}.")
