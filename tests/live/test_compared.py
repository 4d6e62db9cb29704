"""Findings that depend on what the check compares: unwritten memory, dtypes, None, and remembered results."""

import pytest
from live.checks import X, python
from project import kinds

OPS = """
    import dataclasses, numpy as np, torch
    def padded(x):
        y = torch.empty_like(x)
        y[:4] = 2 * x[:4]
        return y
    def spare(x): return {"y": 2 * x, "work": torch.empty(7)}
    def half(x): return (2 * x).bfloat16()
    def top(x): return x.bfloat16().topk(2)
    def no_lse(x): return {"out": 2 * x, "lse": None}
    def cached(x): return {"out": 2 * x, "cache": object()}
    def record(x): return dataclasses.make_dataclass("Result", ["out"])(2 * x)
    def pair(x): return 2 * x, None
    def total(x): return {"y": 0.0}
    def ragged(x, length):
        y = torch.empty_like(x)
        y[:length] = 2 * x[:length]
        return y
    memory = {}
    def by_shape(x): return memory.setdefault(x.shape, 2 * x).clone()
    def by_address(x): return memory.setdefault(x.data_ptr(), 2 * x).clone()
"""
ROWS = "tolerance: {where: 'np.arange(6)[:, None] < %d'}"


@pytest.fixture(autouse=True)
def code(project):
    project.write("ops.py", OPS)


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(python("spare", "key: y"), id="key drops it"),
        pytest.param(python("spare", "keys: '!work'"), id="keys drops it"),
        pytest.param(python("padded", more=ROWS % 4), id="where leaves it out"),
        pytest.param(python("padded", "transform: 'value[:4]'", expected="2 * x[:4]"), id="transform cuts it off"),
        pytest.param(
            python("spare", "rename: {y: z}, keys: z", ROWS % 4, expected='{"z": 2 * x}'),
            id="it is renamed and dropped",
        ),
        pytest.param(
            f"{X}, actual: {{torch: 2 * x}}, expected: {{python: 'ops.py:padded', args: [x]}}, {ROWS % 4}",
            id="it is a reference's padding",
        ),
    ],
)
def test_memory_may_stay_unwritten_where(here, check):
    here.expect(f"strict: true, {check}", "passed")


def test_only_the_compared_part_is_reported_unwritten(here):
    here.expect(python("padded", more=ROWS % 5), "failed", "unwritten: 10 of 60", "from [4, 0] to [4, 9]")


def test_a_transform_does_not_hide_unwritten_memory(here):
    check = python("padded", "transform: 'value < -99'", expected="x < -99")
    here.expect(check, "failed", "unwritten: 20 of 60")


def test_a_reduction_does_not_hide_unwritten_memory(here):
    check = python("padded", "transform: 'np.nanmin(value)'", expected="2 * x[:4].min()")
    here.expect(check, "failed", "unwritten")


def test_code_that_narrows_its_result_fails(here):
    here.expect(python("half"), "failed", "narrow: actual is bfloat16, narrower than its inputs' float32")


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(python("half", "dtype: bfloat16"), id="dtype states it"),
        pytest.param(python("half", more="tolerance: {rtol: 0.01}"), id="the spec chose the tolerance"),
        pytest.param(
            python("half", inputs="inputs: {x: {random: normal, shape: 9, dtype: bfloat16}}"),
            id="an input is as narrow",
        ),
    ],
)
def test_a_narrow_result_is_no_warning_where(here, check):
    assert "narrow" not in kinds(here.expect(check, "passed"))


@pytest.mark.parametrize("stated", ["float32", "float16", "int16"])
def test_another_dtype_than_the_stated_one_fails(here, stated):
    here.expect(python("half", f"dtype: {stated}"), "failed", f"`dtype` says {stated}, and the code gave bfloat16")


def test_a_floating_dtype_says_nothing_of_indices(here):
    here.expect(f"{X}, actual: {{python: 'ops.py:top', args: [x], dtype: bfloat16}}, bounds: {{}}", "passed")


def test_dtype_does_not_convert_an_input(here):
    check = "inputs: {x: {numpy: np.ones(3), dtype: float32}}, actual: {numpy: x}, expected: 1"
    here.expect(check, "error", "inputs.x", "gave float64", "does not convert")


def test_a_none_item_is_unchecked(here):
    here.expect(python("no_lse"), "failed", "unchecked", "`lse` is None")


def test_a_none_item_beside_gradients_is_unchecked(here):
    here.expect(python("no_lse", more="gradients: x"), "failed", "unchecked", "`lse` is None")


@pytest.mark.parametrize(
    "function, call", [("no_lse", "keys: '!lse'"), ("no_lse", "key: out"), ("pair", "returns: [y, _]")]
)
def test_a_none_item_may_be_dropped(here, function, call):
    here.expect(python(function, call, "strict: true"), "passed")


def test_an_item_that_is_not_numbers_is_an_error(here):
    here.expect(python("cached"), "error", "`cache` is not an array", "`!cache` in `keys`")


@pytest.mark.parametrize("call", ["keys: '!cache'", "key: out"])
def test_an_item_that_is_not_numbers_may_be_dropped(here, call):
    here.expect(python("cached", call, "strict: true"), "passed")


def test_a_dataclass_is_a_bundle(here):
    here.expect(python("record", "key: out"), "passed")


def test_one_computed_number_is_not_an_array(here):
    here.expect(python("total", expected='{"y": 0 * x}'), "failed", "shapes differ")


@pytest.mark.parametrize("function", ["by_shape", "by_address"])
def test_a_remembered_result_fails_its_benchmark(here, function):
    assert not here.expect(python(function, more="benchmark: true"), "failed", "fresh inputs").benchmark


def test_fresh_inputs_reach_those_derived_from_them(here):
    inputs = "inputs: {base: {random: normal, shape: 9}, x: {torch: base.exp()}}"
    here.expect(python("by_shape", more="benchmark: true", inputs=inputs), "failed", "fresh inputs")


def test_fresh_inputs_bring_their_own_where(here):
    inputs = "inputs: {x: {random: normal, shape: 500}, length: {random: integers, low: 1, high: 500, shape: []}}"
    sides = "actual: {python: 'ops.py:ragged', args: [x, length]}, expected: {torch: 2 * x + 0 * length}"
    here.expect(
        f"{inputs}, {sides}, tolerance: {{where: np.arange(500) < length}}, benchmark: true, strict: true", "passed"
    )


def test_inputs_stay_where_expected_is_stored(here):
    inputs = "inputs: {x: {random: integers, low: 1, high: 9, shape: 1}}"
    first = here.expect(f"{inputs}, actual: {{numpy: 2 * x}}, bounds: {{max: 0}}", "failed").samples[0].actual
    here.expect(
        f"{inputs}, actual: {{python: 'ops.py:by_shape', args: [x]}}, expected: [{first}], benchmark: true", "passed"
    )
