"""Numbers as they stand in a line of a log, and the ones that cannot be trusted."""

import re
from enum import Enum, auto
from typing import NamedTuple

from verifier.arrays import grammar, units

Span = tuple[int, int]
LONGEST_NUMBER = 400  # `%f` prints the largest float64 with 316 characters
LEAVE_OUT = "Mend the run, or pass over such lines with `lines`"

GROUPED = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+"
ABSENT = r"[<#]?(?i:n/a|na|none|null|undefined|overflow)>?"
# Fixed-width output that filled its field: `2.4-3.0`. Dates have no such point.
RUN_TOGETHER = re.compile(rf"[-+]?[0-9]*\.[0-9]+(?:{grammar.EXPONENT})?[-+]\.?[0-9][-+.0-9eEdD]*")

_TYPESET = r"['’][0-9]{3}|[ ]?[×x*·][ ]?[0-9]{2}[\^⁻⁺⁰¹²³⁴-⁹]"  # the rest of 1'234 and of 2.5×10^-3
_FINITE = re.compile(rf"[-+]?(?:{GROUPED}(?![0-9])(?:\.[0-9]*)?(?:{grammar.EXPONENT})?|{grammar.UNSIGNED})")
_NON_FINITE = re.compile(rf"({grammar.NON_FINITE})({grammar.UNIT})?(?![A-Za-z_])")
_COMPLEX = re.compile(r"\([-+.,\w ]{1,120}\)|[-+]?[\w.]{1,30}(?:[eE][-+][0-9]+)? ?[-+] ?[-+\w.]{1,30}[ij]\b", re.ASCII)
# A word before a number is that number's name, as in `loss 2.5 min 2.1`, unless it is plainly a unit.
_UNIT = re.compile(
    rf"(?P<glued>{grammar.UNIT})"
    r"|[ \t]{1,16}(?P<plain>[mµμunp]s|[kKMGT]i?B|secs?|seconds)(?![\w/]|[ ]*[:=])"
    rf"|[ ](?P<spaced>{grammar.UNIT})(?![\w:=/]|[ ][-+]?[0-9])"
    rf"|[ \t]{{1,16}}(?P<padded>{grammar.UNIT})(?![\w/]|\s*[-+:=0-9])"
    rf"|[ \t]{{0,16}}[(\[](?!min)(?P<bracketed>{grammar.UNIT})[)\]]"
)
_LONG_TIMES = "d|days?|h|hrs?|hours?|m|mins?|minutes?"
_DURATION_GOES_ON = re.compile(rf" ?(?:{_LONG_TIMES}),? [0-9.]{{1,9}} ?(?:{_LONG_TIMES}|s|secs?|seconds?)\b")  # 1h 5min
_NON_FINITE_BEHIND = re.compile(
    rf"(?:[ \t]*(?:[,;/±]|\+/?-|->)[ \t]*|[ \t]+)({grammar.NON_FINITE}(?:{grammar.UNIT})?)"
    r"(?![\w-]|[ ]*[:=]|[ ](?i:count|norm|iters|iterations|steps|grads|gradients|values))"
)
NON_FINITE_BEHIND = f"NaN or infinity stands right behind the value. {LEAVE_OUT}"
_JUNK = re.compile(rf"[-+,.:_]?[0-9]|\#|{_TYPESET}")
_GLUED_NON_FINITE = r"[-+]?(?i:nan|inf(?!o))"
_ALONE = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[-+][0-9]{1,3})?(?=$|, |[ ]\|)")  # the usual case, quickly
_PLAIN = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")


class Spelling(Enum):
    PLAIN = auto()  # as `float` reads it
    OTHER = auto()  # `1,727`, `2.5D-03`, `1.0000-120`
    COMPLEX = auto()
    NAN = "nan"
    INFINITY = "inf"
    NEGATIVE_INFINITY = "-inf"

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, str)


class PrintedNumber(NamedTuple):
    """One number in a line."""

    span: Span
    spelling: Spelling
    unit: str
    end: int  # where the line goes on, after the unit

    @property
    def is_certain(self) -> bool:
        """`nanms` and llm.c's `nanz` are NaN. `nanpkts` may be, and `information` is no infinity."""
        return self.spelling.is_finite or self.unit in ("", "z", "x") or bool(units.known(self.unit))


class Doubt(Exception):
    """Something stands where a value should be, and it is not one number."""


class NotPlain(Doubt):
    """Digits that go on as no number does. They may be a date, a time or a version."""


def _known_unit(found: re.Match[str] | None) -> str:
    name = found[found.lastgroup] if found and found.lastgroup else ""
    return name if units.known(name) else ""


def known_unit_at(line: str, at: int) -> str:
    return _known_unit(_UNIT.match(line, at))


def _finite(line: str, number: re.Match[str]) -> PrintedNumber:
    spelling = Spelling.PLAIN if _PLAIN.fullmatch(number[0]) else Spelling.OTHER
    if len(number[0]) > LONGEST_NUMBER:
        raise Doubt(f"the value has more than {LONGEST_NUMBER} digits, the limit")
    if number[0].isdigit() and _DURATION_GOES_ON.match(line, number.end()):
        raise Doubt("the duration has several parts. Print it in one unit, or use `pattern` to say which is meant")
    behind = _UNIT.match(line, number.end())
    if behind and not behind["glued"] and (unit := _known_unit(behind)):
        return PrintedNumber(number.span(), spelling, unit, behind.end())
    unit = (behind["glued"] or "") if behind else ""
    end = number.end() + len(unit)
    if re.match(_GLUED_NON_FINITE, line[number.end() : number.end() + 5]):
        raise Doubt(f"NaN or infinity is glued to the value. {LEAVE_OUT}")
    if unit in ("e", "E", "d", "D") and not line[end : end + 1].isalnum():
        kind = NotPlain if re.match(r"[-+]\w", line[end : end + 2]) else Doubt  # `3D-FFT`
        raise kind("the number's exponent is cut off. Let the writer finish, or use `count`")
    if junk := _JUNK.match(line, end):
        if junk[0][0] == ",":
            raise Doubt("a comma inside a number could mark decimals. Print with a point (LC_NUMERIC=C)")
        kind = Doubt if re.match(f"#|{_TYPESET}", line[number.end() : junk.end() + 4]) else NotPlain
        raise kind("the value is not one plain number. Use `pattern` to say which part is meant")
    return PrintedNumber(number.span(), spelling, unit, end)


def value_at(line: str, at: int) -> PrintedNumber | None:
    """The number that starts here, or None where none does. A broken one raises `Doubt`."""
    if found := _ALONE.match(line, at):
        return PrintedNumber(found.span(), Spelling.PLAIN, "", found.end())
    if (found := _COMPLEX.match(line, at)) and (number := grammar.number_in(found[0])) and number.imaginary:
        return PrintedNumber(found.span(), Spelling.COMPLEX, "", found.end())
    if found := _FINITE.match(line, at):
        return _finite(line, found)
    if found := _NON_FINITE.match(line, at):
        return PrintedNumber(found.span(1), Spelling(grammar.token_of(found[1])), found[2] or "", found.end())
    return None


def is_non_finite_behind(line: str, at: int) -> bool:
    """`1.0 nan` and `1.0 +/- nan`, but not the next name, as in `1.0 nan: 0` or `1.0 inf norm 3`."""
    behind = _NON_FINITE_BEHIND.match(line, at)
    value = behind and value_at(behind[1], 0)
    return bool(value and value.is_certain)


_WRAPPED = re.compile(rf"{grammar.WRAPPER}\[*([^\s,\[\]]+?)\]*(?:\)|,.*\)|$)")


def whole_value(line: str, start: int, stop: int) -> PrintedNumber | None:
    """The value where this range is exactly one, and None where it is something else. A broken one raises `Doubt`."""
    if wrapped := _WRAPPED.fullmatch(line, start, stop):
        start, stop = wrapped.span(1)
    text = line[start:stop]
    if text.startswith("**") and not text.strip("*"):
        raise Doubt("the value overflowed its field. Widen the format that prints it")
    try:
        found = value_at(text, 0)
    except NotPlain:
        return None
    if not found or found.end != len(text):
        return None
    return found._replace(span=(start, start + found.span[1]), end=stop)


_CONTINUES = re.compile(rf"[0-9]|[.,][0-9]|[eEdD](?:[-+]|[0-9]|$)|{_TYPESET}|{_GLUED_NON_FINITE}")
_PRECEDES = re.compile(r"(?:[0-9]|\.|[0-9][,'’]|[0-9.][eEdD][-+]?|(?<!\w)-)$")
_BARE_EXPONENT = re.compile(grammar.BARE_EXPONENT)


def is_cut(line: str, start: int, stop: int) -> bool:
    """Whether the number in `line[start:stop]` goes on outside that range, as `1.5` does in `1.5e-05`."""
    before, text = line[max(start - 3, 0) : start], line[start:stop]
    if text[0] in "+-":
        cut_before = bool(re.search(r"[0-9.][eEdD]$", before))
    else:
        cut_before = bool(_PRECEDES.search(before)) and not before.endswith("..")
    # Between two numbers with decimal points, a comma separates: `0.5,12` is two numbers, and `1,512` one.
    if before.endswith(",") and ("." in text or "." in line[max(start - 13, 0) : start - 1].rpartition(",")[2]):
        cut_before = False
    if not (text[-1].isdigit() or text[-1] == "."):
        return cut_before
    exponent = _BARE_EXPONENT.match(line, start + 1 if text[0] in "+-" else start)
    goes_on = _CONTINUES.match(line, stop) and not (line[stop] == "," and "." in text)
    return cut_before or bool(goes_on) or bool(exponent and exponent.end() > stop)
