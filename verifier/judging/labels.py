"""What stood beside the numbers: the parts that a reader left out, and text that differs between two tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from verifier.arrays.traits import NOTHING, TITLE, Remainder
from verifier.arrays.values import Bundle, Dense, Value
from verifier.model.findings import Finding, unchecked
from verifier.model.wording import clipped, counted, listing

MOST_TOLD = 3  # for each side; the others are only named


def _left_out(side: str, remainder: Remainder) -> Iterator[str]:
    names = list(remainder.left_out)
    for name in names[:MOST_TOLD]:
        yield f"in {side}, {remainder.left_out[name]}"
    if names[MOST_TOLD:]:
        yield f"in {side}, these were not compared either: {listing(names[MOST_TOLD:], 8)}."


def _quoted(text: str | None) -> str:
    return f"`{clipped(text, 60)}`" if text else "nothing"


def _difference(name: str, actual: Sequence[str], expected: Sequence[str]) -> str | None:
    """Text is alike if its words are."""
    if list(actual) == list(expected):
        return None
    pairs = enumerate(zip_longest(actual, expected, fillvalue=""), 1)
    differing = [(row, a, e) for row, (a, e) in pairs if a.split() != e.split()]
    if not differing:
        return None
    row, a, e = differing[0]
    sides = f"actual has {_quoted(a)} and expected has {_quoted(e)}"
    if name.endswith(TITLE):
        return f"the text above the table differs: {sides}. To leave it out, put `#` before it or `!{name}` in `keys`."
    where = f" in {counted(len(differing), 'row')}, first in row {row}" if max(len(actual), len(expected)) > 1 else ""
    return f"the text of `{name}` differs{where}: {sides}. To leave it out, put `!{name}` in `keys`."


def _differences(actual: Mapping[str, Sequence[str]], expected: Mapping[str, Sequence[str]]) -> Iterator[str]:
    in_actual = {name.casefold(): name for name in actual}
    partners = {name: name if name in actual else in_actual.get(name.casefold(), name) for name in expected}
    taken = set(partners.values())
    partners |= {name: name for name in actual if name not in taken}
    found = {name: _difference(name, actual.get(other, ()), expected.get(name, ())) for name, other in partners.items()}
    differing = {name: text for name, text in found.items() if text}
    yield from list(differing.values())[:MOST_TOLD]
    if others := list(differing)[MOST_TOLD:]:
        yield f"the text of these differs too: {listing(others, 8)}."


def _findings(actual: Remainder, expected: Remainder) -> list[Finding]:
    told = [*_left_out("actual", actual), *_left_out("expected", expected)]
    if actual.texts is not None and expected.texts is not None:
        told += _differences(actual.texts, expected.texts)
    return list(map(unchecked, told))


def unchecked_in_bundles(actual: Value, expected: Value | None) -> list[Finding]:
    """For the two sides as wholes. Their entries are not loaded."""
    return _findings(*(side.remainder if isinstance(side, Bundle) else NOTHING for side in (actual, expected)))


def unchecked_in_entries(actual: Dense, expected: Dense) -> list[Finding]:
    """For the two arrays of an aligned pair."""
    return _findings(actual.traits.remainder, expected.traits.remainder)


def name_of(values: Dense, index: Sequence[int]) -> str:
    """An element by its labels, such as `mass`. Empty where it has none."""
    axes = values.traits.labels
    if axes is None or len(axes) != len(index):
        return ""
    return ", ".join(f"`{clipped(str(labels[i]), 60)}`" for labels, i in zip(axes, index, strict=True))
