"""Loads, stores, atomics and asynchronous copies."""

import ml_dtypes
import numpy as np
import pytest
from simulator.lanewise import dtype_of
from simulator.rig import ptx_kernel

BYTES = np.random.default_rng(0).integers(0, 256, 32 * 16, np.uint8)


@pytest.mark.parametrize("type_", ["s8", "u8", "s16", "u16", "s32", "u32"])
def test_a_narrow_load_is_extended_as_its_type_says(device, type_):
    x, y = BYTES.view(dtype_of(type_)), np.zeros(32, np.int64)
    body = f"mad.wide.u32 x, t, {x.itemsize}, x; mad.wide.u32 y, t, 8, y; ld.global.{type_} d0, [x]; st.global.u64 [y], d0;"
    device.launch(ptx_kernel(body, "y", "x"), y=y, x=x)
    np.testing.assert_array_equal(y, x[:32])


@pytest.mark.parametrize("form, register", [("v4.u8", "h"), ("v2.b16", "h"), ("v4.f32", "r"), ("v2.f64", "d")])
@pytest.mark.parametrize("space", ["shared", "local"])
def test_vectors_through_a_generic_address(device, form, register, space):
    count, dtype = int(form[1]), dtype_of("u" + form[4:])
    names = [f"{register}{index}" for index in range(4, 4 + count)]
    size, forward, backward = count * dtype.itemsize, ", ".join(names), ", ".join(names[::-1])
    body = f""".{space} .align 16 .b8 kept[512];
        mul.wide.u32 d0, t, {size}; cvta.{space}.u64 d1, kept; add.u64 d1, d1, d0; add.u64 x, x, d0;
        ld.global.nc.L2::128B.{form} {{{forward}}}, [x]; st.{form} [d1], {{{backward}}};
        isspacep.{space} p0, d1; cvta.to.{space}.u64 d1, d1; @p0 ld.{space}.{form} {{{forward}}}, [d1];
        st.global.{form} [x], {{{forward}}};"""
    x = BYTES.view(dtype).reshape(-1, count)[:32].copy()
    expected = x[:, ::-1].copy()
    device.launch(ptx_kernel(body, "x"), x=x)
    np.testing.assert_array_equal(x, expected)


ATOMICS = {
    "add.u64": np.add,
    "min.s32": np.minimum,
    "min.u32": np.minimum,
    "max.s64": np.maximum,
    "and.b32": np.bitwise_and,
    "or.b64": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
    "exch.b64": lambda old, value: value.copy(),
    "inc.u32": lambda old, value: np.where(old >= value, 0, old + 1),
    "dec.u32": lambda old, value: np.where((old == 0) | (old > value), value, old - 1),
    "add.f32": np.add,
    "add.f64": np.add,
    "add.noftz.f16": np.add,
    "add.noftz.f16x2": np.add,
}


@pytest.mark.parametrize("form", ATOMICS)
def test_an_atomic_gives_the_old_value_and_leaves_the_new(device, form):
    type_ = form.rpartition(".")[2]
    dtype, lanes = dtype_of(type_), 1 + type_.endswith("x2")
    cell, value = np.random.default_rng(0).integers(-4, 5, (2, 64 * lanes)).astype(dtype)
    size, old, expected = dtype.itemsize * lanes, cell.copy(), ATOMICS[form](cell, value)
    register = {2: "h2", 4: "r2", 8: "d2"}[size]
    body = f"""mad.wide.u32 cell, t, {size}, cell; mad.wide.u32 value, t, {size}, value; ld.b{8 * size} {register}, [value];
        atom.global.{form} {register}, [cell], {register}; st.b{8 * size} [value], {register};"""
    device.launch(ptx_kernel(body, "cell", "value"), block=64, cell=cell, value=value)
    np.testing.assert_array_equal(cell, expected)
    np.testing.assert_array_equal(value, old)


def test_compare_and_swap_has_one_winner(device):
    cell, seen = np.full(1, 999, np.uint32), np.zeros(128, np.uint32)
    body = "atom.cas.b32 r2, [cell], 999, t; mad.wide.u32 seen, t, 4, seen; st.u32 [seen], r2;"
    device.launch(ptx_kernel(body, "cell", "seen"), grid=2, block=64, cell=cell, seen=seen)
    np.testing.assert_array_equal(seen, np.where(np.arange(128) == cell[0], 999, cell[0]))


def test_many_threads_add_bfloat16_pairs(simulator):
    cell = np.zeros(2, ml_dtypes.bfloat16)
    simulator.launch(
        ptx_kernel("mov.b32 r2, 0xBF803F00; red.add.noftz.bf16x2 [cell], r2;", "cell"), grid=2, block=50, cell=cell
    )
    assert list(cell) == [50, -100]


def test_neighbouring_bytes_of_a_word_do_not_race(device):
    y = np.zeros(64, np.uint8)
    device.launch(ptx_kernel("cvt.u64.u32 d0, t; add.u64 y, y, d0; st.u8 [y], t;", "y"), grid=8, block=8, y=y)
    np.testing.assert_array_equal(y, np.arange(64))


def test_a_copy_pads_a_short_source_with_zeros_and_reads_no_further(device):
    x, y = BYTES[: 31 * 16 + 14].copy(), np.ones((32, 16), np.uint8)
    body = """.shared .align 16 .b8 staged[512];
        mov.u32 r2, staged; mad.lo.u32 r2, t, 16, r2; mad.wide.u32 x, t, 16, x; mad.wide.u32 y, t, 16, y; rem.u32 r3, t, 17;
        cp.async.cg.shared.global [r2], [x], 16, r3; cp.async.wait_all;
        ld.shared.v2.b64 {d0, d1}, [r2]; st.v2.b64 [y], {d0, d1};"""
    device.launch(ptx_kernel(body, "y", "x"), y=y, x=x)
    np.testing.assert_array_equal(y, BYTES.reshape(32, 16) * (np.arange(16) < np.arange(32)[:, None] % 17))
