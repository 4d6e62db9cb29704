"""Records, such as the lines of JSON Lines, as the columns of a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np

from verifier.arrays.values import Bundle
from verifier.formats.column import Column
from verifier.formats.columns import Table
from verifier.formats.repeats import without_repeats
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped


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


def _fields(records: list[dict[str, Any]]) -> dict[str, tuple[list[Sequence[int]], list[Any]]]:
    """The rows and the items of each field. Records with the same keys are taken together."""
    found: dict[str, tuple[list[Sequence[int]], list[Any]]] = {}
    start = 0
    for keys, alike in groupby(records, tuple):
        run = list(alike)
        rows, start = range(start, start + len(run)), start + len(run)
        for key in keys:
            own_rows, items = found.get(key) or found.setdefault(key, ([], []))
            own_rows.append(rows)
            items += map(itemgetter(key), run)
    return found


def bundle(records: list[Any], request: ReadRequest, prefix: str) -> Bundle:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise VerifierError(f"record {number} is {clipped(repr(record), 40)}, where the others are objects.")
    fields = _fields(records)
    if any({dict, list} & set(map(type, items)) for _, items in fields.values()):
        fields = _fields([without_repeats(list(flat(record))) for record in records])
    columns = {
        name: Column(np.fromiter(chain(*rows), np.intp, len(items)), partial(as_cells, items), place_of_record)
        for name, (rows, items) in fields.items()
    }
    return Table(columns, len(records), request).bundle(prefix=prefix)


def place_of_record(row: int) -> str:
    return f"record {row + 1}"
