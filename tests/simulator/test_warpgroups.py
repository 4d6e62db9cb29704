"""`wgmma`: its layouts and types, and the faults of its being asynchronous. Also `setmaxnreg`."""

import numpy as np
import pytest
from simulator.fragments import Registers, per_register, places_of_a, places_of_c, sparse
from simulator.rig import ptx_kernel
from simulator.tensor_model import Adder, assert_same_bits, product, values

from verifier.simulator import CARDS, DeviceFault, Rejected, Run

TILE_BYTES = 8192
FILES = '.file 1 "k.cu"\n.extern .shared .align 1024 .b8 tiles[];'
STAGE = "".join(
    f"ld.v2.b64 {{d0, d1}}, [image+{at}]; st.shared.v2.b64 [r2+{at}], {{d0, d1}};"
    for at in range(0, 2 * TILE_BYTES, 2048)
)
FENCE, BARRIER = "fence.proxy.async;", "bar.sync 0;"
COMMIT = "wgmma.commit_group.sync.aligned;"


def wait(spared=0):
    return f"wgmma.wait_group.sync.aligned {spared};"


def laid_out(lines, span, is_transposed):
    """The bytes of a matrix whose lines are the rows of A or the columns of B, and its descriptor but for the address.

    These are the canonical layouts of PTX's manual. A span of 16 bytes is no swizzle.
    """
    rows = np.ascontiguousarray(lines.T if is_transposed else lines).view(np.uint8)
    row, byte = np.indices(rows.shape)
    eight_rows, next_span = 8 * span, len(rows) * span
    at = row // 8 * eight_rows + row % 8 * span + byte // span * next_span + byte % span
    image = np.zeros(TILE_BYTES, np.uint8)
    image[at ^ (at >> 7) % (span // 16) << 4] = rows
    leading, stride = (eight_rows, next_span) if is_transposed and span == 16 else (next_span, eight_rows)
    return image, leading >> 4 << 16 | stride >> 4 << 32 | {16: 0, 128: 1, 64: 2, 32: 3}[span] << 62


def kernel(descriptors, body, *pointers, ordering=FENCE + BARRIER):
    """It copies `image` to shared memory at line 1, and has the descriptors of A and B in d2 and d3."""
    start = f"""mov.u32 r3, tiles; bfe.u32 r4, r3, 4, 14; cvt.u64.u32 d4, r4;
        add.u64 d2, d4, {descriptors[0]}; add.u64 d3, d4, {descriptors[1] + TILE_BYTES // 16};
        mad.lo.u32 r2, t, 16, r3; mad.wide.u32 image, t, 16, image;\n.loc 1 1 1\n{STAGE} {ordering}"""
    return ptx_kernel(start + body, "image", *pointers, before=FILES, target="sm_90a")


def by_warps(matrix, places):
    return np.concatenate([rows[places] for rows in np.split(matrix, 4)])


def wgmma(simulator, types, a, b, c, span=128, transposes=(0, 0), in_registers=False, scales="1, 1, 1", metadata=None):
    total, factor = types.split()
    images, descriptors = zip(laid_out(a, span, transposes[0]), laid_out(b.T, span, transposes[1]), strict=True)
    in_c = places_of_c(16, c.shape[1])
    held = Registers(
        a=by_warps(a, places_of_a(16, a.shape[1], per_register(a))),
        c=by_warps(c, in_c),
        e=np.zeros((128, 1), np.uint32) if metadata is None else metadata,
    )
    kind, of_sparse = ("", "") if metadata is None else (".sp", "e_0, 0, ")
    flags = "".join(f", {each}" for each in transposes[in_registers:] if a.itemsize == 2)
    body = f"""{held.loads} wgmma.fence.sync.aligned;
        wgmma.mma_async{kind}.sync.aligned.m64n{b.shape[1]}k{len(b)}.{total}.{factor}.{factor}
            {held["c"]}, {held["a"] if in_registers else "d2"}, d3, {of_sparse}{scales}{flags};
        {COMMIT} {wait()} {held.stores("c")}"""
    ptx = kernel(descriptors, body, *held.arrays)
    simulator.launch(ptx, block=128, shared=2 * TILE_BYTES, image=np.concatenate(images), **held.arrays)
    d = np.empty_like(c)
    for rows, of_warp in zip(np.split(d, 4), np.split(held.arrays["c"], 4), strict=True):
        rows[in_c] = of_warp
    return d


def operands(types, columns, depth):
    total, factor = types.split()
    return values(1, (64, depth), factor), values(2, (depth, columns), factor), values(3, (64, columns), total)


@pytest.mark.parametrize("transposes", [(0, 0), (1, 1)], ids=["along the depth", "transposed"])
@pytest.mark.parametrize("span", [16, 32, 64, 128])
def test_each_swizzle(simulator, span, transposes):
    a, b, c = (np.round(4 * each) for each in operands("f32 f16", 64, 16))
    np.testing.assert_array_equal(wgmma(simulator, "f32 f16", a, b, c, span, transposes), a.astype(float) @ b + c)


@pytest.mark.parametrize(
    "types, depth, in_registers, adder",
    [
        ("f32 bf16", 16, True, Adder(16, 25, -133)),
        ("f16 f16", 16, False, Adder(16, 25, -21)),
        ("f32 tf32", 8, False, Adder(8, 25, -133)),
        ("f32 e4m3", 32, False, Adder(32, 13, -133, result_bits=13)),
        ("f32 e5m2", 32, True, Adder(32, 13, -133, result_bits=13)),
    ],
)
def test_the_cards_own_bits(simulator, types, depth, in_registers, adder):
    given = operands(types, 8, depth)
    assert_same_bits(wgmma(simulator, types, *given, in_registers=in_registers), product(adder, *given))


def test_integers_wrap(simulator):
    a, b, c = operands("s32 s8", 24, 32)
    np.testing.assert_array_equal(wgmma(simulator, "s32 s8", a, b, c, scales="1"), a.astype(np.int32) @ b + c)


def test_a_negated_product_that_ignores_the_accumulator(simulator):
    a, b, c = (np.round(4 * each) for each in operands("f32 f16", 8, 16))
    np.testing.assert_array_equal(wgmma(simulator, "f32 f16", a, b, c, scales="0, 1, -1"), -a.astype(float) @ b)


def test_a_sparse_product(simulator):
    a, b, c = (np.round(4 * each) for each in operands("f32 f16", 16, 32))
    wholes, metadata = zip(*(sparse(seed, rows) for seed, rows in enumerate(np.split(a[:, :16], 4))), strict=True)
    d = wgmma(simulator, "f32 f16", a[:, :16], b, c, metadata=np.concatenate(metadata))
    np.testing.assert_array_equal(d, np.concatenate(wholes).astype(float) @ b + c)


# ---- Faults. Each step has a line of its own.


def multiply(line, first=8, a="d2"):
    sums = ", ".join(f"r{first + i}" for i in range(4))
    return f"""\n.loc 1 {line} 1\nwgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{{sums}}}, {a}, d3, 0, 1, 1, 0{", 0" * (a == "d2")}; {COMMIT}"""


def use(register="r8"):
    return f"\n.loc 1 9 1\nst.b32 [image], {register};"


def findings(simulator, body, block=128, **more):
    _, descriptor = laid_out(np.zeros((64, 16), np.float16), 128, False)
    image = values(1, (TILE_BYTES,), "f16")
    run = simulator.run(kernel((descriptor,) * 2, body, **more), block=block, shared=2 * TILE_BYTES, image=image)
    return [(each.kind, *sorted(place.line for place in each.places)) for each in run.findings]


REFILL = f"\n.loc 1 8 1\nsetp.eq.u32 p0, t, 0; @p0 st.shared.b32 [tiles+{TILE_BYTES}], r3;"
FROM_REGISTERS = "mov.b32 r20, t;" + multiply(2, a="{r20, r20, r20, r20}")
NEW_FACTOR = "\n.loc 1 7 1\nadd.u32 r20, r20, 1;"
FAULTS = {
    "an accumulator is read early": (
        multiply(2) + use() + wait(),
        multiply(2) + wait() + use(),
        ("uninitialised", 2, 9),
    ),
    "a copy of it is read early": (
        multiply(2) + "mov.b32 r5, r8;" + use("r5") + wait(),
        multiply(2) + "mov.b32 r5, r8;" + wait() + use("r5"),
        ("uninitialised", 2, 9),
    ),
    "the wait spares its group": (
        multiply(2) + multiply(3, 12) + wait(1) + use("r12") + wait(),
        multiply(2) + multiply(3, 12) + wait(1) + use("r8") + wait(),
        ("uninitialised", 3, 9),
    ),
    "it is never committed": (
        multiply(2).replace(COMMIT, "") + wait() + use(),
        multiply(2) + wait() + use(),
        ("uninitialised", 2, 9),
    ),
    "a tile is refilled early": (
        multiply(2) + BARRIER + REFILL + wait(),
        multiply(2) + wait() + REFILL,
        ("race", 2, 8),
    ),
    "a factor is overwritten early": (
        FROM_REGISTERS + NEW_FACTOR + wait(),
        FROM_REGISTERS + wait() + NEW_FACTOR,
        ("race", 2, 7),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_by_line_and_its_fix_is_clean(simulator, name):
    bad, good, expected = FAULTS[name]
    assert findings(simulator, bad) == [expected]
    assert findings(simulator, good) == []


@pytest.mark.parametrize("ordering", [BARRIER, FENCE], ids=["no proxy fence", "no barrier"])
def test_a_tile_that_threads_wrote_needs_a_proxy_fence_and_a_barrier(simulator, ordering):
    assert ("race", 1, 2) in findings(simulator, multiply(2) + wait() + use(), ordering=ordering)


@pytest.mark.parametrize("products, expected", [(multiply(2), []), (COMMIT, [("race", 4, 8)])], ids=["one", "none"])
def test_a_wait_for_a_product_comes_after_the_other_warps_loads(simulator, products, expected):
    load = f"\n.loc 1 4 1\nld.shared.b32 r5, [tiles+{TILE_BYTES}]; st.b32 [image], r5;"
    assert findings(simulator, load + products + wait() + REFILL) == expected


def test_a_warp_that_skips_the_product_leaves_the_others_waiting(simulator):
    body = "setp.ge.u32 p0, t, 96; @p0 exit;" + multiply(2) + "\n.loc 1 5 1\n" + wait()
    assert findings(simulator, body) == [("barrier", 5)]


def test_a_block_without_a_whole_warpgroup_is_an_error(simulator):
    with pytest.raises(DeviceFault, match="needs a whole warpgroup of 128 threads"):
        findings(simulator, multiply(2) + wait(), block=64)


def test_an_older_card_refuses_it(simulator):
    with pytest.raises(Rejected, match=r"which the a100 cannot run\. Choose the h100"):
        simulator.run(kernel((0, 0), multiply(2)), run=Run(simulator.toolchain, CARDS["a100"]), image=np.zeros(1))


@pytest.mark.parametrize("kept, expected", [(24, []), (40, ["barrier"])])
def test_warps_that_want_more_registers_than_the_others_give_up_wait_for_ever(simulator, kept, expected):
    body = f"""setp.lt.u32 p0, t, 128; @p0 setmaxnreg.dec.sync.aligned.u32 {kept};
        @!p0 setmaxnreg.inc.sync.aligned.u32 240; bar.sync 0;"""
    ptx = ptx_kernel(body, target="sm_90a").replace("k()", "k() .maxnreg 168")
    assert [each.kind for each in simulator.run(ptx, block=384).findings] == expected
