"""YAML as a tree of untyped nodes that know their positions."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from verifier.model.errors import Position, VerifierError
from verifier.spec.problems import Problems
from verifier.system.files import open_text

LARGEST_FILE, DEEPEST, MOST_NODES = 16 << 20, 100, 2_000_000
NEAR = 300  # characters
TRAPS = {
    "\u00a0": "This line or the one before holds a no-break space, as pasted text often does. Type a plain one.",
    "^```": "Remove the Markdown fence.",
    r"[\[{].*\$\{\{": 'Inside {...} or [...], quote a value that holds ${{ }}: "${{ folder }}/train.log".',
    r"(?:[\[,:{-]|^)\s*[*!]": 'YAML reads a leading * as an alias and ! as a tag. Quote the glob: "*.grad".',
    r"[\[{].*\w[\[(]": 'Inside {...} or [...], quote an expression that has brackets or commas: "x.shape[0]".',
    r"^ *\t": "Indent with spaces: YAML allows no tabs there.",
    r'"[^"]*\\': "In double quotes a backslash starts an escape. Quote a regular expression with single quotes.",
    r": .*: ": "Quote a value that holds `: `, and check the indentation.",
}


@dataclass(slots=True)
class Node:
    position: Position
    value: Any  # text, a list of nodes, or a dict from each key's text to the key's node and the value's
    plain: bool = False  # text without quotes, whose type the field decides
    size: int = 1  # with aliases expanded
    depth: int = 1


class Refusal(Exception):
    def __init__(self, position: Position, message: str) -> None:
        super().__init__(message)
        self.position = position


def _merged(node: Node) -> dict[str, tuple[Node, Node]]:
    entries: dict[str, tuple[Node, Node]] = {}
    for source in reversed(node.value if isinstance(node.value, list) else [node]):
        if not isinstance(source.value, dict):
            raise Refusal(node.position, "`<<` takes a mapping, or a list of mappings.")
        entries |= source.value
    return entries


def _mapping(children: list[Node], problems: Problems) -> dict[str, tuple[Node, Node]]:
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise Refusal(
                key.position, 'a key must be text. If this is an expression, write and quote it as "${{ name }}".'
            )
        if key.plain and value.value == "" and key.value.count(")") > key.value.count("("):
            raise Refusal(key.position, "inside {...} YAML splits at each comma: quote the whole value.")
        if key.value in own:
            problems.add(
                key.position,
                f"`{key.value}` is repeated; it is also on line {own[key.value][0].position.line}. Keep one.",
            )
        own[key.value] = key, value
    return _merged(own.pop("<<")[1]) | own if "<<" in own and own["<<"][0].plain else own


def _compose(text: str, name: str, problems: Problems) -> Node | None:
    anchors: dict[str, Node] = {}
    documents: list[Node] = []
    unfinished: list[tuple[Any, Node]] = []
    event: Any
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        position = Position(name, event.start_mark.line + 1, event.start_mark.column + 1)
        if (getattr(event, "tag", None) or "tag:yaml.org,2002:str") not in _CORE_TAGS:
            raise Refusal(position, f'`{event.tag}` reads as a YAML tag, and specs have none. Quote it: "{event.tag}".')
        if isinstance(event, yaml.ScalarEvent):
            node = Node(position, event.value, plain=not event.style and event.tag != "tag:yaml.org,2002:str")
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise Refusal(position, f"no finished anchor is called `{event.anchor}`. If this is a glob, quote it.")
            node = anchors[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event, node := Node(position, [])))
        elif isinstance(event, yaml.CollectionEndEvent):
            event, node = unfinished.pop()
            if isinstance(event, yaml.MappingStartEvent):
                node.value = _mapping(node.value, problems)
        else:
            continue
        if len(unfinished) + node.depth > DEEPEST + 1:
            raise Refusal(position, f"the spec is nested more than {DEEPEST} levels deep. Flatten it.")
        if unfinished and unfinished[-1][1] is node:
            continue
        if getattr(event, "anchor", None):
            anchors[event.anchor] = node
        if not unfinished:
            documents.append(node)
            continue
        parent = unfinished[-1][1]
        parent.value.append(node)
        parent.size, parent.depth = parent.size + node.size, max(parent.depth, node.depth + 1)
        if parent.size > MOST_NODES:
            raise Refusal(position, f"the spec has more than {MOST_NODES:,} nodes after aliases. Move data to a file.")
    documents = [document for document in documents if document.value != ""]
    if documents[1:]:
        raise Refusal(documents[1].position, "a second YAML document starts here. Put each spec in its own file.")
    return documents[0] if documents else None


_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}


def parse(text: str, name: str, problems: Problems) -> Node | None:
    start = Position(name, 1, 1)
    try:
        node = _compose(text, name, problems)
        if node is None:
            problems.add(start, "the spec is empty. `verifier init` writes one to start from.")
        return node
    except Refusal as refusal:
        problems.add(refusal.position, str(refusal))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        position = Position(name, mark.line + 1, mark.column + 1) if mark else start
        # Only what is near the fault: the traps' patterns take quadratic time.
        near = slice(max(position.column - NEAR, 0), position.column + NEAR)
        lines = text.split("\n")[: position.line]
        line = "".join(lines[position.line - 1 :])[near]
        if "\u00a0" in "".join(lines[-2:-1]):  # after a key, it upsets only the next line
            line += "\u00a0"
        hint = next(
            (hint for trap, hint in TRAPS.items() if re.search(trap, line)), "Check the indentation and brackets."
        )
        problems.add(position, f"not valid YAML: {error.problem}. {hint}")
    except yaml.YAMLError:
        problems.add(start, "the file holds control characters, so it is not YAML. Save it as UTF-8 text.")
    return None


def read(path: Path) -> str:
    try:
        with open_text(path) as file:
            text = file.read(LARGEST_FILE + 1)
    except (OSError, EOFError) as error:
        raise VerifierError(f"cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from None
    if len(text) > LARGEST_FILE:
        raise VerifierError("the spec is larger than 16 MiB. Move its numbers to a data file.")
    return text
