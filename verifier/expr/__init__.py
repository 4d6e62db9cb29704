"""Expressions in specs."""

from verifier.expr.evaluation import BUILTINS, LazyScope, Scope, check_names, evaluate, layered, names_in
from verifier.expr.field import PLACEHOLDER, Code, Field, Wanted, as_text, computed, resolve

__all__ = [
    "BUILTINS",
    "PLACEHOLDER",
    "Code",
    "Field",
    "LazyScope",
    "Scope",
    "Wanted",
    "as_text",
    "check_names",
    "computed",
    "evaluate",
    "layered",
    "names_in",
    "resolve",
]
