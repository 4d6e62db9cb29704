"""Judging whole texts, and files of which only the bytes are known."""

from dataclasses import replace

import numpy as np

from verifier.arrays.values import READ_BLOCK, Bundle, Dense, Entry, Value, ranges
from verifier.formats.folder import Opaque
from verifier.formats.text import Difference, Text, Token, first_difference
from verifier.judging.entry import Telling, judge_entry
from verifier.judging.judgement import Judgement
from verifier.model.errors import VerifierError
from verifier.model.findings import unchecked
from verifier.model.result import Excerpt, Sample
from verifier.model.wording import clipped, counted
from verifier.numerics.comparison import Comparison

AROUND_THE_MARK = 70  # characters on each side


def _excerpt(token: Token | None) -> Excerpt | None:
    if token is None:
        return None
    stop = min(token.stop, token.start + AROUND_THE_MARK)
    first, last = max(token.start - AROUND_THE_MARK, 0), stop + AROUND_THE_MARK
    before = ("..." if first else "") + token.text[first : token.start]
    after = token.text[stop:last].rstrip() + ("..." if token.text[last:].strip() else "")
    text = (before + token.text[token.start : stop] + after).replace("\t", " ")
    return Excerpt(token.line, text, [(len(before), len(before) + stop - token.start)])


def _add_lines(judgement: Judgement, actual: Entry, expected: Entry) -> None:
    samples = [sample for sample in (*judgement.samples, judgement.worst) if sample and len(sample.index) == 1]
    positions = {sample.index[0] for sample in samples}
    ours, theirs = (side.numbers_at(positions) if isinstance(side, Text) else {} for side in (actual, expected))
    for sample in samples:
        sample.actual_line, sample.expected_line = (_excerpt(side.get(sample.index[0])) for side in (ours, theirs))
        sample.line = sample.actual_line.line if sample.actual_line else None
    if judgement.objection:
        from verifier.diagnose.texts import advise

        advise(judgement)


def _add_difference(judgement: Judgement, difference: Difference, key: str | None) -> None:
    ours, theirs = difference.actual, difference.expected
    words = [None if token is None else clipped(str(token), 60) for token in (ours, theirs)]
    if ours and theirs:
        objection = f"line {ours.line} has `{words[0]}` where expected has `{words[1]}`"
    elif ours:
        objection = f"the text goes on with `{words[0]}` on line {ours.line}, where expected has ended"
    else:
        objection = f"the text ends where expected goes on with `{words[1]}` on its line {theirs and theirs.line}"
    sample = Sample([], words[0], words[1], key=key, line=ours.line if ours else None)
    sample.actual_line, sample.expected_line = _excerpt(ours), _excerpt(theirs)
    judgement.samples.append(sample)
    judgement.object_to(objection)
    judgement.compared, judgement.mismatches = judgement.compared + 1, judgement.mismatches + 1
    judgement.worst, judgement.would_pass, judgement.lines_up = judgement.worst or sample, "", False
    judgement.notes.append("nothing behind the first word that differs was compared; `ignore` leaves text out")


def _with_entry(value: Value | None, key: str | None, entry: Entry) -> Value | None:
    """So that the entry is not loaded again, and keeps its name for `per_key`."""
    if isinstance(value, Bundle) and key is not None:
        return Bundle.of({key: entry})
    return None if value is None else entry


def _ordinary(comparison: Comparison, key: str | None, telling: Telling, actual: Entry, expected: Entry) -> Judgement:
    sides = _with_entry(comparison.actual, key, actual), _with_entry(comparison.expected, key, expected)
    return judge_entry(replace(comparison, actual=sides[0], expected=sides[1]), key, telling)  # type: ignore[arg-type]


def _two_texts(comparison: Comparison, key: str | None, telling: Telling, actual: Text, expected: Text) -> Judgement:
    difference = first_difference(actual, expected)
    if count := difference.numbers_before if difference else actual.size:
        numbers = actual.beside(expected, count), expected.beside(actual, count)
        judgement = _ordinary(comparison, key, telling, *numbers)
        _add_lines(judgement, actual, expected)
    else:
        # Among a folder's files, an empty one is as it should be. Alone, a text with nothing left checks nothing.
        words = actual.scan.words or int(key is not None)
        judgement = Judgement(rule="equal words", compared=0 if difference else words)
        judgement.findings = [unchecked(why) for side in (actual, expected) for why in side.scan.left_out.values()]
    if difference:
        _add_difference(judgement, difference, key)
    return judgement


def _two_files(key: str | None, actual: Dense, expected: Dense) -> Judgement:
    judgement = Judgement(rule="equal bytes", compared=1)
    for where in ranges(0, min(actual.size, expected.size), READ_BLOCK):
        if len(differing := np.flatnonzero(actual[where] != expected[where])):
            at = int(differing[0])
            judgement.worst = Sample([where.start + at], int(actual[where][at]), int(expected[where][at]), key=key)
            judgement.samples = [judgement.worst]
            judgement.object_to(f"the bytes differ, first at offset {where.start + at:,}")
            break
    if actual.size != expected.size:
        judgement.object_to(f"actual has {counted(actual.size, 'byte')} and expected has {expected.size:,}")
    if judgement.objection:
        judgement.mismatches, judgement.disagrees = 1, True
        judgement.notes.append("a binary file of no known format must be equal; `dtype` reads `.bin` files as numbers")
    return judgement


def judge_any_entry(comparison: Comparison, key: str | None, telling: Telling) -> Judgement:
    """`judge_entry`, for texts and opaque files too."""
    actual, expected = comparison.entries(key)
    if isinstance(actual, Opaque) and isinstance(expected, Opaque):
        return _two_files(key, actual, expected)
    if isinstance(actual, Opaque) or isinstance(expected, Opaque):
        if comparison.expected is not None:
            return Judgement(objection="only one side is a binary file of no known format", lines_up=False)
        raise VerifierError("a binary file of no known format has no values to bound.", hint="Drop it with `keys`.")
    if not (isinstance(actual, Text) or isinstance(expected, Text)):
        if actual is comparison.actual and expected is comparison.expected:
            return judge_entry(comparison, key, telling)
        return _ordinary(comparison, key, telling, actual, expected)
    ignore = comparison.tolerance_for(key).ignore
    actual, expected = (side.ignoring(ignore) if isinstance(side, Text) else side for side in (actual, expected))
    if isinstance(actual, Text) and isinstance(expected, Text):
        return _two_texts(comparison, key, telling, actual, expected)
    judgement = _ordinary(comparison, key, telling, actual, expected)
    _add_lines(judgement, actual, expected)
    if comparison.expected is not None and any(isinstance(s, Text) and s.scan.words for s in (actual, expected)):
        advice = "Give it to both, or pick the numbers with a log's `metric` or `pattern`."
        judgement.findings.append(unchecked(f"the words were not compared: only one side has `format: text`. {advice}"))
    return judgement
