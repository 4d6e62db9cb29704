"""Logic, shifts and bit fields."""

from verifier.simulator.instructions.forms import SIGNED, UNSIGNED, UNTYPED
from verifier.simulator.instructions.table import TableRow

LOGICAL = (*UNTYPED, "pred")
B32, WORDS, FIELDS = ("b32",), ("b32", "b64"), ("s32", "u32", "s64", "u64")
FUNNEL = "((u64)b << 32 | a)"
# The byte selectors of `prmt`'s modes, for each value of c's low two bits.
PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}

ROWS = (
    TableRow("and", LOGICAL, "a & b"),
    TableRow("or", LOGICAL, "a | b"),
    TableRow("xor", LOGICAL, "a ^ b"),
    TableRow("not", UNTYPED, "~a", "T = T"),
    TableRow("not", ("pred",), "!a", "T = T"),
    TableRow("cnot", UNTYPED, "!a", "T = T"),
    TableRow("lop3", B32, "looked_up(a, b, c, e)", "T = T T T T"),
    *(
        TableRow(
            f"lop3.{name}", B32, "looked_up(a, b, c, e)", "T pred = T T T T pred", then=f"d1 = (d != 0) {operator} f;"
        )
        for name, operator in (("and", "&"), ("or", "|"))
    ),
    TableRow("shl", UNTYPED, "(a << (b & ({BITS} - 1))) & -({U})(b < {BITS})", "T = T u32"),
    TableRow("shr", (*UNTYPED, *UNSIGNED), "(a >> (b & ({BITS} - 1))) & -({U})(b < {BITS})", "T = T u32"),
    TableRow("shr", SIGNED, "a >> MIN(b, {BITS} - 1)", "T = T u32"),
    TableRow("shf.l.wrap", B32, f"{FUNNEL} << (c & 31) >> 32", "T = T T u32"),
    TableRow("shf.l.clamp", B32, f"{FUNNEL} << MIN(c, 32) >> 32", "T = T T u32"),
    TableRow("shf.r.wrap", B32, f"{FUNNEL} >> (c & 31)", "T = T T u32"),
    TableRow("shf.r.clamp", B32, f"{FUNNEL} >> MIN(c, 32)", "T = T T u32"),
    TableRow("popc", WORDS, "__builtin_popcountll(a)", "u32 = T"),
    TableRow("clz", WORDS, "leading_zeros(a, {BITS})", "u32 = T"),
    TableRow("brev", WORDS, "reversed(a, {BITS})", "T = T"),
    TableRow("bfind", FIELDS, "highest_bit(a, {BITS}, {SIGNED}, false)", "u32 = T"),
    TableRow("bfind.shiftamt", FIELDS, "highest_bit(a, {BITS}, {SIGNED}, true)", "u32 = T"),
    TableRow("fns", B32, "nth_set_bit(a, b, c)", "T = T u32 s32", is_slow=True),
    TableRow("bfe", FIELDS, "field_of(a, b & 255, c & 255, {BITS}, {SIGNED})", "T = T u32 u32"),
    TableRow("bfi", WORDS, "with_field(a, b, c & 255, e & 255)", "T = T T u32 u32"),
    TableRow("bmsk.wrap", B32, "with_field(~0ull, 0, a & 31, b & 31)"),
    TableRow("bmsk.clamp", B32, "with_field(~0ull, 0, MIN(a, 32), MIN(b, 32))"),
    TableRow("szext.wrap", ("s32", "u32"), "field_of(a, 0, b & 31, 32, {SIGNED})", "T = T u32"),
    TableRow("szext.clamp", ("s32", "u32"), "field_of(a, 0, MIN(b, 32), 32, {SIGNED})", "T = T u32"),
    TableRow("prmt", B32, "permuted(a, b, c)", "T = T T T"),
    *(
        TableRow(f"prmt.{mode}", B32, f"permuted(a, b, {selectors:#x}ull >> (c & 3) * 16)", "T = T T T")
        for mode, selectors in PERMUTATIONS.items()
    ),
)
