"""The `pattern` finder: a group of the user's regular expression."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from verifier.arrays import grammar
from verifier.formats.logs import regex
from verifier.formats.logs.fields import hit_in_range, stripped
from verifier.formats.logs.finder import Finder, Hit, shape_before
from verifier.formats.logs.hits import Reading, Variant
from verifier.formats.logs.numbers import ABSENT, LEAVE_OUT, NON_FINITE_BEHIND, Span, is_non_finite_behind
from verifier.formats.logs.steps import is_step_cut, step_in
from verifier.model.sources import Query

_BROKEN = re.compile(rf"{ABSENT}(?!\w)|{grammar.SPOILT}")


class PatternFinder(Finder):
    def __init__(self, query: Query) -> None:
        self.pattern = re.compile(query.target)
        super().__init__(query, literals=regex.literal_digits(self.pattern))
        names = self.pattern.groupindex
        self.value = names.get("value") or next(i for i in range(1, self.pattern.groups + 1) if i != names.get("step"))
        self.has_step = "step" in names and query.step != "none"
        self.loose, self.needle = regex.loosened(self.pattern, self.value), regex.required_text(self.pattern)
        self.says_where = bool(self.needle) or query.target.startswith("^")
        self.named_non_finite = regex.non_finite_behind_its_name(self.pattern, self.value)

    def _matches(self, line: str) -> list[re.Match[str]]:
        """The pattern's own, and the loosened pattern's wherever those leave room."""
        own = [match for match in self.pattern.finditer(line) if match[self.value] is not None]
        starts = [match.start() for match in own]

        def is_new(match: re.Match[str]) -> bool:
            earlier = bisect_left(starts, match.end(self.value))
            return not earlier or own[earlier - 1].end() <= stripped(line, *match.span(self.value))[0]

        more = [match for match in self.loose.finditer(line) if match[self.value] is not None and is_new(match)]
        return sorted(own + more, key=lambda match: match.start(self.value))

    def _hit(self, match: re.Match[str], step: Span | None) -> Hit | None:
        line, span = match.string, stripped(match.string, *match.span(self.value))
        hit, shape = hit_in_range("pattern", line, span, step), shape_before(line, span[0])
        if match.re is not self.pattern and match[regex.OTHER]:
            if _BROKEN.match(line, span[0]) and not hit.reading.is_value:
                reading = Reading(hit.reading.variant, doubt=f"no number stands where `pattern` has one. {LEAVE_OUT}")
            else:
                reading = Reading(hit.reading.variant, remark="`pattern` does not admit what stands there")
            # A pattern such as `(\d+\.\d+)` says nothing of its lines, so any word would do.
            return Hit(reading._replace(only_like=re.escape(shape)), span, step) if self.says_where else None
        if match.re is not self.pattern and not re.match(grammar.REAL, line[slice(*span)]):
            return None
        # Where the pattern goes on behind the value, or has no name for it, what follows is another column.
        ends_here = self.named_non_finite and not line[span[1] : match.end()].strip()
        if ends_here and hit.reading.is_finite and is_non_finite_behind(line, span[1]):
            return hit._replace(reading=Reading(hit.reading.variant, doubt=NON_FINITE_BEHIND))
        return hit._replace(reading=hit.reading._replace(shape=shape))

    def _missed_non_finite(self, line: str) -> Iterator[Hit]:
        """It is given as the name in another spelling, so that a value on the same step sets it aside."""
        if self.named_non_finite and (match := self.named_non_finite.search(line)):
            has_group = self.has_step and match.groupdict().get("step")
            step = step_in(line, *stripped(line, *match.span("step"))) if has_group else self.step_of(line)
            hit = hit_in_range("pattern", line, match.span(regex.OTHER), step)
            yield hit._replace(reading=hit.reading._replace(variant=Variant(step is not None, exact=False)))

    def read(self, line: str) -> Iterator[Hit]:
        if not (matches := self._matches(line)):
            yield from self._missed_non_finite(line)
        step = self.step_of(line) if matches and not self.has_step else None
        for match in matches:
            if self.has_step:
                span = stripped(line, *match.span("step"))
                step = step_in(line, *span) if match["step"] else None
                if step and line[span[1] - 1].isdigit() and is_step_cut(line, *span):
                    doubt = f"`step` gives `{line[slice(*span)]}`, only part of the number. Widen the group"
                    yield Hit(Reading(Variant(True), doubt=doubt), span, step)
            if hit := self._hit(match, step):
                yield hit

    def _depends_on_digits(self, line: str, hits: list[Hit]) -> bool:
        """A step that is cut from `5.0` is whole, and one that is cut from `5.3` is not."""
        uneven = any(hit.step and re.match(r"\.[0-9]", line[hit.step[1] : hit.step[1] + 2]) for hit in hits)
        return uneven or super()._depends_on_digits(line, hits)
