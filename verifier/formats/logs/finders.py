"""The finders that go line by line (`pattern`, `field` and `chars`), and the choice of a finder."""

import re

from verifier.formats.logs.finder import NO_STEP, STEP, Finder, field_of
from verifier.formats.logs.metric import Metric
from verifier.formats.logs.numbers import Doubt, whole_value
from verifier.formats.logs.query import Query


class Pattern(Finder):
    NON_FINITE = re.compile(r"(?<![A-Za-z])[-+]?(?:nan|inf(?:inity)?)(?![A-Za-z]{3}|o)", re.IGNORECASE)

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.pattern = re.compile(query.target)
        names = self.pattern.groupindex
        self.value = names.get("value") or next(i for i in range(1, self.pattern.groups + 1) if i != names.get("step"))
        self.has_step = "step" in names and query.step != "none"
        self.non_finite_nearby = False

    def search(self, text: str, offset: int) -> None:
        lower = text.lower()
        self.non_finite_nearby = "nan" in lower or lower.count("inf") > lower.count("info")
        super().search(text, offset)

    def _step(self, match: re.Match[str], line: str) -> tuple[int, str]:
        if not self.has_step:
            return self.step_of(line)
        step = (match["step"] or "").strip().replace(",", "")
        return (STEP, step) if re.fullmatch(r"[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?", step) else (NO_STEP, "")

    def read_line(self, line: str, offset: int) -> None:
        if self.pattern.search(line):
            for match in self.pattern.finditer(line):
                if match[self.value] is not None:
                    self.take_range(line, *match.span(self.value), offset, self._step(match, line))
        elif self.non_finite_nearby:
            self._read_non_finite(line, offset)

    def _read_non_finite(self, line: str, offset: int) -> None:
        """`[0-9.]+` does not match `nan`. Where a number in its place would match, the NaN is the value."""
        for found in self.NON_FINITE.finditer(line):
            for number in ("1.0", "1", "1.0e-01", "1.0E+01"):
                before, after = (
                    self.NON_FINITE.sub(number, part) for part in (line[: found.start()], line[found.end() :])
                )
                match = self.pattern.search(before + number + after)
                if match and match.span(self.value) == (len(before), len(before) + len(number)):
                    has_step, step = self._step(match, line)
                    self.groups[has_step, ""].add((found[0], None), step, offset)
                    return


class Field(Finder):
    width = 0  # of the last line that gave a value

    def read_line(self, line: str, offset: int) -> None:
        fields = line.split()
        if not fields or fields[0].startswith("#"):
            return
        try:
            if found := whole_value(field_of(fields, self.query.target)):
                has_step, step = self.step_of(line)
                self.groups[has_step, ""].add(found, step, offset)
                self.width = len(fields)
        except Doubt as doubt:
            # A row of stars between tables is no overflow; one in a row of numbers is.
            if len(fields) == self.width or (line.strip("* \t") and any(text[-1].isdigit() for text in fields)):
                self.groups[self.step_of(line)[0], ""].object_to(offset, str(doubt))


class Chars(Finder):
    def read_line(self, line: str, offset: int) -> None:
        if line.strip():
            self.take_range(line, self.query.target[0], self.query.target[1], offset, self.step_of(line))


def finder_for(query: Query, any_case: bool = False) -> Finder:
    if query.finder == "metric":
        return Metric(query, any_case)
    return {"pattern": Pattern, "field": Field, "chars": Chars}[query.finder](query)
