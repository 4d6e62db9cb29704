"""Numbers as logs print them, and the ones that cannot be trusted."""

import re

_UNITS = r"[nuµμm]?s|secs?|min|h|[kKMGT]?i?B(?:/s)?|it/s|s/it|[kKMGTP](?:FLOP|flop)[sS]?(?:/s)?|tok(?:en)?s?/s|%"
VALUE = (
    r"(?:(?P<number>[-+]?(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?)"
    rf"(?:(?P<unit>[A-Za-zµμ%][A-Za-z/%]*)|[ ](?P<spaced>{_UNITS})(?![\w:=/]|[ ][-+]?[0-9]))?"
    r"(?P<junk>[-+,.:_]?[0-9]|\#)?"
    # After nan and inf only a known unit may follow, or `information` would be one.
    rf"|(?P<special>[-+]?(?i:nan|inf(?:inity)?))(?:{_UNITS}|[zxQS]|\(ind\))?(?![A-Za-z_]))"
)
WHOLE_VALUE = re.compile(VALUE)
PLACEHOLDER = re.compile(r"\*{2,}|(?i:n/a|na|none|null|undefined|overflow)(?!\w)|-+(?!\S)|\?+")
_TO_PLAIN = str.maketrans("dD", "ee", ",")


class Doubt(Exception):
    """Something stands where a value should be, and it is not one number."""


def value_of(match: re.Match[str]) -> tuple[str, str | None]:
    """The token and its unit. The unit of NaN and infinity is None, which agrees with any."""
    number, unit, spaced, junk = match.group("number", "unit", "spaced", "junk")
    if number is None:
        return match["special"], None
    if junk is not None and spaced is None:
        if junk[0] == ",":
            raise Doubt("a comma inside a number could mark decimals. Print with a point (LC_NUMERIC=C)")
        raise Doubt("the value is not one plain number. Use `pattern` to say which part is meant")
    if unit in ("e", "E", "d", "D"):
        raise Doubt("the number's exponent is cut off. Let the writer finish, or use `count`")
    return (
        number.translate(_TO_PLAIN) if "," in number or "D" in number or "d" in number else number
    ), unit or spaced or ""


def whole_value(text: str) -> tuple[str, str | None] | None:
    """The value where the text is exactly one, and None where it is something else. A broken one raises `Doubt`."""
    if text.startswith("**") and not text.strip("*"):
        raise Doubt("the value overflowed its field. Widen the format that prints it")
    match = WHOLE_VALUE.match(text)
    if not match:
        return None
    rest = text[match.end() :]
    broken = (match["junk"] or "")[:1] in (",", "#") or (
        match["unit"] in ("e", "E", "d", "D") and rest in ("", "-", "+")
    )
    return value_of(match) if broken or not (rest or match["junk"]) else None


_CONTINUES = re.compile(r"[0-9]|[.,][0-9]|[eEdD](?:[-+]|[0-9]|$)")
_PRECEDES = re.compile(r"(?:[0-9]|\.|[0-9],|[0-9.][eEdD][-+]?|(?<!\w)-)$")


def is_cut(line: str, start: int, stop: int) -> bool:
    """Whether the number in `line[start:stop]` goes on outside that range."""
    before, text = line[max(start - 3, 0) : start], line[start:stop]
    if text[0] in "+-":
        cut_before = bool(re.search(r"[0-9.][eEdD]$", before))
    else:
        cut_before = bool(_PRECEDES.search(before)) and not before.endswith("..")
    after = _CONTINUES.match(line, stop)
    # Between two numbers with decimal points, a comma separates.
    if before.endswith(",") and ("." in text or "." in line[:start].rsplit(",", 2)[-2][-12:]):
        cut_before = False
    cut_after = bool(after) and (text[-1].isdigit() or text[-1] == ".") and not (line[stop] == "," and "." in text)
    return cut_before or cut_after
