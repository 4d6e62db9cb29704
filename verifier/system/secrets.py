"""Keeping tokens, keys and passwords out of all that is printed or stored.

A secret is known by its name. Those names are everyday words in this field too (`key: loss`, `pad_token: 0`), so a
value that is too short to be a real token or key is left alone.
"""

import copy
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

from verifier.model.space import Params

MASK = "***"
PIECE = 10  # characters. Messages clip and split what they quote, so this much of a long secret is masked by itself
_PASSWORD = re.compile(r"(secrets?|passw(or)?ds?|passphrase|credentials?)\d*$|^(secret|passw)")
_TOKEN = re.compile(r"(token|(^|api|access|private|auth|license)key)\d*$")
_QUOTED_WORD = re.compile(r"(?<![^`])[^`\s]{6,}(?![^`])")
_SAYS_WHERE = {"file", "path", "dir", "folder"}  # as in TOKEN_FILE
_UNLOCKS = {"api", "access", "private", "auth", "license"}
Record = TypeVar("Record")


@cache
def _words(name: str) -> tuple[str, ...]:
    words = tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*", name))
    return () if words and words[-1] in _SAYS_WHERE else words


@cache
def _names_password(name: str) -> bool:
    return name.endswith("_PASS") or any(map(_PASSWORD.search, _words(name)))


@cache
def _names_token(name: str) -> bool:
    return any(map(_TOKEN.search, _words(name)))


def may_name_an_entry(name: str) -> bool:
    """`key` and `weight_key`, which in a matrix sweep the entries of a file."""
    words = _words(name)
    return "key" in words and not _names_password(name) and not {"token", *_UNLOCKS}.intersection(words)


def _is_secret(name: str, value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int):
        return False
    text = str(value).strip()
    if os.path.isabs(text) and os.path.exists(text):  # as in GOOGLE_APPLICATION_CREDENTIALS
        return False
    is_surely_one = not text.isdigit() and (name.isupper() or bool(_UNLOCKS.intersection(_words(name))))
    if _names_password(name) or is_surely_one:
        return len(text) >= 3 and text.lower() not in ("none", "null", "true", "false", "yes", "off")
    if text.isdigit():  # `token_count` is a size
        return len(text) >= 8 and bool(_TOKEN.search(_words(name)[-1]))
    return len(text) >= (6 if any(map(str.isdigit, text)) else 8)


def values_in(named: Iterable[tuple[object, object]]) -> Iterator[str]:
    """The secrets among these names and values, and in the mappings that they hold."""
    for name, value in named:
        if isinstance(value, Mapping):
            yield from values_in(value.items())
        elif _names_password(str(name)) or _names_token(str(name)):
            items = value if isinstance(value, list | tuple) else [value]
            yield from (str(item).strip() for item in items if _is_secret(str(name), item))


def _spellings(secret: str) -> set[str]:
    """As Python, JSON, a URL, YAML and the shell's trace write it, and line by line."""
    escaped = {repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret, safe="")}
    quoted = {secret.replace("'", "''"), secret.replace("'", "'\\''")}
    return {secret, *escaped, *quoted, *(line.strip() for line in secret.splitlines() if len(line.strip()) >= 8)}


class Secrets:
    """Those of the environment and of `given`, which is --set. `written` are values that specs hold."""

    def __init__(self, given: Params | None = None, written: Iterable[str] = ()) -> None:
        outside = {*values_in(os.environ.items()), *values_in((given or {}).items())}
        written = set(written)
        outside |= written & set(os.environ.values())
        self._whole = {spelling for secret in outside | written for spelling in _spellings(secret)}
        long = [secret for secret in outside if len(secret) >= 2 * PIECE]
        self._pieces = {secret[at : at + PIECE] for secret in long for at in range(len(secret) - PIECE + 1)}

    def __bool__(self) -> bool:
        return bool(self._whole)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in self._whole:
            if secret in text:
                # A short one may also be part of an ordinary word.
                pattern = re.escape(secret) if len(secret) >= 6 else rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])"
                yield from (found.span() for found in re.finditer(pattern, text))
            if "..." in text:
                for found in re.finditer(re.escape(secret[:4]) + r".*?(?=\.\.\.)", text):
                    if secret.startswith(found[0]):
                        yield found.span()
        # A text is compared word by word, and a word may be part of a secret.
        for found in _QUOTED_WORD.finditer(text):
            if any(found[0] in secret for secret in self._whole):
                yield found.span()
        if self._pieces:
            yield from (
                (at, at + PIECE) for at in range(len(text) - PIECE + 1) if text[at : at + PIECE] in self._pieces
            )

    def masked(self, text: str) -> str:
        pieces: list[str] = []
        end = 0
        for start, stop in sorted(self._spans(text)):
            if start > end or not pieces:
                pieces += [text[end:start], MASK]
            end = max(end, stop)
        return "".join(pieces) + text[end:] if pieces else text

    def masked_values(self, named: Params) -> Params:
        """Variables. One that holds a secret anywhere is masked whole, so that nobody takes the rest for its value."""
        return {name: MASK if self._shows_in(value) else value for name, value in named.items()}

    def _shows_in(self, value: object) -> bool:
        return bool(self._whole) and any(self._spans(str(value)))

    def masked_in(self, record: Record) -> Record:
        """A copy with every text masked, in records, lists and mappings at any depth."""
        return self._walk(record) if self._whole else record

    def _walk(self, item: Any) -> Any:
        kind = type(item)
        if isinstance(item, str) and not isinstance(item, Enum):
            return self.masked(item)
        if kind in (list, tuple):
            return item if {*map(type, item)} <= {int, float} else kind(map(self._walk, item))
        if kind is dict:
            return {self._walk(key): self._walk(value) for key, value in item.items()}
        if is_dataclass(item) and hasattr(item, "__dict__"):
            item = copy.copy(item)
            vars(item).update({name: self._walk(value) for name, value in vars(item).items() if value})
        return item
