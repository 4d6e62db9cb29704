"""Constants, operands and declarations."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from verifier.simulator.ptx.syntax import Address, BadPtx, Bits, Group, Name, Operand, Register, Scalar, Variable

NAME = r"[A-Za-z_$%][\w$]*"
SPACES = ("global", "const", "shared", "local", "param", "reg")
_INTEGER = r"(?:0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,31})U?"
_NAMED = re.compile(rf"(!?)({NAME}(?:\.[xyzwrgba])?)(?:\+?([+-])({_INTEGER}))?", re.ASCII)
_WHOLE = re.compile(rf"([+-]?)({_INTEGER})")
_BITS = re.compile(r"(-?)0(?:[fF]([0-9a-fA-F]{8})|[dD]([0-9a-fA-F]{16}))")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_OPERAND = re.compile(r"(\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]|[^,]+)(?:,|$)")
_DECLARED = re.compile(rf"((?:\.\w+\s*(?:\([^()]*\)\s*|[0-9]{{1,9}}\s*)?)+)(?<![\w])({NAME}.*)", re.DOTALL | re.ASCII)
_ARRAY = re.compile(rf"({NAME})((?:\[[0-9]{{0,12}}\])*)", re.ASCII)
_REGISTER = re.compile(rf"({NAME})(?:<(\d{{1,9}})>)?", re.ASCII)
_COORDINATES = re.compile(r"\[([^\][,]*),([^\][]*)\]")
_TYPE = re.compile(r"(?:[busf]|bf)(8|16|32|64|128)(x2)?")


def _integer(sign: str, digits: str) -> int:
    digits = digits.removesuffix("U")
    return int(sign + digits, 8 if digits.startswith("0") and digits.isdigit() else 0)


def scalar(text: str) -> Scalar:
    if text == "WARP_SZ":
        return 32
    if found := _NAMED.fullmatch(text):
        return Name(found[2], _integer(found[3], found[4]) if found[3] else 0, bool(found[1]))
    if found := _WHOLE.fullmatch(text):
        return _integer(found[1], found[2])
    if found := _BITS.fullmatch(text):
        width = 32 if found[2] else 64
        return Bits(int(found[2] or found[3], 16) ^ bool(found[1]) << width - 1, width)
    if _DECIMAL.fullmatch(text):
        return float(text)
    raise BadPtx(text)


@lru_cache(maxsize=1 << 16)
def _operand(text: str) -> Operand:
    if text[0] + text[-1] in ("{}", "()"):
        return Group(tuple(scalar(item) for item in text[1:-1].split(",") if item))
    if text[0] + text[-1] == "[]":
        match scalar(text[1:-1]):
            case Name(base, offset, negated=False):
                return Address(base, offset)
            case int(offset):
                return Address(None, offset)
        raise BadPtx(text)
    return Group(tuple(map(scalar, text.split("|")))) if "|" in text else scalar(text)


def operands(text: str) -> tuple[Operand, ...]:
    """`[map, {x, y}]` gives two: the address, and then the coordinates."""
    return tuple(map(_operand, _OPERAND.findall(_COORDINATES.sub(r"[\1],\2", "".join(text.split())))))


def size_of(type_: str) -> int:
    if not (found := _TYPE.fullmatch(type_)):
        raise BadPtx(f".{type_}")
    return int(found[1]) // 8 * (2 if found[2] else 1)


def declaration(text: str) -> tuple[list[str], str]:
    """The words before the names, such as `align`, `4` and `b8`, and the rest."""
    if not (found := _DECLARED.fullmatch(text.strip())):
        raise BadPtx(text)
    return re.findall(r"\w+", found[1]), found[2]


def registers(text: str) -> Iterator[Register]:
    words, names = declaration(text)
    lengths = [int(word[1]) for word in words if word in ("v2", "v4")]
    if len(words) != 2 + len(lengths[:1]):
        raise BadPtx(text)
    for name in "".join(names.split()).split(","):
        if not (found := _REGISTER.fullmatch(name)):
            raise BadPtx(text)
        yield Register(found[1], words[-1], math.prod(lengths), int(found[2]) if found[2] else None)


def variables(text: str) -> Iterator[Variable]:
    words, rest = declaration(text)
    names, _, initialiser = "".join(rest.split()).partition("=")
    spaces, types = [word for word in words if word in SPACES], [word for word in words if _TYPE.fullmatch(word)]
    if not spaces or len(types) != 1:
        raise BadPtx(text)
    element = size_of(types[0]) * (4 if "v4" in words else 2 if "v2" in words else 1)
    stated = re.search(r"\balign (\d+)", " ".join(words)) if "ptr" not in words else None
    for name in names.split(","):
        if not (found := _ARRAY.fullmatch(name)):
            raise BadPtx(text)
        open_length = initialiser.count(",") + 1 if initialiser else 0
        count = math.prod(int(length or open_length) for length in re.findall(r"\[(\d*)\]", found[2]))
        alignment = max(int(stated[1]), 1) if stated else element
        yield Variable(found[1], spaces[0], types[0], element * count, alignment, "extern" in words, initialiser)


def initial_values(variable: Variable) -> Iterator[tuple[Scalar, int]]:
    """Each element's value, and how far to shift it down: packed structs hold addresses as `0xFF00(name)`."""
    for item in re.findall(r"[^{},]+", re.sub(r"generic\(([^()]*)\)", r"\1", variable.initialiser)):
        if masked := re.fullmatch(r"0[xX][fF]{2}((?:00)*)\((.*)\)", item):
            yield scalar(masked[2]), 4 * len(masked[1])
        else:
            yield scalar(item), 0
