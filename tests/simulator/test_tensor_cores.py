"""`mma` and `wmma` give each card's own bits, and follow uninitialised elements by row and column."""

import numpy as np
import pytest
from simulator.fragments import LANE, Registers, per_register, places_of_a, places_of_b, places_of_c, sparse
from simulator.rig import ptx_kernel
from simulator.tensor_model import Adder, assert_same_bits, product, values

from verifier.simulator import CannotRun


def mma(simulator, target, types, a, b, c, metadata=None):
    """`types` are those of the accumulator and of the factors."""
    total, factor = types.split()
    in_c = places_of_c(*c.shape)
    held = Registers(
        a=a[places_of_a(*a.shape, per_register(a))],
        b=b[places_of_b(len(b), per_register(b))],
        c=c[in_c],
        **{} if metadata is None else {"e": metadata},
    )
    kind, more = ("mma", "") if metadata is None else ("mma.sp", ", e_0, 0")
    opcode = f"{kind}.sync.aligned.m{len(a)}n8k{len(b)}.row.col.{total}.{factor}.{factor}.{total}"
    body = f"{held.loads} {opcode} {held['c']}, {held['a']}, {held['b']}, {held['c']}{more}; {held.stores('c')}"
    simulator.launch(ptx_kernel(body, *held.arrays, target=target), **held.arrays)
    d = np.empty_like(c)
    d[in_c] = held.arrays["c"]
    return d


def operands(types, depth, spread="ordinary"):
    total, factor = types.split()
    b = values(2, (8, depth), factor, spread).T.copy()
    return values(1, (16, depth), factor, spread), b, values(3, (16, 8), total, spread)


ADDERS = [
    ("sm_75", "f32 f16", 8, Adder(8, 24, -132)),
    ("sm_80", "f32 f16", 16, Adder(8, 24, -132)),
    ("sm_80", "f16 f16", 16, Adder(8, 24, -20)),
    ("sm_80", "f32 bf16", 16, Adder(8, 24, -132)),
    ("sm_80", "f32 tf32", 8, Adder(4, 24, -132)),
    ("sm_89", "f32 e4m3", 32, Adder(16, 13, -132, result_bits=13)),
    ("sm_89", "f16 e5m2", 32, Adder(16, 13, -132)),
    ("sm_90", "f32 f16", 16, Adder(16, 25, -133)),
    ("sm_90", "f16 f16", 16, Adder(16, 25, -21)),
    ("sm_90", "f32 bf16", 16, Adder(16, 25, -133)),
    ("sm_90", "f32 tf32", 8, Adder(8, 25, -133)),
]


@pytest.mark.parametrize("spread", ["ordinary", "wide", "special"])
@pytest.mark.parametrize("target, types, depth, adder", ADDERS, ids=[f"{row[0]} {row[1]}" for row in ADDERS])
def test_the_cards_own_bits(simulator, target, types, depth, adder, spread):
    given = operands(types, depth, spread)
    assert_same_bits(mma(simulator, target, types, *given), product(adder, *given))


@pytest.mark.parametrize("target, expected", [("sm_80", 1), ("sm_90", 1 + 2**-21)])
def test_terms_far_below_the_largest_are_lost(simulator, target, expected):
    """Sixteen products of 2^-25 are added to 1, and only Hopper keeps 25 bits."""
    a, b = np.full((16, 16), 2**-12, np.float16), np.full((16, 8), 2**-13, np.float16)
    assert (mma(simulator, target, "f32 f16", a, b, np.ones((16, 8), np.float32)) == expected).all()


def test_the_largest_sum_does_not_overflow(simulator):
    a, c = np.full((16, 16), 2 - 2**-10, np.float16), np.full((16, 8), 1.99, np.float32)
    assert_same_bits(mma(simulator, "sm_90", "f32 f16", a, a[:, :8], c), product(Adder(16, 25, -133), a, a[:, :8], c))


def test_hopper_widens_float8_to_halves_and_adds_c_last(simulator):
    a, b, c = operands("f32 e4m3", 32)
    order = np.argsort(np.arange(32) & 2, kind="stable")
    halves = product(Adder(16, 25, -133), a[:, order].astype(np.float16), b[order].astype(np.float16), 0 * c)
    assert_same_bits(mma(simulator, "sm_90", "f32 e4m3", a, b, c), halves + c)


def test_doubles_of_hoppers_shape(simulator):
    a, b, c = (np.round(8 * each) for each in operands("f64 f64", 16))
    np.testing.assert_array_equal(mma(simulator, "sm_90", "f64 f64", a, b, c), a @ b + c)


@pytest.mark.parametrize(
    "types, depth",
    [("f32 f16", 16), ("f32 bf16", 32), ("f32 tf32", 16), ("s32 s8", 32), ("s32 u8", 64), ("f32 e4m3", 64)],
)
def test_a_sparse_product(simulator, types, depth):
    a, b, c = operands(types, depth)
    whole, metadata = sparse(4, stored := a[:, : depth // 2])
    d = mma(simulator, "sm_89", types, stored, b, c // 2, metadata)
    np.testing.assert_allclose(
        d, whole.astype(float) @ b.astype(float) + c // 2, atol=0.02 if "e4m3" in types else 0.01
    )


def test_a_sparse_product_never_sees_the_rows_of_b_that_it_skips(simulator):
    a, b, c = operands("f32 f16", 16)
    b[5] = np.inf
    whole, metadata = sparse(4, a[:, :8])
    d = mma(simulator, "sm_80", "f32 f16", a[:, :8], b, c, metadata)
    np.testing.assert_array_equal(np.isfinite(d).all(1), whole[:, 5] == 0)


@pytest.mark.parametrize("target, layouts, total", [("sm_75", "row.col", "f32"), ("sm_80", "col.row", "f16")])
def test_each_quad_pair_makes_a_product_of_its_own(simulator, target, layouts, total):
    a, b, c = (
        np.round(4 * values(seed, shape, type_))
        for seed, (shape, type_) in enumerate([((4, 8, 4), "f16"), ((4, 4, 8), "f16"), ((4, 8, 8), total)])
    )
    pair, low, high, i, j = LANE // 4 % 4, LANE % 4, LANE // 16 * 4, np.arange(4), np.arange(8)
    line, step = (high + low, i) if layouts == "row.col" else (high + i, low)
    in_c = (pair, high + low, j) if total == "f16" else (pair, high + (LANE & 1) + (j & 2), (j & 5) + (LANE & 2))
    held = Registers(a=a[pair, line, step], b=b[pair, step, line], c=c[in_c])
    opcode = f"mma.sync.aligned.m8n8k4.{layouts}.{total}.f16.f16.{total}"
    body = f"{held.loads} {opcode} {held['c']}, {held['a']}, {held['b']}, {held['c']}; {held.stores('c')}"
    simulator.launch(ptx_kernel(body, *held.arrays, target=target), **held.arrays)
    np.testing.assert_array_equal(held.arrays["c"], (a @ b + c)[in_c])


def wmma_kernel(shape, layouts, factor, total, counts, before="", a_from="a"):
    a, b, c = (
        "{" + ", ".join(f"{name}{i}" for i in range(count)) + "}" for name, count in zip("xyz", counts, strict=True)
    )
    (of_a, of_b, of_c), types = (
        layouts.split(),
        f"{total}.{total}" if factor == "f16" else f"{total}.{factor}.{factor}.{total}",
    )
    body = f""".reg .b32 x<8>, y<8>, z<8>; {before}
        wmma.load.a.sync.aligned.{of_a}.{shape}.{factor} {a}, [{a_from}];
        wmma.load.b.sync.aligned.{of_b}.{shape}.{factor} {b}, [b];
        wmma.load.c.sync.aligned.{of_c}.{shape}.{total} {c}, [c];
        wmma.mma.sync.aligned.{of_a}.{of_b}.{shape}.{types} {c}, {a}, {b}, {c};
        wmma.store.d.sync.aligned.{of_c}.{shape}.{total} [c], {c};"""
    return ptx_kernel(body, "a", "b", "c", target="sm_90")


@pytest.mark.parametrize(
    "sizes, layouts, factor, total, counts, adder",
    [
        ((16, 16, 16), "row col row", "f16", "f32", (8, 8, 8), Adder(16, 25, -133)),
        ((32, 8, 16), "col row col", "f16", "f16", (8, 8, 4), Adder(16, 25, -21)),
        ((8, 32, 16), "row row col", "bf16", "f32", (2, 8, 8), Adder(16, 25, -133)),
        ((16, 16, 8), "col col row", "tf32", "f32", (4, 4, 8), Adder(4, 25, -133)),
    ],
)
def test_wmma(simulator, sizes, layouts, factor, total, counts, adder):
    m, n, k = sizes
    given = values(1, (m, k), factor), values(2, (k, n), factor), values(3, (m, n), total)
    a, b, c = (each.copy("C" if layout == "row" else "F") for each, layout in zip(given, layouts.split(), strict=True))
    simulator.launch(wmma_kernel(f"m{m}n{n}k{k}", layouts, factor, total, counts), a=a, b=b, c=c)
    assert_same_bits(c.copy(), product(adder, *given))


@pytest.mark.parametrize("row, is_found", [(14, False), (15, True)])
def test_an_unwritten_row_of_a_spoils_only_its_own_row(simulator, row, is_found):
    before = """.shared .align 32 .b8 staged[512]; cvta.shared.u64 d0, staged; mad.wide.u32 d1, t, 16, d0;
        setp.lt.u32 p0, t, 30; @p0 st.v4.b32 [d1], {t, t, t, t}; bar.sync 0;"""
    decide = f"ld.b32 r2, [c+{64 * row + 12}]; setp.eq.u32 p1, r2, 7; @p1 trap; ret;"
    ptx = wmma_kernel("m16n16k16", "row col row", "f16", "f32", (8, 8, 8), before, "d0").replace("ret;", decide)
    a, c = np.ones((16, 16), np.float16), np.zeros((16, 16), np.float32)
    findings = simulator.run(ptx, a=a, b=a.copy(), c=c).findings
    assert [(each.kind, "`staged`" in each.text) for each in findings] == [("uninitialised", True)] * is_found


@pytest.mark.parametrize("types, is_found", [("f32.f16.f16.f32", True), ("s32.s8.s8.s32", False)])
def test_only_an_integer_zero_hides_an_uninitialised_factor(simulator, types, is_found):
    body = f"""mov.b32 r2, 0; mma.sync.aligned.m16n8k{16 if "s8" in types else 8}.row.col.{types}
        {{r4, r5, r6, r7}}, {{r2, r2}}, {{r3}}, {{r2, r2, r2, r2}}; setp.eq.u32 p1, r4, 7; @p1 trap;"""
    assert [each.kind for each in simulator.run(ptx_kernel(body)).findings] == ["uninitialised"] * is_found


@pytest.mark.parametrize("modifier, axes", [("", (0, 1, 2)), (".trans", (0, 2, 1))], ids=["plain", "transposed"])
def test_stmatrix(simulator, modifier, axes):
    matrices = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    x = matrices.reshape(4, 32, 2).swapaxes(0, 1).copy()
    body = f""".shared .align 16 .b8 staged[512];
        mov.u32 r2, staged; mad.lo.u32 r2, t, 16, r2; mad.wide.u32 x, t, 16, x; ld.v4.b32 {{r4, r5, r6, r7}}, [x];
        stmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16 [r2], {{r4, r5, r6, r7}}; bar.warp.sync -1;
        ld.shared.v2.b64 {{d0, d1}}, [r2]; st.v2.b64 [x], {{d0, d1}};"""
    simulator.launch(ptx_kernel(body, "x", target="sm_90"), x=x)
    np.testing.assert_array_equal(x.reshape(4, 8, 8), matrices.transpose(axes))


@pytest.mark.parametrize(
    "instruction, named",
    [
        ("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned", "tcgen05"),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r2, r3}, [r4]", "ldmatrix"),
    ],
)
def test_blackwells_instructions_are_refused_by_name(simulator, instruction, named):
    with pytest.raises(CannotRun, match=f"cannot run the instruction `{named}"):
        simulator.run(ptx_kernel(f"{instruction};", target="sm_100a"))


@pytest.mark.parametrize(
    "opcode",
    [
        "mma.sync.aligned.m8n8k32.row.col.f64.f64.f64.f64",
        "mma.sync.aligned.m16n8k16.row.col.s32.f16.f16.s32",
        "wmma.load.c.sync.aligned.row.m16n16k16.f64",
        "wgmma.mma_async.sync.aligned.m64n8k256.f32.f16.f16",
    ],
)
def test_a_shape_that_its_types_do_not_have_is_refused(simulator, opcode):
    with pytest.raises(CannotRun, match=f"cannot run the instruction `{opcode}`"):
        simulator.run(ptx_kernel(f"{opcode} {{r2}};", target="sm_90a"))
