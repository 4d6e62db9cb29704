"""What is known of a value besides its numbers: how they were written down, and what stood beside them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from verifier.arrays.values import Dense

TITLE = "(title)"  # the name of the lines above a table's header, for `keys`


@dataclass(frozen=True)
class Remainder:
    """The parts of a source that are not among its values, by the names that `keys` knows them by.

    It travels with the value, and so reaches the verdict unless the spec drops it.
    """

    # Parts that may hold a number and are not compared, each with a sentence that says so. Each is `unchecked`.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # A table's title and columns of text, which are `unchecked` where two tables differ. None for any other source.
    texts: Mapping[str, Sequence[str]] | None = None

    @property
    def names(self) -> list[str]:
        return [*self.left_out, *(self.texts or ())]

    def only(self, names: Collection[str]) -> "Remainder":
        texts = None if self.texts is None else {name: text for name, text in self.texts.items() if name in names}
        return Remainder({name: why for name, why in self.left_out.items() if name in names}, texts)

    def renamed(self, new_name: Callable[[str], str]) -> "Remainder":
        texts = None if self.texts is None else {new_name(name): text for name, text in self.texts.items()}
        return Remainder({new_name(name): why for name, why in self.left_out.items()}, texts)

    def __or__(self, other: "Remainder") -> "Remainder":
        is_table = self.texts is not None or other.texts is not None
        texts = {**(self.texts or {}), **(other.texts or {})} if is_table else None
        return Remainder({**self.left_out, **other.left_out}, texts)


NOTHING = Remainder()


def not_compared(name: str, what: str) -> str:
    """The usual sentence for `left_out`. `what` is such as `is null`."""
    return f"`{name}` {what}, so it was not compared. To leave it out, put `!{name}` in `keys`."


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table that a column's values stand in. The other arrays have an item for every row."""

    places: np.ndarray  # each value's row, counted from 0
    has_gaps: bool = False  # some blanks were passed over
    texts: Mapping[str, np.ndarray] = field(default_factory=dict)  # the table's columns of text
    units: np.ndarray | None = None  # a column such as `time_unit`

    def pick(self, positions: np.ndarray) -> "Rows":
        return replace(self, places=self.places[positions])

    def without_units(self) -> "Rows":
        return replace(self, units=None)


@dataclass(frozen=True)
class Ending:
    """How far a series went before `reduce` made one number of it."""

    step: float | None  # None for a log's values without steps
    count: int
    stated: bool  # by `step_range` or `count`
    slack: float = 0  # what rounding may have taken off the step, as in 0.9999999999 for 1.0


@dataclass(frozen=True)
class Traits:
    text: bool = False  # typed or printed numbers, which have no dtype of their own
    fills: bool = False  # one number typed in the spec, which stands for every element
    curve: bool = False  # a log's values without steps, in the order that they were printed
    half_units: "Dense | None" = None  # half a unit of each value's last printed digit
    missing: "Dense | None" = None  # true where the format says that there is no value; NaN is read there
    was_whole: bool = False  # stored as whole numbers, and read as floats so that NaN can stand for the missing
    unit: str | None = None  # of all the values, as it was printed
    ending: Ending | None = None
    labels: tuple[np.ndarray, ...] | None = None  # along each axis, to join by: from pandas, or the key `labels`
    rows: Rows | None = None
    remainder: Remainder = NOTHING


PLAIN = Traits()
