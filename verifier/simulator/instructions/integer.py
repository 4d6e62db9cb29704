"""Integer arithmetic."""

from verifier.simulator.instructions import video
from verifier.simulator.instructions.forms import (
    INTEGERS,
    SIGNED,
    Family,
    Instruction,
    Lanewise,
    inputs,
    results,
)
from verifier.simulator.instructions.table import Row

WORDS = ("s32", "u32")
SHORT = ("s16", "u16", *WORDS)
LONG = (*WORDS, "s64", "u64")
THREE = "T = T T T"
PAIRS = "u16x2 = u16x2 u16x2"
# A double holds the quotient of two words closely enough to truncate it, and hosts divide doubles in vectors.
QUOTIENT = "({T})((f64)a / (b == 0 || ({SIGNED} && b == -1) ? 1 : b))"
HIGH = "({W})a * b >> {BITS}"
PRODUCT_24 = "(s64)(({T})((u32)a << 8) >> 8) * (({T})((u32)b << 8) >> 8)"


def _saturated(value: str) -> str:
    return f"CLAMP({value}, INT32_MIN, INT32_MAX)"


def _with_carry(name: str, with_carry_in: str, left: str, right: str, operands: str, first_carry: int = 0) -> list[Row]:
    """The sum is unsigned and too wide to overflow, so that the bit above the result is the carry."""
    total = f"({{TWICE}})({{U}})({left}) + ({{U}})({right})"
    first, chained = f"{total} + {first_carry}", f"{total} + {'e' if operands == 'T T T' else 'c'}"
    return [
        Row(f"{name}.cc", LONG, first, f"T carry = {operands}", then=f"d1 = ({first}) >> {{BITS}};"),
        Row(with_carry_in, LONG, chained, f"T = {operands} carry"),
        Row(f"{with_carry_in}.cc", LONG, chained, f"T carry = {operands} carry", then=f"d1 = ({chained}) >> {{BITS}};"),
    ]


def _extremes(name: str, choose: str) -> list[Row]:
    return [
        Row(name, INTEGERS, f"{choose}(a, b)", options="relu"),
        Row(name, ("u16x2",), f"{choose}(a, b)"),
        Row(name, ("s16x2",), f"{choose}((s16)a, (s16)b)", PAIRS),
        Row(f"{name}.relu", ("s16x2",), f"MAX({choose}((s16)a, (s16)b), 0)", PAIRS),
    ]


ROWS = (
    Row("add", INTEGERS, "a + b"),
    Row("add", ("u16x2", "s16x2"), "a + b", PAIRS),
    Row("sub", INTEGERS, "a - b"),
    Row("add.sat", ("s32",), _saturated("(s64)a + b")),
    Row("sub.sat", ("s32",), _saturated("(s64)a - b")),
    Row("mul.lo", INTEGERS, "a * b"),
    Row("mul.hi", INTEGERS, HIGH),
    Row("mul.wide", SHORT, "({W})a * b", "W = T T"),
    Row("mad.lo", INTEGERS, "a * b + c", THREE),
    Row("mad.hi", INTEGERS, f"({HIGH}) + c", THREE),
    Row("mad.hi.sat", ("s32",), _saturated(f"({HIGH}) + c"), THREE),
    Row("mad.wide", SHORT, "({W})a * b + c", "W = T T W"),
    Row("mul24.lo", WORDS, PRODUCT_24),
    Row("mul24.hi", WORDS, f"{PRODUCT_24} >> 16"),
    Row("mad24.lo", WORDS, f"{PRODUCT_24} + c", THREE),
    Row("mad24.hi", WORDS, f"({PRODUCT_24} >> 16) + c", THREE),
    Row("mad24.hi.sat", ("s32",), _saturated(f"({PRODUCT_24} >> 16) + c"), THREE),
    Row("sad", INTEGERS, "c + (a < b ? b - a : a - b)", THREE),
    # PTX leaves division by zero to the machine, and the host's would raise a signal.
    Row("div", SHORT, f"b == 0 ? ({{T}})-1 : {{SIGNED}} && b == -1 ? -a : {QUOTIENT}"),
    Row("rem", SHORT, f"b == 0 ? ({{T}})-1 : {{SIGNED}} && b == -1 ? 0 : a - b * {QUOTIENT}"),
    Row("div", ("u64",), "b ? a / b : -1", is_slow=True),
    Row("rem", ("u64",), "b ? a % b : -1", is_slow=True),
    Row("div", ("s64",), "b == 0 ? -1 : b == -1 ? -a : a / b", is_slow=True),
    Row("rem", ("s64",), "b == 0 ? -1 : b == -1 ? 0 : a % b", is_slow=True),
    Row("abs", SIGNED, "a < 0 ? -a : a", "T = T"),
    Row("neg", SIGNED, "-a", "T = T"),
    *_extremes("min", "MIN"),
    *_extremes("max", "MAX"),
    *_with_carry("add", "addc", "a", "b", "T T"),
    # The hardware adds the complement, so its flag is set where nothing was borrowed. PTX's manual has the opposite.
    *_with_carry("sub", "subc", "a", "~b", "T T", first_carry=1),
    *_with_carry("mad.lo", "madc.lo", "a * b", "c", "T T T"),
    *_with_carry("mad.hi", "madc.hi", HIGH, "c", "T T T"),
)


def _dot_product(instruction: Instruction) -> Lanewise:
    count, width = (4, 8) if instruction.name == "dp4a" else (2, 16)
    first_byte = 2 * instruction.variant("lo", "hi") if count == 2 else 0
    left, right = instruction.need(WORDS)[0], instruction.need(WORDS)[0]
    terms = (f"({left}{width})(a >> {width * i}) * ({right}8)(b >> {8 * (first_byte + i)})" for i in range(count))
    return Lanewise(results("u32") + inputs("u32", "u32", "u32"), f"d = c + {' + '.join(terms)};")


FAMILY: Family = {"dp4a": _dot_product, "dp2a": _dot_product, **video.FAMILY}
