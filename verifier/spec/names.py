"""Which names each expression of a check may use."""

from typing import Any

from verifier import expr
from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean
from verifier.spec.coerce import Mapping
from verifier.spec.fields import fields_in, is_unclosed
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


def check_syntax(field: expr.Field) -> None:
    if is_unclosed(field):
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
                    source, known | (for_code or set()) if isinstance(field, expr.Code) and field.bare else known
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
