"""Special registers, collectives and tensor-core instructions."""

import numpy as np
import pytest
from simulator.lanewise import dtype_of
from simulator.rig import ptx_kernel

LANE = np.arange(32)
VALUES = np.random.default_rng(0).integers(-5, 6, 32).astype(np.int32)


def mask(lanes):
    return int((lanes.astype(np.int64) << LANE).sum())


def results(device, body, block=32):
    """Each lane has its value in r2, and leaves its result in r3."""
    x = VALUES.copy()
    device.launch(
        ptx_kernel(f"mad.wide.u32 x, t, 4, x; ld.b32 r2, [x]; mov.b32 r3, 0; {body} st.b32 [x], r3;", "x"),
        block=block,
        x=x,
    )
    return x[:block]


POSITIVE = "setp.gt.s32 p0, r2, 0;"
HALF = "setp.lt.u32 p1, t, 16; selp.b32 r4, 0xffff, 0xffff0000, p1;"
COLLECTIVES = {
    "up": ("shfl.sync.up.b32 r3, r2, 3, 0, -1;", VALUES[np.where(LANE >= 3, LANE - 3, LANE)]),
    "down_in_eights": ("shfl.sync.down.b32 r3, r2, 3, 0x181f, -1;", VALUES[np.where(LANE % 8 < 5, LANE + 3, LANE)]),
    "down_in_range": ("shfl.sync.down.b32 r4|p0, r2, 3, 31, -1; selp.b32 r3, 1, 0, p0;", LANE < 29),
    "butterfly_in_place": ("shfl.sync.bfly.b32 r2, r2, 5, 31, -1; mov.b32 r3, r2;", VALUES[LANE ^ 5]),
    "index_in_halves": (f"{HALF} shfl.sync.idx.b32 r3, r2, 18, 0x101f, r4;", VALUES[LANE // 16 * 16 + 2]),
    "from_two_branches": (
        f"{HALF} @p1 bra LOW; shfl.sync.bfly.b32 r3, t, 16, 31, -1; bra END; LOW: shfl.sync.bfly.b32 r3, r2, 16, 31, -1; END:",
        np.where(LANE < 16, LANE ^ 16, VALUES[LANE ^ 16]),
    ),
    "ballot": (f"{POSITIVE} vote.sync.ballot.b32 r3, !p0, -1;", mask(VALUES <= 0)),
    "all": (f"{HALF} setp.ne.u32 p0, t, 3; vote.sync.all.pred p0, p0, r4; selp.b32 r3, 1, 0, p0;", LANE >= 16),
    "any": (f"{HALF} setp.eq.u32 p0, t, 3; vote.sync.any.pred p0, p0, r4; selp.b32 r3, 1, 0, p0;", LANE < 16),
    "uniform": (f"{HALF} setp.eq.u32 p0, t, 3; vote.sync.uni.pred p0, p0, r4; selp.b32 r3, 1, 0, p0;", LANE >= 16),
    "match_any": ("match.any.sync.b32 r3, r2, -1;", [mask(np.equal(VALUES, value)) for value in VALUES]),
    "match_all": (f"{HALF} max.u32 r2, t, 15; match.all.sync.b32 r3|p0, r2, r4;", np.where(LANE < 16, 0xFFFF, 0)),
    "sum_of_halves": (f"{HALF} redux.sync.add.s32 r3, r2, r4;", VALUES.reshape(2, 16).sum(1).repeat(16)),
    "signed_least": ("redux.sync.min.s32 r3, r2, -1;", VALUES.min()),
    "unsigned_most": ("redux.sync.max.u32 r3, r2, -1;", VALUES.view(np.uint32).max()),
    "xor": ("redux.sync.xor.b32 r3, r2, -1;", np.bitwise_xor.reduce(VALUES)),
    "active_in_a_branch": (f"{POSITIVE} @!p0 bra END; activemask.b32 r3; END:", mask(VALUES > 0) * (VALUES > 0)),
    "lanes_below": ("mov.u32 r3, %lanemask_lt;", (1 << LANE) - 1),
    "lanes_above": ("mov.u32 r3, %lanemask_gt;", -(2 << LANE)),
    "jump_table": (
        "rem.u32 r4, t, 3; TABLE: .branchtargets A, B, END; brx.idx r4, TABLE; A: add.u32 r3, r3, 10; B: add.u32 r3, r3, 1; END:",
        np.array([11, 1, 0])[LANE % 3],
    ),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_collective(device, name):
    body, expected = COLLECTIVES[name]
    np.testing.assert_array_equal(results(device, body), np.asarray(expected).astype(np.int32))


def test_an_absent_lane_gives_zero_and_is_not_waited_for(simulator):
    np.testing.assert_array_equal(
        results(simulator, "shfl.sync.down.b32 r3, r2, 8, 31, -1;", 20), np.r_[VALUES[8:20], [0] * 8]
    )


def test_lanes_rejoin_after_a_branch_that_is_laid_out_last(simulator):
    body = f"{POSITIVE} @p0 bra FAR; BACK: activemask.b32 r3; bra END; FAR: add.u32 r2, r2, 1; bra BACK; END:"
    assert (results(simulator, body) == -1).all()


def test_each_thread_of_a_three_dimensional_launch_has_its_own_number(device):
    steps = [
        ("ctaid.z", "nctaid.z"),
        ("ctaid.y", "nctaid.y"),
        ("ctaid.x", "nctaid.x"),
        ("tid.z", "ntid.z"),
        ("tid.y", "ntid.y"),
        ("tid.x", "ntid.x"),
    ]
    number = "".join(f"mov.u32 r3, %{index}; mov.u32 r4, %{size}; mad.lo.u32 r2, r2, r4, r3;" for index, size in steps)
    y = np.zeros(24 * 105, np.int32)
    body = f"mov.u32 r2, 0; {number} mov.u32 r3, %laneid; mad.wide.u32 y, r2, 4, y; st.b32 [y], r3;"
    device.launch(ptx_kernel(body, "y"), grid=(2, 3, 4), block=(3, 5, 7), y=y)
    np.testing.assert_array_equal(y, np.arange(len(y)) % 105 % 32)


# Where element i of a lane's fragment is, as the PTX manual gives it for each shape. g is lane / 4, and t lane % 4.
FRAGMENTS = {
    "m16n8k16": (
        8,
        lambda g, t, i: (g + 8 * (i in (2, 3, 6, 7)), 2 * t + i % 2 + 8 * (i >= 4)),
        4,
        lambda g, t, i: (2 * t + i % 2 + 8 * (i >= 2), g),
    ),
    "m16n8k8": (4, lambda g, t, i: (g + 8 * (i in (1, 3)), t + 4 * (i >= 2)), 2, lambda g, t, i: (t + 4 * i, g)),
    "m16n8k32": (
        16,
        lambda g, t, i: (g + 8 * (4 <= i < 8 or i >= 12), 4 * t + i % 4 + 16 * (i >= 8)),
        8,
        lambda g, t, i: (4 * t + i % 4 + 16 * (i >= 4), g),
    ),
    "m8n8k4": (1, lambda g, t, i: (g, t), 1, lambda g, t, i: (t, g)),
}


def dealt(matrix, count, place, dtype):
    return np.array([[matrix[place(lane // 4, lane % 4, i)] for i in range(count)] for lane in range(32)]).astype(dtype)


@pytest.mark.parametrize(
    "shape, factor, total",
    [
        ("m16n8k16", "f16", "f32"),
        ("m16n8k16", "f16", "f16"),
        ("m16n8k16", "bf16", "f32"),
        ("m16n8k8", "tf32", "f32"),
        ("m16n8k32", "s8", "s32"),
        ("m8n8k4", "f64", "f64"),
    ],
)
def test_mma(device, shape, factor, total):
    m, k = int(shape[1 : shape.index("n")]), int(shape.partition("k")[2])
    a, b, c = (np.random.default_rng(seed).integers(-8, 9, size) for seed, size in enumerate([(m, k), (k, 8), (m, 8)]))
    a_count, in_a, b_count, in_b = FRAGMENTS[shape]
    in_c = (m // 4, lambda g, t, i: (g + 8 * (i >= 2), 2 * t + i % 2), dtype_of(total))
    dtype, size = dtype_of(factor.replace("tf", "f")), 8 if factor == "f64" else 4
    arrays = {"a": dealt(a, a_count, in_a, dtype), "b": dealt(b, b_count, in_b, dtype), "c": dealt(c, *in_c)}
    body, vectors = "", {}
    for name, array in arrays.items():
        registers = [f"{name}_{i}" for i in range(array[0].nbytes // size)]
        vectors[name] = "{" + ", ".join(registers) + "}"
        body += f".reg .b{8 * size} {name}_<4>; mad.wide.u32 {name}, t, {array[0].nbytes}, {name};"
        body += "".join(f"ld.b{8 * size} {register}, [{name}+{size * i}];" for i, register in enumerate(registers))
    body += f"mma.sync.aligned.{shape}.row.col.{total}.{factor}.{factor}.{total} {vectors['c']}, {vectors['a']}, {vectors['b']}, {vectors['c']};"
    body += "".join(f"st.b{8 * size} [c+{size * i}], {register};" for i, register in enumerate(registers))
    device.launch(ptx_kernel(body, *arrays), **arrays)
    np.testing.assert_array_equal(arrays["c"], dealt(a @ b + c, *in_c))


@pytest.mark.parametrize("modifier, axes", [("", (0, 1, 2)), (".trans", (0, 2, 1))], ids=["plain", "transposed"])
def test_ldmatrix(device, modifier, axes):
    x = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    expected = x.transpose(axes).reshape(4, 32, 2).swapaxes(0, 1).copy()
    body = f""".shared .align 16 .b8 staged[512];
        mov.u32 r2, staged; mad.lo.u32 r2, t, 16, r2; mad.wide.u32 x, t, 16, x;
        ld.v2.b64 {{d0, d1}}, [x]; st.shared.v2.b64 [r2], {{d0, d1}}; bar.warp.sync -1;
        ldmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16 {{r4, r5, r6, r7}}, [r2]; st.v4.b32 [x], {{r4, r5, r6, r7}};"""
    device.launch(ptx_kernel(body, "x"), x=x)
    np.testing.assert_array_equal(x.reshape(32, 4, 2), expected)


def test_movmatrix(device):
    transposed = results(device, "movmatrix.sync.aligned.m8n8.trans.b16 r3, r2;")
    np.testing.assert_array_equal(transposed.view(np.uint16).reshape(8, 8), VALUES.view(np.uint16).reshape(8, 8).T)
