"""Numbers as logs print them, and the ones that cannot be trusted."""

import re

SECONDS = r"[nuµμm]?s(?:ecs?)?|(?:nano|micro|milli)?seconds?"
_UNITS = (
    rf"{SECONDS}|min(?:ute)?s?|h|hours?|bytes?|[kKMGT]?i?B(?:/s)?|s/it|[kKMGTP](?:FLOP|flop)[sS]?(?:/s)?|dB|fps|%"
    r"|(?:it|tok|token|img|image|sample)s?/s(?:ec)?"
)
ENDS_A_UNIT = r"(?![\w:=/]|[ ][-+]?[0-9])"  # else the word is the next value's name
_TYPESET = r"['’][0-9]{3}|[ ]?[×x*·][ ]?[0-9]{2}[\^⁻⁺⁰¹²³⁴-⁹]"  # the rest of 1'234 and of 2.5×10^-3
_NON_FINITE = r"[-+]?(?i:nan|inf(?:inity)?)"
VALUE = (
    r"(?:(?P<number>[-+]?(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?)"
    rf"(?:(?P<unit>[A-Za-zµμ%][A-Za-z/%]*)|[ ](?P<spaced>{_UNITS}){ENDS_A_UNIT})?"
    rf"(?P<junk>[-+,.:_]?[0-9]|\#|{_TYPESET})?"
    # After nan and inf only a known unit may follow, or `information` would be one.
    rf"|(?P<special>{_NON_FINITE})(?:{_UNITS}|[zxQS]|\(\w*\))?(?![A-Za-z_]))"
)
WHOLE_VALUE = re.compile(VALUE)
PLACEHOLDER = re.compile(
    r"\*{2,}|[<#]?(?i:n/a|na|none|null|undefined|overflow)(?!\w)|-+(?!\S)|\?+|[-+]?∞"
    rf"|(?:[(\[<]+[ ]*|is ){_NON_FINITE}(?!\w)"
)
# Fixed-width output that filled its field: `2.4-3.0`, or `1.234+105` without its E. Dates have no such point.
RUN_TOGETHER = re.compile(r"(?<!\S)[-+]?[0-9]*\.[0-9]+(?:[eEdD][-+]?[0-9]+)?[-+]\.?[0-9][-+.0-9eEdD]*(?!\S)")
_PLURAL = re.compile(r"(?<=sec|ond|min|ute|our|yte)s$")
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
    return (number.translate(_TO_PLAIN) if "," in number or "D" in number or "d" in number else number), _PLURAL.sub(
        "", unit or spaced or ""
    )


def non_finite_in(unit: str | None, text: str) -> str | None:
    """The NaN or infinity that starts the text, where the unit of the other values is glued to it."""
    found = re.match(rf"({_NON_FINITE}){re.escape(unit)}(?!\w)", text) if unit else None
    return found[1] if found else None


def whole_value(text: str) -> tuple[str, str | None] | None:
    """The value where the text is exactly one, and None where it is something else. A broken one raises `Doubt`."""
    if text.startswith("**") and not text.strip("*"):
        raise Doubt("the value overflowed its field. Widen the format that prints it")
    match = WHOLE_VALUE.match(text)
    if not match:
        return None
    rest = text[match.end() :]
    # Other junk makes a date, a time or a version, which is no value at all.
    broken = re.match(f"[,#]|{_TYPESET}", match["junk"] or "") or (
        match["unit"] in ("e", "E", "d", "D") and rest in ("", "-", "+")
    )
    return value_of(match) if broken or not (rest or match["junk"]) else None


_CONTINUES = re.compile(rf"[0-9]|[.,][0-9]|[eEdD](?:[-+]|[0-9]|$)|{_TYPESET}")
_PRECEDES = re.compile(r"(?:[0-9]|\.|[0-9][,'’]|[0-9.][eEdD][-+]?|(?<!\w)-)$")
_STEP = re.compile(r"([-+]?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]*)?(?:[eEdD][-+]?[0-9]+)?)(?:/[0-9]*)?:?")
_STEP_PRECEDES = re.compile(r"[0-9]\.?$")
_STEP_CONTINUES = re.compile(r"[0-9]|\.0*[1-9]|(?:\.0*)?[eEdD][-+]?[0-9]|,[0-9]{3}(?![0-9.,])")


def step_token(text: str) -> str | None:
    """A step as `float` reads it. It may have a total or a colon after it, as in `5/100:`."""
    found = _STEP.fullmatch(text)
    return found[1].translate(_TO_PLAIN) if found else None


def is_step_cut(line: str, start: int, stop: int) -> bool:
    """Whether the step in `line[start:stop]` goes on outside that range. Dropping `.0` changes nothing."""
    return bool(_STEP_PRECEDES.search(line, max(start - 2, 0), start) or _STEP_CONTINUES.match(line, stop))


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
