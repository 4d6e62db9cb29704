"""The elements of a result that still hold their poison, and which of them the check would have compared."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, Dense, InMemory, Value, entries_of, stored_values
from verifier.live import bits, poison

# From a call's result to what is compared of it: after `key`, `transform` and the like, and zero outside `where`.
Visible = Callable[[Value], Value]


@dataclass
class Unwritten:
    entry: str  # empty for a lone array
    mask: np.ndarray


class Sightings:
    """An element is unwritten if it held the poison of an even call and, later or earlier, that of an odd one."""

    def __init__(self) -> None:
        self.by_parity: tuple[dict[str, np.ndarray], dict[str, np.ndarray]] = {}, {}
        self.by_chance: set[str] = set()  # entries whose values may merely look like poison
        self.calls = 0

    def add(self, value: Value | None, call: int, poisoned: Collection[str] | None) -> None:
        """`poisoned` names the entries that began as poison; None is any of them."""
        seen = self.by_parity[call % 2]
        self.calls += 1
        for name, entry in entries_of(value):
            if not isinstance(entry, Dense) or not (poisoned is None or name in poisoned):
                continue
            held = poison.holds_poison(entry, call)
            is_later = name in seen and seen[name].shape == entry.shape
            if poison.may_be_chance(entry.dtype):
                self.by_chance.add(name)
                if is_later:
                    seen[name] = seen[name] & (False if held is None else held)
                    continue
            if held is not None:
                seen[name] = seen[name] | held if is_later else held

    @property
    def needs_another_call(self) -> bool:
        """One call cannot tell poison from a result that looks like it. For bytes, it takes six."""
        if self.calls == 1:
            return any(self.by_parity)
        return self.calls < 6 and any(found.entry in self.by_chance for found in self.unwritten())

    @property
    def seen_first(self) -> list[str]:
        """The named entries that came back with the first call's poison."""
        return [name for name in self.by_parity[0] if name]

    def unwritten(self) -> Iterator[Unwritten]:
        even, odd = self.by_parity
        for name in even:
            if name in odd and even[name].shape == odd[name].shape and (both := even[name] & odd[name]).any():
                yield Unwritten(name, np.asarray(both))


def _with_filler(result: Value, found: Unwritten, filler: np.ndarray) -> Value:
    entries = dict(entries_of(result))
    array = stored_values(entries[found.entry]).whole().copy()
    array[found.mask] = filler
    return Bundle.of(entries | {found.entry: InMemory(array)}) if isinstance(result, Bundle) else InMemory(array)


def _fillers(dtype: str) -> list[np.ndarray]:
    """Unlike enough to change whatever is computed from them: `value < -99` tells only the lowest from the rest."""
    storage = dtypes.to_numpy(dtype)
    if dtype == "bool":
        ends: list[float] = []
    elif dtypes.is_whole(dtype):
        ends = [np.iinfo(storage).min, np.iinfo(storage).max]
    else:
        largest = dtypes.FLOATS[dtypes.real_part(dtype)].largest
        ends = [np.nan, -largest, largest]
    return [np.array(number).astype(storage) for number in (0, 1, *ends)]


def compared_part(found: Unwritten, result: Value, visible: Visible) -> Unwritten | None:
    """The unwritten elements that matter: other values in their place would change what is compared."""
    entry = dict(entries_of(result)).get(found.entry)
    if not isinstance(entry, Dense) or entry.shape != found.mask.shape:
        return found
    first, *others = (visible(_with_filler(result, found, filler)) for filler in _fillers(entry.dtype))
    mattering = np.zeros_like(found.mask)
    for other in others:
        for (_, old), (_, new) in zip(entries_of(first), entries_of(other), strict=True):
            if not bits.difference(old, new):
                continue
            old, new = stored_values(old), stored_values(new)
            if not old.shape == new.shape == entry.shape:
                return found  # a `transform` moved them, so there is no telling which
            moved = bits.on_host(bits.changed(old, new))
            if (moved & ~found.mask).any():
                return found
            mattering |= moved
    return Unwritten(found.entry, mattering) if mattering.any() else None
