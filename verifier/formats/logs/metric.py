"""The `metric` finder: the number after a name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verifier.formats.logs.finder import NOT_INSIDE_A_NAME, STEP, STEP_LABELS, Finder, Group
from verifier.formats.logs.numbers import PLACEHOLDER, VALUE, Doubt, non_finite_in, value_of
from verifier.formats.logs.query import Query

AFTER_THE_NAME = (
    r"""["']?(?:[ \t]*(?P<separator>[:=])[ \t]*|[ \t]+|$)["']?"""
    r"(?P<wrapper>[\w.]*(?:[tT]ensor|float[0-9]*|[aA]rray)\("  # as in tensor(2.5) and np.float32(2.5)
    r"(?:\[+[ ]*(?=[^\s,\]]+[ ]*\](?!,[ ]*\[)))?)?"  # and tensor([2.5]), where it holds one element
    # Plain brackets may also hold an index or a label, as in `loss [0]: 2.5`.
    r"(?:[(\[](?=[-+]?(?:[0-9]*\.[0-9]+|[0-9]+[eE]|(?i:nan|inf))[-+\w]*[)\]](?![ ]*[:=])))?"
)
WORD_BEFORE = re.compile(r"(?<![\w/.%-])([^\W\d_]+) $")
DIGITS_ALIKE = bytes.maketrans(b"023456789", b"111111111")
MOST_FORMS = 4096


class Form(NamedTuple):
    """Where the value and the step stand in a line. Lines that differ only in their digits are read alike."""

    group: Group
    value: slice
    step: slice


class Metric(Finder):
    def __init__(self, query: Query, any_case: bool) -> None:
        super().__init__(query, STEP_LABELS)
        self.name, self.any_case = query.target, any_case
        boundary = NOT_INSIDE_A_NAME * bool(re.match(r"\w", self.name))
        self.match = re.compile(f"{boundary}(?i:{re.escape(self.name)}){AFTER_THE_NAME}(?:{VALUE})?").match
        self.forms: dict[tuple[bytes, int], Form] = {}
        self.in_another_case = False

    def may_fold_case(self) -> bool:
        return self.in_another_case and self.standing() < (STEP, True)

    def _occurrences(self, text: str) -> Iterable[int]:
        if self.any_case or not (text.isascii() and self.name.isascii()):
            name = re.compile(re.escape(self.name), re.IGNORECASE if self.any_case else re.NOFLAG)
            return (found.start() for found in name.finditer(text))
        # Several times faster than `str.find`: the first and last letters are compared at all places at once.
        letters, wanted = np.frombuffer(text.encode(), np.uint8), self.name.encode()
        ends = letters[len(wanted) - 1 :]
        places = np.flatnonzero((letters[: len(ends)] == wanted[0]) & (ends == wanted[-1]))
        for i in range(1, len(wanted) - 1):
            places = places[letters[places + i] == wanted[i]]
        return places.tolist()

    def search(self, text: str, offset: int) -> None:
        # Most lines do not hold the name, and those are never cut out of the chunk.
        for at in self._occurrences(text):
            start = text.rfind("\n", 0, at) + 1
            line, column = text[start : text.find("\n", at)], at - start
            if self.keeps and not self.keeps(line):
                continue
            outline = line.encode().translate(DIGITS_ALIKE), column
            if form := self.forms.get(outline):
                group, value, step = form
                group.tokens.append(line[value])
                group.steps.append(line[step])
                group.offsets.append(offset + at)
            elif match := self.match(line, column):
                form = self._take(match, line, column, offset + at)
                if form and len(self.forms) < MOST_FORMS:
                    self.forms[outline] = form
        if not self.in_another_case and (STEP, "") not in self.groups:
            self.in_another_case = text.lower().count(self.name.lower()) > text.count(self.name)

    def _take(self, match: re.Match[str], line: str, column: int, offset: int) -> Form | None:
        before = (
            WORD_BEFORE.search(line, max(column - 40, 0), column) if line[column - 2 : column - 1].isalpha() else None
        )
        word = before[1] if before and before[1].lower() not in ("nan", "inf", "infinity") else ""
        has_step, step = self.step_of(line)
        if match["number"] or match["special"]:
            group = self.groups[has_step, word]
            try:
                group.add(found := value_of(match), step, offset)
            except Doubt as doubt:
                group.object_to(offset, str(doubt))
                return None
            return self._form(line, group, match) if found[0] == match["number"] else None
        rest = line[match.end() :]
        known = self.groups.get((has_step, word))
        if known and (special := non_finite_in(known.unit, rest)):
            known.add((special, None), step, offset)
            return None
        cut_off = known and rest.strip() in ("", "-", "+", ".")
        expects_value = match["separator"] or has_step or rest.startswith("**")
        if match["wrapper"] and rest.startswith("["):
            why = f"`{self.name}` holds several numbers, or none. Print one, or choose one with `pattern`"
            self.groups[has_step, word].object_to(offset, why)
        elif cut_off or (match["separator"] and has_step) or (expects_value and PLACEHOLDER.match(rest)):
            why = f"`{self.name}` is followed by no number. Mend the run, or pass over such lines with `lines`"
            self.groups[has_step, word].object_to(offset, why)
        return None

    def _form(self, line: str, group: Group, value: re.Match[str]) -> Form | None:
        """None where the digits themselves could change how the line is read."""
        if re.search("[0-9]", str(self.query.step)):
            return None
        label = next((found for search in self.labels if (found := search(line))), None)
        # A zero matters in `0,693`, and in a step written as `5.0`.
        if self.labels and re.search(rf"(?i)(?:{self.label_names})\W*[0-9]+[.,][0-9]", line):
            return None
        return Form(group, slice(*value.span("number")), slice(*label.span(1)) if label else slice(0))
