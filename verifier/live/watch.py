"""What the guard saw over a call's repeats, as findings."""

from dataclasses import replace

import numpy as np

from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value, entries_of, stored_values
from verifier.live.buffer import Buffer
from verifier.live.poison import holds_poison
from verifier.model.findings import Finding, Kind, Level
from verifier.model.wording import counted


def snapshot(value: Value) -> Value:
    """A host copy, which the next call cannot change."""
    if isinstance(value, Bundle):
        return Bundle.of({name: snapshot(entry) for name, entry in value.items()})  # type: ignore[misc]
    values = stored_values(value)
    copy = InMemory(values.whole().copy(order="K"), text=values.traits.text)
    return copy if isinstance(value, Dense) else replace(value, values=copy)


def _bits(entry: Entry) -> np.ndarray:
    array = np.ascontiguousarray(stored_values(entry).whole()).reshape(-1)
    return array.view(f"u{min(array.itemsize, 8)}")


def differs(first: Value | None, later: Value | None) -> str | None:
    """How two values differ in their bits, if they do."""
    old, new = ({name: _bits(entry) for name, entry in entries_of(value)} for value in (first, later))
    shapes = [[getattr(entry, "shape", None) for _, entry in entries_of(value)] for value in (first, later)]
    if shapes[0] != shapes[1] or [(n, x.shape) for n, x in old.items()] != [(n, x.shape) for n, x in new.items()]:
        return "results of different shapes"
    changed = sum(int(np.count_nonzero(old[name] != new[name])) for name in old)
    return f"different bits in {counted(changed, 'value')}" if changed else None


def _has_nan(value: Value | None) -> bool:
    return any(stored_values(entry).has_nan() for _, entry in entries_of(value))


def _where(positions: np.ndarray, shape: tuple[int, ...]) -> str:
    first, last = ([int(i) for i in np.unravel_index(at, shape)] for at in (positions[0], positions[-1]))
    return f"at {first}" if first == last else f"from {first} to {last}"


class Watch:
    def __init__(self) -> None:
        self.failures: dict[tuple[str, str], str] = {}
        self.poisoned: tuple[dict[str, np.ndarray], dict[str, np.ndarray]] = {}, {}  # in even and in odd calls
        self.difference: str | None = None
        self.nan_at_first = False

    def buffer(self, buffer: Buffer, before: np.ndarray, after: np.ndarray) -> None:
        outside, inside = buffer.damage(before, after)
        if outside:
            text = f"the call wrote outside `{buffer.name}` {list(buffer.shape)}: {outside}. Is a bounds check missing?"
            self.failures.setdefault(("out_of_bounds", buffer.name), text)
        if inside is not None and inside.size:
            self.changed_input(buffer.name, f"{counted(inside.size, 'element')}, {_where(inside, buffer.shape)}, of")

    def changed_input(self, name: str, part: str) -> None:
        text = f"the call changed {part}{' ' * bool(part)}the input `{name}`. If it should, list it in `inplace`."
        self.failures.setdefault(("input_modified", name), text)

    def result(self, value: Value | None, call: int, names: list[str] | None) -> None:
        """`names` are the entries that began as poison; None is any of them."""
        seen = self.poisoned[call % 2]
        for name, entry in entries_of(value):
            if isinstance(entry, Dense) and (names is None or name in names):
                held = np.asarray(holds_poison(entry.whole(), call))
                if held.any():
                    seen[name] = held | seen[name] if name in seen and seen[name].shape == held.shape else held

    @property
    def saw_poison(self) -> bool:
        return any(self.poisoned)

    def differs(self, first: Value | None, later: Value | None) -> bool:
        difference = differs(first, later)
        if difference and not self.difference:
            self.difference, self.nan_at_first = difference, _has_nan(first) and not _has_nan(later)
        return bool(difference)

    def _why_calls_differ(self) -> str:
        # The first call's poison and guard bands are NaN, and the second's are not.
        if self.nan_at_first and (names := [name for name in self.poisoned[0] if name]):
            return f"The call reads `{names[0]}` before writing it. If it adds into it, give it a `fill`."
        if self.nan_at_first:
            return (
                "The result follows the guard's patterns: the call reads outside its arrays, or from unwritten memory."
            )
        return "Atomics can do that; so can a race, or a read out of bounds."

    def findings(self, deterministic: bool) -> list[Finding]:
        findings = []
        even, odd = self.poisoned
        for name in (name for name in even if name in odd and even[name].shape == odd[name].shape):
            if (positions := np.flatnonzero(even[name] & odd[name])).size:
                text = (
                    f"{positions.size:,} of {counted(even[name].size, 'element')} of "
                    f"{f'`{name}`' if name else 'the result'} "
                    f"{'was' if positions.size == 1 else 'were'} never written, {_where(positions, even[name].shape)}. "
                    "Does the launch cover the whole output?"
                )
                findings.append(Finding(Kind.UNWRITTEN, text, Level.FAILURE))
        findings += [Finding(Kind(kind), text, Level.FAILURE) for (kind, _), text in self.failures.items()]
        # Poison and guard bands differ from call to call, so with a failure above this would only be its echo.
        if self.difference and not findings:
            text = f"calls on the same inputs gave {self.difference}. {self._why_calls_differ()}"
            findings.append(Finding(Kind.NONDETERMINISTIC, text, Level.FAILURE if deterministic else Level.WARNING))
        return findings
