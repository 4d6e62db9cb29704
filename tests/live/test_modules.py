"""`init`, `weights`, `layers` and `parameters`."""

import pytest
from live.checks import X

MODELS = """
    import functools, torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self, width=10, leak=0.0, skipped_draws=0, bias=True):
            super().__init__()
            torch.rand(skipped_draws)
            self.blocks = nn.ModuleList(nn.Linear(10, width, bias) for _ in range(3))
            self.act, self.leak = nn.ReLU(inplace=True), leak
            self.spare = nn.Tanh()
        def forward(self, x):
            for number, block in enumerate(self.blocks):
                x = self.act(block(x + self.leak * (number == 1)))
            return x

    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))
        def forward(self, x):
            self.calls += 1
            return x * self.calls

    class Head(nn.Module):
        def __init__(self):
            super().__init__()
            self.output = nn.Linear(10, 2)
        def forward(self, x): return self.output(x)

    @functools.cache
    def kept(): return nn.Linear(10, 10)
    def scaled(by): return lambda x: by * x
    def nothing(): return 3
"""


def net(init="{}", more="", target="m.py:Net"):
    return f"{{python: '{target}', init: {init}, args: [x], {more}}}"


def check(actual, expected=None, more=""):
    return f"{X}, actual: {actual}, expected: {expected or net(more='upcast: float64')}, {more}"


@pytest.fixture(autouse=True)
def code(project):
    project.write("m.py", MODELS)


def test_like_modules_get_like_weights(here):
    here.expect(check(net(), more="strict: true"), "passed")


def test_init_takes_a_list(here):
    here.expect(check(net("[2]", target="m.py:scaled"), "{torch: 2 * x}"), "passed")


def test_init_sees_the_inputs(here):
    here.expect(check(net("[x.size(1)]", target="m.py:scaled"), "{torch: 10 * x}"), "passed")


def test_the_weights_follow_the_seed(here):
    zero = "inputs: {x: {ramp: 0, increment: 0, shape: 10}}"
    first, second = here.run(
        f"{zero}, actual: {net('[10, 1]', target='torch.nn:Linear')}, bounds: {{min: 9}}, matrix: {{seed: [0, 1]}}"
    )
    assert first.samples[0].actual != second.samples[0].actual


def test_other_draws_give_other_weights(here):
    here.expect(check(net("{skipped_draws: 3}")), "failed")


def test_weights_come_from_expected(here):
    here.expect(check(net("{skipped_draws: 3}", "weights: expected")), "passed")


def test_a_baseline_takes_expecteds_weights_too(here):
    baseline = f"baseline: {net('{skipped_draws: 5}', 'weights: expected')}"
    here.expect(check(net("{leak: 0.01}"), more=baseline), "failed")


def test_a_weight_on_one_side_is_an_error(here):
    here.expect(check(net("{bias: false}", "weights: expected")), "error", "only in expected: blocks.0.bias")


def test_a_weight_of_another_shape_is_an_error(here):
    here.expect(check(net("{width: 5}", "weights: expected")), "error", "`blocks.0.weight`, which is [5, 10] here")


def test_every_parameter_has_its_gradient(here):
    case = here.expect(check(net(), more="gradients: [x, parameters]"), "passed")
    assert case.compared == 60 + 60 + 3 * 110


def test_an_input_called_parameters_is_an_input(here):
    side = "{python: 'torch.nn:Linear', init: [4, 4], args: [parameters], %s}"
    sides = f"actual: {side % ''}, expected: {side % 'upcast: float64'}"
    assert (
        here.expect(f"inputs: {{parameters: {{ramp: 1, shape: 4}}}}, {sides}, gradients: parameters", "passed").compared
        == 8
    )


def test_a_parameter_with_an_inputs_name_keeps_its_gradient(here):
    side = "{python: 'torch.nn:Linear', init: [4, 4], args: [bias], %s}"
    sides = f"actual: {side % ''}, expected: {side % 'upcast: float64'}"
    case = here.expect(f"inputs: {{bias: {{ramp: 1, shape: 4}}}}, {sides}, gradients: [bias, parameters]", "passed")
    assert [entry.key for entry in case.entries] == ["output", "bias.grad", "weight.grad", "parameters.bias.grad"]


def test_upcast_leaves_a_kept_module_as_it_was(here):
    kept = check(net(target="m.py:kept", more="dtype: float32"), net(more="upcast: float64", target="m.py:kept"))
    assert all(here.run(f"{kept} matrix: {{n: [1, 2]}}"))


def test_each_call_starts_from_the_same_buffers(here):
    here.expect(check(net(target="m.py:Counting"), "{torch: x}", "repeat: 3, deterministic: true"), "passed")


def test_rounding_moves_parameters_and_upstream_gradients(here):
    here.expect(check(net(), more="gradients: [x, parameters], tolerance: rounding"), "passed")


def test_layers_come_in_the_order_that_they_ran(here):
    layers = "layers: [act, 'blocks.*']"
    case = here.expect(check(net(more=layers), net(more=f"{layers}, upcast: float64")), "passed")
    assert [entry.key for entry in case.entries] == [
        "blocks.0",
        "act",
        "blocks.1",
        "act#2",
        "blocks.2",
        "act#3",
        "output",
    ]


def test_the_first_wrong_layer_is_named(here):
    layers = "layers: 'blocks.*'"
    here.expect(check(net("{leak: 1}", layers), net(more=layers)), "failed", "first diverges at blocks.1")


def test_a_layer_is_copied_before_the_next_overwrites_it(here):
    here.expect(f"{X}, actual: {net(more='layers: blocks.0, key: blocks.0')}, bounds: {{min: 0}}", "failed")


def test_a_layer_that_never_ran_is_unchecked(here):
    actual = net(more="layers: '[as]*'")
    here.expect(f"{X}, actual: {actual}, bounds: {{}}", "failed", "unchecked", "`spare` never ran")


@pytest.mark.parametrize(
    "actual, words",
    [
        pytest.param(net(more="layers: block"), "matches no submodule", id="a glob matches nothing"),
        pytest.param(net(more="layers: spare"), "none gave a tensor", id="a glob's layers never ran"),
        pytest.param(net(more="layers: output", target="m.py:Head"), "`returns`", id="a layer has the result's name"),
        pytest.param(net("{depth: 2}"), "`init` raised TypeError", id="init does not fit"),
        pytest.param(net(target="m.py:nothing"), "cannot be called", id="the factory gives a number"),
        pytest.param(net("[2]", "layers: a", "m.py:scaled"), "needs a torch module", id="a closure has layers"),
        pytest.param("{python: 'm.py:Net', args: [x]}", "Add `init`", id="a class has no init"),
    ],
)
def test_a_module_is_an_error_when(here, actual, words):
    (case,) = here.run(f"{X}, actual: {actual}, bounds: {{}}")
    assert case.status == "error" and words in case.message


def test_returns_settles_a_clash(here):
    case = here.expect(
        f"{X}, actual: {net(more='layers: output, returns: y', target='m.py:Head')}, bounds: {{}}", "passed"
    )
    assert [entry.key for entry in case.entries] == ["output", "y"]
