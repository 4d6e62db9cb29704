"""Checking an expression's names, and evaluating it."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

from verifier.expr.library import BUILTINS, INTERNALS
from verifier.expr.limits import Loops
from verifier.expr.syntax import compiled
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.wording import clipped, did_you_mean

Scope = Mapping[str, Any]


def names_in(source: str) -> frozenset[str]:
    return compiled(source).names


def check_names(source: str, known: set[str]) -> None:
    for name in sorted(names_in(source) - known - BUILTINS.keys()):
        hint = did_you_mean(name, sorted(known)) or " Define it in `vars`."
        raise VerifierError(f"unknown name `{name}` in `{clipped(source.strip())}`.{hint}")


def evaluate(source: str, scope: Scope) -> Any:
    code, names = compiled(source)
    try:
        namespace = {name: scope[name] if name in scope else BUILTINS[name] for name in names}
    except KeyError:
        check_names(source, set(scope))
        raise
    namespace |= INTERNALS | {"_loop": Loops()}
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
        self.made: dict[str, object] = {}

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
