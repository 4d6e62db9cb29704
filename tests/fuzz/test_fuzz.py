import pickle
import shlex

import pytest
from project import kinds

from verifier.spec.load import load

OPS = """
    import os, numpy as np
    def good(x): return x.sum(-1)
    def first_tile(x): return x[:, :100].sum(-1)
    def crashes(x): return os._exit(9) if x.shape[1] > 500 else x.sum(-1)
    def both(x): return crashes(x) + 1
    def noisy(x): return x.sum(-1) * (1 + 1e-4)
"""
SPACE = "fuzz: {rows: {min: 1, max: 4}, cols: {min: 1, max: 600}}, examples: 12"
INPUTS = "inputs: {x: {random: uniform, low: 1, high: 2, shape: [rows, cols]}}"


@pytest.fixture
def fuzzed(project):
    project.write("ops.py", OPS)

    def check(name, space=SPACE):
        return f"{space}, {INPUTS}, actual: {{python: 'ops.py:{name}', as: numpy, args: [x]}}, expected: {{numpy: x.sum(-1)}}"

    return check


def test_a_correct_function_passes_as_one_case(project, fuzzed):
    case = project.expect(fuzzed("good"), "passed", "12 examples passed")
    assert case.name == "c0" and case.compared > 12 and not case.counterexample


def test_a_failure_is_shrunk_and_generalised(project, fuzzed):
    case = project.expect(fuzzed("first_tile"), "failed", "1 of 1 value", "fails only where cols")
    assert case.counterexample == {"rows": 1, "cols": 101}


def test_the_rerun_line_runs_just_the_counterexample(project, fuzzed):
    first = project.expect(fuzzed("first_tile"), "failed")
    assert project.cli(*shlex.split(first.rerun)[1:])[0] == 1
    (again,) = project.results("verifier-report/rerun")["cases"]
    assert again["message"] == first.message and again["notes"][0].startswith("1 of 1 example")


def test_a_crash_costs_one_example(project, fuzzed):
    assert project.expect(fuzzed("crashes"), "error", "exited").counterexample == {"rows": 1, "cols": 501}


def test_a_known_bug_does_not_hide_a_crash(project, fuzzed):
    project.expect(f"{fuzzed('both')}, xfail: off by one", "error", "failed, the first at")


def test_a_negative_control_needs_one_failing_example(project, fuzzed):
    project.expect(f"{fuzzed('first_tile')}, must_fail: true", "passed")


def test_when_bounds_the_search(project, fuzzed):
    project.expect(f"{fuzzed('first_tile')}, when: cols <= 100", "passed")


def test_no_example_is_an_error_of_that_case_alone(project, fuzzed):
    none, other = project.run(f"{fuzzed('good')}, when: cols < 0", "actual: [1], expected: [1]")
    assert (none.status, none.invalid_spec, other.status) == ("error", False, "passed")


def test_each_matrix_case_is_a_search_of_its_own(project, fuzzed):
    cases = project.run(
        fuzzed("first_tile", "matrix: {most: [100, 200]}, fuzz: {rows: [1], cols: {min: 1, max: most}}")
    )
    assert [(case.name, case.status) for case in cases] == [("c0[most=100]", "passed"), ("c0[most=200]", "failed")]


def test_multiple_of(project, fuzzed):
    space = "fuzz: {rows: [1], cols: {min: 1, max: 600, multiple_of: 24}}"
    assert project.expect(fuzzed("first_tile", space), "failed").counterexample["cols"] == 120


def test_a_mapping_binds_its_names_and_can_be_pinned(project, fuzzed):
    check = fuzzed("first_tile", "fuzz: {shape: [{rows: 1, cols: 5}, {rows: 2, cols: 200}]}")
    assert project.expect(check, "failed").counterexample == {"rows": 2, "cols": 200}
    assert project.run(check, variables={"cols": 7})[0].passed


def test_a_command_runs_for_each_example(project):
    source = "{run: 'echo size $(( ${{ n }} > 20 ))', log: output, metric: size}"
    check = f"fuzz: {{n: {{min: 1, max: 64}}}}, examples: 3, actual: {source}, expected: [0]"
    assert project.expect(check, "failed").counterexample == {"n": 21}


def test_one_examples_warning_reaches_the_case(project):
    check = "fuzz: {scale: [1, 1e-20]}, actual: {numpy: np.ones(4) * scale}, expected: {numpy: scale * np.ones(4)}"
    check += ", tolerance: {atol: 1e-7}"
    assert "weak" in kinds(project.expect(check, "passed", "at scale=1e-20"))
    assert project.expect(f"{check}, strict: true", "failed").counterexample == {"scale": 1e-20}


def test_an_audit_counts_a_fault_that_any_example_catches(project):
    project.spec(
        "fuzz: {scale: [1, 1e-20]}, actual: {numpy: 'np.arange(4.) * scale'}, expected: {numpy: 'scale * np.arange(4.)'}"
    )
    assert project.cli("audit", "spec.yaml")[0] == 0


def test_an_audit_fails_for_a_fault_that_no_example_catches(project, fuzzed):
    project.spec(f"{fuzzed('good')}, tolerance: {{rtol: 1.5}}")
    assert project.cli("audit", "spec.yaml")[0] == 1
    assert "doubled" in project.results()["cases"][0]["audit"]["survived"]


def test_calibration_covers_every_example(project, fuzzed):
    project.spec(fuzzed("noisy"))
    code, text = project.cli("calibrate", "spec.yaml", "--seeds", "1")
    suggested = next(line for line in text.splitlines() if line.startswith("  tolerance:"))
    assert code == 0
    project.expect(f"{fuzzed('noisy')}, {suggested}", "passed")


@pytest.mark.parametrize(
    "keys, words",
    [
        pytest.param("fuzz: {n: {min: 5, max: 2}}", "no value", id="an empty range"),
        pytest.param("fuzz: {n: {min: 5}}", "`max`", id="no end"),
        pytest.param("fuzz: {n: [1]}, matrix: {n: [1]}", "bound twice", id="a matrix name"),
        pytest.param("examples: 3", "no effect", id="examples alone"),
        pytest.param("fuzz: {n: [1]}, seed: n", "unknown name `n`", id="a seed that one example sets"),
    ],
)
def test_a_bad_space_says_why(project, keys, words):
    assert project.expect(f"{keys}, actual: [1], bounds: {{}}", "error", words).invalid_spec


@pytest.mark.parametrize("item", ["[3, 4]", "null", "true", "1.0", "'two words'"])
def test_any_list_item_can_be_rerun(project, item):
    first = project.expect(f"fuzz: {{v: [ok, {item}]}}, actual: {{numpy: \"int(v != 'ok')\"}}, expected: 0", "failed")
    project.cli(*shlex.split(first.rerun)[1:])
    assert repr(project.results("verifier-report/rerun")["cases"][0]["counterexample"]) == repr(first.counterexample)


def test_a_fuzzed_case_can_be_sent_to_another_machine(project, fuzzed):
    case = pickle.loads(pickle.dumps(load([project.spec(fuzzed("good"))])[0]))
    assert case.search.maker.make({"rows": 2, "cols": 3}, 0).inputs["x"].shape == [2, 3]


def test_set_changes_a_range(project):
    check = "fuzz: {n: {min: 1, max: 9}}, actual: {numpy: n}, bounds: {max: 40}"
    (case,) = project.run(check, variables={"n": {"max": 99}})
    assert case.counterexample == {"n": 41}
