"""Obtaining a case's values: the inputs, then actual, then what it is compared with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from verifier import expr
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, with_accepted
from verifier.numerics import keys
from verifier.numerics.comparison import Comparison
from verifier.sources import loading, reference, review
from verifier.sources.inputs import load_inputs
from verifier.sources.request import Assignment, Loaded, Request


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    found = list(findings)
    return [finding for position, finding in enumerate(found) if finding not in found[:position]]


@dataclass(frozen=True)
class Attempt:
    """What actual gave, before any reference has been looked at."""

    request: Request  # which holds the inputs
    actual: Loaded

    def findings(self, comparison: Comparison | None = None, others: Sequence[Finding] = ()) -> list[Finding]:
        """As they stand now: the guard goes on watching while a call is timed."""
        reviewed = review.of_actual(self.actual, self.request, comparison)
        found = distinct([*reviewed, *self.request.inputs.findings, *self.actual.findings, *others])
        return with_accepted(found, self.request.case.accept)


@dataclass(frozen=True)
class Sides:
    """An attempt, beside its references."""

    attempt: Attempt
    references: dict[str, Loaded]  # by role
    comparison: Comparison | None  # None where this rank has nothing to compare

    def findings(self) -> list[Finding]:
        others = [finding for loaded in self.references.values() for finding in loaded.findings]
        return self.attempt.findings(self.comparison, others)


def run_actual(assignment: Assignment) -> Attempt:
    request = load_inputs(assignment)
    return Attempt(request, loading.load(assignment.case.sides["actual"], request))


def with_references(attempt: Attempt) -> Sides:
    request, actual, references = attempt.request, attempt.actual.value, {}
    case, scope = request.case, request.number_scope
    tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
    by_rounding = bounds is None and tolerance.uses_preset("rounding")
    # `rounding` never needs expected in the inputs' own dtype, for which it may have no kernel.
    if source := reference.widened(request) if by_rounding else case.sides.get("expected"):
        references["expected"] = loading.load(source, request.for_role("expected"))
    expected = references["expected"].value if references else None
    if actual is None and expected is not None and case.ranks:
        advice = "Where a rank has nothing to compare, make `expected` None too."
        raise VerifierError("actual is None, and expected has values.", hint=advice)
    if actual is None or (expected is None and bounds is None):
        return Sides(attempt, references, None)
    baseline = None
    if "baseline" in case.sides:
        references["baseline"] = loading.load(case.sides["baseline"], request.for_role("baseline"))
        if (baseline := references["baseline"].value) is None:
            raise VerifierError("the baseline gave None.")
    comparison = Comparison(
        actual, expected, tolerance, baseline, bounds, scope, case.axes, inputs=request.inputs.values
    )
    if by_rounding:
        from verifier.worker import sensitivity

        measured = sensitivity.measure(partial(reference.in_float64, request))
        comparison.sensitivity = measured.sensitivity
        request.notes.extend(measured.notes)
    for role, loaded in references.items():
        review.refuse_unwritten(loaded, request.for_role(role), comparison)
    return Sides(attempt, references, comparison)
