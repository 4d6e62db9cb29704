"""Records, such as the lines of JSON Lines, as the columns of a table."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from verifier.formats.repeats import without_repeats
from verifier.formats.tables.body import pieces_of
from verifier.formats.tables.cells import are_whole, exact_floats, plain_numbers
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


# The quick ways to read lines of flat records follow. Each gives None for what `json` must read or explain.

# Floats stay text, so that their printed precision is known.
_RECORDS = msgspec.json.Decoder(dict[str, Any], float_hook=str)
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


def _first_line(text: str) -> str | None:
    first = text[: max(text.find("\n"), 0)]
    return first if first.startswith("{") and first.count("{") == 1 else None


def _repeats_no_key(text: str, keys: int) -> bool:
    """msgspec keeps the last of a repeated key. None is repeated if each colon that may follow one has its key."""
    return text.count(":") == keys or (text.count('":') == keys and not re.search(r'"\s+:', text))


def flat_records(text: str) -> list[Any] | None:
    if not _first_line(text):
        return None
    try:
        records = _RECORDS.decode_lines(text)
    except _UNREADABLE:
        return None
    return records if _repeats_no_key(text, sum(map(len, records))) else None


def _decoder_for_records_like(first: dict[str, Any]) -> msgspec.json.Decoder[Any]:
    fields = [(f"f{i}", str if isinstance(item, str) else int | float) for i, item in enumerate(first.values())]
    keys = {field: key for (field, _), key in zip(fields, first, strict=True)}
    return msgspec.json.Decoder(msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False))


def regular_columns(text: str) -> dict[str, Column] | None:
    """Where two or more records have the same keys, and each key always has a number or always has text."""
    try:
        first = msgspec.json.decode(_first_line(text) or "{}")
        decoder = _decoder_for_records_like(first)
        parts: dict[str, list[Any]] = {key: [] for key in first}
        is_whole, count = dict.fromkeys(first, True), 0
        for piece in pieces_of(text) if first else ():
            records = decoder.decode_lines(piece)
            count += len(records)
            for key, items in zip(first, zip(*map(msgspec.structs.astuple, records), strict=True), strict=False):
                if isinstance(first[key], str):
                    parts[key].append(items)
                elif (numbers := exact_floats(items)) is not None:
                    parts[key].append(numbers)
                    is_whole[key] = is_whole[key] and are_whole(items)
                else:
                    return None
    except _UNREADABLE:
        return None
    if count < 2 or not _repeats_no_key(text, count * len(first)):
        return None

    as_printed = cache(partial(_RECORDS.decode_lines, text))

    def cells_of(key: str) -> Sequence[str]:
        if isinstance(first[key], str):
            return list(chain.from_iterable(parts[key]))
        return as_cells([record[key] for record in as_printed()])

    def numbers_of(key: str) -> np.ndarray | None:
        if isinstance(first[key], str):
            return None
        return np.concatenate(parts.pop(key)).astype(np.int64 if is_whole[key] else np.float64, copy=False)

    return {key: Column(np.arange(count), partial(cells_of, key), place_of_record, numbers_of(key)) for key in first}
