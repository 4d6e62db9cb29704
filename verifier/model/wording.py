"""Small helpers that keep messages alike everywhere."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

# A terminal's codes, by ECMA-48: colours and cursor moves, titles and links, pictures and other strings,
# the short ones such as character sets, and an escape that was cut short.
ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|\x1b(?:[\]P_^X][^\x07\x1b\x9c\n]*(?:[\x07\x9c]|\x1b\\)|\[[0-?]*(?=\n|\Z)|[(-/#%][0-~]|[0-~])?"
)


def number(value: Any, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "missing" if value is None else str(value)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest name, or nothing where none is near. It starts with a space."""
    by_lower = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), by_lower, 1, cutoff=0.72)
    return f" Did you mean `{by_lower[close[0]]}`?" if close else ""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest name, else all of them. It starts with a space."""
    names = list(known)
    return suggestion(name, names) or (f" Choose from: {listing(names, 30)}." if names else "")


def byte_size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def shown(path: str | os.PathLike[str]) -> str:
    """A path as the user would type it: relative where it lies below the working folder."""
    relative = os.path.relpath(path)
    return os.path.abspath(path) if relative.startswith("..") else relative


def clipped(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def spelled_out(text: str) -> str:
    """With each character that cannot be printed written as its escape, which YAML's double quotes read too."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def index_text(index: Sequence[int], axes: Sequence[str] = ()) -> str:
    if len(axes) == len(index):
        return "[" + ", ".join(f"{name}={i}" for name, i in zip(axes, index, strict=True)) + "]"
    return str(list(index))


def rounded_up(value: float) -> float:
    """The next number with two significant digits, so that a suggested limit still passes as printed."""
    if value == 0 or not math.isfinite(value):
        return value
    leading, _, exponent = f"{value:.1e}".partition("e")
    nearest = float(f"{leading}e{exponent}")
    return nearest if nearest > value else float(f"{float(leading) + 0.1:.1f}e{exponent}")


def flow_yaml(value: Any) -> str:
    """A tolerance or source on one line, ready to paste into a spec."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow_yaml(key)}: {flow_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow_yaml, value)) + "]"
    if isinstance(value, str) and not value.isprintable():
        return '"' + spelled_out(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    if isinstance(value, str):
        plain = value[:1].isalpha() and value == value.strip() and all(c.isalnum() or c in "_-./ " for c in value)
        return value if plain and value.lower() != "null" else "'" + value.replace("'", "''") + "'"
    return "null" if value is None else repr(value).removesuffix(".0")


def as_list(value: Any) -> list[Any]:
    """Keys that take a list also take its only item."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def natural_order(name: str) -> list[object]:
    """A sort key that puts `layers.2` before `layers.10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
