"""Integer arithmetic."""

from verifier.simulator.instructions.forms import (
    INTEGERS,
    SIGNED,
    UNSIGNED,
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
HIGH = "({W})a * b >> {BITS}"
PRODUCT_24 = "(s64)(({T})((u32)a << 8) >> 8) * (({T})((u32)b << 8) >> 8)"


def _saturated(value: str) -> str:
    return f"CLAMP({value}, INT32_MIN, INT32_MAX)"


def _with_carry(name: str, with_carry_in: str, total: str, operands: str, sign: str) -> list[Row]:
    """`total` is unsigned and too wide to overflow, so that the bit above the result is the carry or borrow."""
    carry = "e" if operands == "T T T" else "c"
    chained = f"{total} {sign} {carry}"
    return [
        Row(f"{name}.cc", LONG, total, f"T carry = {operands}", then=f"d1 = ({total}) >> {{BITS}} & 1;"),
        Row(with_carry_in, LONG, chained, f"T = {operands} carry"),
        Row(
            f"{with_carry_in}.cc",
            LONG,
            chained,
            f"T carry = {operands} carry",
            then=f"d1 = ({chained}) >> {{BITS}} & 1;",
        ),
    ]


ROWS = (
    Row("add", INTEGERS, "a + b"),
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
    Row("sad", INTEGERS, "c + (a < b ? b - a : a - b)", THREE),
    # PTX leaves division by zero to the machine, and the host's would raise a signal.
    Row("div", UNSIGNED, "b ? a / b : ({T})-1", is_slow=True),
    Row("rem", UNSIGNED, "b ? a % b : ({T})-1", is_slow=True),
    Row("div", SIGNED, "b == 0 ? -1 : b == -1 ? -a : a / b", is_slow=True),
    Row("rem", SIGNED, "b == 0 ? -1 : b == -1 ? 0 : a % b", is_slow=True),
    Row("abs", SIGNED, "a < 0 ? -a : a", "T = T"),
    Row("neg", SIGNED, "-a", "T = T"),
    Row("min", INTEGERS, "MIN(a, b)"),
    Row("max", INTEGERS, "MAX(a, b)"),
    *_with_carry("add", "addc", "(u128)({U})a + ({U})b", "T T", "+"),
    *_with_carry("sub", "subc", "(u128)({U})a - ({U})b", "T T", "-"),
    *_with_carry("mad.lo", "madc.lo", "(u128)({U})(a * b) + ({U})c", "T T T", "+"),
    *_with_carry("mad.hi", "madc.hi", f"(u128)({{U}})({HIGH}) + ({{U}})c", "T T T", "+"),
)


def _dot_product(instruction: Instruction) -> Lanewise:
    count, width = (4, 8) if instruction.name == "dp4a" else (2, 16)
    first_byte = 2 * instruction.variant("lo", "hi") if count == 2 else 0
    left, right = instruction.need(WORDS)[0], instruction.need(WORDS)[0]
    terms = (f"({left}{width})(a >> {width * i}) * ({right}8)(b >> {8 * (first_byte + i)})" for i in range(count))
    return Lanewise(results("u32") + inputs("u32", "u32", "u32"), f"d = c + {' + '.join(terms)};")


FAMILY: Family = {"dp4a": _dot_product, "dp2a": _dot_product}
