"""Globs over a bundle's names."""

import re
from fnmatch import fnmatchcase


def matches(name: str, glob: str) -> bool:
    # A name such as `loss[0]` is also its own glob.
    return name == glob or fnmatchcase(name, glob)


def renamed(name: str, old: str, new: str) -> str | None:
    """`name` with each `*` of `old` carried to the same `*` of `new`, or None where `old` does not match."""
    found = re.fullmatch("(.*)".join(map(re.escape, old.split("*"))), name)
    if not found:
        return None
    parts = iter(found.groups())
    return re.sub(r"\*", lambda _: next(parts), new)
