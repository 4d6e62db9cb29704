"""What all finders share: each is fed chunks of a log, and sorts what it finds into groups."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from verifier.formats.logs.numbers import ENDS_A_UNIT, SECONDS, Doubt, is_cut, step_token, whole_value
from verifier.formats.logs.query import Query

STEP_LABELS = ("step", "iter", "iteration", "iterate", "global_step")
NO_STEP, STEP = range(2)
NOT_INSIDE_A_NAME = r"(?<!\w)(?<!\w[/.-])"
Found = tuple[str, str | None]  # a token and its unit


@dataclass
class Group:
    """Matches that agree in whether they have a step, and in the word before the name."""

    tokens: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    packed: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # tokens and steps of earlier chunks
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
        self.tokens.append(token)
        self.steps.append(step)
        self.offsets.append(offset)

    def pack(self) -> None:
        """Lists of strings would take five times the memory."""
        self.packed.append((np.array(self.tokens, np.bytes_), np.array(self.steps, np.bytes_)))
        self.tokens, self.steps = [], []

    def object_to(self, offset: int, why: str) -> None:
        self.doubt = self.doubt or (len(self.offsets), offset, why)


class Finder:
    any_case = False

    def __init__(self, query: Query, labels: tuple[str, ...] = ()) -> None:
        self.query = query
        self.groups: dict[tuple[int, str], Group] = defaultdict(Group)
        self.waiting_for = _start_pattern(query.start) if query.start else None
        self.keeps = re.compile(query.lines).search if query.lines else None

        if query.step is not None:
            labels = (query.step,) if isinstance(query.step, str) and query.step != "none" else ()
        fraction = r"(?:\.[0-9]+)?" if query.step else ""
        self.label_names = "|".join(map(re.escape, labels))
        pattern = (
            rf"{NOT_INSIDE_A_NAME}(?<!per )(?:{self.label_names})"
            r"""["']?[ \t]*[:=#]?[ \t]*["'\[]?[ \t]*"""
            rf"((?:[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+(?![0-9.])|[0-9]+){fraction})(?:\.0+)?(?!\w|\.[0-9])"
            rf"(?![ ](?:{SECONDS}){ENDS_A_UNIT})"  # `step 12 ms` is a duration
        )
        self.labels = [re.compile(pattern, flags).search for flags in (0, re.IGNORECASE)] if labels else []

    def feed(self, text: str, offset: int) -> None:
        if self.waiting_for:
            if not (found := self.waiting_for.search(text)):
                return
            start = text.rfind("\n", 0, found.start()) + 1
            text, offset, self.waiting_for = text[start:], offset + start, None
        self.search(text, offset)
        for group in self.groups.values():
            group.pack()

    def may_fold_case(self) -> bool:
        """Whether another pass, in any letter case, is worth making."""
        return False

    def standing(self) -> tuple[int, bool]:
        """How good the best matches are: those with a step come first, then those with no word before the name."""
        return max(((has_step, not word) for has_step, word in self.groups), default=(-1, False))

    def search(self, text: str, offset: int) -> None:
        for line in text[:-1].split("\n"):
            if not self.keeps or self.keeps(line):
                self.read_line(line, offset)
            offset += len(line) + 1

    def read_line(self, line: str, offset: int) -> None:
        raise NotImplementedError

    def step_of(self, line: str) -> tuple[int, str]:
        if self.labels:
            if found := self.labels[0](line) or self.labels[1](line):
                return STEP, found[1].replace(",", "")
        elif isinstance(self.query.step, int) and (step := step_token(field_of(line.split(), self.query.step))):
            return STEP, step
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
    # A number at either end must be the whole number: `v 1` is not in `v 1.5`.
    before = r"(?<![0-9])(?<![0-9]\.)" * text[:1].isdigit()
    after = r"(?!\.?[0-9]|,[0-9]{3}(?![0-9.]))" * text[-1:].isdigit()
    return re.compile(before + body + after)


def field_of(fields: list[str], number: int) -> str:
    return fields[number].rstrip(",;") if -len(fields) <= number < len(fields) else ""
