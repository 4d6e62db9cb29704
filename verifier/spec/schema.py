"""Validation against `schemas/keys.json`, with each error put into words at its position."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft7Validator, ValidationError

from verifier.model.errors import Position
from verifier.model.wording import clipped, did_you_mean, suggestion
from verifier.spec.coerce import Mapping, Schema, types_of
from verifier.spec.problems import Problems
from verifier.system import plugins

TYPE_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "null": "null",
}
LIMIT_WORDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMaximum": "must be below {}",
    "minItems": "needs at least {} item(s)",
    "maxItems": "takes at most {} items",
    "minLength": "must not be empty",
    "minProperties": "must not be empty",
}


def schema_text(name: str) -> str:
    return (
        files("verifier.schemas").joinpath(name if name.endswith(".json") else f"{name}.schema.json").read_text("utf-8")
    )


@cache
def spec_schema() -> Schema:
    """With each `$ref` replaced by its target, which makes validation several times faster."""
    root = json.loads(schema_text("keys.json"))

    def target(item: Any) -> Any:
        while isinstance(item, dict) and "$ref" in item:
            path, item = item["$ref"].split("/")[1:], root
            for part in path:
                item = item[part]
        return item

    waiting, seen = [root], set()
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen.add(id(item))
            item.update({key: target(child) for key, child in item.items()})
            waiting += [child for child in item.values() if isinstance(child, dict)]
    return root


def choices_of(key: str) -> list[str]:
    """The values that a check's key takes."""
    return list(spec_schema()["definitions"]["check"]["properties"][key]["enum"])


def source_kinds() -> list[str]:
    return list(spec_schema()["definitions"]["source"]["dependencies"])


def _position(document: Any, error: ValidationError) -> Position:
    position, item = document.position, document
    for step in error.absolute_path:
        position, item = item.positions[step] if hasattr(item, "positions") else position, item[step]
    return position


def _unknown_keys(error: ValidationError) -> Iterator[tuple[Position, str]]:
    mapping: Any = error.instance
    schema: Any = error.schema
    kinds = [key for key in mapping if key in schema.get("dependencies", ())]
    known = schema["dependencies"][kinds[0]]["propertyNames"]["enum"] if kinds else list(schema["properties"])
    if "dependencies" in schema and mapping and all(key.lstrip("-").replace(".", "").isdigit() for key in mapping):
        yield mapping.position, "steps and their values go inside `values`, as in {values: {1: 5.27, 2: 4.06}}."
        return
    for key in mapping.keys() - schema["properties"].keys():
        if "dependencies" in schema and not kinds and key in plugins.installed(plugins.SOURCES):
            continue
        hint = did_you_mean(key, known)
        if mapping[key] is None and not suggestion(key, known):
            hint = " Inside {...} YAML splits at each comma: quote a value that holds one."
        yield mapping.positions[key], f"unknown key `{key}`.{hint}"


def _described(document: Any, error: ValidationError) -> Iterator[tuple[Position, str]]:
    position, instance = _position(document, error), error.instance
    limit: Any = error.validator_value
    schema: Any = error.schema
    name = next((f"`{step}`" for step in reversed(error.absolute_path) if isinstance(step, str)), "a spec")
    name = f"each item of {name}" if error.absolute_path and isinstance(error.absolute_path[-1], int) else name
    if "propertyNames" in error.schema_path and error.schema_path[-2] == "propertyNames":
        mapping = document
        for step in error.absolute_path:
            mapping = mapping[step]
        position = mapping.positions[instance]
        if error.validator == "pattern":
            yield (
                position,
                f"`{instance}` cannot be used in expressions. Start with a letter, and use letters, digits and `_`.",
            )
        elif instance in source_kinds():
            if list(mapping).index(instance) > list(mapping).index(limit[0]):
                yield position, f"a source has one kind, and this has `{limit[0]}` and `{instance}`. Keep one."
        elif instance in spec_schema()["definitions"]["source"]["properties"]:
            yield (
                position,
                f"`{instance}` has no effect on a `{limit[0]}` source.{did_you_mean(str(instance), limit[1:])}",
            )
    elif (
        isinstance(instance, str)
        and "${{" in instance
        and not (error.validator == "type" and "object" in types_of(schema))
    ):
        return  # checked once it is computed
    elif error.validator == "additionalProperties":
        yield from _unknown_keys(error)
    elif error.validator == "required":
        yield position, f"{name} needs {' and '.join(f'`{key}`' for key in limit if key not in instance)}."  # type: ignore[operator]
    elif error.validator == "enum" and isinstance(instance, str) and str(limit[0]).isdigit():
        return  # its type is reported
    elif error.validator == "enum":
        yield position, f"{name} cannot be `{instance}`.{did_you_mean(str(instance), map(str, limit))}"
    elif error.validator == "type":
        got = (
            "nothing"
            if instance is None
            else TYPE_WORDS["object"]
            if isinstance(instance, Mapping)
            else clipped(repr(instance), 40)
        )
        words = [
            "an expression" if t == "string" and schema.get("x-role") == "expression" else TYPE_WORDS[t]
            for t in types_of(schema)
        ]
        yield position, f"{name} must be {' or '.join(words)}, and it is {got}."
    else:
        yield position, f"{name} {LIMIT_WORDS[str(error.validator)].format(limit)}."


def validate(document: Mapping, problems: Problems) -> set[Any]:
    """Report what breaks the schema. Returns the numbers of the checks, and the other top-level keys, at fault."""
    at_fault = set()
    for error in Draft7Validator(spec_schema()).iter_errors(document):
        for position, message in _described(document, error):
            problems.add(position, message)
            path = list(error.absolute_path)
            at_fault.add(path[1] if path[:1] == ["checks"] and path[1:] else path[0] if path else "top")
    return at_fault
