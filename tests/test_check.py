"""`verifier.check`."""

import collections
import dataclasses
import random
import types

import numpy as np
import pytest
import scipy.sparse
import torch

from verifier import VerifierError, VerifierWarning, check


def twice(x):
    return 2 * x


@pytest.fixture
def x():
    return torch.randn(5, 8, generator=torch.Generator().manual_seed(0))


def test_a_pass_returns_the_result(x):
    assert check(lambda v: v + v, twice, args=[x], upcast="float64").compared == 40


def test_a_failure_explains_itself(x):
    with pytest.raises(AssertionError, match="40 of 40 values"):
        check(lambda v: 3 * v, twice, args=[x])


def test_numpy_arrays_are_guarded():
    with pytest.raises(AssertionError, match="unwritten"):
        check(lambda v: np.empty_like(v), twice, args=[np.ones(3)])


def test_the_callers_tensor_is_left_alone(x):
    before = x.clone()
    with pytest.raises(AssertionError, match=r"changed 40 elements.* input `0`"):
        check(lambda v: v.mul_(2), twice, args=[x])
    assert torch.equal(x, before)


def test_the_callers_gradients_are_left_alone(x):
    check(twice, twice, args=[x.requires_grad_()], gradients=0)
    assert x.grad is None


def test_the_callers_random_state_is_left_alone(x):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    check(torch.nn.Dropout(), torch.nn.Dropout(), args=[x], deterministic=True)
    assert states() == before


def test_actual_gets_the_callers_strides_and_expected_plain_ones(x):
    check(lambda v: list(v.stride()), lambda v: [1, 16] if v.is_contiguous() else [], args=[x[::2].T])


def test_inputs_are_named_by_position_or_keyword(x):
    def scale(v, factor, *, weight):
        return v * weight * factor

    result = check(scale, scale, args=[x, 2], kwargs={"weight": x[0]}, gradients=[0, "weight"])
    assert [entry.key for entry in result.entries] == ["output", "0.grad", "weight.grad"]


def test_arrays_inside_lists_are_inputs(x):
    result = check(torch.cat, torch.vstack, args=[[x, x + 1]], gradients=[0])
    assert [entry.key for entry in result.entries] == ["output", "0.0.grad", "0.1.grad"]


def test_gradients_are_taken_under_no_grad(x):
    with torch.no_grad(), pytest.raises(AssertionError, match=r"0\.grad"):
        check(lambda v: v * v.detach(), torch.square, args=[x], gradients=[0])


def test_the_long_form_of_gradients(x):
    def both(v):
        return v.sin(), v.cos()

    check(both, both, args=[x], gradients={"inputs": [0], "outputs": [0, 1], "layout": "transposed"}, strict=True)


def test_modules_are_left_as_they_were(x):
    norm = torch.nn.BatchNorm1d(8)
    assert (
        check(norm, norm, args=[x], gradients=[0, "parameters"], upcast="float64", tolerance="rounding").compared == 96
    )
    assert norm.weight.dtype == torch.float32 and norm.weight.grad is None and not norm.running_mean.any()


def test_a_sparse_gradient_is_compared_with_a_dense_one():
    dense = torch.nn.Embedding(9, 4)
    sparse = torch.nn.Embedding.from_pretrained(dense.weight.detach(), freeze=False, sparse=True)
    assert check(sparse, dense, args=[torch.tensor([1, 2, 2])], gradients="parameters").compared == 12 + 36


def test_keys_choose_among_the_results(x):
    assert check(lambda v: (v, v), lambda v: (v, -v), args=[x], keys="0").compared == 40


def test_clobbers(x):
    check(lambda v: v.mul_(2), twice, args=[x], clobbers=[0], gradients=[0], strict=True)


def test_inplace(x):
    check(lambda out, v: torch.mul(v, 2, out=out), lambda out, v: 2 * v, args=[torch.zeros(5, 8), x], inplace=0)


def test_a_narrow_result_fails_until_it_is_accepted(x):
    with pytest.raises(AssertionError, match="narrow"):
        check(lambda v: twice(v).half(), twice, args=[x])
    assert check(lambda v: twice(v).half(), twice, args=[x], accept="narrow").accepted


def test_dtype_states_a_narrow_result(x):
    check(lambda v: twice(v).half(), twice, args=[x], strict=True, dtype="float16")


def test_a_patch_does_not_reach_expected(x, monkeypatch):
    def patching(v):
        monkeypatch.setattr(torch, "tanh", torch.sin)
        return torch.tanh(v)

    with pytest.raises(AssertionError):
        check(patching, lambda v: torch.tanh(v), args=[x])
    assert torch.tanh is torch.sin


def test_an_exception_keeps_its_traceback(x):
    with pytest.raises(VerifierError, match="actual: the call raised ZeroDivisionError") as raised:
        check(lambda v: 1 / 0, twice, args=[x])
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"gradients": [1]}, "names 1, which is not"),
        ({"gradients": {"input": [0]}}, "long form"),
        ({"clobbers": "y"}, "names 'y'"),
        ({"upcast": "double"}, "`upcast` cannot be"),
        ({"tolerance": {"rtoll": 1}}, "Did you mean `rtol`"),
        ({"repeat": 0}, "`repeat`"),
        ({"args": torch.ones(3)}, r"args=\[x\]"),
    ],
)
def test_a_mistake_is_named(x, options, words):
    with pytest.raises(VerifierError, match=words):
        check(twice, twice, **{"args": [x]} | options)


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    values: torch.Tensor


@pytest.mark.parametrize(
    "wrap, unwrap",
    [
        pytest.param(Batch, lambda batch: batch.values, id="a dataclass"),
        pytest.param(lambda x: collections.OrderedDict(x=x), lambda batch: batch["x"], id="a kind of dict"),
        pytest.param(lambda x: types.SimpleNamespace(layers=[Batch(x)]), lambda c: c.layers[0].values, id="a cache"),
    ],
)
def test_arrays_inside_objects_are_guarded(x, wrap, unwrap):
    before = x.clone()
    with pytest.raises(AssertionError, match="input_modified"):
        check(lambda item: unwrap(item).relu_() + 0, lambda item: unwrap(item) + 0, args=[wrap(x)])
    assert torch.equal(x, before)


@pytest.mark.parametrize("other", [np.ones(3), scipy.sparse.csr_array(np.eye(3))], ids=["NumPy's", "sparse"])
def test_a_change_to_another_kind_of_array_beside_tensors_is_found(x, other):
    def scales_it(v, array):
        array *= 2
        return 2 * v

    with pytest.raises(AssertionError, match="changed the input `1`"):
        check(scales_it, lambda v, _: 2 * v, args=[x, other])
    assert check(scales_it, lambda v, _: 2 * v, args=[x, other], clobbers=1).passed and other.max() == 1


def test_each_call_gets_a_generator_in_the_same_state(x):
    def noisy(v, first, second):
        return v + torch.rand(8, generator=first) + second.random()

    assert check(noisy, noisy, args=[x, torch.Generator(), np.random.default_rng(0)], strict=True).passed


def test_a_module_that_spoils_its_weights_does_not_spoil_the_reference(x):
    class Rounds(torch.nn.Linear):
        def forward(self, v):
            self.weight.data.round_()
            return super().forward(v)

    layer = Rounds(8, 3, bias=False)
    before = layer.weight.clone()
    with pytest.raises(AssertionError):
        check(layer, lambda v: v @ layer.weight.T, args=[x])
    assert torch.equal(layer.weight, before)


def test_a_reference_may_work_in_place_too(x):
    def step(rate, weight, momentum):
        weight -= rate * momentum.mul_(0.9)

    def functional(rate, weight, momentum):
        return weight - rate * 0.9 * momentum, 0.9 * momentum

    for expected in (step, functional):
        assert check(step, expected, args=[0.1, x, x + 1], inplace=[1, 2], upcast="float64").compared == 80


def test_a_pass_with_a_warning_warns(x):
    with pytest.warns(VerifierWarning, match="weak"):
        check(lambda v: 0 * v, lambda v: 1e-9 * v, args=[x], tolerance={"atol": 1e-5})
