import pytest
from live.checks import python
from project import kinds

OPS = """
    import torch

    def function(forward, backward):
        class Op(torch.autograd.Function):
            pass
        Op.forward, Op.backward = staticmethod(forward), staticmethod(backward)
        return Op.apply

    def mean(x): return (x * x).mean()
    def doubles(x): return x.mul_(2)
    def index_first(x): return x.argmax(), 2 * x
    def with_total(x): return 2 * x, x.sum()
    def constant(x): return 2 * x.detach()
    def rotate(q, k): return q.sin(), k.cos()
    unwritten = function(lambda _, x: 2 * x, lambda _, dy: torch.empty_like(dy))
    wrong_second = function(lambda _, q, k: (2 * q, 3 * k), lambda _, dq, dk: (2 * dq, dk))
    swapped = function(lambda _, q, k: (q + 0, k + 0), lambda _, dq, dk: (dk, dq))
    strides = function(lambda _, x: 2 * x, lambda _, dy: torch.zeros(dy.shape) + dy.stride(0) + dy.storage_offset())

    def keep_output(context, x):
        context.y = 2 * x
        return context.y
    recycles = function(keep_output, lambda context, dy: torch.mul(dy, 2, out=context.y.data))
"""
QK = "inputs: {q: {random: normal, shape: [3, 4]}, k: {random: normal, shape: [3, 4]}}"


def pair(function, expected, gradients="[q, k]", more=""):
    actual = f"{{python: 'ops.py:{function}', args: [q, k], returns: [a, b]}}"
    return f"{QK}, actual: {actual}, expected: {{torch: {expected}}}, gradients: {gradients}, {more}"


@pytest.fixture(autouse=True)
def code(project):
    project.write("ops.py", OPS)


def test_a_scalar_results_gradient(here):
    here.expect(python("mean", more="gradients: [x]", expected="x.square().sum() / 60"), "passed")


def test_a_backward_pass_is_poisoned_too(here):
    here.expect(python("unwritten", more="gradients: [x]"), "failed", "unwritten", "x.grad")


def test_the_first_upstream_gradient_is_as_it_was_released(here):
    case = here.expect(
        "inputs: {x: {ramp: 1, shape: 3}}, actual: {torch: x + 0, key: x.grad}, gradients: x, bounds: {min: 9}",
        "failed",
    )
    assert [sample.actual for sample in case.samples] == [-0.109375, 0.40625, -0.0]


def test_every_output_gets_a_gradient_where_the_first_leaves_an_input_out(here):
    here.expect(pair("rotate", "{a: q.sin(), b: k.cos()}", more="strict: true"), "passed")


def test_a_wrong_gradient_behind_the_second_output(here):
    case = here.expect(pair("wrong_second", "{a: 2 * q, b: 3 * k}"), "failed")
    assert {sample.key for sample in case.samples} == {"k.grad"}


def test_each_output_has_an_upstream_gradient_of_its_own(here):
    here.expect(pair("swapped", "{a: q + 0, b: k + 0}", "{inputs: [q, k], outputs: [a, b]}"), "failed")


def test_outputs_are_matched_by_name_before_position(here):
    here.expect(pair("rotate", "{b: k.cos(), a: q.sin()}"), "passed")


def test_an_expression_as_actual_gives_every_output_a_gradient(here):
    check = (
        f"{QK}, actual: {{torch: '(q * q, k * k.detach())'}}, expected: {{torch: '(q * q, k * k)'}}, gradients: [q, k]"
    )
    here.expect(check, "failed", "k.grad")


def test_a_tracked_output_with_no_gradient_is_unchecked(here):
    here.expect(python("with_total", more="gradients: x", expected="2 * x, x.sum()"), "failed", "tracks the output 1")


def test_a_first_output_that_is_not_tracked_is_passed_over(here):
    here.expect(python("index_first", more="gradients: x, strict: true", expected="x.argmax(), 2 * x"), "passed")


def test_a_gradient_that_is_zero_on_both_sides_is_unchecked(here):
    check = f"{QK}, actual: {{torch: q + q}}, expected: {{torch: 2 * q}}, gradients: [q, k]"
    assert kinds(here.expect(check, "failed", "k.grad is zero on both sides")) == {"unchecked"}


def test_a_detached_result_is_an_error(here):
    here.expect(python("constant", more="gradients: x"), "error", "detached")


def test_an_unknown_output_is_an_error(here):
    here.expect(pair("rotate", "{a: q, b: k}", "{inputs: q, outputs: c}"), "error", "output `c`", "a, b")


@pytest.mark.parametrize(
    "layout, seen", [("contiguous", 10), ("transposed", 1), ("strided", 20), ("unaligned", 11), ("[1, 0]", 1)]
)
def test_the_upstream_gradient_has_its_layout(here, layout, seen):
    actual = "actual: {python: 'ops.py:strides', args: [x], key: x.grad}"
    gradients = f"gradients: {{inputs: x, layout: {layout}}}"
    here.expect(f"inputs: {{x: {{ramp: 0, shape: [6, 10]}}}}, {actual}, {gradients}, expected: {seen}", "passed")


def test_a_clobbered_input_may_be_overwritten_under_autograd(here):
    here.expect(python("doubles", "clobbers: x", "gradients: x, strict: true"), "passed")


def test_a_backward_pass_may_reuse_the_outputs_memory(here):
    here.expect(python("recycles", more="gradients: x, strict: true"), "passed")


def test_the_imaginary_part_of_an_output_gets_an_upstream_gradient(project):
    actual = "actual: {torch: 'torch.complex(q, 5 * k - 4 * k.detach())'}"
    check = f"{QK}, {actual}, expected: {{torch: 'torch.complex(q, k)'}}, gradients: [q, k]"
    project.expect(check, "failed", "1 of 3 entries failed. `k.grad`")


def test_a_golden_of_a_complex_output_keeps_its_real_upstream_gradient(project):
    check = f"{QK}, actual: {{torch: 'torch.complex(q, k)'}}, expected: golden.npz, gradients: [q, k]"
    check += ", accept: unchecked"
    assert project.cli("record", project.spec(check))[0] == 0
    project.expect(check, "passed", "k.grad is zero on both sides")


def test_upstream_gradients_follow_rename(project):
    sides = "actual: {torch: {a: 2 * q, b: 3 * k}, rename: {a: u, b: v}}, expected: {torch: {v: 3 * k, u: 2 * q}}"
    project.expect(f"{QK}, {sides}, gradients: [q, k], strict: true", "passed")


@pytest.mark.parametrize(
    "selection, is_unchecked", [("key: output", True), ("keys: [out*]", True), ("key: q.grad", False)]
)
def test_dropping_every_gradient_is_unchecked(project, selection, is_unchecked):
    check = f"{QK}, actual: {{torch: q + q, {selection}}}, expected: {{torch: 2 * q, {selection}}}, gradients: q"
    assert ("unchecked" in kinds(project.expect(check, "failed" if is_unchecked else "passed"))) == is_unchecked


def test_overwriting_a_tracked_input_names_clobbers(project):
    project.write("ops.py", OPS)
    project.expect(python("doubles", more="gradients: [x]"), "error", "`clobbers`")
