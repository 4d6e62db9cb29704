"""A spec's expressions: their text as `Field` and `Code` objects, and the names that each may use."""

import re
from collections.abc import Iterator
from typing import Any

from verifier import expr
from verifier.arrays import dtypes
from verifier.expr import PLACEHOLDER, Code, Field, Wanted
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean
from verifier.spec.coerce import Mapping, PlacedText, Schema, types_of
from verifier.spec.problems import Problems

SIDES = ("actual", "expected", "baseline")
WHILE_RUNNING = frozenset({"rank", "ranks"})
# These describe a fuzzed case as a whole, so they cannot depend on one example.
WHOLE_SEARCH = ("name", "description", "tags", "fuzz", "examples", "seed", "must_fail", "xfail", "strict")
CALL_NAMES = {"np", "torch", "stream"}
ADDED_BY_KEY = {
    "numpy": {"np"},
    "torch": {"np", "torch"},
    "transform": {"np", "value", "step"},
    "grid": CALL_NAMES | {"meta"},
    **dict.fromkeys(("args", "kwargs", "init", "block", "shared_memory"), CALL_NAMES),
}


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


def _is_unclosed(field: Field) -> bool:
    return not field.bare and "${{" in PLACEHOLDER.sub("", field.text)


def check_syntax(field: Field) -> None:
    if _is_unclosed(field):
        raise VerifierError("this `${{` is never closed with `}}`. Inside {...} or [...], quote the value.")
    for source in field.expressions:
        expr.names_in(source)


def check_tree(tree: Any, known: set[str], problems: Problems, for_code: set[str] | None = None) -> set[str]:
    """Report unknown names and bad syntax. Returns the names used."""
    used: set[str] = set()
    for field in fields_in(tree):
        assert field.position
        with problems.at(field.position):
            check_syntax(field)
            if field.bare and field.wanted.choices and field.text.isidentifier() and field.text not in known:
                hint = did_you_mean(field.text, [*dtypes.NAMES, *known])
                raise VerifierError(f"`{field.text}` is neither a dtype nor a variable.{hint}")
            for source in field.expressions:
                expr.check_names(
                    source, known | (for_code or set()) if isinstance(field, Code) and field.bare else known
                )
            used |= field.names
    return used


def _check_source(source: Mapping, static: set[str], inputs: set[str], problems: Problems) -> set[str]:
    used: set[str] = set()
    for key, item in source.items():
        if "run" in source and key in ("run", "env", "file", "log"):
            # A command runs before its case does, so it sees no input and no rank.
            used |= check_tree(item, static | {"tmp"}, problems)
        else:
            added = ADDED_BY_KEY.get(key, set()) | set(source.get("outputs", ()))
            used |= check_tree(item, static | inputs | WHILE_RUNNING, problems, added)
    return used


def check_names(
    check: Mapping, tolerances: list[Any], bound: set[str], fuzzed: set[str], problems: Problems
) -> set[str]:
    """`bound` are the variables and the matrix's names."""
    used: set[str] = set()
    inputs: set[str] = set()
    static = bound | fuzzed
    for name, source in check.get("inputs", {}).items():
        used |= _check_source(source, static, inputs, problems)
        inputs.add(name)
    running = static | inputs | WHILE_RUNNING
    used |= check_tree([tolerances, check.get("bounds")], running, problems, {"np", "expected", "step"})
    for key, item in check.items():
        if key in SIDES:
            used |= _check_source(item, static, inputs, problems)
        elif key in WHOLE_SEARCH:
            used |= check_tree(item, bound, problems)
        elif key not in ("inputs", "tolerance", "bounds", "matrix"):
            used |= check_tree(item, static, problems)
    return used
