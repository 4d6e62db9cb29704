"""What a source gives: a dense or sparse array, a series, or a bundle of those."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, overload

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.traits import NOTHING, Ending, Remainder, Rows
from verifier.system.machine import ensure_fits

Shape = tuple[int, ...]
Where = slice | np.ndarray  # a range of flat positions, or a list of them
READ_BLOCK = 1 << 20
TAKE_WINDOW = 2048


def ranges(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(at, min(at + step, stop)) for at in range(start, stop, step))


def flat_pieces(array: Any, start: int, stop: int, prefix: tuple[int, ...] = ()) -> Iterator[Any]:
    """The flat range of anything that slices like an array, copying little more than that range."""
    inner = math.prod(array.shape[len(prefix) + 1 :])
    first, last = start // inner, -(-stop // inner)
    if inner <= stop - start:
        yield array[(*prefix, slice(first, last))].reshape(-1)[start - first * inner : stop - first * inner]
        return
    for row in range(first, last):
        yield from flat_pieces(array, max(start - row * inner, 0), min(stop - row * inner, inner), (*prefix, row))


@dataclass(frozen=True)
class Traits:
    """What is known of an array besides its numbers."""

    text: bool = False  # typed or printed numbers, which have no dtype of their own
    fills: bool = False  # one number typed in the spec, which stands for every element
    curve: bool = False  # a log's values without steps, in the order that they were printed
    half_units: "Dense | None" = None  # half a unit of each value's last printed digit
    missing: "Dense | None" = None  # true where the format says that there is no value; NaN is read there
    was_whole: bool = False  # stored as whole numbers, and read as floats so that NaN can stand for the missing
    # Where whole numbers or decimals are held as floats: what that took off each, and NaN for a value that was a float.
    excess: "Dense | None" = None
    unit: str | None = None  # of all the values, as it was printed
    ending: Ending | None = None
    labels: tuple[np.ndarray, ...] | None = None  # along each axis, to join by: from pandas, or the key `labels`
    rows: Rows | None = None
    remainder: Remainder = NOTHING


PLAIN = Traits()


class Dense(ABC):
    """An array that is read in blocks, as often as needed. Positions are flat and row-major."""

    def __init__(self, shape: Shape, dtype: str, traits: Traits = PLAIN) -> None:
        self.shape, self.dtype, self.size = tuple(shape), dtype, math.prod(shape)
        self._traits = traits

    @property
    def traits(self) -> Traits:
        return self._traits

    @property
    def order(self) -> str:
        """In storage: `row`, `column` or `strided`."""
        return "row"

    def with_traits(self, **changes: Any) -> Self:
        """The same values, with other traits."""
        changed = copy.copy(self)
        changed._traits = replace(self.traits, **changes)
        return changed

    def described_as(self, origin: "Dense") -> Self:
        """These values, which were made from `origin`, with those of its traits that do not go by position."""
        changed = copy.copy(self)
        changed._traits = replace(
            origin.traits,
            fills=False,
            half_units=None,
            missing=None,
            was_whole=False,
            excess=None,
            labels=None,
            rows=None,
        )
        return changed

    @abstractmethod
    def read(self, start: int, stop: int) -> np.ndarray:
        """A flat block, in native byte order. The caller does not write to it."""

    def take(self, positions: np.ndarray) -> np.ndarray:
        wanted, back = np.unique(positions, return_inverse=True)
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted // TAKE_WINDOW)) + 1)
        parts = [self.read(int(g[0]), int(g[-1]) + 1)[g - g[0]] for g in groups if g.size]
        return np.concatenate(parts)[back] if parts else np.empty(0, dtypes.to_numpy(self.dtype))

    def __getitem__(self, where: Where) -> np.ndarray:
        return self.read(where.start, where.stop) if isinstance(where, slice) else self.take(where)

    def blocks(self) -> Iterator[np.ndarray]:
        return (self[where] for where in ranges(0, self.size, READ_BLOCK))

    def has_nan(self) -> bool:
        return not dtypes.is_whole(self.dtype) and any(np.isnan(widen(block)).any() for block in self.blocks())

    def whole(self) -> np.ndarray:
        storage = dtypes.to_numpy(self.dtype)
        ensure_fits(self.size * storage.itemsize, f"an array of shape {list(self.shape)}")
        if 0 < self.size <= READ_BLOCK:
            return self.read(0, self.size).reshape(self.shape)
        array = np.empty(self.size, storage)
        for where in ranges(0, self.size, READ_BLOCK):
            array[where] = self[where]
        return array.reshape(self.shape)

    def reshaped(self, shape: Shape) -> "Dense":
        """The same values in another shape, held whole."""
        half_units = self.traits.half_units
        traits = vars(self.traits) | {"half_units": half_units and Computed(shape, "float64", half_units.take)}
        return InMemory(self.whole().reshape(shape), self.dtype).with_traits(**traits)

    def pick(self, positions: np.ndarray) -> "Dense":
        """The values at these flat positions, in the positions' shape. They remember how they were written."""
        flat, traits = positions.reshape(-1), self.traits
        picked = InMemory(self.take(flat).reshape(positions.shape), self.dtype).described_as(self)
        if traits.was_whole or traits.excess is not None:
            excess = traits.excess and InMemory(traits.excess.take(flat).reshape(picked.shape))
            picked = picked.with_traits(was_whole=traits.was_whole, excess=excess)
        if traits.rows is not None:
            picked = picked.with_traits(rows=traits.rows.pick(flat))
        if traits.missing is not None:
            picked = picked.with_traits(missing=InMemory(traits.missing.take(flat).reshape(picked.shape)))
        if (half_units := traits.half_units) is not None:
            picked = picked.with_traits(
                half_units=Computed(picked.shape, "float64", lambda at: half_units.take(flat[at]))
            )
        return picked


class InMemory(Dense):
    """A NumPy array. `dtype` names the precision where the array is stored wider, as a sum is."""

    def __init__(self, array: np.ndarray, dtype: str | None = None, text: bool = False) -> None:
        super().__init__(array.shape, dtype or dtypes.from_numpy(array.dtype), Traits(text=text))
        self.array = array

    @property
    def order(self) -> str:
        if self.array.flags.c_contiguous:
            return "row"
        return "column" if self.array.flags.f_contiguous else "strided"

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.array.flags.c_contiguous:
            return native(self.array.reshape(-1)[start:stop])
        return native(np.concatenate(list(flat_pieces(self.array, start, stop))))

    def take(self, positions: np.ndarray) -> np.ndarray:
        if self.array.flags.c_contiguous:
            return native(self.array.reshape(-1)[positions])
        return native(self.array[np.unravel_index(positions, self.shape)])

    def whole(self) -> np.ndarray:
        return native(self.array)


class Computed(Dense):
    """Values that are a function of their positions, and so take no memory."""

    def __init__(self, shape: Shape, dtype: str, function: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(shape, dtype)
        self.function = function

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.function(np.arange(start, stop))

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.function(positions)


class Mapped(Dense):
    """An element-wise function of arrays of one shape."""

    def __init__(self, dtype: str, function: Callable[..., np.ndarray], *sources: Dense) -> None:
        super().__init__(sources[0].shape, dtype)
        self.function, self.sources = function, sources

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.function(*(source.read(start, stop) for source in self.sources))

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.function(*(source.take(positions) for source in self.sources))


def native(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


@dataclass
class Sparse:
    """A sparse array: its stored values by ascending flat position, and the indices as they were stored."""

    shape: Shape
    format: str
    positions: np.ndarray
    values: Dense
    structure: tuple[np.ndarray, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The matrix's values at these positions, zero where none is stored."""
        slots = np.searchsorted(self.positions, positions)
        hit = slots < len(self.positions)
        hit[hit] = self.positions[slots[hit]] == positions[hit]
        found = self.values.take(slots[hit])
        result = np.zeros(len(positions), found.dtype)
        result[hit] = found
        return result


@dataclass
class Series:
    steps: np.ndarray
    values: Dense
    origin: Callable[[int], str] | None = None  # where the i-th point was read, for messages


Entry = Dense | Sparse | Series


@dataclass
class Bundle:
    """Named entries, each loaded when it is asked for and not kept."""

    loaders: Mapping[str, Callable[[], Entry]] = field(default_factory=dict)
    ordered: bool = True  # false where the format does not keep the order of writing
    folds_case: bool = False  # names from tables and logs also match in another letter case
    remainder: Remainder = NOTHING
    is_folder: ClassVar[bool] = False  # its names are paths

    @classmethod
    def of(cls, entries: Mapping[str, Entry], folds_case: bool = False, remainder: Remainder = NOTHING) -> "Bundle":
        loaders = {name: constant(entry) for name, entry in entries.items()}
        return cls(loaders, folds_case=folds_case, remainder=remainder)

    def __getitem__(self, name: str) -> Entry:
        return self.loaders[name]()

    def items(self) -> Iterator[tuple[str, Entry]]:
        return ((name, load()) for name, load in self.loaders.items())

    def resolve(self, name: str) -> str | None:
        if name in self.loaders:
            return name
        alike = self._by_folded_name.get(name.casefold(), []) if self.folds_case else []
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.loaders:
            found.setdefault(name.casefold(), []).append(name)
        return found


Value = Entry | Bundle


def constant(entry: Entry) -> Callable[[], Entry]:
    return lambda: entry


def entries_of(value: Value | None) -> Iterator[tuple[str, Entry]]:
    """A bundle's entries, one at a time; any other value alone, with an empty name."""
    if isinstance(value, Bundle):
        yield from value.items()
    elif value is not None:
        yield "", value


def stored_values(entry: Entry) -> Dense:
    return entry if isinstance(entry, Dense) else entry.values


def with_traits(entry: Entry, **changes: Any) -> Entry:
    if isinstance(entry, Dense):
        return entry.with_traits(**changes)
    return replace(entry, values=entry.values.with_traits(**changes))


@overload
def with_remainder(value: Entry, more: Remainder) -> Entry: ...
@overload
def with_remainder(value: Bundle, more: Remainder) -> Bundle: ...
def with_remainder(value: Value, more: Remainder) -> Value:
    if isinstance(value, Bundle):
        return replace(value, remainder=value.remainder | more)
    return with_traits(value, remainder=stored_values(value).traits.remainder | more)
