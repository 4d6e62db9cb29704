"""Expressions in specs: parse, check names, evaluate."""

import ast
import builtins
import math
import os
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from verifier.model import shell
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.machine import Platform
from verifier.model.wording import clipped, did_you_mean

Scope = Mapping[str, Any]
PLACEHOLDER = re.compile(r"\$\{\{(.*?)\}\}(?!\})", re.DOTALL)
LONGEST_RANGE = 2_000_000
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


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Wanted:
    """What a field accepts, from its schema."""

    types: tuple[str, ...] = ()  # JSON types; none means anything
    minimum: float | None = None
    choices: tuple[str, ...] = ()
    item: "Wanted | None" = None

    def convert(self, value: Any) -> Any:
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        if isinstance(value, range) and value[LONGEST_RANGE:]:
            raise VerifierError(f"the range has more than {LONGEST_RANGE:,} items. Shorten it.")
        if isinstance(value, tuple | range):
            value = list(value)
        if not self.types or (value is None and "null" in self.types):
            return value
        if isinstance(value, list) and "array" in self.types:
            return [self.item.convert(item) for item in value] if self.item else value
        if isinstance(value, dict) and "object" in self.types:
            return value
        if "boolean" in self.types and str(value).lower() in ("true", "false", "1", "0"):
            return str(value).lower() in ("true", "1")
        if "string" in self.types and isinstance(value, str):
            return self._text(value)
        if "number" in self.types or "integer" in self.types:
            return self._number(value)
        if "string" in self.types and value is not None:
            return self._text(as_text(value))
        raise VerifierError(f"got {clipped(repr(value), 60)}, where the key takes: {', '.join(self.types)}.")

    def _text(self, value: str) -> str:
        if not self.choices:
            return value
        value = value.removeprefix("torch.")
        if value not in self.choices:
            raise VerifierError(f"`{value}` is not allowed here.{did_you_mean(value, self.choices)}")
        return value

    def _number(self, value: Any) -> float:
        try:
            if isinstance(value, str):
                value = int(value) if value.strip().lstrip("+-").isdigit() else float(value)
            if isinstance(value, bool) or (value != value and self.minimum is not None):
                raise ValueError
            if "number" not in self.types:
                if value != int(value):
                    raise ValueError
                value = int(value)
            elif not isinstance(value, int):
                value = float(value)
        except (TypeError, ValueError, OverflowError):
            kind = "a number" if "number" in self.types else "a whole number (`//` and `cdiv` give one)"
            raise VerifierError(f"got {clipped(repr(value), 60)}, where {kind} is needed.") from None
        if self.minimum is not None and not value >= self.minimum:
            raise VerifierError(f"got {value}, where at least {self.minimum} is needed.")
        return value


@dataclass(frozen=True)
class Field:
    """A spec value that is still to be computed: a bare expression, or text with `${{ }}` in it."""

    text: str
    where: str
    wanted: Wanted = Wanted()
    bare: bool = False
    shell: bool = False

    @property
    def expressions(self) -> list[str]:
        return [self.text] if self.bare else PLACEHOLDER.findall(self.text)

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*map(names_in, self.expressions))

    def value(self, scope: Scope) -> Any:
        try:
            return self._compute(scope)
        except VerifierError as error:
            raise VerifierError(f"{self.where}: {error}") from None

    def _compute(self, scope: Scope) -> Any:
        parts = ["", self.text, ""] if self.bare else PLACEHOLDER.split(self.text)
        values = [evaluate(source, scope) for source in parts[1::2]]
        whole = len(values) == 1 and not (parts[0] + parts[2]).strip()
        if whole and not (self.shell and isinstance(values[0], str)):
            return self.wanted.convert(values[0])
        text = parts[0]
        for value, after in zip(values, parts[2::2], strict=True):
            text += (shell.quoted(as_text(value), text) if self.shell else as_text(value)) + after
        takes_expression = {"number", "integer"} & {*self.wanted.types} and "string" not in self.wanted.types
        return self.wanted.convert(evaluate(text, scope) if takes_expression else text)


@dataclass(frozen=True)
class Code(Field):
    """An expression over arrays. The source or rule that owns it evaluates it, with the names that it adds."""

    bare: bool = True

    def _compute(self, scope: Scope) -> Any:
        return evaluate(self.text, scope)

    def __str__(self) -> str:
        return self.text


def computed(item: Any, scope: Scope) -> Any:
    """The value of a `Code`, of expression text, or of a plain value."""
    if isinstance(item, Field):
        return item.value(scope)
    return evaluate(item, scope) if isinstance(item, str) else item


def resolve(tree: Any, scope: Scope, later: frozenset[str] = frozenset()) -> Any:
    """The tree with its fields computed, except code and the fields that use a name in `later`."""
    if isinstance(tree, dict):
        return {key: resolve(item, scope, later) for key, item in tree.items()}
    if isinstance(tree, list):
        return [resolve(item, scope, later) for item in tree]
    if not isinstance(tree, Field) or (isinstance(tree, Code) and tree.bare) or (later and tree.names & later):
        return tree
    if not isinstance(tree, Code):
        return tree.value(scope)
    # Code with `${{ }}` in it is text first. Where that gives a number or a list, it is that value.
    source = Field(tree.text, tree.where).value(scope)
    return Code(source, tree.where) if isinstance(source, str) else source
