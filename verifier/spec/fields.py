"""Turning the text of expression fields into `Field` and `Code` objects."""

import re
from collections.abc import Iterator
from typing import Any

from verifier.arrays import dtypes
from verifier.expr import PLACEHOLDER, Code, Field, Wanted
from verifier.spec.coerce import Mapping, PlacedText, Schema, types_of


def _wanted(schema: Schema) -> Wanted:
    role, types = schema.get("x-role"), types_of(schema)
    if role in ("condition", "path or numbers", "code"):
        return Wanted()
    if role == "dtype":
        return Wanted(("string",), choices=tuple(schema["examples"]))
    if role == "expression":
        types = tuple(name for name in types if name != "string")
    item = _wanted(schema["items"]) if "items" in schema else None
    return Wanted(types, schema.get("minimum"), tuple(schema.get("enum", ())), item)


def _field(text: PlacedText) -> Any:
    role, plain, where = text.schema.get("x-role"), str(text), text.position
    templated = "${{" in plain
    if role == "code":
        return plain if plain in text.schema.get("examples", ()) else Code(plain, where, bare=not templated)
    is_literal = (role == "dtype" and plain in (*dtypes.NAMES, "mask")) or (
        role == "allow" and re.search("% *$", plain)
    )
    bare = role in ("expression", "condition", "dtype", "allow") and not (templated or is_literal)
    return Field(plain, where, _wanted(text.schema), bare) if bare or templated else plain


def with_fields(tree: Any) -> Any:
    """Mappings keep their positions."""
    if isinstance(tree, Mapping):
        tree.update({key: with_fields(item) for key, item in tree.items()})
        return tree
    if isinstance(tree, list):
        return [with_fields(item) for item in tree]
    return _field(tree) if isinstance(tree, PlacedText) else tree


def fields_in(tree: Any) -> Iterator[Field]:
    if isinstance(tree, Field):
        yield tree
    elif isinstance(tree, dict | list):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from fields_in(item)


def is_unclosed(field: Field) -> bool:
    return not field.bare and "${{" in PLACEHOLDER.sub("", field.text)
