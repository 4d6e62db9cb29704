"""What stood beside a value's numbers: parts that were left out, text, attributes, rows and where it ended."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

TITLE = "(title)"  # the name of the lines above a table's header, for `keys`
COMMENTS = "(comments)"  # and of its comments
Part = TypeVar("Part")


class Container(IntEnum):
    """What holds a value's text, which decides whether text that only one side has is a difference."""

    ARRAYS = auto()  # npz, HDF5 and their like
    DOCUMENT = auto()  # JSON without records
    TABLE = auto()
    CHECKPOINT = auto()  # a folder that is read as one value, whose texts are its files of settings


@dataclass(frozen=True)
class EarlyEnd:
    """A sign that the run which wrote a file did not get to its end in good order."""

    sign: str
    is_crash: bool  # where a run that is only short of its total may have been stopped on purpose
    advice: str = "If the run should end there, say so with `step_range` or `count`."


@dataclass(frozen=True)
class Remainder:
    """The parts of a source that are not among its values, by the names that `keys` knows them by.

    It travels with the value, and so reaches the verdict unless the spec drops it.
    """

    # Parts that may hold a number and are not compared, each with a sentence that says so. Each is `unchecked`.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # Titles, columns and arrays of text, which are `unchecked` where they differ. None for a source that has no place
    # for any.
    texts: Mapping[str, Sequence[str]] | None = None
    container: Container = Container.ARRAYS
    # Of HDF5 and netCDF, as `variable:name`. They are no entries: only a file that has attributes too is held to them.
    attributes: Mapping[str, np.ndarray | str] | None = None
    # Of tables. Their words are free, and a value that both sides' comments name is held to the tolerance.
    comments: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # These two say that values may be missing. An expected array settles that, since it says how many there are.
    early_end: EarlyEnd | None = None
    blank_row: str = ""  # where a table has a row of blank cells

    @property
    def names(self) -> list[str]:
        return [*self.left_out, *(self.texts or ()), *(self.attributes or ()), *self.comments]

    def _changed(self, new_name: Callable[[str], str | None]) -> "Remainder":
        """Parts whose new name is None are dropped."""

        def changed(parts: Mapping[str, Part]) -> dict[str, Part]:
            return {new: part for name, part in parts.items() if (new := new_name(name)) is not None}

        texts, attributes = self.texts and changed(self.texts), self.attributes and changed(self.attributes)
        left_out, comments = changed(self.left_out), changed(self.comments)
        return replace(self, left_out=left_out, texts=texts, attributes=attributes, comments=comments)

    def only(self, names: Collection[str]) -> "Remainder":
        return self._changed(lambda name: name if name in names else None)

    def renamed(self, new_name: Callable[[str], str]) -> "Remainder":
        return self._changed(new_name)

    def describing(self, entry: str) -> "Remainder":
        """One entry's attributes without its name, which the other side's entry need not share."""
        own = Remainder(attributes=self.attributes)
        return own._changed(lambda name: name.removeprefix(entry) if name.rpartition(":")[0] == entry else None)

    def __or__(self, other: "Remainder") -> "Remainder":
        return Remainder(
            {**self.left_out, **other.left_out},
            _joined(self.texts, other.texts),
            max(self.container, other.container),
            _joined(self.attributes, other.attributes),
            {**self.comments, **other.comments},
            self.early_end or other.early_end,
            self.blank_row or other.blank_row,
        )


def _joined(first: Mapping[str, Part] | None, second: Mapping[str, Part] | None) -> Mapping[str, Part] | None:
    return None if first is None and second is None else {**(first or {}), **(second or {})}


NOTHING = Remainder()


class LazyText(Sequence[str]):
    """An array of text or dates that is read only if it is compared."""

    def __init__(self, read: Callable[[], object]) -> None:
        self._read = read

    @cached_property
    def _cells(self) -> list[str]:
        items = np.asarray(self._read()).reshape(-1)
        return [as_text(item) for item in (items.astype(str) if items.dtype.kind == "M" else items).tolist()]

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, index: Any) -> Any:
        return self._cells[index]


def as_text(item: object) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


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
