"""What tables say of their rows: labels to join them by, and signs that two rows are not the same thing."""

import numpy as np

from verifier.arrays import units
from verifier.arrays.traits import Rows
from verifier.arrays.values import Dense
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped, counted, listing
from verifier.numerics.pair import Pair


def can_join(actual: Dense, expected: Dense) -> bool:
    a, e = actual.traits.labels, expected.traits.labels
    return a is not None and e is not None and len(a) == len(e)


def _places(side: str, noun: str, labels: np.ndarray) -> dict[object, int]:
    places: dict[object, int] = {}
    for place, label in enumerate(labels):
        if places.setdefault(label, place) != place:
            raise VerifierError(
                f"two of {side}'s {noun}s have the label `{clipped(str(label), 60)}`, so they cannot be joined by it.",
                hint="Use labels that differ.",
            )
    return places


def _join_axis(actual: np.ndarray, expected: np.ndarray, noun: str, problems: list[str]) -> tuple[list[int], list[int]]:
    """The places of the labels that both sides have, in expected's order."""
    a, e = _places("actual", noun, actual), _places("expected", noun, expected)
    for side, own, other in (("actual", a, e), ("expected", e, a)):
        if alone := [label for label in own if label not in other]:
            problems.append(f"{counted(len(alone), f'{noun} is', f'{noun}s are')} only in {side}: {listing(alone, 8)}")
    shared = [label for label in e if label in a]
    return [a[label] for label in shared], [e[label] for label in shared]


def _are_equal(actual: np.ndarray, expected: np.ndarray) -> bool:
    """A label that is NaN, as `groupby(dropna=False)` gives, equals itself."""
    if len(actual) != len(expected):
        return False
    return np.array_equal(actual, expected) or list(map(str, actual)) == list(map(str, expected))


def by_label(actual: Dense, expected: Dense) -> Pair:
    axes = list(zip(actual.traits.labels or (), expected.traits.labels or (), strict=True))
    if all(_are_equal(a, e) for a, e in axes):
        return Pair(actual, expected, expected.shape)
    problems: list[str] = []
    in_actual, in_expected = [], []
    for noun, (a, e) in zip(("row", "column"), axes, strict=False):
        places = (range(len(a)),) * 2 if _are_equal(a, e) else _join_axis(a, e, noun, problems)
        in_actual.append(np.array(places[0], np.intp))
        in_expected.append(np.array(places[1], np.intp))
    labels = tuple(e[places] for (_, e), places in zip(axes, in_expected, strict=True))
    joined = [
        side.pick(np.ravel_multi_index(np.ix_(*places), side.shape)).with_traits(labels=labels)
        for side, places in ((actual, in_actual), (expected, in_expected))
    ]
    return Pair(joined[0], joined[1], joined[1].shape, problems=problems)


def slid_rows(actual: Rows, expected: Rows) -> str | None:
    """With blanks passed over, `5, blank, 7` and `5, 7, blank` would be the same two values."""
    if not (actual.has_gaps and expected.has_gaps) or np.array_equal(actual.places, expected.places):
        return None
    first = int(np.argmax(actual.places != expected.places))
    a, e = int(actual.places[first]), int(expected.places[first])
    blank, filled = ("actual", "expected") if a > e else ("expected", "actual")
    return f"row {min(a, e) + 1} is blank in {blank} and has a value in {filled}"


def refuse_other_order(actual: Rows, expected: Rows) -> None:
    """Rows `mass, energy` against `energy, mass`: by position, each would be held to the other's value."""
    columns = {
        name: (actual.texts[name][actual.places].tolist(), expected.texts[name][expected.places].tolist())
        for name in actual.texts
        if name in expected.texts
    }
    moved = [name for name, (a, e) in columns.items() if a != e and sorted(a) == sorted(e)]
    # Where `name` tells the rows apart and agrees, `pass, fail` against `fail, pass` is only text that differs.
    if moved and not any(a == e and len(set(a)) == len(set(actual.places.tolist())) for a, e in columns.values()):
        raise VerifierError(
            f"the rows have the same `{moved[0]}` labels in another order.",
            hint=f"Give both sides `labels: {moved[0]}` to join rows by them, or `labels: none` to go by position.",
            key="labels",
        )


def _units_of(values: Dense) -> np.ndarray:
    """One for each value, or one for all. It is empty text where none is printed."""
    rows = values.traits.rows
    if rows is not None and rows.units is not None:
        return rows.units[rows.places]
    return np.array([values.traits.unit or ""], object)


def refuse_other_units(actual: Dense, expected: Dense) -> None:
    if not all(side.traits.unit or side.traits.rows for side in (actual, expected)):
        return
    both = np.broadcast_arrays(_units_of(actual), _units_of(expected))
    for a, e in dict.fromkeys(zip(both[0].tolist(), both[1].tolist(), strict=True)):
        if a and e and not units.same(a, e):
            fix = f"Give both sides `unit: {e}`, or convert" if units.known(a) and units.known(e) else "Convert"
            raise VerifierError(f"actual is in {a} and expected is in {e}.", hint=f"{fix} one with `transform`.")
