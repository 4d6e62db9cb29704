"""How programs print a number: the one grammar that tables, logs and whole texts share.

The patterns have no groups, so that a reader can build its own from them. A comma inside a number is left to
the reader, because only the rest of the file tells whether it marks decimals or thousands.
"""

import re
from typing import NamedTuple

from verifier.arrays import units

EXPONENT = r"[eEdD][-+]?[0-9]+"
# Fortran drops the letter to make room for a third digit: `1.0000-120`. A range such as `0.5-100` has fewer
# decimals, and two numbers that ran together, such as `2.43-300.0`, go on after the three digits.
BARE_EXPONENT = r"[0-9]?\.[0-9]{2,}[-+][1-3][0-9]{2}(?![0-9]|\.[0-9])"
UNSIGNED = rf"(?:{BARE_EXPONENT}|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:{EXPONENT})?)"
FINITE = rf"[-+]?{UNSIGNED}"
# C's `-nan(0x8000)`, Windows' `-nan(ind)`, AIX's `NaNQ` and a typeset `∞`.
UNSIGNED_NON_FINITE = r"(?:(?i:nan\(\w*\)|[qs]?nan|inf(?:inity)?)(?:(?<=NaN)[QS])?|∞)"
NON_FINITE = rf"[-+]?{UNSIGNED_NON_FINITE}"
_MAGNITUDE = rf"(?:{UNSIGNED}|{UNSIGNED_NON_FINITE})"
REAL = rf"[-+]?{_MAGNITUDE}"
# What `print` puts before a scalar of torch, NumPy or JAX: `tensor(`, `np.float32(`, `Array(`.
WRAPPER = r"(?:[A-Za-z_][\w.]{0,30})?(?:[tT]ensor|(?:float|int|complex)[0-9]*|[aA]rray)\("
UNIT = r"[A-Za-zµμ%][A-Za-zµμ/%]*"
# What is left of a number that could not be printed: Fortran's stars, old Windows' `1.#INF`, a cut exponent.
SPOILT = r"\*{2,}|[-+]?[0-9]\.#[A-Z]+[0-9]*|[-+]?[0-9.]+[eEdD][-+]"

_FAILED_NUMBER = re.compile(
    r"\*{3,}|(?<![^\s=])\*\*$|[0-9]\.#[A-Z]+|(?<![^\W\d])(?:nan|NaN|NAN|inf|Inf|INF)(?P<unit>[A-Za-zµμ°Å×][\w/]*)"
)

_QUANTITY = re.compile(rf"({FINITE})( ?)(\S+)")
_PLAIN = re.compile(rf"({REAL})(?: ?({UNIT}))?")
_WRAPPED = re.compile(rf"{WRAPPER}\[*\s*([^\s,\[\]]+?)\s*\]*(?:,\s*(?:\w+=|shape=).*)?\)")
_COMPLEX = re.compile(rf"({REAL}) ?([-+]) ?({_MAGNITUDE}) ?(?:[ij]|im)|({REAL})j")
_PAIR = re.compile(rf"\(\s*({REAL})\s*,\s*({REAL})\s*\)")
_LACKS_ITS_LETTER = re.compile(r"(?<=[0-9])(?=[-+])")
_TO_PLAIN = str.maketrans("dD", "ee")


class Number(NamedTuple):
    token: str  # as `float` reads it, with its printed digits
    unit: str = ""
    imaginary: str | None = None  # a token too


def token_of(real: str) -> str:
    """Text that matches `REAL`, as `float` reads it."""
    if real[-1] in "0123456789.":
        return _LACKS_ITS_LETTER.sub("e", real.translate(_TO_PLAIN))
    if "nan" in real.lower():
        return "nan"
    return "-inf" if real[0] == "-" else "inf"


def _real(text: str) -> Number | None:
    if found := _PLAIN.fullmatch(text):
        real, unit = found.groups("")
        # `nans` and `inf s` have a unit; `Info` and `3 layers` are text.
        if not unit or units.known(unit):
            return Number(token_of(real), unit)
    return None


def _complex(text: str) -> Number | None:
    # Fortran and C++ print `(1.0,2.0)`. Without a point it is more likely a shape, such as `(128, 64)`.
    if (pair := _PAIR.fullmatch(text)) and re.search("[.a-zA-Z]", text):
        return Number(token_of(pair[1]), imaginary=token_of(pair[2]))
    found = _COMPLEX.fullmatch(text[1:-1] if text[:1] + text[-1:] == "()" else text)
    if not found:
        return None
    if found[4]:
        return Number("0", imaginary=token_of(found[4]))
    return Number(token_of(found[1]), imaginary=token_of(found[2] + found[3]))


def number_in(text: str) -> Number | None:
    """The one number that the whole text is, or None where it is anything else.

    `2.5`, `2.5D-03`, `1.0000-120`, `-nan(ind)`, `80.5 us`, `95%`, `tensor([2.5], device='cuda:0')` and `(1+7j)` are
    numbers. `3 layers`, `7b`, `1.2.3` and `tensor([1, 2])` are not.
    """
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    return _real(text) or _complex(text)


def is_quantity(text: str) -> bool:
    """`500 J` and `1.5x` are results, though no numbers here. `125m`, `2x` and `3 layers` are labels."""
    found = _QUANTITY.fullmatch(text)
    return bool(found and (found[2] or "." in found[1]) and (found[3] in "x×" or units.is_unit(found[3])))


def failed_number_in(line: str) -> str | None:
    """A word that stands where a number could not be computed or printed: `nanK`, `1.#INF` or Fortran's `*****`."""
    for found in _FAILED_NUMBER.finditer(line.rstrip()):
        if found["unit"]:
            if found["unit"] in "x×" or units.is_unit(found["unit"]):
                return found[0]
        elif "*" not in found[0] or not _is_decoration(line):
            return found[0]
    return None


def _is_decoration(line: str) -> bool:
    """A rule of stars, or a heading or message behind some. `***** 2.5` and `***** K` are rows."""
    words = re.sub(r"\*+", " ", line).strip(" \t#!%/|=+-").split()
    if not words or re.search(r"^\W*\*{30}", line):
        return True
    is_framed = bool(re.match(r"\W*\*.*\*\W*$", line)) and not all(map(number_in, words))
    is_message = bool(re.match(r"\W*\*\W*[^\W\d]", line)) and not units.is_unit(words[0])
    return is_framed or is_message
