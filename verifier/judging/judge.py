"""From a comparison to a judgement, entry by entry."""

from collections.abc import Callable, Sequence

import numpy as np

from verifier.arrays.values import Bundle, InMemory
from verifier.judging import remainders
from verifier.judging.bundle import across_entries, with_missing
from verifier.judging.combine import combine, severity
from verifier.judging.entry import Telling, judge_entry
from verifier.judging.judgement import Judgement
from verifier.judging.text import judge_any_entry
from verifier.model.errors import VerifierError
from verifier.model.result import LIST_ALL_BELOW
from verifier.model.wording import listing
from verifier.numerics.comparison import Comparison

EntryJudge = Callable[[Comparison, str | None, Telling], Judgement]


def _add_attributes(whole: Judgement, comparison: Comparison) -> None:
    """They count among the values only where they differ, so that they never stand in for empty arrays."""
    actual = remainders.attributes_of(comparison.actual, comparison.expected)
    expected = remainders.attributes_of(comparison.expected, comparison.actual)
    if actual is None or expected is None:
        return
    remainders.add_of_attributes(whole, actual, expected)
    wrong: dict[str, Judgement] = {}
    for name, theirs in expected.items():
        if isinstance(ours := actual.get(name), np.ndarray) and isinstance(theirs, np.ndarray):
            tolerance = remainders.for_lone_numbers(comparison.tolerance_for(name))
            one = Comparison(Bundle.of({name: InMemory(ours)}), Bundle.of({name: InMemory(theirs)}), tolerance)
            if not (part := judge_entry(one, name, Telling(samples=1, causes=False))).holds:
                wrong[name] = part
    for part in wrong.values():
        whole.compared, whole.mismatches = whole.compared + part.compared, whole.mismatches + part.mismatches
        whole.samples, whole.worst = whole.samples + part.samples, whole.worst or part.worst
        whole.disagrees = whole.disagrees or part.disagrees
    if wrong:
        name, *others = wrong
        more = f" (so do {listing(others, 5)})" if others else ""
        reason = f"the attribute `{name}` differs{more}: {wrong[name].objection}"
        whole.objection, whole.would_pass = "; ".join(filter(None, (whole.objection, reason))), ""


def judge(
    comparison: Comparison, axes: Sequence[str] = (), show_all: bool = False, entry_judge: EntryJudge = judge_any_entry
) -> Judgement:
    """One that holds may have compared nothing: `conclude` refuses that, once all ranks are in."""
    keys, problems = comparison.keys()
    parts: dict[str | None, Judgement] = {}
    room, all_hold = LIST_ALL_BELOW - 1, True
    for key in keys:
        try:
            parts[key] = part = entry_judge(comparison, key, Telling(axes, None if show_all else room, all_hold))
        except VerifierError as error:
            raise error if key is None else error.in_entry(key) from None
        room, all_hold = max(room - len(part.samples), 0), all_hold and part.holds
    if None in parts:
        whole = combine([parts[None]], show_all)
    else:
        worst = max(parts, key=lambda key: severity(parts[key]), default=None)
        if worst is not None and not room and parts[worst].mismatches and not parts[worst].worst:
            # Earlier entries had filled the list of samples, so this one was only counted.
            # `entry_judge` may keep a tally, so it sees each entry once.
            parts[worst].worst = judge_any_entry(comparison, worst, Telling(axes, 1, causes=False)).worst
        whole = across_entries({str(key): part for key, part in parts.items()}, show_all)
    remainders.add_of_bundles(whole, comparison)
    _add_attributes(whole, comparison)
    if problems:
        whole.object_to(*problems)
        whole.lines_up = False
        if isinstance(comparison.actual, Bundle) and isinstance(comparison.expected, Bundle):
            whole.entries = with_missing(whole.entries, comparison.actual, comparison.expected)
    return whole
