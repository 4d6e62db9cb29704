"""What stood beside the numbers: parts that a reader left out, text, attributes, and signs of missing values."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import zip_longest

import numpy as np

from verifier.arrays import grammar
from verifier.arrays.traits import NOTHING, TITLE, Container, Remainder, not_compared
from verifier.arrays.values import Bundle, Dense, Sparse, Value, stored_values
from verifier.judging import comments
from verifier.judging.judgement import Judgement
from verifier.model.errors import VerifierError
from verifier.model.findings import unchecked
from verifier.model.tolerance import Tolerance
from verifier.model.wording import clipped, counted, listing
from verifier.numerics.comparison import Comparison
from verifier.numerics.pair import Pair
from verifier.numerics.verdict import decide

MOST_TOLD = 3  # for each side; the others are only named
MUST_AGREE = ("units", "unit", "calendar")  # among the attributes of text
Attributes = Mapping[str, np.ndarray | str]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? +)?"
_ZONE = r"(?: ?(?:z|[-+]\d\d:?\d\d|utc|gmt|(?-i:[A-Z]{1,3}[SDE]T)))?"
_CLOCK = rf"(?:\d+:[0-5]\d:[0-6]\d(?:[.,]\d+)?|[0-2]\d:[0-5]\d|\d:[0-5]\d(?= ?[ap]m))(?: ?[ap]m)?{_ZONE}"
_DATE = (
    r"(?:19|20)\d\d(?:[-/][01]?\d[-/][0-3]?\d|\.[01]\d\.[0-3]\d)|[0-3]?\d([-/.])[0-3]?\d\1(?:19|20)\d\d"
    rf"|[0-3]?\d/[0-3]?\d/\d\d(?= +\d+:)|[0-3]?\d[- ]{_MONTH}[- ]\d\d(?:\d\d)?"
    rf"|{_MONTH} +[0-3]?\d(?:,? +\d{{4}}| +{_CLOCK}(?: +\d{{4}})?)"
)
# `2026-03-01T10:00:07Z`, `01.03.2026`, `Sun Mar  1 10:00:07 2026` and `10:00`. `1:10` is a ratio and `1.2.3` a version.
_IN_A_NAME = r"(?:19|20)\d\d-?[01]\d-?[0-3]\d[T_-][0-2]\d-?[0-5]\d-?[0-5]\dZ?"  # `run_20260301_100007`
_MOMENT = re.compile(
    rf"(?i)(?<!\d){_IN_A_NAME}(?!\d)"
    rf"|(?<![\w.:])(?:{_WEEKDAY}(?:{_DATE})(?:(?:[T_]|,? +)(?:{_CLOCK}|\d:[0-5]\d))?|{_CLOCK})(?!\w|[.:]\d)"
)
_SAME_CALENDARS = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap", "": "standard"}  # by CF


def _left_out(side: str, remainder: Remainder) -> Iterator[str]:
    names = list(remainder.left_out)
    for name in names[:MOST_TOLD]:
        yield f"in {side}, {remainder.left_out[name]}"
    if names[MOST_TOLD:]:
        yield f"in {side}, these were not compared either: {listing(names[MOST_TOLD:], 8)}. `keys` drops them."


def _sides(actual: str, expected: str) -> str:
    quoted = [f"`{clipped(text, 60)}`" if text else "nothing" for text in (actual, expected)]
    return f"actual has {quoted[0]} and expected has {quoted[1]}"


def _difference(name: str, actual: Sequence[str], expected: Sequence[str], notes: list[str]) -> str | None:
    """Text is alike if its words are, dates and clock times aside."""
    if list(actual) == list(expected):
        return None
    pairs = enumerate(zip_longest(actual, expected, fillvalue=""), 1)
    unequal = [(row, a, e) for row, (a, e) in pairs if a.split() != e.split()]
    differing = [(row, a, e) for row, a, e in unequal if _MOMENT.sub("\0", a).split() != _MOMENT.sub("\0", e).split()]
    if not differing:
        notes += [f"`{name}` differs only in dates or clock times"] if unequal else []
        return None
    row, sides = differing[0][0], _sides(*differing[0][1:])
    if name.endswith(TITLE):
        return f"the text above the table differs: {sides}. To leave it out, put `#` before it or `!{name}` in `keys`."
    where = f" in {counted(len(differing), 'row')}, first in row {row}" if max(len(actual), len(expected)) > 1 else ""
    return f"the text of `{name}` differs{where}: {sides}. To leave it out, put `!{name}` in `keys`."


def _differences(actual: Remainder, expected: Remainder, notes: list[str]) -> Iterator[str]:
    ours, theirs = actual.texts or {}, expected.texts or {}
    in_actual = {name.casefold(): name for name in ours}
    partners = {name: name if name in ours else in_actual.get(name.casefold(), name) for name in theirs}
    shared = {name: other for name, other in partners.items() if other in ours}
    taken = set(shared.values())
    alone = [name for name in ours if name not in taken]
    # A conversion seldom keeps all text, and a golden may hold numbers alone, or a remark of its author's.
    is_alike = actual.container == expected.container
    if is_alike and (shared or expected.container in (Container.TABLE, Container.CHECKPOINT)):
        partners, alone = partners | {name: name for name in alone}, []
    elif not is_alike or expected.container is Container.DOCUMENT:
        partners = shared
    yield from _quantities({name: ours[name] for name in alone})
    found = {name: _difference(name, ours.get(own, ()), theirs.get(name, ()), notes) for name, own in partners.items()}
    differing = {name: text for name, text in found.items() if text}
    yield from list(differing.values())[:MOST_TOLD]
    if others := list(differing)[MOST_TOLD:]:
        yield f"the text of these differs too: {listing(others, 8)}. `keys` drops them."


def _quantities(texts: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`500 J` is text, so with no other text to hold it to, nothing checks it."""
    for name, cells in texts.items():
        if name != TITLE and (cell := next(filter(grammar.is_quantity, dict.fromkeys(cells)), None)):
            yield (
                f"`{name}` has `{cell}`, which is text, since only times, sizes and rates are read with their unit. "
                f"Put the unit in the header, or `!{name}` in `keys`."
            )


def for_lone_numbers(tolerance: Tolerance) -> Tolerance:
    """The part that does not depend on the arrays' shapes, inputs or baseline. If that is no rule, `auto` applies."""
    limits = {key: limit for key, limit in tolerance.limits.items() if key in ("atol", "rtol", "percent", "ulps")}
    preset = tolerance.preset if tolerance.preset in ("auto", "exact", "gtest", "paddle", "xla") else None
    return Tolerance(preset, limits, tolerance.eps, combine=tolerance.combine, nan=tolerance.nan)


def _agree_as_printed(tolerance: Tolerance, actual: Dense, expected: Dense) -> bool:
    own = Tolerance("printed") if tolerance.preset == "printed" else for_lone_numbers(tolerance)
    return decide(*Comparison(actual, expected, own).prepare(None)).passed


def _add(judgement: Judgement, actual: Remainder, expected: Remainder, tolerance: Tolerance) -> None:
    told = [*_left_out("actual", actual), *_left_out("expected", expected)]
    if actual.texts is not None and expected.texts is not None:
        told += _differences(actual, expected, judgement.notes)
    elif actual.container in (Container.TABLE, Container.DOCUMENT):
        told += _quantities(actual.texts or {})
    told += comments.differences(actual, expected, partial(_agree_as_printed, tolerance))
    judgement.findings += map(unchecked, told)


def of_runs(runs: Sequence[Remainder]) -> Remainder:
    """Text and attributes have no mean, so one run's can stand for all only where they are alike."""
    whole = reduce(operator.or_, runs)
    texts = [
        name
        for name, text in (whole.texts or {}).items()
        if any(_difference(name, (run.texts or {}).get(name, ()), text, []) for run in runs)
    ]
    numbers = [
        name
        for name, value in (whole.attributes or {}).items()
        if (isinstance(value, np.ndarray) or name.rpartition(":")[2].lower() in MUST_AGREE)
        and not all(np.array_equal((run.attributes or {}).get(name, ""), value) for run in runs)
    ]
    varying = {name: not_compared(name, "differs between the runs") for name in texts + numbers}
    return whole.only(set(whole.names) - varying.keys() - whole.comments.keys()) | Remainder(varying)


def add_of_bundles(judgement: Judgement, comparison: Comparison) -> None:
    """For the two sides as wholes. Their entries are not loaded."""
    sides = comparison.actual, comparison.expected
    actual, expected = (side.remainder if isinstance(side, Bundle) else NOTHING for side in sides)
    _add(judgement, actual, expected, comparison.tolerance)


def add_of_entries(judgement: Judgement, pair: Pair, tolerance: Tolerance) -> None:
    actual, expected = pair.actual.traits.remainder, pair.expected.traits.remainder
    if actual.blank_row and not pair.has_stated_extent:
        raise VerifierError(
            f"{actual.blank_row}: a row of blank cells stands between filled ones, and pandas writes NaN so.",
            hint="Set `blanks: nan` if it may be NaN, or `blanks: skip` if it is no row.",
            key="blanks",
        )
    _add(judgement, actual, expected, tolerance)
    # A reference may have been stopped on purpose. One that crashed vouches for nothing.
    ends = {
        "actual": None if pair.has_stated_extent else actual.early_end,
        "expected": expected.early_end if expected.early_end and expected.early_end.is_crash else None,
    }
    judgement.findings += [unchecked(f"in {side}, {end.sign}. {end.advice}") for side, end in ends.items() if end]


def attributes_of(value: Value | None, other: Value | None) -> Attributes | None:
    if isinstance(value, Bundle):
        serves_as_its_entry = len(value.loaders) == 1 and not isinstance(other, Bundle)
        if value.remainder.attributes is None or not serves_as_its_entry:
            return value.remainder.attributes
        return value.remainder.describing(next(iter(value.loaders))).attributes
    return None if value is None or isinstance(value, Sparse) else stored_values(value).traits.remainder.attributes


def add_of_attributes(judgement: Judgement, actual: Attributes, expected: Attributes) -> None:
    """All but those that are numbers on both sides, which a tolerance judges."""
    told, other_text = [], []
    for name in {**expected, **actual}:
        ours, theirs, attribute = actual.get(name, ""), expected.get(name, ""), name.rpartition(":")[2].lower()
        advice = f"To leave it out, put `!{name if name[0] != ':' else '*' + name}` in `keys`."
        if isinstance(ours, np.ndarray) != isinstance(theirs, np.ndarray):
            side = "actual" if isinstance(ours, np.ndarray) else "expected"
            told.append(f"only in {side} is there a number in the attribute `{name}`. {advice}")
        elif isinstance(ours, str) and isinstance(theirs, str) and ours.split() != theirs.split():
            if attribute not in MUST_AGREE:
                other_text.append(name)
            elif attribute != "calendar" or len({_SAME_CALENDARS.get(c := t.lower(), c) for t in (ours, theirs)}) > 1:
                told.append(f"the attribute `{name}` differs: {_sides(ours, theirs)}. {advice}")
    if told[MOST_TOLD:]:
        told[MOST_TOLD:] = [f"and the like in {counted(len(told) - MOST_TOLD, 'more attribute')}."]
    judgement.findings += map(unchecked, told)
    if other_text:
        judgement.notes.append(f"the text of these attributes differs: {listing(other_text, 5)}")
