"""One spec file, validated, with what it inherits from its includes."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from verifier import expr
from verifier.model.errors import Position
from verifier.model.space import Params
from verifier.model.wording import as_list, shown
from verifier.numerics.keys import RESERVED_NAMES
from verifier.spec import nodes, schema
from verifier.spec.coerce import Mapping, coerce
from verifier.spec.expressions import with_fields
from verifier.spec.problems import Problems

INHERITED = ("vars", "tolerances", "defaults")


@dataclass
class Document:
    name: str
    folder: str
    digest: str = ""  # of its text and that of its includes
    has_checks: bool = False
    sections: dict[str, dict[str, Any]] = field(default_factory=lambda: {name: {} for name in INHERITED})
    positions: dict[tuple[str, str], Position] = field(default_factory=dict)  # by section and key
    checks: list[Mapping] = field(default_factory=list)  # those that fit the schema


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def load(
    path: Path,
    problems: Problems,
    overrides: Params,
    trail: tuple[Path, ...] = (),
    may_lack_checks: bool = False,
) -> Document | None:
    """None where its errors leave nothing worth checking further."""
    document = Document(shown(path), os.path.dirname(os.path.abspath(path)))
    text = nodes.read(path)
    document.digest = _digest(text)
    root = nodes.parse(text, document.name, problems)
    if root is None:
        return None
    tree = coerce(root, schema.spec_schema(), document.folder)
    if not isinstance(tree, Mapping):
        problems.add(
            root.position, "a spec is a mapping with a `checks` list. `verifier init` writes one to start from."
        )
        return None
    at_fault = schema.validate(tree, problems)
    document.has_checks = "checks" in tree
    if not (document.has_checks or trail or may_lack_checks or at_fault):
        problems.add(root.position, "the spec has no `checks`. If it is only for `include`, begin its name with `_`.")
    if at_fault & {*INHERITED, "include", "checks"}:
        return None
    tree = with_fields(tree)
    for name in as_list(tree.get("include")):
        included = None
        with problems.at(tree.positions["include"]):
            known = overrides | {
                key: value
                for key, value in tree.get("vars", {}).items()
                if key not in overrides and not isinstance(value, expr.Field)
            }
            target = Path(document.folder, expr.resolve(name, known))
            if target.resolve() in (*trail, path.resolve()):
                problems.add(tree.positions["include"], f"{shown(target)} includes itself. Remove the cycle.")
            elif len(trail) >= nodes.DEEPEST:
                problem = f"includes are nested more than {nodes.DEEPEST} levels deep. Flatten them."
                problems.add(tree.positions["include"], problem)
            else:
                included = load(target, problems, overrides, (*trail, path.resolve()))
        if included is None:
            return None
        document.digest = _digest(document.digest + included.digest)
        document.positions |= included.positions
        for section in INHERITED:
            document.sections[section] |= included.sections[section]
    for section in INHERITED:
        if section in tree:
            document.sections[section] |= tree[section]
            document.positions |= {(section, key): position for key, position in tree[section].positions.items()}
    for name in document.sections["tolerances"].keys() & RESERVED_NAMES:
        problems.add(document.positions["tolerances", name], f"`{name}` is a preset. Give this tolerance another name.")
    document.checks = [check for number, check in enumerate(tree.get("checks", [])) if number not in at_fault]
    return document


def untyped(text: str) -> Any:
    """A value from the command line, read as `vars` are. What is not YAML is text."""
    problems = Problems()
    node = nodes.parse(text, "--set", problems)
    if node is None or (not isinstance(node.value, str) and text.lstrip()[0] not in "[{"):
        return text
    value = _plain(coerce(node, {}, ""))
    return text if isinstance(value, str) and node.plain else value


def _plain(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _plain(item) for key, item in tree.items()}
    return [_plain(item) for item in tree] if isinstance(tree, list) else str(tree) if isinstance(tree, str) else tree
