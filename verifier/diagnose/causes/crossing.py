"""`slice`, where the mismatches fill slices of several axes, as one row and one column do."""

import math

import numpy as np

from verifier.diagnose.causes.separate import MOST_OF_THE_ARRAY
from verifier.diagnose.evidence import Evidence
from verifier.diagnose.places import UNLIKELY, Whereabouts, chance
from verifier.diagnose.slices import Slice, as_spans, covered, filled_slices, outside
from verifier.diagnose.survey import SAMPLE
from verifier.model.findings import Kind

MOST_SLICES, MOST_SPANS = 32, 4


def find(evidence: Evidence) -> Whereabouts | None:
    if evidence.is_vector or evidence.survey.count > MOST_OF_THE_ARRAY * evidence.pair.size:
        return None
    shape, drawn = evidence.pair.shape, np.stack(evidence.drawn_indices)
    slices = filled_slices(drawn, shape, evidence.survey.count / drawn.shape[1], MOST_SLICES)
    if not slices or len(as_spans(slices)) > MOST_SPANS or (rest := _missed(evidence, drawn, slices)) is None:
        return None
    slices += filled_slices(rest, shape, 1, MOST_SLICES)
    spans, region = as_spans(slices), covered(slices, shape)
    if outside(rest, slices).size or len({span.axis for span in spans}) < 2 or len(spans) > MOST_SPANS:
        return None
    placements = math.prod(shape[span.axis] ** min(span.width, 2) for span in spans)
    if region > MOST_OF_THE_ARRAY * evidence.pair.size or chance(evidence, region) * placements > UNLIKELY:
        return None
    *others, last = (span.text(evidence) for span in spans)
    return Whereabouts(Kind.SLICE, f"only {', '.join(others)} and {last} are wrong.")


def _missed(evidence: Evidence, drawn: np.ndarray, slices: list[Slice]) -> np.ndarray | None:
    """All the mismatches in none of the slices, unless they are many. A sample misses a short row by a long column."""
    if 10 * outside(drawn, slices).shape[1] > drawn.shape[1]:
        return None
    missed = drawn[:, :0]
    for points in evidence.all_mismatches():
        indices = np.stack(np.unravel_index(points.elements, evidence.pair.shape))
        missed = np.concatenate([missed, outside(indices, slices)], axis=1)
        if missed.shape[1] > SAMPLE:
            return None
    return missed
