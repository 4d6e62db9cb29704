"""Obtaining a case's values: the inputs, then actual, then what it is compared with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from verifier import expr
from verifier.arrays.values import Dense, Value
from verifier.devices import placement
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, with_accepted
from verifier.numerics import keys
from verifier.numerics.comparison import Comparison
from verifier.sources import loading, review
from verifier.sources.inputs import load_inputs
from verifier.sources.request import Assignment, Loaded, Request
from verifier.worker import opened_files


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
    found: Sequence[Finding] = ()  # of the references together

    def comparison_of(self, actual: Value) -> Comparison:
        """For the value of another call. With `isolate`, expected depends on it."""
        assert self.comparison
        if actual is self.attempt.actual.value:
            return self.comparison
        request = self.attempt.request
        return _isolated(actual, request) if request.case.isolate else replace(self.comparison, actual=actual)

    def findings(self) -> list[Finding]:
        others = [finding for loaded in self.references.values() for finding in loaded.findings]
        return self.attempt.findings(self.comparison, [*others, *self.found])


def run_actual(assignment: Assignment) -> Attempt:
    request = load_inputs(assignment)
    source = assignment.case.sides["actual"]
    with opened_files.noting_writes(assignment.case):
        actual = loading.load(source, request)
    is_empty = isinstance(actual.value, Dense) and 0 in actual.value.shape  # for which nothing need be launched
    # The parent checks a command's launches.
    if not (any(reading.command for reading in source.every_reading()) or is_empty):
        placement.refuse_fallback(assignment.case, assignment.journal.devices)
    return Attempt(request, actual)


def _comparison(actual: Value, request: Request, expected: Value | None = None) -> Comparison:
    case, scope = request.case, request.number_scope
    tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
    return Comparison(actual, expected, tolerance, None, bounds, scope, case.axes, inputs=request.inputs.values)


def _isolated(actual: Value, request: Request) -> Comparison:
    from verifier import isolation
    from verifier.sources import reference

    with reference.in_float64(request) as expected:
        if not expected.model:
            raise VerifierError("`isolate` needs a torch module as `expected`, and its `init` made something else.")
        return isolation.compare(_comparison(actual, request), expected.model, expected.evaluate)


def _compared_with(attempt: Attempt, expected: Loaded | None) -> Sides:
    request, actual, case = attempt.request, attempt.actual.value, attempt.request.case
    references, value = ({"expected": expected}, expected.value) if expected else ({}, None)
    if actual is None and value is not None and case.ranks:
        advice = "Where a rank has nothing to compare, make `expected` None too."
        raise VerifierError("actual is None, and expected has values.", hint=advice)
    if actual is None or (value is None and case.bounds is None):
        return Sides(attempt, references, None)
    comparison = _comparison(actual, request, value)
    if "baseline" in case.sides:
        references["baseline"] = loading.load(case.sides["baseline"], request.for_role("baseline"))
        if (baseline := references["baseline"].value) is None:
            raise VerifierError("the baseline gave None.")
        comparison.baseline = baseline
    return Sides(attempt, references, comparison)


def _by_rounding(attempt: Attempt) -> Sides:
    """It never needs expected in the inputs' own dtype, for which there may be no kernel."""
    from verifier.sources import reference
    from verifier.worker import sensitivity

    with reference.in_float64(attempt.request) as expected:
        sides = _compared_with(attempt, expected.load())
        if sides.comparison:
            measured = sensitivity.measure(expected.evaluate, expected.model)
            sides.comparison.sensitivity = measured.sensitivity
            attempt.request.notes.extend(measured.notes)
    return sides


def _with_references(attempt: Attempt) -> Sides:
    request, actual, case = attempt.request, attempt.actual.value, attempt.request.case
    if case.isolate and actual is not None:
        return Sides(attempt, {}, _isolated(actual, request))
    if case.bounds is None and keys.resolved(case.tolerance, request.number_scope).uses_preset("rounding"):
        sides = _by_rounding(attempt)
    else:
        source = case.sides.get("expected")
        sides = _compared_with(attempt, loading.load(source, request.for_role("expected")) if source else None)
    if sides.comparison:
        for role, loaded in sides.references.items():
            if loaded.guarded:
                review.refuse_unwritten(loaded, request.for_role(role), sides.comparison)
    return sides


def with_references(attempt: Attempt) -> Sides:
    with opened_files.watching_reads(attempt.request.case) as found:
        sides = _with_references(attempt)
    return replace(sides, found=found) if found else sides
