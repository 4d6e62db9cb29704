"""`device: simulator` gives Python CUDA tensors, and every autotuned configuration is compared."""

from pathlib import Path

import pytest
from project import kinds

pytest.importorskip("triton")
OPS = Path(__file__).with_name("ops.py")
X = "inputs: {x: {random: normal, shape: 64}}"


def wrapper(name, more="", expected="torch: 2 * x", keys=""):
    return f"{X}, actual: {{python: '{OPS}:{name}', args: [x], {keys}}}, expected: {{{expected}}}, {more}"


def told(case):
    return " ".join([case.message, *(finding.text for finding in case.findings), *case.notes])


def test_cuda_tensors_are_given_and_guarded(project):
    """In one run, since each must start torch anew."""
    checks = {
        "right": wrapper("on_the_device", "gradients: [x]", "torch: (1 + x.is_cuda) * x"),
        "stray": wrapper("reads_past_its_input"),
        "unwritten": wrapper("leaves_a_tail"),
        "modified": wrapper("changes_its_input"),
        "fallback": wrapper("launches_nothing"),
        "module": wrapper(
            "Scaled", "gradients: [parameters]", f"python: '{OPS}:Plain', init: [], args: [x]", "init: []"
        ),
        "untuned": wrapper("not_restored"),
    }
    cases = dict(zip(checks, project.run(*checks.values(), top="defaults: {device: simulator}"), strict=True))
    assert {name: (case.status, kinds(case) & {"out_of_bounds", "unwritten", "input_modified"}) for name, case in cases.items()} == {
        "right": ("passed", set()),
        "stray": ("failed", {"out_of_bounds"}),
        "unwritten": ("failed", {"unwritten"}),
        "modified": ("failed", {"input_modified"}),
        "fallback": ("error", set()),
        "module": ("passed", set()),
        "untuned": ("failed", set()),
    }, {name: told(case) for name, case in cases.items()}  # fmt: skip
    assert cases["right"].device == "simulator" and "at x[64]" in told(cases["stray"])
    assert "launched no kernel" in told(cases["fallback"]) and "restore_value" in told(cases["untuned"])


def test_each_card_has_its_own_worker_and_other_checks_keep_a_plain_torch(project):
    on_cards = wrapper("capability", "device: simulator, gpu: '${{ card }}'", "numpy: 'sm + 0 * x'")
    matrix = "matrix: {pair: [{card: t4, sm: 75}, {card: h100, sm: 90}]}"
    drawn = "inputs: {x: {torch: 'torch.rand(3)'}}, actual: {python: 'torch:clone', args: [x]}, expected: 9"
    cases = project.run(
        f"{on_cards}, {matrix}",
        "actual: {torch: 'torch.tensor(torch.cuda.is_available() * 1.0)'}, expected: 0",
        f"{drawn}, device: auto, seed: 1",
        f"{drawn}, seed: 1",
        device="simulator",
    )
    assert [case.status for case in cases[:3]] == ["passed"] * 3, [told(case) for case in cases]
    # With no launch it ran on the host, and a seed gives the input that it always gave.
    assert cases[3].device == "cpu" and told(cases[3]) == told(cases[4])


@pytest.mark.parametrize(
    "name, more, status, words",
    [
        pytest.param("restored", "", "passed", [], id="right"),
        pytest.param("wrong_when_small", "", "failed", ["`scaled` with BLOCK=32"], id="wrong values"),
        pytest.param("wrong_when_small", "autotune: first", "passed", ["only the first", "BLOCK=64"], id="first"),
        pytest.param("short_when_small", "", "failed", ["never written", "`scaled` with BLOCK=32"], id="unwritten"),
        pytest.param("stray_when_large", "", "failed", ["out_of_bounds", "`scaled` with BLOCK=128"], id="stray"),
        pytest.param("not_restored", "", "failed", ["restore_value"], id="not restored"),
        pytest.param("rounds_otherwise", "deterministic: true", "passed", [], id="other bits"),
    ],
)
def test_autotuning_on_host_tensors(project, name, more, status, words):
    project.expect(wrapper(name, more), status, *words)
