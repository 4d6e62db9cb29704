"""Parsing an expression, checking its names and evaluating it."""

import ast
import builtins
import math
import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from verifier.model.errors import VerifierError, describe_exception
from verifier.model.wording import clipped, did_you_mean
from verifier.system.machine import Platform

Scope = Mapping[str, Any]
_REFUSED = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)


class Environment:
    """`env.HOME`, `env['HOME']`, `env.get('HOME', '')` and `'HOME' in env`."""

    def __getitem__(self, name: str) -> str:
        if name not in os.environ:
            raise VerifierError(f"the environment variable {name} is not set. Set it, or use env.get('{name}', ...).")
        return os.environ[name]

    __getattr__ = __getitem__

    def __contains__(self, name: str) -> bool:
        return name in os.environ

    def get(self, name: str, default: Any = None) -> Any:
        return os.environ.get(name, default)


_FUNCTIONS = "min max abs range len sum round int float bool str complex list tuple dict zip all any sorted slice"
BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in _FUNCTIONS.split()} | {
    "cdiv": lambda a, b: -(-a // b),
    "env": Environment(),
    "platform": Platform(),
    "true": True,
    "false": False,
    "nan": math.nan,
    "inf": math.inf,
}


@cache
def _compile(source: str) -> tuple[Any, frozenset[str]]:
    try:
        tree = ast.parse(f"({source}\n)" if "\n" in source else source.strip(), mode="eval")
        code = compile(tree, "<expression>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cut = sum(map(source.count, "([")) != sum(map(source.count, ")]"))
        hint = " Inside [...] or {...} YAML splits at each comma: quote the whole expression." if cut else ""
        hint = " Leave out the `%`." if source.rstrip().endswith("%") else hint
        reason = getattr(error, "msg", "too complex")
        raise VerifierError(f"`{clipped(source)}` is not a Python expression ({reason}).{hint}") from None
    used: set[str] = set()
    bound: set[str] = set()
    for node in ast.walk(tree):
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        if name.startswith("_") or isinstance(node, _REFUSED):
            what = f"touch `{name}`, which begins with `_`" if name else "assign, await or yield"
            raise VerifierError(f"an expression cannot {what}. Put that code in a `python` source.")
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
    return code, frozenset(used - bound)


def names_in(source: str) -> frozenset[str]:
    return _compile(source)[1]


def check_names(source: str, known: set[str]) -> None:
    for name in sorted(names_in(source) - known - BUILTINS.keys()):
        hint = did_you_mean(name, sorted(known)) or " Define it in `vars`."
        raise VerifierError(f"unknown name `{name}` in `{clipped(source.strip())}`.{hint}")


def evaluate(source: str, scope: Scope) -> Any:
    code, names = _compile(source)
    visible = ChainMap(scope, BUILTINS)  # type: ignore[arg-type]
    if not all(name in visible for name in names):
        check_names(source, set(scope))
    # NumPy's methods import through the calling frame's builtins. The expression itself cannot name `__import__`.
    namespace = {name: visible[name] for name in names} | {"__builtins__": {"__import__": __import__}}
    try:
        return eval(code, namespace)
    except VerifierError:
        raise
    except Exception as error:
        raise VerifierError(f"`{clipped(source.strip())}` raised {describe_exception(error)}") from None


class LazyScope(Mapping[str, Any]):
    """Names whose values are made when an expression first uses them."""

    def __init__(self, names: Mapping[str, Any], make: Callable[[Any], Any]) -> None:
        self.names, self.make = names, make
        self.made: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.made:
            self.made[name] = self.make(self.names[name])
        return self.made[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Any:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def layered(*scopes: Scope) -> Scope:
    """The first scope that has a name wins."""
    return ChainMap(*scopes)  # type: ignore[arg-type]
