"""Triton on host memory: through its compiler into the simulator, and in its interpreter."""

from pathlib import Path

import pytest
from project import kinds

import verifier
from verifier.devices import simulation
from verifier.model.errors import Unavailable
from verifier.model.settings import Settings
from verifier.sources.request import Assignment
from verifier.spec.load import load
from verifier.worker.case import examine

triton = pytest.importorskip("triton")
KERNELS = Path(__file__).with_name("kernels.py")


def check(actual, more="device: cpu", dtype="float32"):
    return f"inputs: {{x: {{random: normal, shape: 60, dtype: {dtype}}}}}, actual: {{{actual}}}, expected: {{torch: 2 * x}}, {more}"


def twice(*more, mask=True, **options):
    call = f"triton: '{KERNELS}:twice', grid: 2, outputs: {{y: {{like: x}}}}, args: [y, x, 60, 32, {mask}]"
    return check(call, *more, **options)


def in_place(name, grid, *more, args="x, 60", **options):
    return check(f"triton: '{KERNELS}:{name}', grid: '{grid}', inplace: [x], args: [{args}]", *more, **options)


def python(name, *more, args="x", **options):
    return check(f"python: '{KERNELS}:{name}', args: [{args}]", *more, **options)


def in_this_process(project, check):
    (case,) = load([project.spec(check)])
    return examine(Assignment(case), Settings())


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(twice(dtype="bfloat16"), id="a kernel in bfloat16"),
        pytest.param(python("wrapper"), id="a wrapper"),
        pytest.param(python("Twice.apply", "gradients: [x]", args="x, 0", dtype="bfloat16"), id="backward"),
        pytest.param(python("asks_torch"), id="a wrapper that asks torch about the GPU"),
        pytest.param(python("with_assorted"), id="tuples and scalars"),
        pytest.param(python("with_addresses"), id="pointers made from integers"),
        pytest.param(python("with_descriptors"), id="tensor descriptors"),
        pytest.param(python("with_descriptors", "gpu: h100"), id="tensor maps"),
        pytest.param(python("precompiled"), id="a kernel that was warmed up"),
    ],
)
def test_it_runs_in_the_simulator(project, check):
    judgement = in_this_process(project, check)
    assert (judgement.holds, judgement.device, judgement.findings) == (True, "simulator", [])


def test_a_stray_read_names_its_line(project):
    (finding,) = project.expect(twice(mask=False), "failed", "`x`").findings
    assert finding.kind == "out_of_bounds" and finding.source[0].text.endswith("# the stray read")


def test_a_copy_of_a_cached_kernel_names_its_own_file(project):
    project.write("copied.py", KERNELS.read_text())
    for name in (KERNELS, "copied.py"):
        (finding,) = in_this_process(project, twice(mask=False).replace(str(KERNELS), str(name))).findings
        assert Path(finding.source[0].file).name == Path(name).name


def test_code_that_only_imports_an_old_triton_still_runs(project, monkeypatch):
    project.write("old/triton.py", "__version__ = '2.1.0'")
    project.write("ops.py", "import triton\ndef f(x): return 2 * x")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "old"))
    assert project.cli("run", project.spec(check("python: 'ops.py:f', args: [x]")))[0] == 0


def test_memory_that_a_wrapper_allocates_is_checked_in_the_backward_pass(project):
    assert "out_of_bounds" in kinds(
        project.expect(python("Twice.apply", "gradients: [x]", args="x, 1"), "failed", "`y`")
    )


def test_a_read_just_past_the_upstream_gradient_is_caught(project):
    assert "out_of_bounds" in kinds(project.expect(python("ReadsPastItsUpstream.apply", "gradients: [x]"), "failed"))


def test_a_kernel_that_works_in_place_is_tuned_apart_and_may_refuse_a_configuration(project):
    project.expect(in_place("tuned", "cdiv(60, meta.BLOCK)"), "passed")
    project.expect(in_place("tuned", "cdiv(60, meta.BLOCK)", "autotune: first"), "passed", "only the first", "BLOCK=16")


def test_a_device_assert_is_an_error(project):
    call = f"triton: '{KERNELS}:asserts', grid: 1, outputs: {{y: {{like: x}}}}, args: [y, x], kwargs: {{debug: true}}"
    project.expect(check(call), "error", "too small")


def test_triton_may_first_be_imported_inside_the_call(project):
    project.write("late.py", f"import runpy\ndef f(x): return runpy.run_path('{KERNELS}')['wrapper'](x)")
    assert project.expect(check("python: 'late.py:f', args: [x]"), "passed").device == "simulator"


def test_triton_is_left_as_it_was(project):
    before = triton.runtime.driver._active, triton.JITFunction.run, triton.knobs.runtime.interpret
    in_this_process(project, in_place("nested", 15, "device: interpreter"))
    assert before == (triton.runtime.driver._active, triton.JITFunction.run, triton.knobs.runtime.interpret)
    assert in_this_process(project, in_place("nested", 15, dtype="float64")).holds


@pytest.fixture
def small_budget(monkeypatch):
    """Enough for some blocks of `nested`, which are then done again."""
    monkeypatch.setattr(simulation, "BUDGET", 20_000)


def test_over_its_budget_it_falls_back_on_the_interpreter(project, small_budget):
    judgement = in_this_process(project, in_place("nested", 15))
    assert (judgement.holds, judgement.device) == (True, "interpreter") and "sees no races" in judgement.notes[0]


def test_device_simulator_has_no_budget(project, small_budget):
    assert in_this_process(project, in_place("nested", 15, "device: simulator")).device == "simulator"


@pytest.mark.parametrize(
    "check, words",
    [
        pytest.param(in_place("nested", 15, dtype="bfloat16"), "gets bfloat16 wrong", id="bfloat16"),
        pytest.param(in_place("nested", 15, args="x, 60, true"), "cannot run it either", id="libdevice"),
    ],
)
def test_it_is_skipped_where_the_interpreter_would_be_wrong(project, small_budget, check, words):
    with pytest.raises(Unavailable, match=f"budget.*{words}"):
        in_this_process(project, check)


def test_code_that_swallows_the_refusal_does_not_pass(project, monkeypatch):
    monkeypatch.setattr(simulation, "BUDGET", 1)
    with pytest.raises(Unavailable):
        in_this_process(project, python("forgiving", dtype="bfloat16"))


@pytest.mark.parametrize(
    "check, status, device",
    [
        pytest.param(python("wrapper", "device: interpreter"), "passed", "interpreter", id="a wrapper"),
        pytest.param(
            in_place("nested", 15, "device: interpreter, benchmark: true"),
            "passed",
            "interpreter",
            id="nested calls",
        ),
        pytest.param(twice("device: interpreter", dtype="bfloat16"), "skipped", "", id="bfloat16"),
    ],
)
def test_the_interpreter_by_name(project, check, status, device):
    case = project.expect(check, status)
    assert (case.device, case.benchmark) == (device, None)


def test_triton_interpret_is_honoured(project, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    default, insisted = project.run(twice(), twice("device: simulator"))
    assert (default.status, default.device) == ("passed", "interpreter") and "Unset it" in insisted.message


def test_the_device_option_replaces_the_specs(project):
    (case,) = verifier.run(project.spec(twice("device: cuda")), out=None, device="simulator").cases
    assert (case.status, case.device) == ("passed", "simulator")
