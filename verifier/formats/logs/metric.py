"""The `metric` finder: the number after a name."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from verifier.arrays import grammar, units
from verifier.formats.logs.finder import Finder, Hit, shape_before, words_with_digits
from verifier.formats.logs.hits import Hits, Reading, Standing, Variant
from verifier.formats.logs.numbers import (
    ABSENT,
    LEAVE_OUT,
    NON_FINITE_BEHIND,
    Doubt,
    PrintedNumber,
    Span,
    Spelling,
    is_non_finite_behind,
    value_at,
)
from verifier.formats.logs.steps import NOT_INSIDE_A_NAME, Labels
from verifier.model.sources import Query

WORDS_OF_A_LEAD = 12
_WORD = re.compile(r"(?<!\w)[^\W\d]{2,}(?!\w)")
_STARTS_A_NAME = re.compile(NOT_INSIDE_A_NAME)
_DECIMAL_BEFORE = re.compile(rf"(?<![\w.])[0-9]*\.[0-9]+(?:{grammar.EXPONENT})?$")  # two writers' lines: `lr 0.1loss 2`
_AFTER_THE_NAME = re.compile(
    r"""["']?(?:[ \t]*(?P<separator>[:=<])[ \t]*|[ \t]+|$)["']?"""
    # `loss is nan` and `loss became inf` give the value too.
    rf"(?:(?:is|was|became|becomes|went|turned|hit|got|[-=]?>|=)[ ]+(?={grammar.NON_FINITE}(?!\w)))?"
    rf"(?P<wrapper>{grammar.WRAPPER}"
    r"(?:\[+[ ]*(?=[^\s,\]]{1,400}[ ]*\](?!,[ ]*\[)))?)?"  # tensor([2.5]), where it holds one element
    # Plain brackets may also hold an index or a label, as in `loss [0]: 2.5`.
    r"(?:[(\[](?=[-+]?(?:[0-9]*\.[0-9]+|[0-9]+[eE]|(?i:nan|inf))[-+\w]*(?<![ij])[)\]](?![ ]*[:=])))?"
)
_WORD_BEFORE = re.compile(r"(?<![\w/.%'-])([^\W\d_]+|\w+'s) $")  # `val`, and LightGBM's `valid_0's`
_ABSENT = re.compile(rf"(?:{ABSENT}|[(\[<]+[ ]*{grammar.NON_FINITE})(?!\w)")
_PLACEHOLDER = re.compile(rf"{_ABSENT.pattern}|\*{{2,}}|-+(?!\S)|\?+")
_CUT_OFF = re.compile(r"[-+.]?\s*$")
_ONE_WORD = re.compile(r"([^\s,|;}:=]{0,12})[ ]*(?:$|[,|;}])")  # or none: `loss OOM |` and `'loss': ,`
_SEVERAL = re.compile(rf"\[+[ ]*{grammar.REAL}[, ]")

# `NaN loss detected`, `loss is not finite: nan` and `loss np.nan`, but not `loss scale 8 | nan count 0`.
_NON_FINITE_WORD = rf"(?<!\w){grammar.UNSIGNED_NON_FINITE}(?!\w)"
_NON_FINITE_BEFORE = re.compile(rf"{_NON_FINITE_WORD}(?: [A-Za-z]+){{0,3}} $")
_NON_FINITE_SOON = re.compile(rf"(?![\w/-])[^0-9,;]{{0,32}}?{_NON_FINITE_WORD}")
# `loss 1.0 2.0` and `loss 1.0 2.0 lr 0.1`, but not `loss 1.0 148 ms`, `loss 1.0 64 tokens` or `loss 1.0 3/10`.
_NUMBER_BEHIND = re.compile(
    rf",?[ \t]+{grammar.FINITE}(?=[ \t]*(?:$|[|;,(\[\])}}])"
    rf"|[ \t]+(?:{grammar.REAL}|(?P<name>[\w/]+)[ ]*[:= ][ ]*[-+]?[0-9]))"
)
# Running prose has several words on one side: `stops once the loss 3.0 is reached`.
_WORDS_BEFORE = re.compile(r"(?<!\S)[A-Za-z]+ [a-z]+ [a-z]+ $")
_WORDS_BEHIND = re.compile(r"(?: [a-z]{2,}){2}(?![\w:=]| [-+]?[0-9])")
# A setting is echoed as code or as a file: `dict(type='SGD', lr=0.1)`, `--lr 0.1`, `{"lr": 0.1}`, `lr = 0.1`.
_SETTING_LINE = re.compile(r"""\w\([ ]*\w+=|^\w+ = \S+$|^\s+["']?\w+["']?[ ]*[:=][ ]*(?:\S+|.*[,)])\s*$""")
_HAS_A_NUMBER = re.compile(r"(?<![^\s=:])[-+]?\.?[0-9][-+0-9.eEdD]*(?![^\s,;])")


class _Line:
    """What is worked out once for a line, however many matches it holds."""

    def __init__(self, finder: Finder, text: str) -> None:
        self.finder, self.text = finder, text

    @cached_property
    def step(self) -> Span | None:
        return self.finder.step_of(self.text)

    @cached_property
    def echoes_settings(self) -> bool:
        return bool(_SETTING_LINE.search(self.text))

    @cached_property
    def lead(self) -> frozenset[str]:
        before = self.text[: max(self.text.lower().find(self.finder.needle.lower()), 0)]
        return frozenset(word[0] for word in islice(_WORD.finditer(before), WORDS_OF_A_LEAD))

    @cached_property
    def may_be_header(self) -> bool:
        return not _HAS_A_NUMBER.search(self.text)

    def before(self, pattern: re.Pattern[str], at: int) -> re.Match[str] | None:
        return pattern.search(self.text, max(at - 60, 0), at)


class MetricFinder(Finder):
    def __init__(self, query: Query) -> None:
        self.name = self.needle = query.target
        super().__init__(query, Labels(None) if query.step is None else None, words_with_digits(self.name))
        self.occurrences = re.compile(re.escape(self.name), re.IGNORECASE).finditer

    def read(self, line: str) -> Iterator[Hit]:
        context, value_end, is_header = _Line(self, line), -1, False
        for name in self.occurrences(line):
            at = name.start()
            is_whole = not re.match(r"\w", self.name) or _STARTS_A_NAME.match(line, at) or at == value_end
            if not (is_whole or context.before(_DECIMAL_BEFORE, at)):
                continue
            is_header = is_header or context.may_be_header
            if (after := _AFTER_THE_NAME.match(line, name.end())) and (hit := self._hit(context, name, after)):
                value_end = hit.value[1]
                yield hit
                if hit.reading.is_value and hit.reading.only_like is None:
                    continue
            if context.before(_NON_FINITE_BEFORE, at) or _NON_FINITE_SOON.match(line, name.end()):
                variant = Variant(context.step is not None, place=Standing.NEARBY)
                yield Hit(Reading(variant, remark="NaN is spoken of"), step=context.step)
        if is_header:
            yield Hit(Reading(Variant(place=Standing.HEADER)))

    def hits(self) -> Hits:
        """A name with nothing behind it is a heading until the values have started."""
        hits = super().hits()
        has_started = np.logical_or.accumulate(hits.are(lambda reading: reading.is_value))
        is_heading = ~has_started & hits.are(lambda reading: reading.doubt and reading.in_prose)
        return hits[~is_heading] if is_heading.any() else hits

    def _hit(self, line: _Line, name: re.Match[str], after: re.Match[str]) -> Hit | None:
        before = line.before(_WORD_BEFORE, name.start()) if line.text[name.start() - 1 : name.start()] == " " else None
        word = before[1] if before and not re.fullmatch(grammar.NON_FINITE, before[1]) else ""
        place = Standing.BOUND if after["separator"] == "<" else Standing.BEHIND
        variant = Variant(line.step is not None, word, name[0] == self.name, place)
        at = after.end()
        try:
            if value := value_at(line.text, at):
                shape = shape_before(line.text, name.end()) + (after["separator"] or "")
                reading = self._reading(line, name.start(), variant, value)._replace(shape=shape)
                # After `step 3 loss:` a value is due, so there `nanpkts` is NaN, and `infeasible` is not passed over.
                if reading.only_like is None or not (after["separator"] and line.step):
                    return Hit(reading, value.span, line.step)
                if value.spelling == Spelling.NAN:
                    return Hit(reading._replace(only_like=None), value.span, line.step)
        except Doubt as doubt:
            return Hit(Reading(variant, doubt=str(doubt)), (at, at + 16), line.step)
        instead = self._instead_of_a_number(line, variant, after)
        return Hit(instead, step=line.step) if instead else None

    def _reading(self, line: _Line, name_at: int, variant: Variant, value: PrintedNumber) -> Reading:
        if value.unit.lower() == self.name.lower():
            value = value._replace(unit="")  # the next match: `loss: 3.0loss: nan`
        reading, text = Reading.of(variant, value), line.text
        if reading.is_finite and is_non_finite_behind(text, value.end):
            raise Doubt(NON_FINITE_BEHIND)
        if (behind := _NUMBER_BEHIND.match(text, value.end)) and not units.known(behind["name"] or ""):
            reading = reading._replace(remark="more numbers stand right behind the value")
        is_quoted_or_flag = text[max(name_at - 2, 0) : name_at].endswith(("--", '"', "'"))
        return reading._replace(
            in_prose=bool(line.before(_WORDS_BEFORE, name_at) or _WORDS_BEHIND.match(text, value.end)),
            lead=line.lead,
            in_setting=not variant.has_step and (is_quoted_or_flag or line.echoes_settings),
        )

    def _instead_of_a_number(self, line: _Line, variant: Variant, after: re.Match[str]) -> Reading | None:
        """None where the name is only a word in a sentence."""
        text, at, separator = line.text, after.end(), after["separator"]
        announced = separator in (":", "=")
        if (after["wrapper"] and text.startswith("[", at)) or (announced and line.step and _SEVERAL.match(text, at)):
            doubt = f"`{self.name}` holds several numbers, or none. Print one, or choose one with `pattern`"
            return Reading(variant, doubt=doubt)
        doubt = f"`{self.name}` is followed by no number. {LEAVE_OUT}"
        expects_value = separator or line.step or text.startswith("**", at)
        if (announced and line.step) or (expects_value and _PLACEHOLDER.match(text, at)):
            return Reading(variant._replace(place=Standing.BEHIND) if after[0].endswith("<") else variant, doubt=doubt)
        if _ABSENT.match(text, at):
            return Reading(variant, doubt=doubt, only_like=".*")
        if _CUT_OFF.match(text, at) and not (line.may_be_header and len(text.split()) > 2):
            return Reading(variant, doubt=doubt, only_like=".*", in_prose=not (separator or line.step))
        # A word in lower case may be the rest of a name, except where it ends the line of a step.
        instead = _ONE_WORD.match(text, at)
        if instead and (separator or not instead[1].islower() or (line.step and instead[0] == instead[1])):
            remark = f"`{self.name}` has no number, in a line like those that give one"
            return Reading(
                variant, remark=remark, only_like=re.escape(shape_before(text, after.start()) + (separator or ""))
            )
        if announced and _WORDS_BEHIND.match(text, at - 1):
            return Reading(variant, in_prose=True)  # a tag, as in `perplexity: tokenizing the input`
        return None
