"""Bulk copies, TMA, and the asynchronous stores between the blocks of a cluster."""

import numpy as np
import pytest
from simulator.rig import ptx_kernel

from verifier.simulator import DeviceFault

SHARED = '.file 1 "k.cu"\n.shared .align 1024 .b8 tile[2048]; .shared .align 8 .b64 full;'
ARRIVES = "mbarrier::complete_tx::bytes"
LOAD, STORE = f"shared::cluster.global.{ARRIVES}", "global.shared::cta.bulk_group"
SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
WAIT = "{ AGAIN: mbarrier.try_wait.parity.shared.b64 p7, [full], 0; @!p7 bra AGAIN; }"
READ = "\n.loc 1 9 1\nld.shared.v2.b64 {d0, d1}, [r2]; st.v2.b64 [d2], {d0, d1};"
FILL = "\n.loc 1 1 1\nld.v2.b64 {d0, d1}, [d2]; st.shared.v2.b64 [r2], {d0, d1};"
FENCE, BARRIER = "fence.proxy.async;", "bar.sync 0;"
COMMIT, DRAIN = "cp.async.bulk.commit_group;", "cp.async.bulk.wait_group.read 0;"
TYPES = {"uint8": 0, "uint16": 1, "int32": 3, "float16": 6, "float32": 7}
# As in tensor_map.h.
MAP = np.dtype(
    [
        ("address", "u8"),
        *((name, "u1") for name in ("rank", "type", "_", "interleave", "swizzle", "fills_with_nan", "is_im2col", "__")),
        *(("strides", "u8", 4), ("sizes", "u8", 5), ("box", "u2", 5), ("steps", "u1", 6)),
        *(("lower_corner", "i2", 3), ("upper_corner", "i2", 3), ("channels", "u2"), ("pixels", "u2"), ("___", "u8")),
    ]
)


def aligned(size):
    room = np.zeros(size + 128, np.uint8)
    return room[-room.ctypes.data % 128 :][:size]


def tensor_map(tensor, box=(), **fields):
    """`box` and the other lists are in NumPy's order, with the innermost dimension last."""
    made = aligned(128).view(MAP)
    lists = {"sizes": tensor.shape, "strides": tensor.strides[:-1], "box": box, "steps": (1,) * tensor.ndim}
    given = {"address": tensor.ctypes.data, "rank": tensor.ndim, "type": TYPES[tensor.dtype.name], **lists, **fields}
    for name, value in given.items():
        if isinstance(value, tuple):
            made[name][0, : len(value)] = value[::-1]
        else:
            made[name] = value
    return made.view(np.uint8)


def expect(size):
    return f"@p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], {size};"


def issue(copy):
    return f"\n.loc 1 2 1\n@p0 {copy};"


def run(simulator, body, size, blocks=1, **arrays):
    """Each thread looks after 16 bytes of `tile`, at r2, and of `y`, at d2. The first of a block has p0."""
    start = f"""mov.u32 r3, %tid.x; setp.eq.u32 p0, r3, 0; mov.u32 r2, tile; mad.lo.u32 r2, r3, 16, r2;
        mad.wide.u32 d2, t, 16, y; @p0 mbarrier.init.shared.b64 [full], 1; {SYNC}"""
    ptx = ptx_kernel(f"{start} {body} {SYNC}", *arrays, before=SHARED, target="sm_90a")
    return simulator.run(ptx, grid=blocks, block=size // 16, cluster=(blocks,), **arrays)


def findings(simulator, *args, **kwargs):
    found = run(simulator, *args, **kwargs).findings
    return [(each.kind, *sorted(place.line for place in each.places)) for each in found]


def numbered(shape, dtype=np.int32):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def coordinates(start):
    return "{" + ", ".join(map(str, reversed(start))) + "}"


def loaded(simulator, x, of_x, start, shape, mode="", offsets=""):
    y, whole = np.zeros(shape, x.dtype), x if x.base is None else x.base
    copy = f"cp.async.bulk.tensor.{x.ndim}d.{LOAD}{mode} [tile], [map, {coordinates(start)}], [full]{offsets}"
    assert findings(simulator, expect(y.nbytes) + issue(copy) + WAIT + READ, y.nbytes, y=y, x=whole, map=of_x) == []
    return y


@pytest.mark.parametrize("start", [(0, 0, 0), (1, 3, 8), (-1, -2, -4), (9, 0, 0)])
def test_a_box_is_filled_with_zeros_outside_the_tensor(simulator, start):
    x = numbered((3, 5, 16))[:, :, :13]  # its rows end within a piece
    expected = np.pad(x, 12)[tuple(slice(12 + at, 12 + at + size) for at, size in zip(start, (2, 4, 8), strict=True))]
    np.testing.assert_array_equal(loaded(simulator, x, tensor_map(x, (2, 4, 8)), start, (2, 4, 8)), expected)


def test_or_with_nans(simulator):
    x = numbered((2, 8), np.float16)
    y = loaded(simulator, x, tensor_map(x, (4, 8), fills_with_nan=1), (0, 0), (4, 8))
    np.testing.assert_array_equal(y, np.pad(x, ((0, 2), (0, 0)), constant_values=np.nan))


def test_element_strides_pass_over_rows(simulator):
    x = numbered((9, 4))
    np.testing.assert_array_equal(loaded(simulator, x, tensor_map(x, (7, 4), steps=(2, 1)), (1, 0), (4, 4)), x[1:8:2])


@pytest.mark.parametrize("swizzle", [1, 2, 3])
def test_a_swizzle_exchanges_the_pieces_of_a_row(simulator, swizzle):
    x = numbered((16, 4 << swizzle))
    y = loaded(simulator, x, tensor_map(x, x.shape, swizzle=swizzle), (0, 0), x.shape)
    piece = np.arange(x.size // 4)
    np.testing.assert_array_equal(y.reshape(-1, 4)[piece ^ piece // 8 % 2**swizzle], x.reshape(-1, 4))


def test_im2col_gathers_the_pixels_under_one_tap_of_a_filter(simulator):
    x = numbered((2, 3, 4, 4))
    of_x = tensor_map(x, is_im2col=1, lower_corner=(-1, -1), upper_corner=(-1, -1), channels=4, pixels=20)
    y = loaded(simulator, x, of_x, (0, 0, 1, 0), (20, 4), ".im2col", ", {2, 0}")
    under_the_tap = np.pad(x, ((0, 1), (1, 1), (1, 1), (0, 0)))[:, 0:3, 2:6].reshape(-1, 4)
    np.testing.assert_array_equal(y, under_the_tap[6:26])


@pytest.mark.parametrize(
    "opcode, dtype, combine",
    [
        (f"cp.async.bulk.tensor.2d.{STORE}", np.int32, lambda old, new: new),
        (f"cp.reduce.async.bulk.tensor.2d.{STORE}.add", np.float32, np.add),
        (f"cp.reduce.async.bulk.tensor.2d.{STORE}.min", np.int32, np.minimum),
    ],
    ids=["store", "add", "min"],
)
def test_a_stored_box_is_cut_to_the_tensor(simulator, opcode, dtype, combine):
    x, y = numbered((5, 16), dtype), 20 - numbered((4, 8), dtype)
    expected = x.copy()
    expected[3:, 8:14] = combine(x[3:, 8:14], y[:2, :6])
    body = FILL + FENCE + BARRIER + issue(f"{opcode} [map, {{8, 3}}], [tile]") + COMMIT + DRAIN
    assert findings(simulator, body, y.nbytes, y=y, x=x, map=tensor_map(x[:, :14], (4, 8))) == []
    np.testing.assert_array_equal(x, expected)


def test_a_multicast_fills_every_block_that_it_names(simulator):
    x, y = numbered((4, 8)), np.zeros((2, 4, 8), np.int32)
    copy = f"cp.async.bulk.tensor.2d.{LOAD}.multicast::cluster [tile], [map, {{0, 0}}], [full], 3"
    body = expect(x.nbytes) + "setp.eq.u32 p0, t, 0;" + issue(copy) + WAIT + READ
    assert findings(simulator, body, x.nbytes, 2, y=y, x=x, map=tensor_map(x, x.shape)) == []
    np.testing.assert_array_equal(y, [x, x])


def test_a_kernel_builds_its_own_map(simulator):
    x, y = numbered((6, 8), np.float16), np.zeros((4, 8), np.float16)
    fields = ["rank 1", "elemtype 6", "box_dim 0, 8", "box_dim 1, 4", "global_dim 0, 8", "global_dim 1, 6"]
    fields += ["element_stride 0, 1", "element_stride 1, 1", "global_address x", "global_stride 0, 16"]
    body = "setp.lt.u32 p1, t, 8; @p1 st.shared.v2.b64 [r2+1024], {0, 0};" + BARRIER
    for name, value in (field.split(" ", 1) for field in fields):
        bits = 64 if name in ("global_address", "global_stride") else 32
        body += f"@p0 tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [tile+1024], {value};"
    body += """tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [map], [tile+1024], 128;
        fence.proxy.tensormap::generic.acquire.gpu [map], 128; prefetch.tensormap [map];
        cp.async.bulk.prefetch.tensor.2d.L2.global [map, {0, 1}];"""
    body += expect(64) + issue(f"cp.async.bulk.tensor.2d.{LOAD} [tile], [map, {{0, 1}}], [full]") + WAIT
    body += "setp.lt.u32 p1, t, 4; @!p1 bra END;" + READ + "END:"
    assert findings(simulator, body, 512, y=y, x=x, map=aligned(128)) == []
    np.testing.assert_array_equal(y, x[1:5])


TO_THE_OTHER = (
    "xor.b32 r4, r0, 1; mov.u32 r5, full; mapa.shared::cluster.u32 r5, r5, r4; mapa.shared::cluster.u32 r6, r2, r4;"
)
SEND = TO_THE_OTHER + f"\n.loc 1 2 1\nst.async.shared::cluster.{ARRIVES}.v4.b32 [r6], {{t, t, t, r3}}, [r5];"


def test_threads_store_into_the_other_block(simulator):
    y = np.zeros((64, 4), np.int32)
    assert findings(simulator, expect(512) + SEND + WAIT + READ, 512, 2, y=y) == []
    np.testing.assert_array_equal(y[:, 0], np.arange(64) ^ 32)
    assert ("uninitialised", 2, 9) in findings(simulator, expect(512) + SEND + SYNC + READ, 512, 2, y=y)


@pytest.mark.parametrize(
    "reduction",
    [
        "".join(
            f"red.async.relaxed.cluster.shared::cluster.{ARRIVES}.add.u32 [r6+{at}], r7, [r5];" for at in (0, 4, 8, 12)
        ),
        f"@p0 cp.reduce.async.bulk.shared::cluster.shared::cta.{ARRIVES}.add.u32 [r6], [tile+512], 512, [r5];",
    ],
    ids=["red.async", "bulk"],
)
def test_a_block_adds_into_the_other(simulator, reduction):
    y = numbered((2, 128))
    ready = FILL + "add.u32 r7, r0, 5; st.shared.v4.b32 [r2+512], {r7, r7, r7, r7};" + FENCE + SYNC
    assert findings(simulator, ready + expect(512) + TO_THE_OTHER + reduction + WAIT + READ, 512, 2, y=y) == []
    np.testing.assert_array_equal(y, numbered((2, 128)) + np.array([[6], [5]]))


# ---- Faults


def copy_in(size=512, to="tile"):
    return issue(f"cp.async.bulk.{LOAD} [{to}], [x], {size}, [full]")


COPY_OUT = issue(f"cp.async.bulk.{STORE} [x], [tile], 512") + COMMIT
REFILL = "\n.loc 1 8 1\nst.shared.b32 [r2], t;"
LOADS, WAITS = expect(512) + copy_in(), "\n.loc 1 5 1\n" + WAIT
STORES = FILL + FENCE + BARRIER + COPY_OUT
FAULTS = {
    "a tile is read before the wait": (LOADS + BARRIER + READ + WAIT, ("uninitialised", 2, 9)),
    "only one thread waits": (LOADS + "@!p0 bra GO;" + WAIT + "GO:" + READ, ("race", 2, 9)),
    "too many bytes are expected": (expect(1024) + copy_in() + WAITS, ("barrier", 5)),
    "the source is too short": (expect(528) + copy_in(528) + WAIT, ("out_of_bounds", 2)),
    "the tile is too short": (expect(512) + copy_in(to="tile+1552") + WAIT, ("out_of_bounds", 2)),
    "the tile is misaligned": (expect(512) + copy_in(to="tile+8") + WAIT, ("misaligned", 2)),
    "a tile is loaded while it is read": (FILL + FENCE + BARRIER + READ + LOADS + WAIT, ("race", 2, 9)),
    "there is no proxy fence": (FILL + BARRIER + COPY_OUT + DRAIN, ("race", 1, 2)),
    "a tile is reused before its store has read it": (STORES + BARRIER + REFILL, ("race", 2, 8)),
    "the wait spares that store": (STORES + DRAIN.replace("0;", "1;") + BARRIER + REFILL, ("race", 2, 8)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_by_line(simulator, name):
    body, expected = FAULTS[name]
    assert expected in findings(simulator, body, 512, y=-numbered(128), x=numbered(128))


@pytest.mark.parametrize(
    "body, sign",
    [(FILL + FENCE + BARRIER + READ + BARRIER + LOADS + WAIT + READ, 1), (STORES + DRAIN + BARRIER + REFILL, -1)],
    ids=["load", "store"],
)
def test_the_fixed_kernels_are_clean(simulator, body, sign):
    x, y = numbered(128), -numbered(128)
    assert findings(simulator, body, 512, y=y, x=x) == []
    np.testing.assert_array_equal([x, y], [sign * numbered(128)] * 2)


def test_a_map_that_is_larger_than_its_tensor_reads_out_of_bounds(simulator):
    x, copy = numbered((4, 8)), f"cp.async.bulk.tensor.2d.{LOAD} [tile], [map, {{0, 1}}], [full]"
    of_x = tensor_map(x, (4, 8), sizes=(5, 8))
    assert findings(simulator, expect(128) + issue(copy) + WAIT, 128, y=x.copy(), x=x, map=of_x) == [
        ("out_of_bounds", 2)
    ]


@pytest.mark.parametrize(
    "copy, fields, message",
    [
        (f"tensor.2d.{LOAD} [tile], [map, {{0, 0}}], [full]", {"rank": 0}, "never encoded"),
        (f"tensor.1d.{LOAD} [tile], [map, {{0}}], [full]", {}, "another number of dimensions"),
        (f"tensor.2d.{LOAD} [tile], [map, {{1, 0}}], [full]", {}, "begin at element 1"),
        (f"tensor.2d.{STORE} [map, {{0, -1}}], [tile]", {}, "coordinate -1"),
        (f"{LOAD}.multicast::cluster [tile], [x], 16, [full], 3", {}, "in a cluster of only 1"),
    ],
)
def test_what_the_hardware_would_trap_is_an_error(simulator, copy, fields, message):
    x = numbered((4, 8))
    with pytest.raises(DeviceFault, match=f"k.cu:2.*{message}"):
        run(simulator, issue(f"cp.async.bulk.{copy}"), 128, y=x.copy(), x=x, map=tensor_map(x, (4, 8), **fields))


@pytest.mark.parametrize(
    "between, expected",
    [("", [("race", 1, 9)]), (BARRIER, [("race", 1, 9)]), (SYNC, [])],
    ids=["nothing", "block", "cluster"],
)
def test_another_blocks_mbarrier_is_used_only_after_its_init(simulator, between, expected):
    body = f"""{SYNC}\n.loc 1 1 1\n@p0 mbarrier.init.shared.b64 [full], 2; {between} mov.u32 r4, full;
        mapa.shared::cluster.u32 r4, r4, 0;\n.loc 1 9 1\n@p0 mbarrier.arrive.shared::cluster.b64 _, [r4];"""
    assert findings(simulator, body, 512, blocks=2, y=aligned(1024)) == expected


@pytest.mark.parametrize("between, expected", [("", [("race", 1, 9)]), (BARRIER, [])])
def test_an_mbarrier_is_waited_on_only_after_its_init(simulator, between, expected):
    body = f"\n.loc 1 1 1\n@p0 mbarrier.init.shared.b64 [full], 1; {between} {expect(0)}\n.loc 1 9 1\n{WAIT}"
    assert findings(simulator, body, 1024, y=aligned(1024)) == expected


@pytest.mark.parametrize(
    "first, kinds", [("", ["race"]), ("barrier.cluster.arrive.relaxed; barrier.cluster.wait;", [])]
)
def test_another_blocks_memory_is_there_only_after_the_clusters_barrier(simulator, first, kinds):
    body = f"""{first} mov.u32 r2, tile; mov.u32 r3, %cluster_ctarank; xor.b32 r3, r3, 1;
        mapa.shared::cluster.u32 r2, r2, r3; st.shared::cluster.u32 [r2], 1; {SYNC}"""
    found = simulator.run(ptx_kernel(body, before=SHARED, target="sm_90a"), grid=2, block=1, cluster=(2,)).findings
    assert [each.kind for each in found] == kinds and all("may not have started" in each.text for each in found)
