"""The four ways to find values in a log. Each is fed chunks, and sorts what it finds into groups."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from verifier.formats.logs.numbers import PLACEHOLDER, VALUE, Doubt, is_cut, value_of, whole_value
from verifier.formats.logs.query import Query

STEP_LABELS = ("step", "iter", "iteration", "iterate", "global_step")
NO_STEP, STEP_IN_ANOTHER_CASE, STEP = range(3)
NOT_INSIDE_A_NAME = r"(?<!\w)(?<!\w[/.-])"
Found = tuple[str, str | None]  # a token and its unit


@dataclass
class Group:
    """Matches that agree in whether they have a step, and in the word before the name."""

    # Tokens are packed, each followed by a space: a list of strings would take ten times the memory.
    tokens: bytearray = field(default_factory=bytearray)
    steps: bytearray = field(default_factory=bytearray)
    offsets: array = field(default_factory=lambda: array("q"))
    unit: str | None = None
    doubt: tuple[int, int, str] | None = None  # the first: how many values precede it, its offset, and why

    def add(self, found: Found, step: str, offset: int) -> None:
        token, unit = found
        if unit != self.unit and unit is not None:
            if self.unit is None:
                self.unit = unit
            else:
                units = " and ".join(f"`{name}`" if name else "none" for name in (self.unit, unit))
                self.object_to(offset, f"the units are mixed ({units}). Print one unit, or choose with `lines`")
        self.tokens += f"{token} ".encode()
        self.steps += f"{step} ".encode()
        self.offsets.append(offset)

    def object_to(self, offset: int, why: str) -> None:
        self.doubt = self.doubt or (len(self.offsets), offset, why)


class Finder:
    may_fold_case = False

    def __init__(self, query: Query, labels: tuple[str, ...] = ()) -> None:
        self.query = query
        self.groups: dict[tuple[int, str], Group] = defaultdict(Group)
        self.waiting_for = _start_pattern(query.start) if query.start else None
        self.keeps = re.compile(query.lines).search if query.lines else None
        self.kept_a_line = not query.lines
        if query.step is not None:
            labels = (query.step,) if isinstance(query.step, str) and query.step != "none" else ()
        fraction = r"(?:\.[0-9]+)?" if query.step else ""
        pattern = (
            rf"""{NOT_INSIDE_A_NAME}(?<!per )(?:{"|".join(map(re.escape, labels))})["']?[ \t]*[:=#]?[ \t]*["'\[]?[ \t]*"""
            rf"((?:[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+(?![0-9.])|[0-9]+){fraction})(?:\.0+)?(?!\w|\.[0-9])"
        )
        self.labels = [re.compile(pattern, flags).search for flags in (0, re.IGNORECASE)] if labels else []

    def feed(self, text: str, offset: int) -> None:
        if self.waiting_for:
            if not (found := self.waiting_for.search(text)):
                return
            start = text.rfind("\n", 0, found.start()) + 1
            text, offset, self.waiting_for = text[start:], offset + start, None
        self.search(text, offset)

    def search(self, text: str, offset: int) -> None:
        for line in text[:-1].split("\n"):
            if not self.keeps or self.keeps(line):
                self.kept_a_line = True
                self.read_line(line, offset)
            offset += len(line) + 1

    def read_line(self, line: str, offset: int) -> None:
        raise NotImplementedError

    def step_of(self, line: str) -> tuple[int, str]:
        if self.labels:
            if found := self.labels[0](line):
                return STEP, found[1].replace(",", "")
            if found := self.labels[1](line):
                return STEP_IN_ANOTHER_CASE, found[1].replace(",", "")
        elif isinstance(self.query.step, int):
            text = _field(line.split(), self.query.step)
            if found := re.fullmatch(r"([-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)(?:/[0-9]*)?:?", text):
                return STEP, found[1]
        return NO_STEP, ""

    def take_range(self, line: str, start: int, stop: int, offset: int, step: tuple[int, str]) -> None:
        """The text in this range must be one whole number."""
        group, text = self.groups[step[0], ""], line[start:stop].strip()
        try:
            if not (found := whole_value(text)):
                raise Doubt(f"`{self.query.finder}` gives `{text}`, which is not a number. Narrow it, or add `lines`")
            start = line.index(text, start)
            if is_cut(line, start, start + len(text)):
                raise Doubt(f"`{self.query.finder}` gives `{text}`, which is only part of the number. Widen it")
            group.add(found, step[1], offset)
        except Doubt as doubt:
            group.object_to(offset, str(doubt))


def _start_pattern(text: str) -> re.Pattern[str]:
    text = text.strip()
    body = r"[ \t]+".join(map(re.escape, text.split()))
    return re.compile(r"(?<![0-9])" * text[:1].isdigit() + body + r"(?![0-9])" * text[-1:].isdigit())


def _field(fields: list[str], number: int) -> str:
    return fields[number].rstrip(",;") if -len(fields) <= number < len(fields) else ""


class Metric(Finder):
    WORD_BEFORE = re.compile(r"(?<![\w/.%-])([^\W\d_]+) $")

    def __init__(self, query: Query, any_case: bool) -> None:
        super().__init__(query, STEP_LABELS)
        self.name, self.any_case = query.target, any_case
        boundary = NOT_INSIDE_A_NAME * bool(re.match(r"\w", self.name))
        after = (
            r"""["']?(?:[ \t]*(?P<separator>[:=])[ \t]*|[ \t]+|$)["']?(?:[\w.]*(?:[tT]ensor|float[0-9]*|[aA]rray)\()?"""
        )
        self.match = re.compile(f"{boundary}(?i:{re.escape(self.name)}){after}(?:{VALUE})?").match

    @property
    def may_fold_case(self) -> bool:  # type: ignore[override]
        return not self.groups

    def _occurrences(self, text: str) -> Iterator[int]:
        if self.any_case:
            yield from (found.start() for found in re.finditer(re.escape(self.name), text, re.IGNORECASE))
            return
        at = text.find(self.name)
        while at >= 0:
            yield at
            at = text.find(self.name, at + 1)

    def search(self, text: str, offset: int) -> None:
        # Most lines do not hold the name, and those are never cut out of the chunk.
        for at in self._occurrences(text):
            start = text.rfind("\n", 0, at) + 1
            line, column = text[start : text.find("\n", at)], at - start
            if self.keeps and not self.keeps(line):
                continue
            self.kept_a_line = True
            if match := self.match(line, column):
                self._take(match, line, column, offset + at)

    def _take(self, match: re.Match[str], line: str, column: int, offset: int) -> None:
        word = ""
        if (
            column > 1
            and line[column - 2].isalpha()
            and (before := self.WORD_BEFORE.search(line, max(column - 40, 0), column))
        ):
            word = "" if before[1].lower() in ("nan", "inf", "infinity") else before[1]
        has_step, step = self.step_of(line)
        if match["number"] or match["special"]:
            try:
                self.groups[has_step, word].add(value_of(match), step, offset)
            except Doubt as doubt:
                self.groups[has_step, word].object_to(offset, str(doubt))
            return
        rest = line[match.end() :]
        cut_off = rest.strip() in ("", "-", "+", ".") and (has_step, word) in self.groups
        if (
            cut_off
            or (match["separator"] and has_step)
            or ((match["separator"] or has_step or rest[:2] == "**") and PLACEHOLDER.match(rest))
        ):
            why = f"`{self.name}` is followed by no number. Mend the run, or pass over such lines with `lines`"
            self.groups[has_step, word].object_to(offset, why)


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
        """A pattern such as `[0-9.]+` does not match `nan`. Where a number in its place would match, it is the value."""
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
            if found := whole_value(_field(fields, self.query.target)):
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
