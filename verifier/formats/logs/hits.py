"""What a finder finds. Every place that could hold a value is a hit, so that none is lost before the verdict."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from verifier.formats.logs.numbers import PrintedNumber, Spelling


class Standing(Enum):
    BEHIND = auto()  # `loss 2.5`, and wherever the other finders look
    BOUND = auto()  # `accuracy < 0.05`
    COLUMN = auto()  # under a header
    HEADER = auto()  # no value, but a column may follow
    NEARBY = auto()  # no value, but NaN is spoken of: `NaN loss detected`


class Variant(NamedTuple):
    """Hits that differ in any of these may be different metrics: `loss`, `val loss` and `Loss`."""

    has_step: bool = False
    word: str = ""  # before the name
    exact: bool = True  # in letter case
    place: Standing = Standing.BEHIND


class Reading(NamedTuple):
    """How a hit was read, apart from its digits. It is a value, a doubt or a remark."""

    variant: Variant
    spelling: Spelling | None = None  # of a value
    unit: str = ""
    unit_is_outside: bool = False  # it follows what the finder was asked for, so it may be no unit at all
    doubt: str = ""  # why this is an error, if its variant is the one that is taken
    remark: str = ""  # what was not compared here
    in_prose: bool = False
    in_setting: bool = False
    shape: str = ""  # of a value's line
    lead: frozenset[str] = frozenset()  # the words before the name, which tell one kind of line from another
    # Where this is set, the hit counts only beside a value whose shape matches it and which has this hit's unit.
    only_like: str | None = None

    @classmethod
    def of(cls, variant: Variant, value: PrintedNumber) -> "Reading":
        return cls(variant, value.spelling, value.unit, only_like=None if value.is_certain else ".*")

    @property
    def is_value(self) -> bool:
        return self.spelling is not None

    @property
    def is_finite(self) -> bool:
        return self.spelling is not None and self.spelling.is_finite

    @property
    def is_non_finite(self) -> bool:
        return self.spelling is not None and not self.spelling.is_finite


@dataclass(frozen=True)
class Hits:
    """A table with one row for each hit, in the order of the log."""

    readings: list[Reading]
    kinds: np.ndarray  # indices into `readings`
    lines: np.ndarray
    tokens: np.ndarray  # bytes, as printed
    steps: np.ndarray  # bytes too, and empty where there is no step

    @classmethod
    def of(cls, rows: Iterable[tuple[int, Reading, str, str]]) -> "Hits":
        """From each hit's line, reading, token and step."""
        index: dict[Reading, int] = {}
        kinds, lines, tokens, steps = [], [], [], []
        for line, reading, token, step in rows:
            kinds.append(index.setdefault(reading, len(index)))
            lines.append(line)
            tokens.append(token.encode("ascii", "replace"))
            steps.append(step.encode("ascii", "replace"))
        numbers = np.array(kinds, np.int32), np.array(lines, np.int64)
        return cls(list(index), *numbers, np.array(tokens, np.bytes_), np.array(steps, np.bytes_))

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: np.ndarray | slice) -> "Hits":
        return Hits(self.readings, self.kinds[rows], self.lines[rows], self.tokens[rows], self.steps[rows])

    def __add__(self, other: "Hits") -> "Hits":
        if not len(other):
            return self
        joined = Hits(
            self.readings + other.readings,
            np.concatenate([self.kinds, other.kinds + len(self.readings)]),
            np.concatenate([self.lines, other.lines]),
            np.concatenate([self.tokens, other.tokens]),
            np.concatenate([self.steps, other.steps]),
        )
        return joined.in_order()

    def in_order(self) -> "Hits":
        return self[np.argsort(self.lines, kind="stable")]

    def reading(self, row: int) -> Reading:
        return self.readings[self.kinds[row]]

    def present(self) -> list[Reading]:
        """The readings that some hit has."""
        return [self.readings[kind] for kind in np.flatnonzero(np.bincount(self.kinds)).tolist()]

    def are(self, test: Callable[[Reading], object]) -> np.ndarray:
        return np.array([bool(test(reading)) for reading in self.readings], bool)[self.kinds]

    def where(self, test: Callable[[Reading], object]) -> "Hits":
        chosen = self.are(test)
        return self if chosen.all() else self[chosen]

    def by_variant(self) -> dict[Variant, "Hits"]:
        variants = dict.fromkeys(reading.variant for reading in self.present())
        if len(variants) == 1:
            return dict.fromkeys(variants, self)
        numbers = {variant: number for number, variant in enumerate(variants)}
        groups = np.array([numbers.get(reading.variant, -1) for reading in self.readings], int)[self.kinds]
        order = np.argsort(groups, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        return {variant: self[rows]._compact() for variant, rows in zip(variants, parts, strict=False)}

    def _compact(self) -> "Hits":
        """Without the readings that no hit has, since a log may have thousands of variants."""
        places = np.cumsum(np.bincount(self.kinds) > 0) - 1
        return replace(self, readings=self.present(), kinds=places[self.kinds])

    def with_steps(self, steps: np.ndarray) -> "Hits":
        """The same hits with these steps, which are empty where there is none."""
        stepped = [reading._replace(variant=reading.variant._replace(has_step=True)) for reading in self.readings]
        kinds = np.where(steps != b"", self.kinds + len(self.readings), self.kinds)
        return replace(self, readings=self.readings + stepped, kinds=kinds, steps=steps)

    def confirmed(self) -> "Hits":
        """Without the hits whose `only_like` no value meets."""
        shapes: dict[tuple[Variant, str | None], set[str]] = defaultdict(set)  # by unit, and under None for any
        for reading in self.present():
            if reading.is_value and reading.only_like is None:
                for unit in (reading.unit, None):
                    shapes[reading.variant, unit].add(reading.shape)
        lines = {kind: "\n".join(["", *own, ""]) for kind, own in shapes.items()}

        def counts(reading: Reading) -> object:
            alike = lines.get((reading.variant, reading.unit if reading.is_value else None), "")
            return reading.only_like is None or re.search(f"\n{reading.only_like}\n", alike)

        return self.where(counts)
