"""Integer arithmetic."""

from verifier.simulator.instructions.forms import (
    INTEGERS,
    SIGNED,
    Family,
    Instruction,
    Lanewise,
    inputs,
    results,
)
from verifier.simulator.instructions.table import TableRow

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


def _with_carry(
    name: str, with_carry_in: str, left: str, right: str, operands: str, first_carry: int = 0
) -> list[TableRow]:
    """The sum is unsigned and too wide to overflow, so that the bit above the result is the carry."""
    total = f"({{TWICE}})({{U}})({left}) + ({{U}})({right})"
    first, chained = f"{total} + {first_carry}", f"{total} + {'e' if operands == 'T T T' else 'c'}"
    return [
        TableRow(f"{name}.cc", LONG, first, f"T carry = {operands}", then=f"d1 = ({first}) >> {{BITS}};"),
        TableRow(with_carry_in, LONG, chained, f"T = {operands} carry"),
        TableRow(
            f"{with_carry_in}.cc", LONG, chained, f"T carry = {operands} carry", then=f"d1 = ({chained}) >> {{BITS}};"
        ),
    ]


def _extremes(name: str, choose: str) -> list[TableRow]:
    return [
        TableRow(name, INTEGERS, f"{choose}(a, b)", options="relu"),
        TableRow(name, ("u16x2",), f"{choose}(a, b)"),
        TableRow(name, ("s16x2",), f"{choose}((s16)a, (s16)b)", PAIRS),
        TableRow(f"{name}.relu", ("s16x2",), f"MAX({choose}((s16)a, (s16)b), 0)", PAIRS),
    ]


ROWS = (
    TableRow("add", INTEGERS, "a + b"),
    TableRow("add", ("u16x2", "s16x2"), "a + b", PAIRS),
    TableRow("sub", INTEGERS, "a - b"),
    TableRow("add.sat", ("s32",), _saturated("(s64)a + b")),
    TableRow("sub.sat", ("s32",), _saturated("(s64)a - b")),
    TableRow("mul.lo", INTEGERS, "a * b"),
    TableRow("mul.hi", INTEGERS, HIGH),
    TableRow("mul.wide", SHORT, "({W})a * b", "W = T T"),
    TableRow("mad.lo", INTEGERS, "a * b + c", THREE),
    TableRow("mad.hi", INTEGERS, f"({HIGH}) + c", THREE),
    TableRow("mad.hi.sat", ("s32",), _saturated(f"({HIGH}) + c"), THREE),
    TableRow("mad.wide", SHORT, "({W})a * b + c", "W = T T W"),
    TableRow("mul24.lo", WORDS, PRODUCT_24),
    TableRow("mul24.hi", WORDS, f"{PRODUCT_24} >> 16"),
    TableRow("mad24.lo", WORDS, f"{PRODUCT_24} + c", THREE),
    TableRow("mad24.hi", WORDS, f"({PRODUCT_24} >> 16) + c", THREE),
    TableRow("mad24.hi.sat", ("s32",), _saturated(f"({PRODUCT_24} >> 16) + c"), THREE),
    TableRow("sad", INTEGERS, "c + (a < b ? b - a : a - b)", THREE),
    # PTX leaves division by zero to the machine, and the host's would raise a signal.
    TableRow("div", SHORT, f"b == 0 ? ({{T}})-1 : {{SIGNED}} && b == -1 ? -a : {QUOTIENT}"),
    TableRow("rem", SHORT, f"b == 0 ? ({{T}})-1 : {{SIGNED}} && b == -1 ? 0 : a - b * {QUOTIENT}"),
    TableRow("div", ("u64",), "b ? a / b : -1", is_slow=True),
    TableRow("rem", ("u64",), "b ? a % b : -1", is_slow=True),
    TableRow("div", ("s64",), "b == 0 ? -1 : b == -1 ? -a : a / b", is_slow=True),
    TableRow("rem", ("s64",), "b == 0 ? -1 : b == -1 ? 0 : a % b", is_slow=True),
    TableRow("abs", SIGNED, "a < 0 ? -a : a", "T = T"),
    TableRow("neg", SIGNED, "-a", "T = T"),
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


FAMILY: Family = {"dp4a": _dot_product, "dp2a": _dot_product}
