"""The finders that go line by line (`pattern`, `field` and `chars`), and the choice of a finder."""

import re

from verifier.formats.logs.finder import NO_STEP, STEP, Finder, field_of
from verifier.formats.logs.metric import Metric
from verifier.formats.logs.numbers import RUN_TOGETHER, Doubt, is_step_cut, non_finite_in, step_token, whole_value
from verifier.formats.logs.query import Query


def _stand_ins(pattern: str) -> list[str]:
    """Numbers that the pattern may accept, with as many decimals as it counts anywhere."""
    decimals = dict.fromkeys([1, *map(int, re.findall(r"\{([0-9]{1,2})[,}]", pattern))])
    return ["1", *(f"1.{'0' * n}{exponent}" for n in decimals for exponent in ("", "e-01", "E+01"))]


class Pattern(Finder):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.pattern = re.compile(query.target)
        names = self.pattern.groupindex
        self.value = names.get("value") or next(i for i in range(1, self.pattern.groups + 1) if i != names.get("step"))
        self.has_step = "step" in names and query.step != "none"
        # A short unit may follow, or one that the pattern spells out, but not the rest of a word.
        units = "".join(rf"|(?={word}\b)" for word in re.findall("[A-Za-z]{3,}", query.target) if word[0] not in "oO")
        self.non_finite = re.compile(rf"(?i)(?<![a-z])[-+]?(?:nan|inf(?:inity)?)(?:(?![a-z]{{3}}|o){units})")
        self.non_finite_nearby = False
        self.stand_ins, self.last_value = _stand_ins(query.target), "1"

    def search(self, text: str, offset: int) -> None:
        lower = text.lower()
        self.non_finite_nearby = "nan" in lower or lower.count("inf") > lower.count("info")
        super().search(text, offset)

    def _step(self, match: re.Match[str], offset: int) -> tuple[int, str]:
        if not self.has_step:
            return self.step_of(match.string)
        text = (match["step"] or "").strip()
        if not (step := step_token(text)):
            return NO_STEP, ""
        start = match.string.index(text, match.start("step"))
        if text[-1].isdigit() and is_step_cut(match.string, start, start + len(text)):
            self.groups[STEP, ""].object_to(offset, f"`step` gives `{text}`, only part of the number. Widen the group")
        return STEP, step

    def read_line(self, line: str, offset: int) -> None:
        if self.pattern.search(line):
            for match in self.pattern.finditer(line):
                if match[self.value] is not None:
                    self.take_range(line, *match.span(self.value), offset, self._step(match, offset))
                    self.last_value = match[self.value].strip() or "1"
        elif self.non_finite_nearby:
            self._read_non_finite(line, offset)

    def _read_non_finite(self, line: str, offset: int) -> None:
        """`[0-9.]+` does not match `nan`. Where a number in its place would match, the NaN is the value."""
        for found in self.non_finite.finditer(line):
            sides = [self.non_finite.split(part) for part in (line[: found.start()], line[found.end() :])]
            for number in (self.last_value, *self.stand_ins):
                before, after = map(number.join, sides)
                match = self.pattern.search(before + number + after)
                if match and match.span(self.value) == (len(before), len(before) + len(number)):
                    has_step, step = self._step(match, offset)
                    self.groups[has_step, ""].add((found[0], None), step, offset)
                    return


class FieldFinder(Finder):
    width = 0  # of the last line that gave a value
    unit = ""  # of the last finite value

    def _runs_together(self, text: str, fields: list[str]) -> bool:
        """In a row of numbers: either this field, or another so that the row is short and the fields have moved."""
        suspects = fields if len(fields) < self.width else [text]
        return any(map(RUN_TOGETHER.match, suspects)) and (
            len(fields) == self.width or 2 * sum(field[-1].isdigit() for field in fields) > len(fields)
        )

    def read_line(self, line: str, offset: int) -> None:
        fields = line.split()
        if not fields or fields[0].startswith("#"):
            return
        text = field_of(fields, self.query.target)
        try:
            found = whole_value(text)
            if (not found or len(fields) < self.width) and self._runs_together(text, fields):
                raise Doubt("two numbers run together, or an exponent lost its E. Widen the format, or use `chars`")
            if not found and (special := non_finite_in(self.unit, text)):
                found = special, None
            if found:
                has_step, step = self.step_of(line)
                self.groups[has_step, ""].add(found, step, offset)
                self.width, self.unit = len(fields), found[1] or self.unit
        except Doubt as doubt:
            # A row of stars between tables is no overflow; one in a row of numbers is.
            if len(fields) == self.width or (line.strip("* \t") and any(field[-1].isdigit() for field in fields)):
                self.groups[self.step_of(line)[0], ""].object_to(offset, str(doubt))


class Chars(Finder):
    def read_line(self, line: str, offset: int) -> None:
        if line.strip():
            self.take_range(line, self.query.target[0], self.query.target[1], offset, self.step_of(line))


def finder_for(query: Query, any_case: bool = False) -> Finder:
    if query.finder == "metric":
        return Metric(query, any_case)
    return {"pattern": Pattern, "field": FieldFinder, "chars": Chars}[query.finder](query)
