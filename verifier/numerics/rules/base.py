"""What a rule is.

A rule tallies each block. Tallies merge, and the merged one gives the verdict and the limit that would have passed.
NaN, infinity, `where` and `direction` are settled before a rule sees a block.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from verifier.model.tolerance import Tolerance, Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block, Vectors
from verifier.numerics.layout import Layout
from verifier.numerics.pair import Pair

Numbers = np.ndarray | float  # one for each element, or one for all


class Tally(Protocol):
    def merged(self, other: Self) -> Self:
        """The tally of this piece and the next, together."""


@dataclass(frozen=True)
class Trusted:
    """A check's `baseline`, measured against expected."""

    pair: Pair
    max_error: float
    max_expected: float


@dataclass(frozen=True)
class Setting:
    """What a rule is built from."""

    tolerance: Tolerance  # with its preset's keys filled in
    pair: Pair
    actual_dtype: str  # for text, the other side's
    precision: str | None  # the less precise float dtype; None between whole numbers
    layout: Layout | None = None  # where vectors are judged
    baseline: Trusted | None = None


class Rule:
    modifiers: ClassVar[tuple[str, ...]]  # which of `direction`, `allow` and `along` act on it: its schema's `x-rule`

    @classmethod
    def build(cls, setting: Setting) -> "Rule":
        """For a rule that a key sets. Raises `VerifierError` where it cannot apply to this pair."""
        raise NotImplementedError


REGISTRY: dict[str, type[Rule]] = {}
Kind = TypeVar("Kind", bound=type[Rule])


def register(*keys: str) -> Callable[[Kind], Kind]:
    """Makes a class the rule that these tolerance keys set."""

    def enter(kind: Kind) -> Kind:
        REGISTRY.update(dict.fromkeys(keys, kind))
        return kind

    return enter


@dataclass(frozen=True)
class Peak:
    """An element rule's tally."""

    size: float = 0.0  # the largest error, in the rule's own measure
    used: float = 0.0  # the largest share of its limit that an error takes

    def merged(self, other: "Peak") -> "Peak":
        return Peak(max(self.size, other.size), max(self.used, other.used))


class ElementRule(Rule, ABC):
    """Holds or not for each element on its own."""

    modifiers: ClassVar[tuple[str, ...]] = ("direction", "allow")

    @abstractmethod
    def allowance(self, block: Block) -> Numbers:
        """How far each element may be from expected."""

    @abstractmethod
    def formula(self, error: str) -> str:
        """`error` is how the error is written, such as `|actual - expected|`."""

    def measure(self, block: Block) -> tuple[np.ndarray, Numbers]:
        """Each element's error and its limit. A rule that counts in other units than distance replaces this."""
        return block.error, self.allowance(block)

    def loosened(self, peak: Peak) -> Written | None:
        """The keys with which this rule would have held. None where it has none; `atol` is then suggested."""
        return None


@dataclass(frozen=True, eq=False)
class VectorRule(Rule, ABC):
    """Gives a vector one number, which must meet a limit. Without `along`, the whole array is that vector."""

    key: ClassVar[str]
    modifiers: ClassVar[tuple[str, ...]] = ("along",)
    is_for_logits: ClassVar[bool] = False  # it judges real vectors, along the last axis unless `along` says otherwise
    is_graded: ClassVar[bool] = True  # its value measures how near the limit a vector is, and is worth reporting

    limit: float

    @classmethod
    def build(cls, setting: Setting) -> Rule:
        return cls(float(setting.tolerance.limits[cls.key]))

    @abstractmethod
    def tally(self, vectors: Vectors) -> Tally: ...

    @abstractmethod
    def value(self, tally: Any) -> np.ndarray:
        """Each vector's number, from its complete tally."""

    @abstractmethod
    def formula(self) -> str: ...

    def shown(self, value: float) -> str:
        return f"{value:.6g}"

    def distance(self, value: Numbers) -> Numbers:
        """A value as an error: zero is perfect, and more is worse."""
        return value

    def holds(self, value: np.ndarray) -> np.ndarray:
        return value <= self.limit

    def used(self, value: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.fmax(np.divide(self.distance(value), self.distance(self.limit)), 0.0)

    @classmethod
    def limit_for(cls, distance: float) -> Written | None:
        """The keys with which this rule holds for a vector at this distance. None where no limit is sure to."""
        return {cls.key: rounded_up(distance)}

    def blame(self, vectors: Vectors) -> np.ndarray:
        """Of whole vectors that break the rule: the element with the largest number is shown for each."""
        return vectors.error

    @property
    def kept(self) -> int:
        """How many values of each vector a tally keeps, where that grows with the limit."""
        return 0

    @property
    def accepts_zero(self) -> bool:
        """Whether an array of zeros meets the rule as one vector, whatever is expected."""
        return False

    def even_error(self, tally: Any, count: int) -> float:
        """The error that would just break the rule if each of `count` elements had it. Larger ones get the blame."""
        return 0.0
