"""Lining two values up: bundles by name, series by step, sparse arrays by position."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator

import numpy as np

from verifier.arrays import row_units
from verifier.arrays.values import Bundle, Computed, Dense, Entry, InMemory, Series, Shape, Sparse, Value, stored_values
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, listing
from verifier.numerics import align_rows, align_steps
from verifier.numerics.pair import Pair


class Unaligned(Exception):
    """The two sides have different shapes: a failure, not an error."""


def _is_typed_number(value: Value) -> bool:
    return isinstance(value, Dense) and value.traits.fills


def join_names(actual: Value, expected: Value) -> tuple[list[str | None], list[str]]:
    """The keys to compare, in order, and a problem for the names that one side lacks."""
    if isinstance(actual, Bundle) and isinstance(expected, Bundle):
        lead, other = (actual, expected) if actual.ordered and not expected.ordered else (expected, actual)
        partners = {name: other.resolve(name) for name in lead.loaders}
        taken = set(partners.values())
        alone = [n for n, partner in partners.items() if partner is None], [n for n in other.loaders if n not in taken]
        sides = ("actual", "expected") if lead is actual else ("expected", "actual")
        problems = [
            f"{counted(len(names), 'entry is', 'entries are')} only in {side}: {listing(names)}"
            " (`rename` matches names up, and `keys` drops them)"
            for side, names in zip(sides, alone, strict=True)
            if names
        ]
        return [name for name, partner in partners.items() if partner is not None], problems
    for side, bundle, other_side in (("actual", actual, expected), ("expected", expected, actual)):
        if isinstance(bundle, Bundle):
            if len(bundle.loaders) > 1 and not _is_typed_number(other_side):
                raise VerifierError(
                    f"{side} is a bundle ({listing(bundle.loaders)}) and the other side is one array. "
                    "Choose an entry with `key`."
                )
            return list(bundle.loaders), []
    return [None], []


def entry_of(value: Value, key: str | None) -> Entry:
    if not isinstance(value, Bundle):
        return value
    name = next(iter(value.loaders), None) if key is None and len(value.loaders) == 1 else value.resolve(key or "")
    if name is None:
        raise VerifierError(f"the bundle has no entry `{key}`; it has {listing(value.loaders)}.")
    return value[name]


def broadcast(values: Dense, shape: Shape) -> Dense:
    if values.shape == shape:
        return values
    spread = InMemory(np.broadcast_to(values.whole(), shape), values.dtype).described_as(values)
    if values.traits.half_units is not None:
        return spread.with_traits(half_units=InMemory(np.broadcast_to(values.traits.half_units.whole(), shape)))
    return spread


def _differences(actual: Entry, expected: Entry, same: Collection[str]) -> Iterator[str]:
    a, e = stored_values(actual), stored_values(expected)
    if "dtype" in same:
        if a.traits.text or e.traits.text:
            raise VerifierError("`same: [dtype]` cannot apply: numbers written as text have no dtype. Remove it.")
        if a.dtype != e.dtype:
            yield f"the dtypes differ: actual is {a.dtype}, expected is {e.dtype}"
    layouts = [
        {"csr": "row", "csc": "column"}.get(side.format, side.format) if isinstance(side, Sparse) else values.order
        for side, values in ((actual, a), (expected, e))
    ]
    if "layout" in same and layouts[0] != layouts[1]:
        yield f"the layouts differ: actual is in {layouts[0]} order, expected in {layouts[1]} order"
    if "structure" in same:
        formats = [side.format if isinstance(side, Sparse) else "dense" for side in (actual, expected)]
        if formats[0] != formats[1]:
            yield f"the structures differ: actual is {formats[0]}, expected is {formats[1]}"
        elif isinstance(actual, Sparse) and isinstance(expected, Sparse):
            if lone := len(np.setxor1d(actual.positions, expected.positions, assume_unique=True)):
                yield f"the structures differ: {counted(lone, 'position is', 'positions are')} stored on one side only"
            elif not all(map(np.array_equal, actual.structure, expected.structure)):
                yield "the structures differ: the same positions are stored in another order, or more than once"


def align(actual: Entry, expected: Entry, same: Collection[str], stored_only: bool, interpolate: bool = False) -> Pair:
    if stored_only and not (isinstance(actual, Sparse) or isinstance(expected, Sparse)):
        raise VerifierError("`where: stored` needs a sparse array on one side, and both are dense. Remove it.")
    for name, side, other in (("actual", actual, expected), ("expected", expected, actual)):
        if interpolate and not isinstance(side, Series):
            raise VerifierError(
                f"`align: interpolate` needs two series, and {name} has no steps.",
                hint="Name its column of steps with `step`.",
            )
        if interpolate or _is_typed_number(other):
            row_units.refuse_mixed(stored_values(side))
    if isinstance(actual, Series) and isinstance(expected, Series):
        pair = align_steps.interpolated(actual, expected) if interpolate else align_steps.by_step(actual, expected)
    elif isinstance(actual, Dense) and isinstance(expected, Dense) and align_rows.can_join(actual, expected):
        pair = align_rows.by_label(actual, expected)
    else:
        pair = _in_place(actual, expected, stored_only)
    align_rows.refuse_other_units(pair.actual, pair.expected)
    align_steps.refuse_early_end(pair.actual.traits.ending, pair.expected.traits.ending)
    sizes = [stored_values(side).size for side in (actual, expected) if not _is_typed_number(side)]
    pair.is_empty = not math.prod(pair.shape) and not any(sizes)
    pair.has_stated_extent = not _is_typed_number(expected) and bool(pair.shape or pair.expected.traits.ending)
    pair.problems += _differences(actual, expected, same)
    return pair


def _in_place(actual: Entry, expected: Entry, stored_only: bool) -> Pair:
    """Each element against the one at the same index."""
    a, e = (side.values if isinstance(side, Series) else side for side in (actual, expected))
    shape = e.shape if _is_typed_number(a) else a.shape
    if not _is_typed_number(e) and e.shape != shape:
        raise Unaligned(_shape_problem(shape, e.shape))
    if isinstance(a, Dense) and isinstance(e, Dense):
        if a.traits.rows and e.traits.rows:
            if problem := align_rows.slid_rows(a.traits.rows, e.traits.rows):
                raise Unaligned(problem)
            align_rows.refuse_other_order(a.traits.rows, e.traits.rows)
        pair = Pair(broadcast(a, shape), broadcast(e, shape), shape)
    else:
        pair = _by_position(a, e, shape, stored_only)
    pair.steps = next((side.steps for side in (actual, expected) if isinstance(side, Series)), None)
    return pair


def _shape_problem(actual: Shape, expected: Shape) -> str:
    if len(actual) == len(expected) == 1:
        return f"actual has {counted(actual[0], 'value')} and expected has {expected[0]:,}"
    return f"the shapes differ: actual is {list(actual)}, expected is {list(expected)}. Nothing is broadcast"


def _at(side: Dense | Sparse, shape: Shape, positions: np.ndarray | None) -> Dense:
    """One side at some ascending positions of the matrix, or at all of them, a block at a time."""
    if isinstance(side, Dense):
        if positions is None:
            return side
        return broadcast(side, positions.shape) if side.traits.fills else side.pick(positions)
    if positions is None:
        return Computed(shape, side.values.dtype, side.at).described_as(side.values)
    return InMemory(side.at(positions), side.values.dtype).described_as(side.values)


def _union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two ascending arrays. A stable sort only has to merge them, where `np.union1d` starts afresh."""
    if np.array_equal(first, second):
        return first
    merged = np.sort(np.concatenate([first, second]), kind="stable")
    return merged[np.diff(merged, prepend=-1) > 0]


def _by_position(actual: Dense | Sparse, expected: Dense | Sparse, shape: Shape, stored_only: bool) -> Pair:
    sparse = [side for side in (actual, expected) if isinstance(side, Sparse)]
    if not (stored_only or len(sparse) == 2 or _is_typed_number(actual) or _is_typed_number(expected)):
        return Pair(_at(actual, shape, None), _at(expected, shape, None), shape)
    positions = sparse[-1].positions if stored_only else _union(sparse[0].positions, sparse[-1].positions)
    absent = sparse[0].size - len(positions)
    if stored_only or not absent:
        return Pair(_at(actual, shape, positions), _at(expected, shape, positions), shape, positions=positions)
    # All unstored positions compare alike, so the first of them stands for the rest.
    first = bisect_left(range(len(positions)), True, key=lambda i: positions[i] != i)
    with_first = np.insert(positions, first, first)

    def values(side: Dense | Sparse) -> Dense:
        if isinstance(side, Sparse) and len(side.positions) == len(positions):  # so it stores just these
            stored = side.values.whole()
            return InMemory(np.insert(stored, first, 0), side.values.dtype).described_as(side.values)
        return _at(side, shape, with_first)

    return Pair(values(actual), values(expected), shape, positions=with_first, unstored=(first, absent))
