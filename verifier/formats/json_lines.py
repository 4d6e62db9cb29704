"""The quick ways to read lines of flat records. Each gives None for what `json` must read or explain."""

import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from verifier.formats.json_records import as_cells, place_of_record
from verifier.formats.tables import cells
from verifier.formats.tables.body import pieces_of
from verifier.formats.tables.column import Column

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
                elif (numbers := cells.exact_floats(items)) is not None:
                    parts[key].append(numbers)
                    is_whole[key] = is_whole[key] and cells.are_whole(items)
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
