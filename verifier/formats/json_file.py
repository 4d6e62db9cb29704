"""JSON and JSON Lines: nested lists, records, series, and the layouts of Megatron-LM and Transformers."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from verifier.arrays.text_numbers import canonical, nested_items
from verifier.arrays.traits import Container, Remainder, not_compared
from verifier.arrays.values import Bundle, Dense, Entry, Series, Value, with_traits
from verifier.formats import json_records
from verifier.formats.json_records import as_cells, flat
from verifier.formats.repeats import without_repeats
from verifier.formats.request import ReadRequest
from verifier.formats.tables import column_units, columns
from verifier.formats.tables.column import Column, Holds
from verifier.model.errors import VerifierError
from verifier.model.wording import listing
from verifier.system.files import read_text, without_collection

BYTES_PER_CHARACTER = 8
TRAINER_STATE = "(state)"  # the name, for `keys`, of what stands beside Transformers' `log_history`

# Floats stay text, so that their printed precision is known.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=str, object_pairs_hook=without_repeats)


def _documents(text: str) -> Iterator[Any]:
    """One for JSON, and one for each line of JSON Lines."""
    space = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    at = space(text).end()
    try:
        while at < len(text):
            document, at = _DECODER.raw_decode(text, at)
            yield document
            at = space(text, at).end()
    except json.JSONDecodeError as error:
        cause = "the file is cut short" if error.pos >= len(text.rstrip()) else f"not valid JSON ({error.msg})"
        raise VerifierError(f"line {error.lineno}, column {error.colno}: {cause}.") from None
    except VerifierError:
        raise
    except (RecursionError, ValueError):
        raise VerifierError("the JSON is nested too deeply, or holds a number that is too long.") from None


def _is_steps(item: Any) -> bool:
    """`{"10": 2.5, "20": 2.1}`."""
    scalars = isinstance(item, dict) and not any(isinstance(value, dict | list) for value in item.values())
    return scalars and bool(item) and all(canonical(key) and "n" not in key.lower() for key in item)


def _is_records(item: Any) -> bool:
    return isinstance(item, list) and bool(item) and isinstance(item[0], dict)


def _column(items: list[Any]) -> Column:
    return Column(np.arange(len(items)), partial(as_cells, items), lambda i: f"item {i}")


def _array(item: Any, unit: str | None, request: ReadRequest) -> Dense:
    items, shape = nested_items(item)
    if request.blanks == "skip" and len(shape) > 1 and None in items:
        raise VerifierError("null cannot be skipped in nested lists.", hint="Set `blanks: nan` if it may be a NaN.")
    column = _column(items)
    column.unit = unit
    values = columns.every_cell(column, request)
    return values if len(shape) == 1 else values.reshaped(shape)


def _series(points: dict[str, Any], request: ReadRequest) -> Series:
    keys = list(points)
    column = _column(list(points.values()))
    column.place = lambda i: f"step {keys[i]}"
    values = columns.every_cell(column, request)
    assert values.traits.rows
    steps = columns.as_steps([str(canonical(key)) for key in keys])[values.traits.rows.places]
    order = np.argsort(steps, kind="stable")
    return Series(steps[order], values.pick(order))


def _golden(metric: dict[str, Any], request: ReadRequest) -> Series:
    """Megatron-LM's golden values. Older files list the values, newer ones map each step to its value."""
    values = metric["values"]
    if isinstance(values, list):
        start, interval = metric["start_step"], metric.get("step_interval", 1)
        if not (isinstance(start, int) and isinstance(interval, int) and interval):
            raise VerifierError("`start_step` and `step_interval` must be whole numbers, and the interval not 0.")
        values = {str(start + i * interval): value for i, value in enumerate(values)}
    if not _is_steps(values):
        raise VerifierError("`values` must map each step to a number.")
    return _series(values, request)


def _as_records(mapping: dict[str, Any], request: ReadRequest) -> list[dict[str, Any]] | None:
    """Lists side by side, one of which holds the steps or the labels."""
    label = str(request.labels if request.labels not in (None, "none") else request.step or "step").lower()
    steps = next((item for key, item in mapping.items() if key.lower() == label), None)
    if not isinstance(steps, list) or not steps:
        return None
    lists = {key: item for key, item in mapping.items() if isinstance(item, list)}
    if any(len(item) != len(steps) for item in lists.values()):
        raise VerifierError(f"not every list has {len(steps)} items, as the steps do. Use `step: none` to read them.")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _units_beside(mapping: dict[str, Any]) -> dict[str, str]:
    """In `{"time": 3, "time_unit": "ms"}`, `time` is in ms."""
    found: dict[str, str] = {}
    for name, unit in mapping.items():
        if isinstance(unit, str) and column_units.is_unit_column(name) and _column([unit]).holds == Holds.TEXT:
            holding = (
                key for key, item in mapping.items() if _column([x for _, x in flat(item)]).holds == Holds.NUMBERS
            )
            is_whole = {key: isinstance(mapping[key], int) for key in holding}
            found |= dict.fromkeys([name, *column_units.described_by(name, list(mapping), is_whole)], unit)
    return found


class JsonDocument:
    """Sorts each part of a document into an entry, text, or something that is left out."""

    def __init__(self, request: ReadRequest) -> None:
        self.request = request
        self.loaders: list[tuple[str, Callable[[], Entry]]] = []
        self.left_out: dict[str, str] = {}
        self.texts: dict[str, Sequence[str]] = {}
        self.words: list[str] = []  # the names of the texts that are no table's columns
        self.has_table = False

    def add(self, item: Any, name: str = "", unit: str | None = None) -> None:
        prefix = f"{name}." if name else ""
        if isinstance(item, dict) and {"start_step", "values"} <= item.keys():
            self.loaders.append((name, partial(_golden, item, self.request)))
        elif _is_steps(item) and _column(list(item.values())).holds == Holds.NUMBERS:
            self.loaders.append((name, partial(_series, item, self.request)))
        elif _is_steps(item):
            self._add_values(list(item.values()), name, unit)
        elif isinstance(item, dict) and item:
            self._add_mapping(item, prefix)
        elif _is_records(item):
            self._add_records(item, prefix)
        elif isinstance(item, list) and _holds_objects(item):
            for position, child in enumerate(item):
                self.add(child, f"{prefix}{position}")
        else:
            self._add_values(item, name, unit)

    def _add_mapping(self, mapping: dict[str, Any], prefix: str) -> None:
        if (records := _as_records(mapping, self.request)) is not None:
            self._add_records(records, prefix)
            mapping = {key: child for key, child in mapping.items() if not isinstance(child, list)}
        units = _units_beside(mapping)
        for key, child in mapping.items():
            if not (key in units and column_units.is_unit_column(key) and len(units) > 1):
                self.add(child, prefix + key, units.get(key))

    def _add_records(self, records: list[Any], prefix: str) -> None:
        self.add_table(json_records.columns_of(records), len(records), prefix)

    def add_table(self, found: dict[str, Column], row_count: int, prefix: str = "") -> None:
        table = columns.Table(found, row_count, self.request).bundle(prefix=prefix)
        self.loaders += table.loaders.items()
        self.left_out |= table.remainder.left_out
        self.texts |= table.remainder.texts or {}
        self.has_table = True

    def _add_values(self, item: Any, name: str, unit: str | None) -> None:
        """A number, a word, or lists of them."""
        column = _column(_leaves(item))
        is_all_null = column.rows.size and not column.filled_rows.size
        if column.holds == Holds.NUMBERS or (item == [] and not name) or (is_all_null and self.request.blanks == "nan"):
            self.loaders.append((name, partial(_array, item, unit, self.request)))
        elif column.holds == Holds.TEXT or item == "":
            self.texts[name] = column.cells
            self.words.append(name)
            self.left_out |= columns.non_finite_text(name, column.cells)
        elif self.request.blanks != "skip" or not is_all_null:
            what = f"`{column.filled[0]}`" if column.filled else "null" if is_all_null else "empty"
            self.left_out[name] = not_compared(name or "the document", f"is {what}")

    def value(self) -> Value:
        loaders = without_repeats(self.loaders)
        remainder = Remainder(self.left_out, self.texts, Container.TABLE if self.has_table else Container.DOCUMENT)
        if list(loaders) == [""]:
            return with_traits(loaders[""](), remainder=remainder)
        return Bundle(loaders, folds_case=True, remainder=remainder)


def _holds_objects(items: list[Any]) -> bool:
    kinds = set(map(type, items))
    return dict in kinds or (list in kinds and any(_holds_objects(item) for item in items if isinstance(item, list)))


def _leaves(item: Any) -> list[Any]:
    if not isinstance(item, list):
        return [] if item == {} else [item]
    return [leaf for child in item for leaf in _leaves(child)] if list in set(map(type, item)) else item


def _parsed(text: str, request: ReadRequest) -> Any:
    is_lines = request.format == "jsonl" or any(mark in request.path.name.lower() for mark in (".jsonl", ".ndjson"))
    documents = json_records.flat_records(text) or list(_documents(text))
    return documents if len(documents) != 1 or (is_lines and isinstance(documents[0], dict)) else documents[0]


def _add_whole(document: JsonDocument, item: Any) -> None:
    if isinstance(item, dict) and _is_records(item.get("log_history")):
        if others := [key for key in item if key != "log_history"]:
            document.left_out[TRAINER_STATE] = (
                f"what stands beside `log_history` was not compared: {listing(others, 5)}. "
                f"Choose the metrics with `keys`, or put `!{TRAINER_STATE}` there."
            )
        item = item["log_history"]
    try:
        document.add(item)
    except RecursionError:
        raise VerifierError("the JSON is nested too deeply.") from None


def read(request: ReadRequest) -> Value:
    document, text = JsonDocument(request), read_text(request.path, "a JSON file", BYTES_PER_CHARACTER, by_lines=False)
    with without_collection():
        if regular := json_records.regular_columns(text):
            document.add_table(regular, len(next(iter(regular.values())).rows))
        else:
            _add_whole(document, _parsed(text, request))
    if request.labels not in (None, "none") and not document.has_table:
        raise VerifierError(f"no records or lists have `{request.labels}`, which `labels` names.", key="labels")
    request.note_left_out("entries that hold no numbers", document.words)
    return document.value()
