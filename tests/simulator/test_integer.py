"""Integer arithmetic, logic and bit fields."""

import numpy as np
import pytest
from simulator.lanewise import Case, run_all
from simulator.rig import ptx_kernel


def exactly(function):
    return np.vectorize(function, otypes=[object])


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def clamped(value):
    return np.clip(value, -(2**31), 2**31 - 1)


def arithmetic(t):
    bits, two, three = int(t[1:]), f"{t} {t} {t}", f"{t} {t} {t} {t}"
    yield Case(f"add.{t}", two, lambda a, b: a + b)
    yield Case(f"sub.{t}", two, lambda a, b: a - b)
    yield Case(f"mul.hi.{t}", two, lambda a, b: a * b >> bits)
    yield Case(f"mad.lo.{t}", three, lambda a, b, c: a * b + c)
    yield Case(f"div.{t}", two, exactly(quotient), where=lambda a, b: b != 0)
    yield Case(f"rem.{t}", two, lambda a, b: a - b * exactly(quotient)(a, b), where=lambda a, b: b != 0)
    yield Case(f"min.{t}", two, np.minimum)
    yield Case(f"max.{t}", two, np.maximum)
    yield Case(f"shr.{t}", f"{t} {t} u32", lambda a, b: a >> np.minimum(b, 64))
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        yield Case(f"mul.wide.{t}", f"{wide} {t} {t}", lambda a, b: a * b)
        yield Case(f"mad.wide.{t}", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)


def extracted(a, start, length, bits, is_signed):
    start, length = start % 256, length % 256
    sign = is_signed and length and a >> min(start + length - 1, bits - 1) & 1
    return sum((a >> start + i & 1 if i < length and start + i < bits else sign) << i for i in range(bits))


def inserted(a, b, start, length):
    mask = 2 ** (length % 256) - 1 << start % 256
    return b & ~mask | a << start % 256 & mask


def permuted(a, b, c):
    source, selectors = (b << 32 | a).to_bytes(8, "little"), (c >> 4 * i & 15 for i in range(4))
    return int.from_bytes(bytes(source[s] if s < 8 else 255 * (source[s - 8] >> 7) for s in selectors), "little")


def highest(a):
    return (~a if a < 0 else a).bit_length() - 1


def bit_fields(bits):
    b = f"b{bits}"
    yield Case(f"shl.{b}", f"{b} {b} u32", lambda a, n: a << np.minimum(n, 64))
    yield Case(f"popc.{b}", f"u32 {b}", exactly(int.bit_count))
    yield Case(f"clz.{b}", f"u32 {b}", lambda a: bits - exactly(int.bit_length)(a))
    yield Case(f"brev.{b}", f"{b} {b}", exactly(lambda a: int(f"{a:0{bits}b}"[::-1], 2)))
    yield Case(f"bfi.{b}", f"{b} {b} {b} u32 u32", exactly(inserted), where=lambda a, b, c, e: (c < 256) & (e < 256))
    for t in (f"u{bits}", f"s{bits}"):
        yield Case(f"bfind.{t}", f"s32 {t}", exactly(highest))
        yield Case(
            f"bfe.{t}",
            f"{t} {t} u32 u32",
            exactly(lambda a, b, c, t=t: extracted(a, b, c, bits, t[0] == "s")),
            where=lambda a, b, c: (b < 256) & (c < 256),
        )


def parts(value, bits, count, is_signed):
    return [signed(value >> bits * i, bits) if is_signed else (value >> bits * i) % 2**bits for i in range(count)]


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


TWO, THREE = "b32 b32 b32", "b32 b32 b32 b32"
CASES = [
    *(case for t in ("s16", "u16", "s32", "u32", "s64", "u64") for case in arithmetic(t)),
    *(case for bits in (32, 64) for case in bit_fields(bits)),
    Case("mul.lo.s64", "s64 s64 s64", lambda a, b: a * b),
    Case("mad.hi.s32", "s32 s32 s32 s32", lambda a, b, c: (a * b >> 32) + c),
    Case("add.sat.s32", "s32 s32 s32", lambda a, b: clamped(a + b)),
    Case("sub.sat.s32", "s32 s32 s32", lambda a, b: clamped(a - b)),
    Case("mul24.lo.s32", "s32 s32 s32", lambda a, b: signed(a, 24) * signed(b, 24)),
    Case("mad24.hi.u32", THREE, lambda a, b, c: (a % 2**24 * (b % 2**24) >> 16) + c),
    Case("mad24.hi.sat.s32", "s32 " * 4, lambda a, b, c: clamped((signed(a, 24) * signed(b, 24) >> 16) + c)),
    Case("sad.s32", "s32 s32 s32 s32", lambda a, b, c: abs(a - b) + c),
    Case("abs.s32", "s32 s32", abs),
    Case("neg.s64", "s64 s64", lambda a: -a),
    Case("dp4a.s32.u32", THREE, lambda a, b, c: dot(parts(a, 8, 4, True), parts(b, 8, 4, False)) + c),
    Case("dp2a.hi.u32.s32", THREE, lambda a, b, c: dot(parts(a, 16, 2, False), parts(b, 8, 4, True)[2:]) + c),
    Case("and.b64", "b64 b64 b64", lambda a, b: a & b),
    Case("or.b16", "b16 b16 b16", lambda a, b: a | b),
    Case("xor.pred", "pred pred pred", lambda a, b: a ^ b),
    Case("not.pred", "pred pred", lambda a: ~a),
    Case("not.b32", "b32 b32", lambda a: ~a),
    Case("cnot.b32", "b32 b32", lambda a: a == 0),
    Case("shl.b16", "b16 b16 u32", lambda a, n: a << np.minimum(n, 64)),
    Case("lop3.b32 d, a, b, c, 0x1A", THREE, lambda a, b, c: (a & b | c) ^ a),
    Case("shf.l.wrap.b32", THREE, lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    Case("shf.r.clamp.b32", THREE, lambda a, b, c: (b << 32 | a) >> np.minimum(c, 32)),
    Case("bfind.shiftamt.u32", "s32 u32", lambda a: np.where(a == 0, -1, 31 - exactly(highest)(a))),
    Case("bmsk.clamp.b32", TWO, lambda a, b: 2 ** np.minimum(b, 32) - 1 << np.minimum(a, 32)),
    Case("szext.wrap.s32", TWO, exactly(lambda a, b: signed(a, b % 32) if b % 32 else 0)),
    Case("fns.b32 d, a, 3, 2", "s32 b32", exactly(lambda a: [*(i for i in range(3, 32) if a >> i & 1), -1, -1][1])),
    Case("prmt.b32", THREE, exactly(permuted)),
    Case("prmt.b32.f4e", THREE, lambda a, b, c: (b << 32 | a) >> c % 4 * 8),
    Case("prmt.b32.rc8", THREE, lambda a, b, c: (a >> c % 4 * 8) % 256 * 0x01010101),
]


@pytest.fixture(scope="module")
def results(device):
    return run_all(device, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.instruction)
def test_instruction(results, case):
    case.check(results[case])


@pytest.mark.parametrize(
    "chain, reference",
    [
        pytest.param("add.cc.u32 r2, r4, r6; addc.u32 r3, r5, r7;", lambda a, b: a + b, id="add"),
        pytest.param("sub.cc.u32 r2, r4, r6; subc.cc.u32 r3, r5, r7;", lambda a, b: a - b, id="subtract"),
        pytest.param(
            "mad.lo.cc.u32 r2, r4, r5, r6; madc.hi.u32 r3, r4, r5, r7;",
            lambda a, b: (a % 2**32) * (a >> 32) + b,
            id="multiply",
        ),
    ],
)
def test_a_carry_chain_does_64_bit_arithmetic(device, chain, reference):
    values = np.random.default_rng(0).integers(0, 2**64, (64, 2), np.uint64)
    values[:3] = [(2**64 - 1, 1), (0, 2**32 - 1), (2**32 - 1, 2**32 - 1)]
    expected = reference(*values.T)
    body = f"mad.wide.u32 x, t, 16, x; ld.v4.u32 {{r4, r5, r6, r7}}, [x]; {chain} st.v2.u32 [x], {{r2, r3}};"
    device.launch(ptx_kernel(body, "x"), block=64, x=values)
    np.testing.assert_array_equal(values[:, 0], expected)


def test_a_subtraction_sets_the_carry_where_nothing_was_borrowed(device):
    x = np.array([[5, 3], [3, 5], [4, 4], [0, 0]], np.uint32)
    body = "mad.wide.u32 x, t, 8, x; ld.v2.u32 {r2, r3}, [x]; sub.cc.u32 r2, r2, r3; addc.u32 r2, 0, 0; st.u32 [x], r2;"
    device.launch(ptx_kernel(body, "x"), block=4, x=x)
    assert list(x[:, 0]) == [1, 0, 1, 1]
