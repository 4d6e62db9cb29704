"""Refreshing a golden that names its steps. It keeps them: they are often a chosen few of a long run."""

from collections.abc import Sequence

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense, Entry, Series
from verifier.model.errors import VerifierError
from verifier.model.wording import listing

Number = int | float


def numbers_of(values: Dense) -> list[Number]:
    if values.dtype in dtypes.COMPLEX_PARTS:
        raise VerifierError("actual is complex.")
    return (values.whole() if dtypes.is_whole(values.dtype) else widen(values.whole())).reshape(-1).tolist()


def values_at(actual: Entry, steps: Sequence[Number]) -> list[Number]:
    """A run that died early must not become the reference, so each of the steps has to be there."""
    if isinstance(actual, Dense) and actual.size == len(steps):
        return numbers_of(actual)
    if not isinstance(actual, Series):
        raise VerifierError(f"actual has no steps, and not the golden's {len(steps):,} values either.")
    found = dict(zip(actual.steps.tolist(), numbers_of(actual.values), strict=True))
    if lacking := [step for step in steps if step not in found]:
        raise VerifierError(
            f"actual has no step {listing(lacking, 5)}.", hint="If that is as it should be, take those steps out first."
        )
    return [found[step] for step in steps]
