"""The finders that go by position: `field` and `chars`."""

import re
from collections.abc import Iterator

from verifier.arrays import grammar
from verifier.formats.logs.finder import Finder, Hit, field_span
from verifier.formats.logs.hits import Reading, Variant
from verifier.formats.logs.numbers import (
    ABSENT,
    LEAVE_OUT,
    RUN_TOGETHER,
    Doubt,
    PrintedNumber,
    Span,
    is_cut,
    known_unit_at,
    whole_value,
)
from verifier.model.sources import Query

_STANDS_FOR_A_NUMBER = re.compile(rf"(?:[-+]?\.?[0-9].*|{grammar.NON_FINITE}|{ABSENT}|\*\*+|-+)[,;]?")
_RAN_TOGETHER = "two numbers run together. Widen the format, or use `chars`"


def reading_of(variant: Variant, line: str, value: PrintedNumber) -> Reading:
    """With the unit that follows the value, where the spec's range or group left it out."""
    reading = Reading.of(variant, value)
    if not value.unit and (unit := known_unit_at(line, value.end)):
        return reading._replace(unit=unit, unit_is_outside=True)
    return reading


def stripped(line: str, start: int, stop: int) -> Span:
    text = line[start:stop]
    start += len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def hit_in_range(finder: str, line: str, span: Span, step: Span | None) -> Hit:
    """The text in this range must be one whole number."""
    variant, (start, stop) = Variant(step is not None), stripped(line, *span)
    try:
        if not (value := whole_value(line, start, stop)) or not value.is_certain:
            raise Doubt(f"`{finder}` gives text that is not a number. Narrow it, or add `lines`")
        if is_cut(line, start, stop):
            raise Doubt(f"`{finder}` gives only part of the number. Widen it")
    except Doubt as doubt:
        return Hit(Reading(variant, doubt=str(doubt)), (start, stop), step)
    return Hit(reading_of(variant, line, value), value.span, step)


class CharsFinder(Finder):
    def __init__(self, query: Query) -> None:
        super().__init__(query, literals=[])

    def read(self, line: str) -> Iterator[Hit]:
        if line.strip():
            yield hit_in_range("chars", line, self.query.target, self.step_of(line))


class FieldFinder(Finder):
    """Lines whose field is no number are text, unless they are shaped like the lines whose field is one.

    A shape is the first word, and a letter for each field: `step 3 loss 2.5` has the shape `step:wnwn`.
    """

    def __init__(self, query: Query) -> None:
        super().__init__(query, literals=[])

    def read(self, line: str) -> Iterator[Hit]:
        fields = line.split()
        if not line.strip("-= \t") or fields[0].startswith("#"):
            return
        span, step = field_span(line, self.query.target), self.step_of(line)
        variant = Variant(step is not None)
        letters = "".join("n" if _STANDS_FOR_A_NUMBER.fullmatch(field) else "w" for field in fields)
        first = re.sub(r"[\W\d]", "", fields[0])[:20] if letters[0] == "w" else ""
        is_numeric = 2 * sum(field[-1].isdigit() for field in fields) > len(fields)
        if is_numeric and (joins := sum(bool(RUN_TOGETHER.fullmatch(field)) for field in fields)):
            # The fields behind two that ran together have moved, which shows in a row that is too short.
            yield Hit(Reading(variant, doubt=_RAN_TOGETHER, only_like=f".*:.{{{len(fields) + joins},}}"), step=step)
        if span is None:
            if "n" in letters and line.strip("* \t"):
                remark = "the row ends before that field"
                yield Hit(Reading(variant, remark=remark, only_like=f"{first}:{letters}.+"), step=step)
            return
        as_wide = f".*:.{{{len(fields)}}}"
        try:
            value = whole_value(line, *span)
        except Doubt as doubt:
            # A row of stars between tables is no overflow; one in a row of numbers is.
            has_numbers = line.strip("* \t") and any(field[-1].isdigit() for field in fields)
            yield Hit(Reading(variant, doubt=str(doubt), only_like=None if has_numbers else as_wide), span, step)
            return
        if value:
            yield Hit(reading_of(variant, line, value)._replace(shape=f"{first}:{letters}"), value.span, step)
        elif RUN_TOGETHER.fullmatch(line, *span):
            yield Hit(Reading(variant, doubt=_RAN_TOGETHER, only_like=None if is_numeric else as_wide), span, step)
        elif reading := self._in_place_of_a_number(line[slice(*span)], variant, first, letters):
            yield Hit(reading, span, step)

    def _in_place_of_a_number(self, text: str, variant: Variant, first: str, letters: str) -> Reading | None:
        at = self.query.target % len(letters)
        as_data = f"{letters[:at]}n{letters[at + 1 :]}"
        same_start = f"{first if at else ''}:{as_data}"
        has_other_numbers = as_data.count("n") > 1
        problem = "the field is no number, in a row that is shaped like the data"
        if re.fullmatch(ABSENT, text):
            # `modifier = None` is a setting, although `order = 4` has the same letters.
            any_start = has_other_numbers or text.upper() in ("N/A", "NA")
            shape = f".*:{as_data}" if any_start else same_start
            return Reading(variant, doubt=f"{problem}. {LEAVE_OUT}", only_like=shape)
        return Reading(variant, remark=problem, only_like=same_start) if has_other_numbers else None
