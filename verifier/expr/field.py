"""Spec values that are still to be computed, and what their keys accept."""

import re
from dataclasses import dataclass
from typing import Any

from verifier.expr import limits
from verifier.expr.evaluation import Scope, evaluate, names_in
from verifier.model.errors import Position, VerifierError
from verifier.model.wording import clipped, did_you_mean

# It stops at the next opening, or text with many and no closing would take quadratic time.
PLACEHOLDER = re.compile(r"\$\{\{((?:'\$\{\{'|\"\$\{\{\"|(?!\$\{\{).)*?)\}\}(?!\})", re.DOTALL)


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
    position: Position | None = None
    wanted: Wanted = Wanted()
    bare: bool = False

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
            raise error.at(self.position) from None

    def parts(self, scope: Scope) -> tuple[list[str], list[Any]]:
        """The value of each expression, and the texts before, between and after them."""
        parts = ["", self.text, ""] if self.bare else PLACEHOLDER.split(self.text)
        try:
            return parts[::2], [limits.checked(evaluate(source, scope)) for source in parts[1::2]]
        except VerifierError as error:
            raise error.at(self.position) from None

    def _compute(self, scope: Scope) -> Any:
        texts, values = self.parts(scope)
        if len(values) == 1 and not "".join(texts).strip():
            return self.wanted.convert(values[0])
        text = texts[0]
        for value, after in zip(values, texts[1:], strict=True):
            text += as_text(value) + after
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
    source = Field(tree.text, tree.position).value(scope)
    return Code(source, tree.position) if isinstance(source, str) else source
