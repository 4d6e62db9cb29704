"""One pass over a pair, on the fastest engine that can do it."""

import os
from dataclasses import dataclass, field

from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import ranges
from verifier.model.errors import VerifierError
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines import limits_for, native, reference
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import Peak
from verifier.numerics.summary import Summary
from verifier.numerics.threads import in_order

BLOCK = 1 << 20


@dataclass
class Scan:
    engine: str
    summary: Summary = field(default_factory=Summary)
    failing: list[slice] = field(default_factory=list)  # the blocks with mismatches


def scan(pair: Pair, criteria: Criteria) -> Scan:
    choice = os.environ.get("VERIFIER_ENGINE") or "auto"
    if choice not in ("auto", "numpy", "portable"):
        raise VerifierError(f"VERIFIER_ENGINE is `{choice}`. Set it to auto, numpy or portable.")
    limits = None if choice == "numpy" else limits_for(pair, criteria)
    blocks = list(ranges(0, pair.size, BLOCK))
    result, found = Scan("numpy"), None
    if limits and isinstance(pair.actual, OnDevice) and isinstance(pair.expected, OnDevice):
        from verifier.numerics.engines import gpu

        if gpu.can_scan(pair.actual, pair.expected):
            result.engine, found = "gpu", gpu.scan(pair.actual, pair.expected, limits)
    if found is None and limits and (engine := native.engine(portable=choice == "portable")):
        result.engine = engine.name
        summaries = in_order(lambda at: engine.summarise(pair.actual[at], pair.expected[at], limits), blocks)
        found = zip(blocks, summaries, strict=True)
    if found is None:
        found = zip(blocks, in_order(lambda at: reference.summarise(pair, criteria, at), blocks), strict=True)
    for block, summary in found:
        result.summary.add(summary)
        if summary.mismatches:
            result.failing.append(block)
    if result.engine != "numpy":
        result.summary.tallies[criteria.rules[0]] = Peak(result.summary.max_error, result.summary.max_used)
    if pair.unstored:
        element, count = pair.unstored
        result.summary.add(reference.summarise(pair, criteria, slice(element, element + 1)).repeated(count - 1))
    return result
