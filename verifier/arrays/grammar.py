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
