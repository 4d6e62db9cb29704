"""From what a finder found to one array or series, or to the reason why there is none."""

from pathlib import Path

import numpy as np

from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.values import Entry, Series
from verifier.formats.columns import as_steps
from verifier.formats.logs import stream
from verifier.formats.logs.finder import NO_STEP, Finder, Group
from verifier.formats.logs.names import names_in
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, did_you_mean, listing


def _no_match(path: Path, finder: Finder) -> VerifierError:
    query = finder.query
    if finder.waiting_for:
        return VerifierError(f"no line holds `{query.start}`, the text in `from`. Did the run get that far?")
    kept = f" in the lines that match `{query.lines}`" if query.lines else ""
    names = [name for name in names_in(path) if name != query.target]
    hint = did_you_mean(query.target, names) if query.finder == "metric" else ""
    hint = hint if "Did" in hint else ""
    have = f" The log has the metrics {listing(names, 20)}." if names else " The log has no name followed by a number."
    return VerifierError(f"`{query.finder}: {query.target}` matches nothing{kept}.{hint}{have}")


def _winner(path: Path, finder: Finder, notes: list[str]) -> tuple[Group, bool]:
    query = finder.query
    if not finder.groups:
        raise _no_match(path, finder)
    best = max(has_step for has_step, _ in finder.groups)
    if best == NO_STEP and query.step not in (None, "none"):
        raise VerifierError(f"no matching line has the step `{query.step}`. Correct `step`, or use `step: none`.")
    by_word = {word: group for (has_step, word), group in finder.groups.items() if has_step == best}
    if len(by_word) > 1 and "" not in by_word:
        choices = listing(f"`{word} {query.target}`" for word in by_word)
        raise VerifierError(f"`{query.target}` is ambiguous: the log has {choices}. Give one of those as `metric`.")
    if finder.any_case:
        notes.append(f"{path.name}: matched `{query.target}` in another letter case")
    if stepless := sum(len(group.offsets) for (has_step, _), group in finder.groups.items() if has_step != best):
        notes.append(f"{path.name}: set aside {counted(stepless, 'match', 'matches')} without a step")
    if len(by_word) > 1:
        others = listing(f"`{word} {query.target}`" for word in by_word if word)
        notes.append(f"{path.name}: took `{query.target}` alone, not {others}")
    return by_word.get("", next(iter(by_word.values()))), best != NO_STEP


def select(path: Path, finder: Finder, count: int | None, notes: list[str]) -> Entry:
    group, has_steps = _winner(path, finder, notes)
    tokens, step_tokens = map(np.concatenate, zip(*group.packed, strict=True))
    steps = as_steps(step_tokens) if has_steps and len(tokens) else np.arange(len(tokens))
    # A step that repeats counts once, and all its repeats are kept for `duplicates` to judge.
    firsts = np.sort(np.unique(steps, return_index=True)[1])
    if group.doubt and (count is None or np.searchsorted(firsts, group.doubt[0]) < count):
        raise VerifierError(f"{stream.quote(path, group.doubt[1])}: {group.doubt[2]}.")
    if count is not None and len(firsts) < count:
        raise VerifierError(
            f"`count` is {count:,}, and the log has only {counted(len(firsts), 'value')}; the last is on "
            f"{stream.quote(path, group.offsets[-1])}. Did the run stop early?"
        )
    kept = np.arange(len(tokens)) if count is None else np.flatnonzero(np.isin(steps, steps[firsts[:count]]))
    values = from_tokens(tokens[kept])
    values = values.with_traits(curve=True)
    return Series(steps[kept], values, lambda i: stream.quote(path, group.offsets[kept[i]])) if has_steps else values
