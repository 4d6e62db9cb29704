"""Reading nodes by field type: `1e-5` is a number in `rtol`, and `no` is text in `name`."""

import re
from typing import Any

from verifier.expr import Field, Wanted
from verifier.model.errors import Position
from verifier.model.sources import Typed
from verifier.spec.nodes import Node

Schema = dict[str, Any]
NULLS = ("", "~", "null", "Null", "NULL")
TRUTH = {"true": True, "false": False}
OLD_TRUTH = TRUTH | {"yes": True, "on": True, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,400}|0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TYPED_NUMBER = re.compile(
    r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[ed][-+]?[0-9]+)?|\.?(?:nan|inf|infinity))", re.IGNORECASE
)


class PlacedText(str):
    """Text that remembers its field and position."""

    schema: Schema
    position: Position


class Mapping(dict[Any, Any]):
    position: Position
    positions: dict[Any, Position]  # of the keys
    folder: str  # of the file that holds it


class Sequence(list[Any]):
    position: Position
    positions: list[Position]


def types_of(schema: Schema) -> tuple[str, ...]:
    types = schema.get("type", ())
    return (types,) if isinstance(types, str) else tuple(types)


def _number(text: str) -> int | float | None:
    if _INTEGER.fullmatch(text):
        return int(text, 0 if text[:2] in ("0o", "0x") else 10)
    return float(text.replace(".", "") if "n" in text.lower() else text) if _FLOAT.fullmatch(text) else None


def _scalar(node: Node, schema: Schema) -> Any:
    text, types = node.value, types_of(schema)
    if node.plain:
        if text in NULLS and (types != ("string",) or text in ("", "~")):
            return None
        truth = OLD_TRUTH if types == ("boolean",) else TRUTH if not types or "boolean" in types else {}
        if text.lower() in truth:
            return truth[text.lower()]
        if (not types or "number" in types or "integer" in types) and (number := _number(text)) is not None:
            whole = "integer" in types and isinstance(number, float) and number.is_integer()
            if number == number or "minimum" not in schema:  # NaN would slip past a minimum
                return int(number) if whole else number
    result = PlacedText(text)
    result.schema, result.position = schema, node.position
    return result


def _typed_numbers(node: Node, fields: list[Field]) -> Any:
    """Numbers stay text, for their printed precision. Anything else is an expression."""
    if isinstance(node.value, list):
        return [_typed_numbers(item, fields) for item in node.value]
    if isinstance(node.value, dict):
        return {key: _typed_numbers(value, fields) for key, (_, value) in node.value.items()}
    text = node.value
    if _TYPED_NUMBER.fullmatch(text):
        return text.replace(".", "") if "n" in text.lower() else text
    if text.lower() in TRUTH:
        return TRUTH[text.lower()]
    fields.append(Field(text, node.position, Wanted(), bare="${{" not in text))
    return fields[-1]


def coerce(node: Node, schema: Schema, folder: str) -> Any:
    role = schema.get("x-role")
    if role == "values":
        fields: list[Field] = []
        data = _typed_numbers(node, fields)
        return data if fields else Typed(data)
    if role == "source" and not isinstance(node.value, dict) and not (node.plain and node.value in NULLS):
        is_values = isinstance(node.value, list) or (node.plain and _TYPED_NUMBER.fullmatch(node.value))
        # A lone `${{ }}` keeps its type: planning finds out whether it is a path or numbers.
        keys = {"properties": {"values": {"x-role": "values"}, "file": {"x-role": "path or numbers", "type": "string"}}}
        return coerce(Node(node.position, {"values" if is_values else "file": (node, node)}), keys, folder)
    if isinstance(node.value, str):
        return _scalar(node, schema)
    if isinstance(node.value, list):
        items = Sequence(coerce(item, schema.get("items", {}), folder) for item in node.value)
        items.position, items.positions = node.position, [item.position for item in node.value]
        return items
    mapping, others = Mapping(), schema.get("additionalProperties") or {}
    mapping.position, mapping.positions, mapping.folder = node.position, {}, folder
    for text, (key, value) in node.value.items():
        name = text if schema or not key.plain or not _INTEGER.fullmatch(text) else _number(text)
        mapping[name] = coerce(value, schema.get("properties", {}).get(text, others), folder)
        mapping.positions[name] = key.position
    return mapping
