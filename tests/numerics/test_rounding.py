"""The preset `rounding`, from the measurement of sensitivity to a spec's verdict."""

import numpy as np
import pytest
import torch
from project import kinds

import verifier
from verifier.arrays.convert import to_value
from verifier.worker import sensitivity

X = np.random.default_rng(0).standard_normal((16, 256))
T = torch.from_numpy(X).float()
INPUTS = "inputs: {x: {random: normal, shape: [8, 4096]}}"
SERIAL = "actual: {numpy: 'x.cumsum(-1)[:, -1]'}"


def measured(function, *inputs):
    def evaluate(change):
        with np.errstate(all="ignore"):
            return to_value(function(*(change(x) if change else x for x in inputs)))

    return sensitivity.measure(evaluate)


def sensitivity_of(function, *inputs):
    return measured(function, *inputs).sensitivity.whole()


def passes(actual, expected, *args, tolerance="rounding", **options):
    try:
        return verifier.check(actual, expected, args=list(args), tolerance=tolerance, **options).passed
    except AssertionError:
        return False


def test_a_sum_is_as_sensitive_as_its_terms_are_large():
    assert np.median(sensitivity_of(lambda x: x.sum(-1), X)) == pytest.approx(16, rel=0.25)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_sizes_neither_overflow_nor_vanish(scale):
    np.testing.assert_allclose(sensitivity_of(np.square, X * scale**0.5) / scale, sensitivity_of(np.square, X), 1e-6)


def test_a_tie_that_breaks_is_no_sensitivity():
    tied = np.round(X) + 0.5
    picked = sensitivity_of(lambda scores, values: np.take_along_axis(values, scores.argmax(-1)[:, None], -1), tied, X)
    assert 0 < picked.max() < 2 * np.abs(X).max()


def test_a_step_exactly_at_the_inputs_is_no_sensitivity():
    assert not sensitivity_of(np.floor, np.arange(2.0, 200)).any()


def test_one_pole_does_not_excuse_its_neighbours():
    x = np.append(np.linspace(3, 4, 99), 2 + 1e-4)
    assert sensitivity_of(lambda x: 1 / (x - 2), x)[:99].max() < 10


def test_infinities_and_nan_leave_the_other_values_measured():
    x = X.copy()
    x[:, 0], x[:, 1], x[:, 2] = -np.inf, np.nan, 0
    found = sensitivity_of(lambda x: 3 * x, x)
    assert np.isfinite(found).all() and found.min() > 1 and found.max() < 20


def test_masks_and_probabilities_stay_what_they_are():
    def strict(p, mask):
        assert p.max() <= 1 and set(mask) == {0, 1}
        return p * mask

    assert sensitivity_of(strict, np.array([1, 1 - 1e-9, 0.5, 0.2]), np.array([1.0, 1, 1, 0])).all()


def test_a_result_whose_shape_jumps_is_not_measured():
    assert sensitivity_of(lambda x: x[x >= 2], np.full(64, 2.0)).tolist() == [0] * 64


def test_both_parts_of_a_complex_input_move():
    assert sensitivity_of(np.angle, X + 1j * X[::-1]).min() > 0.1


def test_a_reference_that_draws_its_own_noise_is_refused():
    generator = np.random.default_rng(1)
    with pytest.raises(verifier.VerifierError, match="other values each time"):
        measured(lambda x: x + generator.normal(size=x.shape), X)


def test_a_reference_that_narrows_its_result_is_pointed_out():
    assert "Remove that cast" in measured(lambda x: x.sum(-1).astype(np.float16), X).notes[0]


def test_a_reference_that_calls_float_is_still_measured():
    through_float32 = sensitivity_of(lambda x: x.astype(np.float32).sum(-1), X)
    np.testing.assert_allclose(through_float32, sensitivity_of(lambda x: x.sum(-1), X), 0.3)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_product_passes_and_one_without_its_last_terms_fails(dtype):
    x = T.to(dtype)
    assert passes(lambda x: x.flip(1) @ x.flip(1).T, lambda x: x @ x.T, x)
    assert not passes(lambda x: x[:, :-4] @ x[:, :-4].T, lambda x: x @ x.T, x)


def test_float64_is_not_allowed_a_float32_accumulator():
    assert not passes(lambda x: x.float().sum(-1).double(), lambda x: x.sum(-1), torch.from_numpy(X))


def test_eps_admits_operands_of_tf32s_precision():
    def tf32(x):
        return x.half().float() @ x.half().float().T

    assert not passes(tf32, lambda x: x @ x.T, T)
    assert passes(tf32, lambda x: x @ x.T, T, tolerance={"preset": "rounding", "eps": 2**-11})


def test_the_suggested_eps_passes(project):
    check = (
        f"{INPUTS}, actual: {{numpy: x.astype(np.float16).astype(np.float32).sum(-1)}}, expected: {{numpy: x.sum(-1)}}"
    )
    suggested = project.expect(f"{check}, tolerance: rounding", "failed").would_pass
    assert "eps" in suggested
    project.expect(f"{check}, tolerance: {suggested}", "passed")


def test_indices_beside_values_are_compared_exactly():
    def off_by_one(x):
        values, indices = x.topk(4)
        return values, indices + 1

    assert passes(lambda x: x.topk(4), lambda x: x.topk(4), T.half())
    assert not passes(off_by_one, lambda x: x.topk(4), T.half())


def test_a_fault_shows_though_the_scores_tie():
    def routed(scores, values):
        return values.gather(-1, scores.argmax(-1, keepdim=True))

    assert not passes(lambda s, v: 1.1 * routed(s, v), routed, (T.round() + 0.5).bfloat16(), T.bfloat16())


def test_a_relu_may_fall_on_either_side_of_zero():
    x = T.bfloat16()
    assert passes(lambda x: (x * 1.1 - x.roll(1, 1)).relu(), lambda x: (x * 1.1 - x.roll(1, 1)).relu(), x)


def test_masked_logits_pass_and_a_leak_fails():
    masked = T.masked_fill(torch.arange(256) > 200, -torch.inf)
    assert passes(lambda x: x.log_softmax(-1), lambda x: x.log_softmax(-1), masked)
    assert not passes(lambda x: x.clamp(min=-9).softmax(-1), lambda x: x.softmax(-1), masked)


def test_gradients_are_judged_by_their_own_sensitivity():
    def norm(x):
        return x / x.square().mean(-1, keepdim=True).sqrt()

    def detached(x):
        return x / x.square().mean(-1, keepdim=True).sqrt().detach()

    assert passes(norm, norm, T.half(), gradients=[0])
    assert passes(detached, norm, T.half()) and not passes(detached, norm, T.half(), gradients=[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_gradients_of_causal_attention_pass_where_they_cancel(dtype):
    def attention(q, k, v, scale=0.125):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale)

    qkv = (2 * torch.randn(3, 1, 8, 64, 64, generator=torch.Generator().manual_seed(0))).to(dtype)
    assert passes(attention, attention, *qkv, gradients=[0, 1, 2])
    assert not passes(lambda q, k, v: attention(q, 0.9 * k + 0.1 * k.detach(), v), attention, *qkv, gradients=[1])


def test_a_small_row_is_judged_on_its_own_scale():
    scales = torch.logspace(-6, 0, 16)[:, None]
    assert not passes(lambda x: x.where(scales > 1e-6, 1.1 * x), lambda x: 1 * x, (T * scales).bfloat16())


def test_two_arrays_alone_are_refused():
    with pytest.raises(verifier.VerifierError, match=r"computed from floating inputs.*verifier\.check"):
        verifier.compare(X, X, preset="rounding")


@pytest.mark.parametrize(
    "check, status, words",
    [
        pytest.param(
            f"{INPUTS}, {SERIAL}, expected: {{numpy: x.sum(-1)}}, tolerance: rounding",
            "passed",
            ["sensitivity"],
            id="another order",
        ),
        pytest.param(
            f"{INPUTS}, {SERIAL}, expected: {{numpy: x.sum(-1)}}",
            "failed",
            ["`tolerance: rounding`"],
            id="auto suggests it",
        ),
        pytest.param(
            f"{INPUTS}, {SERIAL}, expected: [1, 2, 3, 4, 5, 6, 7, 8], tolerance: rounding",
            "error",
            ["computed"],
            id="typed values",
        ),
        pytest.param(
            "inputs: {n: {random: integers, high: 9, shape: [8]}}, actual: {numpy: n / 2}, expected: {numpy: n * 0.5}, tolerance: rounding",
            "error",
            ["floating inputs"],
            id="whole inputs",
        ),
        pytest.param(
            f"{INPUTS}, actual: {{numpy: {{a: 'x.cumsum(-1)[:, -1]', b: x * 1.01}}}}, expected: {{numpy: {{a: x.sum(-1), b: x}}}}, tolerance: {{rtol: 0.02, per_key: {{a: rounding}}}}",
            "passed",
            [],
            id="for one entry",
        ),
        pytest.param(
            f"{INPUTS}, actual: {{numpy: {{a: x.sum(-1), b: x * 1.01}}}}, expected: {{numpy: {{a: x.sum(-1), b: x}}}}, tolerance: rounding",
            "failed",
            ["in b, actual ≈ 1.01"],
            id="a bundle",
        ),
    ],
)
def test_in_a_spec(project, check, status, words):
    project.expect(check, status, *words)


def test_a_specs_own_tolerance_of_that_name_wins(project):
    project.expect(
        "actual: [1.5], expected: [1], tolerance: rounding", "passed", top="tolerances: {rounding: {atol: 1}}"
    )


def test_a_deep_module_and_its_parameters_gradients(project):
    project.write(
        "m.py",
        """
        from torch import nn

        def net(dtype):
            layers = [layer for _ in range(6) for layer in (nn.Linear(32, 32), nn.LayerNorm(32), nn.Tanh())]
            return nn.Sequential(*layers).half() if dtype == "half" else nn.Sequential(*layers)
        """,
    )
    sides = "actual: {python: 'm.py:net', init: [{text: half}], args: [x]}, expected: {python: 'm.py:net', init: [{text: half}], args: [x], upcast: float64}"
    case = project.expect(
        f"inputs: {{x: {{random: normal, shape: [8, 32], dtype: float16}}}}, {sides}, gradients: [x, parameters], tolerance: rounding",
        "passed",
    )
    assert "weak" not in kinds(case) and case.tolerance_used > 0.05


def test_an_audit_finds_no_survivor(project):
    project.spec(f"{INPUTS}, {SERIAL}, expected: {{numpy: x.sum(-1)}}, tolerance: rounding")
    code, text = project.cli("audit", "spec.yaml")
    assert code == 0, text


def test_a_failure_is_traced_to_the_input_that_causes_it(project):
    check = (
        f"{INPUTS}, actual: {{numpy: 'np.cos(np.minimum(x, 2))'}}, expected: {{numpy: np.cos(x)}}, tolerance: rounding"
    )
    project.expect(check, "failed", "by_value: wrong only where `x` is above about 2")


def shifted_softmax(scores, shift):
    return (scores + shift).softmax(-1)


@pytest.mark.filterwarnings("ignore:weak")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gradient_that_is_zero_in_theory_passes(dtype):
    assert passes(shifted_softmax, shifted_softmax, T.to(dtype), T[:, :1].to(dtype), gradients=[0, 1])


def test_a_gradient_that_should_be_zero_and_is_not_fails():
    def leaks(scores, shift):
        return shifted_softmax(scores, shift) + 1e-5 * (shift - shift.detach())

    assert not passes(leaks, shifted_softmax, T, T[:, :1], gradients=[0, 1])


def test_terms_that_always_cancel_are_measured():
    found = sensitivity_of(lambda x: (x - x.mean(-1, keepdims=True)).sum(-1), X)
    assert 4 < np.median(found) < 64  # the terms' root sum of squares is 16


def test_the_rounding_of_a_float32_reference_is_not_taken_for_such_terms():
    assert sensitivity_of(lambda x: x.astype(np.float32).sum(-1), X).max() < 64


def test_a_careless_reference_excuses_little():
    def one_pass(x):
        return (x * x).mean(-1) - x.mean(-1) ** 2

    assert passes(lambda x: x.var(-1, correction=0), one_pass, T + 100)
    assert not passes(lambda x: 1.05 * x.var(-1, correction=0), one_pass, T + 100)


@pytest.mark.filterwarnings("ignore:weak")
def test_rows_whose_terms_cancel_exactly_by_chance_pass_too():
    def total(x):
        return x.softmax(-1).sum(-1)

    assert passes(total, total, T, gradients=[0])


def one_by_one(x):
    return np.add.accumulate(x, -1)[..., -1]


@pytest.mark.parametrize("value", [0.1, 0.3, 1.1, 1 / 3])
def test_equal_terms_may_be_added_one_by_one_and_none_may_be_dropped(value):
    x = np.full((4, 3000), value, np.float32)
    assert passes(one_by_one, lambda x: x.sum(-1), x)
    assert passes(lambda x: one_by_one(x * x), lambda x: (x * x).sum(-1), x)
    assert not passes(lambda x: x[:, 1:].sum(-1), lambda x: x.sum(-1), x)


def test_equal_inputs_excuse_nothing_where_none_are_added():
    assert not passes(lambda x: 1.0001 * x * x, lambda x: x * x, np.full((4, 3000), 0.1, np.float32))


def norm(x):
    return torch.nn.functional.layer_norm(x, x.shape[-1:])


@pytest.mark.filterwarnings("ignore:weak")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_norm_over_one_or_two_values_passes(dtype):
    assert passes(norm, norm, T[:, :1].to(dtype))
    assert passes(norm, norm, T[:, :2].to(dtype), gradients=[0])
    assert not passes(lambda x: norm(x) + 0.01, norm, T[:, :1].to(dtype))


def written_out_norm(x, through=lambda spread: spread):
    centred = x - x.mean(-1, keepdim=True)
    return centred / through(centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()


@pytest.mark.filterwarnings("ignore:weak")
@pytest.mark.parametrize("reference", [norm, written_out_norm])
def test_a_written_out_norm_over_two_values_passes(reference):
    x = T[:5, :2].half()
    assert passes(written_out_norm, reference, x, gradients=[0])
    assert not passes(lambda x: written_out_norm(x, torch.detach), reference, x, gradients=[0])


@pytest.mark.filterwarnings("ignore:weak")
def test_the_terms_of_a_long_backward_pass_may_cancel():
    def running(x):
        return x.logcumsumexp(-1)

    x = torch.randn(4, 1000, generator=torch.Generator().manual_seed(0)).bfloat16()
    assert verifier.check(running, running, args=[x], tolerance="rounding", gradients=[0]).tolerance_used < 0.6
    assert not passes(lambda x: running(1.05 * x - 0.05 * x.detach()), running, x.float(), gradients=[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_backward_pass_may_start_from_a_rounded_result(dtype):
    def total(x):
        return x.logsumexp(-1)

    assert passes(total, total, T.to(dtype), gradients=[0])
    assert not passes(lambda x: total(1.25 * x - 0.25 * x.detach()), total, T.to(dtype), gradients=[0])


def test_a_deep_copy_in_bfloat16_passes_and_one_that_skips_a_block_fails():
    class Residual(torch.nn.Sequential):
        def forward(self, ids):
            x = self[0](ids)
            for block in list(self)[1:]:
                x = x + 0.2 * block(x).tanh()
            return x

    torch.manual_seed(0)
    model = Residual(torch.nn.Embedding(50, 64), *(torch.nn.Linear(64, 64) for _ in range(48))).bfloat16()
    assert passes(model, model, torch.arange(50))
    assert not passes(Residual(*list(model)[:-1]), model, torch.arange(50))


def test_ties_at_a_step_inside_a_torch_reference_are_no_sensitivity():
    x = (T.round() + 0.5).bfloat16()
    assert not passes(lambda x: 1.1 * x.round(), lambda x: x.round(), x)
