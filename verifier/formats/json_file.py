"""JSON and JSON Lines: nested lists, records, series, and the layouts of Megatron-LM and Transformers."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from verifier.arrays.text_numbers import canonical, from_nested, token_of
from verifier.arrays.values import Bundle, Entry, Series, Value
from verifier.formats import columns
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped
from verifier.system.files import open_text
from verifier.system.machine import ensure_fits


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise VerifierError(f"the key `{next(key for key in keys if keys.count(key) > 1)}` is repeated. Remove one.")
    return mapping


# Floats stay text, so that their printed precision is known.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=str, object_pairs_hook=_without_repeats)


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


def _flat(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A record's fields, with nested keys and list positions joined by dots."""
    if isinstance(item, dict | list):
        for key, child in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _flat(child, f"{name}.{key}" if name else str(key))
    else:
        yield name, item


def _records(records: list[Any], request: ReadRequest) -> Bundle:
    found: dict[str, columns.Column] = defaultdict(columns.Column)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise VerifierError(f"record {number} is {clipped(repr(record), 40)}, where the others are objects.")
        for name, item in _without_repeats(list(_flat(record))).items():
            column = found[name]
            if item is None or item == "":
                column.blanks += 1
            elif token := token_of(item):
                column.add(number, token)
            elif not column.problem:
                column.problem = f"record {number}: `{name}` is {clipped(repr(item), 40)}, not a number."
    return columns.bundle(found, "record", request)


def _is_steps(item: Any) -> bool:
    scalars = isinstance(item, dict) and not any(isinstance(value, dict | list) for value in item.values())
    return scalars and bool(item) and all(canonical(key) and "n" not in key.lower() for key in item)


def _series(points: dict[str, Any]) -> Series:
    steps, values = columns.as_steps([str(canonical(key)) for key in points]), from_nested(list(points.values()))
    order = np.argsort(steps, kind="stable")
    return Series(steps[order], values.pick(order))


def _golden(metric: dict[str, Any]) -> Series:
    """Megatron-LM's golden values. Older files list the values, newer ones map each step to its value."""
    values = metric["values"]
    if isinstance(values, list):
        start, interval = metric["start_step"], metric.get("step_interval", 1)
        if not (isinstance(start, int) and isinstance(interval, int)):
            raise VerifierError("`start_step` and `step_interval` must be whole numbers.")
        values = {str(start + i * interval): value for i, value in enumerate(values)}
    if not _is_steps(values):
        raise VerifierError("`values` must map each step to a number.")
    return _series(values)


def _array(item: Any) -> Entry:
    values = from_nested(item)
    values = values.with_traits(fills=False)  # only a number typed in the spec stands for every element
    return values


def _holds_numbers(item: Any) -> bool:
    return any(map(_holds_numbers, item)) if isinstance(item, list) else token_of(item) is not None


def _is_records(item: Any) -> bool:
    return isinstance(item, list) and bool(item) and isinstance(item[0], dict)


def _loaders(
    item: Any, name: str, request: ReadRequest, left_out: list[str]
) -> Iterator[tuple[str, Callable[[], Entry]]]:
    prefix = f"{name}." if name else ""
    if isinstance(item, dict) and {"start_step", "values"} <= item.keys():
        yield name, partial(_golden, item)
    elif _is_steps(item):
        yield name, partial(_series, item)
    elif isinstance(item, dict):
        if (table := _as_records(item, request)) is not None:
            yield from _loaders(table, name, request, left_out)
            item = {key: child for key, child in item.items() if not isinstance(child, list)}
        for key, child in item.items():
            yield from _loaders(child, prefix + key, request, left_out)
    elif _is_records(item):
        yield from ((prefix + key, load) for key, load in _records(item, request).loaders.items())
    elif _holds_numbers(item) or (item == [] and not name):
        yield name, partial(_array, item)
    elif isinstance(item, list) and any(token_of(leaf) for _, leaf in _flat(item)):
        for position, child in enumerate(item):  # objects inside nested lists
            yield from _loaders(child, f"{prefix}{position}", request, left_out)
    else:
        left_out.append(name)


def _as_records(mapping: dict[str, Any], request: ReadRequest) -> list[dict[str, Any]] | None:
    """Lists side by side, one of which holds the steps."""
    label = str(request.step or "step").lower()
    steps = next((item for key, item in mapping.items() if key.lower() == label), None)
    if not isinstance(steps, list) or not steps:
        return None
    lists = {key: item for key, item in mapping.items() if isinstance(item, list)}
    if any(len(item) != len(steps) for item in lists.values()):
        raise VerifierError(f"not every list has {len(steps)} items, as the steps do. Use `step: none` to read them.")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def read(request: ReadRequest) -> Value:
    ensure_fits(request.path.stat().st_size * 8, "a JSON file")
    with open_text(request.path) as file:
        documents = list(_documents(file.read()))
    lines = request.format == "jsonl" or ".jsonl" in request.path.name.lower() or ".ndjson" in request.path.name.lower()
    document = documents if len(documents) != 1 or (lines and isinstance(documents[0], dict)) else documents[0]
    if isinstance(document, dict) and _is_records(document.get("log_history")):
        request.note_left_out("what is outside `log_history`", [key for key in document if key != "log_history"])
        document = document["log_history"]
    left_out: list[str] = []
    try:
        pairs = list(_loaders(document, "", request, left_out))
    except RecursionError:
        raise VerifierError("the JSON is nested too deeply.") from None
    request.note_left_out("entries that are null or hold no numbers", left_out)
    loaders = _without_repeats(pairs)
    return loaders[""]() if list(loaders) == [""] else Bundle(loaders, folds_case=True)
