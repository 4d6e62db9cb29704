"""Writes the reference pages that come from the product: keys, commands and findings. `make reference` runs it."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from verifier import cli, manual
from verifier.model.findings import Kind
from verifier.spec.schema import schema_text

FOLDER = Path(__file__).parent / "reference"
WIDTH = 120
Schema = Mapping[str, Any]
KEYS: Schema = json.loads(schema_text("keys.json"))
TYPE_NAMES = {"object": "mapping", "array": "list", "string": "text", "integer": "whole number", "null": "`null`"}
# Each runs up to the next one's kind, in the order of `Kind`.
FINDING_GROUPS = {
    Kind.TAIL: "What a failure looks like",
    Kind.WEAK: "How far a check can be trusted",
    Kind.UNWRITTEN: "What a call or a kernel did",
}


def _escaped(text: str) -> str:
    """Help texts are plain but for `code`, so a `*` or a `<` in them is not markup."""
    pieces = re.split(r"(`[^`]*`)", text)
    return "".join(piece if piece.startswith("`") else re.sub(r"([*<])", r"\\\1", piece) for piece in pieces)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False, break_long_words=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows))
    return "\n".join([next(lines), "|---" * len(header) + "|", *lines])


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _resolved(schema: Schema) -> Schema:
    if "$ref" not in schema:
        return schema
    target = KEYS
    for part in schema["$ref"].split("/")[1:]:
        target = target[part]
    return {**_resolved(target), **{key: value for key, value in schema.items() if key != "$ref"}}


def _takes(schema: Schema) -> str:
    if (name := schema.get("$ref", "").rpartition("/")[2]) in ("source", "tolerance"):
        return f"[{name}](#{name}s)"
    schema = _resolved(schema)
    if choices := schema.get("enum"):
        return _names(choices)
    if choices := schema.get("items", {}).get("enum"):
        return f"list of {_names(choices)}"
    types = (
        [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", ["number", "array", "object"])
    )
    names = TYPE_NAMES | (
        {"string": "expression"} if schema.get("x-role") in ("expression", "code", "condition") else {}
    )
    return ", ".join(names.get(name, name) for name in types)


def _key_rows(properties: Mapping[str, Schema], prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """A key's row, and then those of the keys inside it."""
    for key, schema in properties.items():
        yield f"`{prefix}{key}`", _takes(schema), _escaped(_resolved(schema)["description"])
        if key != "defaults":
            yield from _key_rows(schema.get("properties", {}), f"{key}.")
        if isinstance(each := schema.get("additionalProperties"), dict):
            yield from _key_rows(each.get("properties", {}), f"{key}.NAME.")


def _key_table(properties: Mapping[str, Schema]) -> str:
    return _table(("Key", "Takes", "Meaning"), _key_rows(properties))


def _source_sections() -> Iterator[str]:
    source = KEYS["definitions"]["source"]
    properties = source["properties"]
    keys_of = {kind: rule["propertyNames"]["enum"] for kind, rule in source["dependencies"].items()}
    kinds_of = {key: [kind for kind, keys in keys_of.items() if key in keys] for key in properties}
    shared = [key for key in keys_of["values"] if len(kinds_of[key]) == len(keys_of)]
    yield _paragraph(f"{source['description']} A source has exactly one of these keys, which is its kind.")
    yield _key_table({kind: properties[kind] for kind in keys_of})
    yield "### Keys of some kinds"
    rows = (
        (key, _names(kinds_of[name]) or "a plugin's", takes, meaning)
        for name in sorted(properties.keys() - {*keys_of, *shared})
        for key, takes, meaning in _key_rows({name: properties[name]})
    )
    yield _table(("Key", "Kinds", "Takes", "Meaning"), rows)
    yield "### Keys of every source"
    yield "They apply in this order."
    yield _key_table({key: properties[key] for key in shared})
    yield "### Dtypes"
    yield _paragraph(_names(KEYS["definitions"]["dtype"]["examples"]) + ".")


def keys_page() -> Iterator[str]:
    tolerance = KEYS["definitions"]["tolerance"]
    rules = {key: schema for key, schema in tolerance["properties"].items() if "x-rule" in schema}
    yield "# Keys"
    yield "Every key of a spec. [Specs](specs.md) shows how they fit together, and what an expression can hold."
    yield from ("## Top level", _key_table(KEYS["properties"]))
    yield from ("## Checks", _key_table(KEYS["definitions"]["check"]["properties"]))
    yield from ("## Sources", *_source_sections())
    yield "## Tolerances"
    yield _paragraph(f"{tolerance['description']} [Tolerances](tolerances.md) has the presets and examples.")
    yield from ("### Rules", _key_table(rules))
    yield "### Modifiers"
    yield _key_table({key: schema for key, schema in tolerance["properties"].items() if key not in rules})


class Argument(NamedTuple):
    names: str
    value: str
    meaning: str


def _arguments(command: str) -> Iterator[Argument]:
    # argparse has no public way to list a parser's arguments.
    (commands,) = (each for each in cli.parser_for(command)._actions if isinstance(each, argparse._SubParsersAction))
    for action in commands.choices[command]._actions:
        if action.dest not in ("help", "debug"):
            value = str(action.metavar or "|".join(action.choices or ()) or action.dest.upper())
            meaning = action.help % {}
            yield Argument(", ".join(action.option_strings), "" if action.nargs == 0 else value, meaning)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield _paragraph(
        "Every command also takes `--help`, and `--debug`, which shows the traceback of a bug in verifier. "
        "[Reports](reports.md#exit-codes) has the exit codes."
    )
    yield _table(("Command", "Does"), ((f"[`{name}`](#verifier-{name})", does) for name, does in cli.COMMANDS.items()))
    first_in: dict[Argument, str] = {}
    for command, summary in cli.COMMANDS.items():
        yield from (f"## verifier {command}", summary)
        yield "\n".join(["```sh", *(f"verifier {command} {words}" for words in cli.EXAMPLES[command]), "```"])
        by_command: dict[str, list[Argument]] = {}
        for argument in _arguments(command):
            by_command.setdefault(first_in.setdefault(argument, command), []).append(argument)
        if own := by_command.pop(command, []):
            rows = (
                (f"`{f'{names} {value}'.strip()}`", _escaped(meaning[0].upper() + meaning[1:]))
                for names, value, meaning in own
            )
            yield _table(("Argument", "Meaning"), rows)
        for other, same in by_command.items():
            names = _names(argument.names.partition(",")[0] or argument.value for argument in same)
            yield _paragraph(f"As in [`{other}`](#verifier-{other}): {names}.")


def findings_page() -> Iterator[str]:
    yield "# Findings"
    yield _paragraph(
        "`verifier explain KIND` prints each of these entries. In every example the check `bad` has the finding, and "
        "`good` passes without it. [Reading a failure](../guides/failures.md) says how to accept one."
    )
    for kind in Kind:
        if kind in FINDING_GROUPS:
            yield f"## {FINDING_GROUPS[kind]}"
        entry = manual.entry_for(kind)
        yield f"### `{kind}`"
        yield from (_paragraph(_escaped(paragraph)) for paragraph in entry.paragraphs)
        for file in entry.files:
            yield f"`{file.name}`:\n\n```{file.language}\n{file.text}```"


def pages() -> dict[Path, str]:
    made = {
        "keys.md": ("schemas/keys.json", keys_page()),
        "commands.md": ("verifier/cli/", commands_page()),
        "findings.md": ("verifier/manual/", findings_page()),
    }
    return {
        FOLDER / name: "\n\n".join([f"<!-- Generated from {origin} by `make reference`. -->", *sections]) + "\n"
        for name, (origin, sections) in made.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
