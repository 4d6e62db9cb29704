"""`drift` and `spike`: where a series leaves its expected curve."""

from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding, Kind
from verifier.model.wording import counted


def drift_or_spike(evidence: Evidence) -> Finding | None:
    pair, count = evidence.pair, evidence.survey.count
    first, last = evidence.survey.flat.low, evidence.survey.flat.high

    def at(element: int) -> str:
        return f"index {element}" if pair.steps is None else f"step {pair.steps[element]}"

    if first == 0:
        return None
    after, since = pair.size - 1 - last, pair.size - first
    # Noise near the limit lets a drifting curve dip back inside now and then.
    stays_out = count == since or (count >= max(0.75 * since, 6) and after <= since // 20)
    # A curve that is wrong nearly everywhere may have begun inside by chance.
    began_inside = count == since or (1 - count / since) ** first < 1e-3
    if count >= 2 and stays_out and began_inside:
        text = f"actual leaves the expected curve at {at(first)} and stays out: {count:,} of the last {since:,} fail."
        return Finding(Kind.DRIFT, text)
    width = last - first + 1
    if after and count >= 0.75 * width and width <= max(pair.size // 2, 1) and after >= min(width // 4, 10):
        span = f"for {counted(width, 'point')}"
        return Finding(
            Kind.SPIKE, f"actual leaves the expected curve at {at(first)}, {span}, and is back at {at(last + 1)}."
        )
    return None
