"""What the guard saw over a call's repeats: poison that stayed, damage, and other bits, as findings."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, Dense, InMemory, Shape, Value, entries_of, stored_values
from verifier.live import bits, poison
from verifier.live.buffer import Buffer, Damage
from verifier.model.findings import Finding, Kind, Level
from verifier.model.wording import counted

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


def _has_nan(value: Value | None) -> bool:
    return any(stored_values(entry).has_nan() for _, entry in entries_of(value))


def _where(positions: np.ndarray, shape: Shape) -> str:
    first, last = ([int(i) for i in np.unravel_index(at, shape)] for at in (positions[0], positions[-1]))
    return f"at {first}" if first == last else f"from {first} to {last}"


def _places_outside(damage: Damage) -> Iterator[str]:
    for offsets, side in ((damage.before, "before its start"), (damage.after, "past its end")):
        if offsets.size:
            yield f"{counted(offsets.size, 'element')} {side} (offsets {offsets[0]:,} to {offsets[-1]:,})"
    if damage.gaps:
        yield f"{counted(damage.gaps, 'element')} in the gaps between its strided elements"


def _never_written(found: Unwritten) -> Finding:
    positions = np.flatnonzero(found.mask)
    whose = f"`{found.entry}`" if found.entry else "the result"
    verb = "was" if positions.size == 1 else "were"
    text = (
        f"{positions.size:,} of {counted(found.mask.size, 'element')} of {whose} {verb} never written, "
        f"{_where(positions, found.mask.shape)}. Does the launch cover the whole output?"
    )
    return Finding(Kind.UNWRITTEN, text, Level.FAILURE)


def nondeterministic(difference: str, why: str, deterministic: bool) -> Finding:
    text = f"calls on the same inputs gave {difference}. {why}"
    return Finding(Kind.NONDETERMINISTIC, text, Level.FAILURE if deterministic else Level.WARNING)


class Watch:
    def __init__(self, keep_strides: bool = False) -> None:
        self.keep_strides = keep_strides
        self.failures: dict[tuple[Kind, str], Finding] = {}  # the first of each kind, for each array
        self.sightings = Sightings()
        self.results: list[Value | None] = []  # the first call's, and each later one whose bits differ from it

    def _fail(self, kind: Kind, name: str, text: str) -> None:
        self.failures.setdefault((kind, name), Finding(kind, text, Level.FAILURE))

    def inspect(self, buffer: Buffer) -> None:
        damage, name = buffer.damage(), buffer.name
        if outside := " and ".join(_places_outside(damage)):
            text = f"the call wrote outside `{name}` {list(buffer.shape)}: {outside}. Is a bounds check missing?"
            self._fail(Kind.OUT_OF_BOUNDS, name, text)
        if damage.inside.size:
            elements = f"{counted(damage.inside.size, 'element')}, {_where(damage.inside, buffer.shape)}, of "
            self.changed_input(name, elements)

    def changed_input(self, name: str, part: str = "") -> None:
        text = (
            f"the call changed {part}the input `{name}`. "
            "If that is its result, list it in `inplace`; if it is scratch space, in `clobbers`."
        )
        self._fail(Kind.INPUT_MODIFIED, name, text)

    def keep(self, result: Value | None) -> None:
        if not self.results or bits.difference(self.results[0], result):
            self.results.append(None if result is None else bits.snapshot(result, self.keep_strides))

    def forget_results(self) -> None:
        self.sightings, self.results = Sightings(), []

    def _why_calls_differ(self, first: Value | None, later: Value | None) -> str:
        # The first call's poison and guard bands are NaN, and the second's are not.
        if not _has_nan(first) or _has_nan(later):
            return "Atomics can do that; so can a race, or a read out of bounds."
        if names := self.sightings.seen_first:
            return f"The call reads `{names[0]}` before writing it. If it adds into it, give it a `fill`."
        return "The result follows the guard's patterns: the call reads outside its arrays, or from unwritten memory."

    def findings(self, deterministic: bool, visible: Visible) -> list[Finding]:
        first, unwritten = self.results[0] if self.results else None, list(self.sightings.unwritten())
        compared = [found if first is None else compared_part(found, first, visible) for found in unwritten]
        failures = [*(_never_written(found) for found in compared if found), *self.failures.values()]
        if failures:
            return failures  # the guard's patterns differ from call to call, so other bits would only be an echo
        # Poison that may stay where it is differs between calls, which is no fault of theirs.
        results = [visible(result) if unwritten and result is not None else result for result in self.results]
        for later in results[1:]:
            if difference := bits.difference(results[0], later):
                return [nondeterministic(difference, self._why_calls_differ(results[0], later), deterministic)]
        return []
