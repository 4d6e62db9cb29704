"""What the guard saw over a call's repeats, as findings."""

from collections.abc import Iterator

import numpy as np

from verifier.arrays.values import Shape, Value, entries_of, stored_values
from verifier.live import bits
from verifier.live.buffer import Buffer, Damage
from verifier.live.unwritten import Sightings, Unwritten, Visible, compared_part
from verifier.model.findings import Finding, Kind, Level
from verifier.model.wording import counted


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
