"""Logic, shifts and bit fields."""

from verifier.simulator.instructions.forms import SIGNED, UNSIGNED, UNTYPED
from verifier.simulator.instructions.table import Row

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
    Row("and", LOGICAL, "a & b"),
    Row("or", LOGICAL, "a | b"),
    Row("xor", LOGICAL, "a ^ b"),
    Row("not", UNTYPED, "~a", "T = T"),
    Row("not", ("pred",), "!a", "T = T"),
    Row("cnot", UNTYPED, "!a", "T = T"),
    Row("lop3", B32, "looked_up(a, b, c, e)", "T = T T T T"),
    *(
        Row(f"lop3.{name}", B32, "looked_up(a, b, c, e)", "T pred = T T T T pred", then=f"d1 = (d != 0) {operator} f;")
        for name, operator in (("and", "&"), ("or", "|"))
    ),
    Row("shl", UNTYPED, "(a << (b & ({BITS} - 1))) & -({U})(b < {BITS})", "T = T u32"),
    Row("shr", (*UNTYPED, *UNSIGNED), "(a >> (b & ({BITS} - 1))) & -({U})(b < {BITS})", "T = T u32"),
    Row("shr", SIGNED, "a >> MIN(b, {BITS} - 1)", "T = T u32"),
    Row("shf.l.wrap", B32, f"{FUNNEL} << (c & 31) >> 32", "T = T T u32"),
    Row("shf.l.clamp", B32, f"{FUNNEL} << MIN(c, 32) >> 32", "T = T T u32"),
    Row("shf.r.wrap", B32, f"{FUNNEL} >> (c & 31)", "T = T T u32"),
    Row("shf.r.clamp", B32, f"{FUNNEL} >> MIN(c, 32)", "T = T T u32"),
    Row("popc", WORDS, "__builtin_popcountll(a)", "u32 = T"),
    Row("clz", WORDS, "leading_zeros(a, {BITS})", "u32 = T"),
    Row("brev", WORDS, "reversed(a, {BITS})", "T = T"),
    Row("bfind", FIELDS, "highest_bit(a, {BITS}, {SIGNED}, false)", "u32 = T"),
    Row("bfind.shiftamt", FIELDS, "highest_bit(a, {BITS}, {SIGNED}, true)", "u32 = T"),
    Row("fns", B32, "nth_set_bit(a, b, c)", "T = T u32 s32", is_slow=True),
    Row("bfe", FIELDS, "field_of(a, b & 255, c & 255, {BITS}, {SIGNED})", "T = T u32 u32"),
    Row("bfi", WORDS, "with_field(a, b, c & 255, e & 255)", "T = T T u32 u32"),
    Row("bmsk.wrap", B32, "with_field(~0ull, 0, a & 31, b & 31)"),
    Row("bmsk.clamp", B32, "with_field(~0ull, 0, MIN(a, 32), MIN(b, 32))"),
    Row("szext.wrap", ("s32", "u32"), "field_of(a, 0, b & 31, 32, {SIGNED})", "T = T u32"),
    Row("szext.clamp", ("s32", "u32"), "field_of(a, 0, MIN(b, 32), 32, {SIGNED})", "T = T u32"),
    Row("prmt", B32, "permuted(a, b, c)", "T = T T T"),
    *(
        Row(f"prmt.{mode}", B32, f"permuted(a, b, {selectors:#x}ull >> (c & 3) * 16)", "T = T T T")
        for mode, selectors in PERMUTATIONS.items()
    ),
)
