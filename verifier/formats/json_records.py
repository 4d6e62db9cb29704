"""Records, such as the lines of JSON Lines, as the columns of a table."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from verifier.formats.repeats import without_repeats
from verifier.formats.tables.cells import plain_numbers
from verifier.formats.tables.column import Column
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped

BATCH = 1024  # records that are turned into columns at once; more fall out of the cache


def flat(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A record's fields, with nested keys and list positions joined by dots."""
    if isinstance(item, dict | list):
        for key, child in item.items() if isinstance(item, dict) else enumerate(item):
            yield from flat(child, f"{name}.{key}" if name else str(key))
    else:
        yield name, item


def as_cells(items: Sequence[Any]) -> Sequence[str]:
    """As a table would have them. Floats are text already, and null is a blank."""
    if set(map(type, items)) == {str}:
        return items
    return ["" if item is None else str(item) for item in items]


def place_of_record(row: int) -> str:
    return f"record {row + 1}"


class Part(NamedTuple):
    """One field of one batch of records."""

    rows: np.ndarray
    cells: Callable[[], Sequence[str]]
    numbers: np.ndarray | None


def _fields(records: list[dict[str, Any]], start: int) -> dict[str, tuple[list[int], list[Any]]]:
    """The rows and the items of each field. Records with the same keys are taken together."""
    found: dict[str, tuple[list[int], list[Any]]] = {}
    for keys, alike in groupby(records, tuple):
        run = list(alike)
        rows, start = list(range(start, start + len(run))), start + len(run)
        for key in keys:
            own_rows, items = found.get(key) or found.setdefault(key, ([], []))
            own_rows += rows
            items += map(itemgetter(key), run)
    return found


def _part(rows: list[int], items: list[Any]) -> Part:
    cells = as_cells(items)
    numbers = plain_numbers(cells)
    places = np.arange(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else np.array(rows)
    # One string in place of a thousand, which only the tolerance `printed` will ask for.
    return Part(places, (lambda: cells) if numbers is None else partial(",".join(cells).split, ","), numbers)


def _column(parts: list[Part]) -> Column:
    known = [part.numbers for part in parts if part.numbers is not None]
    return Column(
        np.concatenate([part.rows for part in parts]),
        lambda: [cell for part in parts for cell in part.cells()],
        place_of_record,
        np.concatenate(known) if len(known) == len(parts) else None,
    )


def columns_of(records: list[Any]) -> dict[str, Column]:
    if set(map(type, records)) != {dict}:
        number, odd = next((n, record) for n, record in enumerate(records, 1) if not isinstance(record, dict))
        raise VerifierError(f"record {number} is {clipped(repr(odd), 40)}, where the others are objects.")
    parts: dict[str, list[Part]] = {}
    for start in range(0, len(records), BATCH):
        batch = records[start : start + BATCH]
        fields = _fields(batch, start)
        if any({dict, list} & set(map(type, items)) for _, items in fields.values()):
            fields = _fields([without_repeats(list(flat(record))) for record in batch], start)
        for name, (rows, items) in fields.items():
            parts.setdefault(name, []).append(_part(rows, items))
    return {name: _column(own) for name, own in parts.items()}
