"""What an expression may make.

A spec's variables are computed before any `timeout` applies, so a slip such as 9**9**9 or list(range(10**9)) must be
refused, and not tried. Arrays have no limit here.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, TypeVar

from verifier.model.errors import VerifierError

LARGEST_BITS = 10_000
LONGEST_RANGE = 100_000_000  # which takes no memory until it is made a list
MOST_ITEMS = 2_000_000
LONGEST_TEXT = 16 << 20
DEEPEST = 100
_CONTAINERS = (list, tuple, dict, set, range)
Value = TypeVar("Value")


def _refuse_bits(bits: float) -> None:
    if bits > LARGEST_BITS:
        raise VerifierError(f"this whole number would have more than {LARGEST_BITS:,} bits. Look for a stray `**`.")


def _refuse_items(count: int) -> None:
    if count > MOST_ITEMS:
        raise VerifierError(
            f"this list or loop would have more than {MOST_ITEMS:,} items.",
            hint="Shorten it, or make an array, as with `ramp` or `np.arange`.",
        )


def _refuse_text(length: int) -> None:
    if length > LONGEST_TEXT:
        raise VerifierError(f"this text would have more than {LONGEST_TEXT:,} characters. Shorten it.")


def _items_in(value: Any) -> int:
    """At every depth. A list that is there twice counts twice, as it does once it is copied or printed."""
    count, level = 0, [(value, 1)]  # the containers at one depth, each with how often it is there
    for _ in range(DEEPEST + 1):
        count += sum(len(container) * copies for container, copies in level)
        _refuse_items(count)
        below: dict[int, tuple[Any, int]] = {}
        for container, copies in level:
            members = container.values() if isinstance(container, dict) else container
            if isinstance(container, range) or not any(issubclass(kind, _CONTAINERS) for kind in {*map(type, members)}):
                continue
            for member in members:
                if isinstance(member, _CONTAINERS):
                    below[id(member)] = member, copies + below.get(id(member), (None, 0))[1]
        if not (level := list(below.values())):
            return count
    raise VerifierError(f"this value is nested more than {DEEPEST} levels deep. Flatten it.")


def checked(value: Value) -> Value:
    """A value that a spec is to keep."""
    if isinstance(value, str):
        _refuse_text(len(value))
    elif isinstance(value, _CONTAINERS):
        _items_in(value)
    return value


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1:
        _refuse_bits(min(exponent, 2 * LARGEST_BITS) * math.log2(abs(base)) if exponent > 0 else 0)
    return base**exponent


def shift(value: Any, places: Any) -> Any:
    if isinstance(value, int) and isinstance(places, int) and value:
        _refuse_bits(value.bit_length() + places)
    return value << places


def times(left: Any, right: Any) -> Any:
    repeated, count = (right, left) if isinstance(left, int) else (left, right)
    if isinstance(count, int):
        if isinstance(repeated, int):
            _refuse_bits(repeated.bit_length() + count.bit_length() - 1)
        elif isinstance(repeated, str | bytes):
            _refuse_text(len(repeated) * count)
        elif isinstance(repeated, list | tuple):
            _refuse_items(_items_in(repeated) * count)
    return left * right


def bounded_range(*limits: int) -> range:
    if (numbers := range(*limits))[LONGEST_RANGE:]:
        raise VerifierError(f"the range has more than {LONGEST_RANGE:,} items. Shorten it.")
    return numbers


def items(source: Any) -> Any:
    """What is about to be made a list."""
    if isinstance(source, Iterator):
        source = list(itertools.islice(source, MOST_ITEMS + 1))
    if isinstance(source, Sized):
        _refuse_items(len(source))
    return source


def collecting(make: Callable[..., Any]) -> Callable[..., Any]:
    """`list` and its kin."""
    return lambda *sources, **keywords: make(*map(items, sources), **keywords)


def bounded_zip(*sources: Any, strict: bool = False) -> Iterator[tuple[Any, ...]]:
    if all(isinstance(source, Sized) for source in sources):
        _refuse_items(min(map(len, sources), default=0))
    return zip(*sources, strict=strict)


class Loops:
    """The comprehensions of one evaluation, which share the limit: nested ones multiply."""

    def __init__(self) -> None:
        self.rounds = 0

    def __call__(self, source: Any) -> Iterable[Any]:
        source = items(source)
        self.rounds += len(source) if isinstance(source, Sized) else 0
        _refuse_items(self.rounds)
        return source
