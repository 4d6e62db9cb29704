"""Expressions in specs."""

from verifier.expr.evaluation import LazyScope, Scope, check_names, evaluate, layered, names_in
from verifier.expr.field import PLACEHOLDER, Code, Field, Wanted, as_text, computed, resolve
from verifier.expr.library import BUILTINS, Glob

__all__ = [
    "BUILTINS",
    "PLACEHOLDER",
    "Code",
    "Field",
    "Glob",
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
