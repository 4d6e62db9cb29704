"""From a comparison to a judgement, entry by entry."""

from collections.abc import Callable, Sequence

from verifier.arrays.values import Bundle
from verifier.judging.bundle import across_entries, with_missing
from verifier.judging.combine import combine
from verifier.judging.entry import Telling
from verifier.judging.judgement import Judgement
from verifier.judging.labels import unchecked_in_bundles
from verifier.judging.text import judge_any_entry
from verifier.model.errors import VerifierError
from verifier.model.result import LIST_ALL_BELOW
from verifier.numerics.comparison import Comparison

EntryJudge = Callable[[Comparison, str | None, Telling], Judgement]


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
        whole = across_entries({str(key): part for key, part in parts.items()}, show_all)
    whole.findings += unchecked_in_bundles(comparison.actual, comparison.expected)
    if problems:
        whole.object_to(*problems)
        whole.lines_up = False
        if isinstance(comparison.actual, Bundle) and isinstance(comparison.expected, Bundle):
            whole.entries = with_missing(whole.entries, comparison.actual, comparison.expected)
    return whole
