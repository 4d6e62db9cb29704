"""`layout` and `sprinkle`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifier.devices.cpu import Host
from verifier.live.buffer import Buffer
from verifier.live.layouts import MemoryLayout

BASE = "base: {random: normal, shape: [2, 3, 4]}"


@pytest.fixture(autouse=True)
def code(project):
    project.write(
        "ops.py",
        "def strides(x): return list(x.stride())\ndef same(x): return x\ndef every_other(x): return x[..., ::2]",
    )


@pytest.mark.parametrize(
    "x, strides",
    [
        pytest.param("torch: base, layout: [2, 0, 1]", [3, 1, 6], id="a permutation"),
        pytest.param("torch: base, layout: [0, -1, -2]", [12, 1, 3], id="axes from the end"),
        pytest.param("torch: base.mT", [12, 3, 1], id="contiguous by default"),
        pytest.param("torch: base.mT, layout: keep", [12, 1, 4], id="a kept transpose"),
        pytest.param("numpy: 'base[:, :2, 1:]', layout: keep", [12, 4, 1], id="a kept slice"),
        pytest.param("torch: 'base[:1].expand(5, 3, 4)', layout: keep", [0, 4, 1], id="a kept expansion"),
        pytest.param("python: 'ops.py:every_other', args: [base], layout: keep", [12, 4, 2], id="a call's kept slice"),
    ],
)
def test_the_call_gets_its_strides_and_values(here, x, strides):
    inputs = f"inputs: {{{BASE}, x: {{{x}}}}}"
    here.expect(f"{inputs}, actual: {{python: 'ops.py:strides', args: [x]}}, expected: {strides}", "passed")
    here.expect(
        f"{inputs}, actual: {{python: 'ops.py:same', args: [x]}}, expected: {{numpy: x}}, strict: true", "passed"
    )


def test_a_reference_gets_contiguous_arrays(here):
    inputs = "inputs: {x: {random: normal, shape: [2, 3], layout: [1, 0]}}"
    here.expect(f"{inputs}, actual: [3, 1], expected: {{python: 'ops.py:strides', args: [x]}}", "passed")


@pytest.mark.parametrize("layout", ["[0, 1]", "[0, 1, 1]", "[0, 1, 3]"])
def test_a_permutation_lists_each_axis_once(here, layout):
    check = f"inputs: {{x: {{ramp: 0, shape: [2, 3, 4], layout: {layout}}}}}, actual: {{numpy: x}}, bounds: {{}}"
    here.expect(check, "error", "inputs.x", "[0, 1, 2] is contiguous")


def test_a_bundle_has_no_layout(here):
    check = "inputs: {x: {numpy: {a: np.ones(2)}, layout: strided}}, actual: {numpy: x}, bounds: {}"
    here.expect(check, "error", "needs a dense array")


@given(st.data(), st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans())
def test_any_write_to_a_buffer_is_placed(data, shape, writable):
    steps = data.draw(st.lists(st.sampled_from([1, 2, -1]), min_size=len(shape), max_size=len(shape)))
    values = np.ones([2 * n for n in shape], "float32")[tuple(slice(None, None, step) for step in steps)]
    values = values.transpose(data.draw(st.permutations(range(len(shape)))))
    layout = MemoryLayout(values.shape, tuple(stride // 4 for stride in values.strides))
    buffer = Buffer("x", layout, "float32", Host(), values, writable)
    buffer.prepare(1)
    buffer.fill()
    offset = data.draw(st.integers(-3, layout.span + 2))
    buffer.memory[buffer.start + 4 * offset :][:4].view("float32")[0] = 5
    damage, own = buffer.damage(), np.flatnonzero(buffer.argument(as_torch=False) == 5).tolist()
    assert [*damage.before, *damage.after] == ([] if 0 <= offset < layout.span else [offset])
    assert damage.inside.tolist() == ([] if writable else own)
    assert damage.gaps == (0 <= offset < layout.span and not own)


def counts(size, dtype="float32", sprinkle="[0, -inf, nan]"):
    x = f"x: {{random: uniform, low: 1, high: 2, shape: {size}, dtype: {dtype}, sprinkle: {sprinkle}}}"
    return f"inputs: {{{x}}}, actual: {{numpy: 'np.array([(x == 0).sum(), (x == -inf).sum(), (x != x).sum()])'}}"


@pytest.mark.parametrize("size, each", [(3, 1), (40, 1), (5000, 50)])
def test_each_special_value_has_its_share(here, size, each):
    here.expect(f"{counts(size)}, expected: {each}", "passed")


def test_sprinkling_leaves_the_other_values_as_they_were(here):
    x = "inputs: {x: {random: normal, shape: 90, %s}}, actual: {numpy: x}, bounds: {min: 99}"
    plain, sprinkled = ([s.actual for s in case.samples] for case in here.run(x % "", x % "sprinkle: 7"))
    assert [new for old, new in zip(plain, sprinkled, strict=True) if old != new] == [7]


def test_an_array_that_is_too_small_says_so(here):
    here.expect(f"{counts(2)}, expected: [1, 1, 0]", "passed", "too few for all of `sprinkle`")


@pytest.mark.parametrize("dtype", ["int32", "float8_e4m3fn"])
def test_a_special_value_must_exist_in_the_dtype(here, dtype):
    here.expect(f"{counts(9, dtype, '[-inf]')}, bounds: {{}}", "error", "-inf", dtype)
