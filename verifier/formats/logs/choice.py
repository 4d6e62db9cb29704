"""Which hits are the metric that the spec means, and an account of all the others."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from verifier.arrays import units
from verifier.formats.logs.hits import Hits, Reading, Standing, Variant
from verifier.formats.logs.numbers import LEAVE_OUT, Spelling
from verifier.formats.logs.steps import step_values
from verifier.model.errors import VerifierError
from verifier.model.sources import Query
from verifier.model.wording import counted, listing

MOST_ECHOES = 8  # a setting is printed a few times; more are a series
_LOG_LEVELS = ("debug", "info", "warn", "warning", "error", "critical", "fatal")
_NEVER_A_TIME = re.compile(r"(?i)(?:loss|perplexity|ppl|accuracy|residual)$")


@dataclass
class Choice:
    variant: Variant
    hits: Hits
    notes: list[str] = field(default_factory=list)
    remarks: list[tuple[int, str]] = field(default_factory=list)  # a line, and what was not compared there


def _count(hits: Hits) -> int:
    return int(hits.are(lambda reading: reading.is_value).sum())


def _name(variant: Variant, query: Query) -> str:
    return f"`{variant.word} {query.target}`" if variant.word else f"`{query.target}`"


def _gives_way(variant: Variant, hits: Hits, other: Variant, series: Hits) -> bool:
    """Whether a few matches, which would rank higher, are only talk about the series."""
    count, length, is_column = _count(hits), _count(series), other.place == Standing.COLUMN
    if count > MOST_ECHOES or length < (1 if is_column else 2) or all(one.in_prose for one in series.present()):
        return False
    values = [reading for reading in hits.present() if reading.is_value]
    if values and all(reading.in_prose for reading in values):
        return variant.place != Standing.COLUMN and (not variant.has_step or count < length)
    if variant.word and is_column and count < length:
        return True  # `Initial temperature: 300 K`, and a column `Temperature`
    if variant.place == Standing.COLUMN or hits.lines[-1] >= series.lines[0]:
        return False
    if is_column:  # `Temp = 300` above a column `Temp`, and `iter = 100, residual = 1e-6` above one of residuals
        return count == 1 < length if variant.has_step else count < max(length, 2)
    is_setting = all(reading.in_setting for reading in values)  # `dict(lr=0.1)` above `base lr: 0.01`
    return not variant.has_step and count < length and (is_setting or not variant.exact or bool(variant.word))


def _rank(variant: Variant) -> tuple[bool, ...]:
    """`step 1 Loss 9.5` comes before a stray `final loss 1.0`. Without steps, the exact letter case comes first."""
    is_bare, has_label = not variant.word, variant.has_step and variant.place != Standing.COLUMN
    is_column = variant.place == Standing.COLUMN
    return (
        has_label,
        has_label and is_bare,
        variant.place != Standing.BOUND,
        variant.exact,
        is_bare,
        variant.place == Standing.BEHIND,
        is_column,
        variant.has_step,
    )


def _best(groups: dict[Variant, Hits], query: Query) -> Variant:
    longest = sorted(groups, key=lambda variant: -_count(groups[variant]))[:3]
    standing = [
        variant
        for variant, hits in groups.items()
        if not any(_gives_way(variant, hits, other, groups[other]) for other in longest if other != variant)
    ] or list(groups)
    best = max(standing, key=_rank)
    if len(rivals := [variant for variant in standing if _rank(variant) == _rank(best)]) > 1:
        raise VerifierError(
            f"`{query.target}` is ambiguous: the log has {listing(_name(variant, query) for variant in rivals)}.",
            hint="Give one of those as `metric`.",
            key="metric",
        )
    return best


def _echoes(hits: Hits) -> int:
    """How many of the first hits are settings, as `dict(lr=0.1)` is above lines of `lr: 1.0e-03`."""
    is_setting = hits.are(lambda reading: reading.in_setting)
    count = int(is_setting.argmin())
    return count if count <= MOST_ECHOES and (~is_setting).sum() >= count else 0


def line_of_another_kind(hits: Hits) -> int | None:
    """A value on a rare kind of line, which may be a setting or the run's first value. Only the user can tell.

        config: lr=0.5        [cli] {'optimizer': {'lr': 0.5}}      {"epoch": 0, "loss": 9.0}
        epoch 1 lr=0.001      [train] {"lr": 0.001}                 {"epoch": 1, "lr": 0.1, "loss": 5.0}

    On the right, the first line only lacks some of the others' words, so it is of their kind.
    """
    hits = hits.where(lambda reading: reading.is_value)
    counts: Counter[frozenset[str]] = Counter()
    for reading, count in zip(hits.readings, np.bincount(hits.kinds).tolist(), strict=False):
        counts[reading.lead] += count
    usual, most = next(iter(counts.most_common(1)), (frozenset(), 0))
    is_usual = hits.are(lambda reading: reading.lead == usual or (reading.lead and reading.lead < usual))
    if most < 2 or is_usual.all():
        return None
    first = int(is_usual.argmax())
    for row in np.flatnonzero(~is_usual)[:MOST_ECHOES].tolist():
        odd = hits.reading(row)
        if counts[odd.lead] > min(MOST_ECHOES, most - 1):
            continue
        if row > first:  # as after a restart
            is_echo = odd.in_setting and not hits.reading(first).in_setting
        elif odd.variant.has_step:  # `max step: 600, lr: 0.5`, but not `resumed at step 100, lr 0.1`
            is_echo = bool(np.greater(*step_values(hits.steps[[row, first]])))
        else:
            is_echo = odd.in_setting or all(reading.lead != odd.lead for reading in hits[first:].present())
        if is_echo:
            return int(hits.lines[row])
    return None


def is_only_talk(hits: Hits, tags: Hits, query: Query) -> bool:
    """llama.cpp starts its messages with `perplexity:`, and one of them goes on `1.14 seconds per pass`."""
    readings = hits.present()
    if not all(reading.in_prose and not reading.variant.has_step for reading in readings):
        return False
    are_times = all((unit := units.known(reading.unit)) and unit.of == "time" for reading in readings)
    return len(tags) > len(hits) or (are_times and bool(_NEVER_A_TIME.search(query.target)))


def _account_for(choice: Choice, others: Hits, query: Query) -> None:
    """What lost may still be the metric, printed another way on a step that has no other value."""
    won, taken = choice.variant, choice.hits
    is_alone = ~np.isin(others.lines, taken.lines)
    has_step = others.are(lambda reading: reading.variant.has_step) & won.has_step
    if has_step.any():
        is_alone[has_step] = ~np.isin(step_values(others.steps[has_step]), step_values(taken.steps))
    is_later = others.lines > taken.lines[0]
    with_values = {reading.variant for reading in others.present() if reading.is_finite}

    # `best loss: inf` before the first step is where a search starts.
    is_start = ~is_later & ~has_step & others.are(lambda reading: reading.spelling != Spelling.NAN)
    non_finite = is_alone & ~is_start & others.are(lambda reading: reading.is_non_finite)
    # `val loss nan` among other values of `val loss` is that metric's, where no step says more.
    of_another = ~has_step & others.are(lambda reading: reading.variant.word and reading.variant in with_values)
    if len(adopted := others[non_finite & ~of_another & (has_step | (not won.has_step))]):
        choice.hits += adopted
        choice.notes.append(f"took the NaN or infinity on line {adopted.lines[0]}, whose step has no other value")
    if won.has_step and len(stepless := others[non_finite & ~of_another & ~has_step]):
        doubt = f"NaN or infinity without a step. {LEAVE_OUT}"
        choice.hits += Hits.of([(int(stepless.lines[0]), Reading(won, doubt=doubt), "", "0")])
    for line in others.lines[non_finite & of_another][:1].tolist():
        choice.remarks.append((line, "this NaN or infinity was taken for another metric's"))

    shapes = {reading.shape for reading in taken.present()}

    def looks_the_same(reading: Reading) -> bool:
        word = reading.variant.word.lower()
        is_alike = word in (won.word.lower(), *_LOG_LEVELS) if query.finder == "metric" else reading.shape in shapes
        return is_alike and not reading.in_prose and not reading.is_non_finite

    is_nearby = others.are(lambda reading: reading.variant.place == Standing.NEARBY)
    for line in others.lines[is_nearby & is_alone & (has_step | is_later)][:1].tolist():
        choice.remarks.append((line, f"NaN or infinity stands near `{query.target}`, which has no value here"))
    is_column = others.are(lambda reading: reading.variant.place == Standing.COLUMN and won.place != Standing.COLUMN)
    if len(column := others[is_column]):
        remark = f"`{query.target}` is also this column, which `from: {column.reading(0).shape}` takes"
        choice.remarks.append((int(column.lines[0]), remark))
    same = is_alone & ~is_column & ~is_nearby & others.are(looks_the_same)
    # A value or two above the first step is where a run starts. More than the steps have are the run itself.
    earlier = same & others.are(lambda reading: not reading.in_setting and reading.variant.place == won.place)
    alike = same & (has_step | is_later) | earlier & (won.has_step and earlier.sum() > len(taken))
    if alike.any():
        how = "has no step, or is written another way" if won.has_step else "is written another way"
        more = f", like {alike.sum() - 1:,} more" if alike.sum() > 1 else ""
        choice.remarks.append((int(others.lines[alike][0]), f"this match {how}{more}"))


def choose(hits: Hits, query: Query) -> Choice:
    groups = hits.where(lambda reading: reading.variant.place != Standing.NEARBY).by_variant()
    best = _best(groups, query)
    echoes = _echoes(groups[best])
    choice = Choice(best, groups[best][echoes:])
    if echoes:
        choice.notes.append(f"set aside {counted(echoes, 'echoed setting')} above line {choice.hits.lines[0]}")
    if not best.exact:
        choice.notes.append(f"matched `{query.target}` in another letter case")
    lost = [variant for variant in groups if variant != best and (variant.exact or not best.exact)]
    if stepless := sum(_count(groups[variant]) for variant in lost if best.has_step and not variant.has_step):
        choice.notes.append(f"set aside {counted(stepless, 'match', 'matches')} without a step")
    if names := [_name(other, query) for other in lost if other.has_step >= best.has_step and other.word != best.word]:
        choice.notes.append(f"took {_name(best, query)} alone, not {listing(dict.fromkeys(names))}")
    if len(others := groups[best][:echoes] + hits.where(lambda reading: reading.variant != best)):
        _account_for(choice, others, query)
    return choice
