import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from project import kinds
from scipy import stats

from verifier.judging.intervals import Intervals, half_width
from verifier.judging.student import quantiles

BASE = [3.277, 3.279, 3.276, 3.280, 3.278]


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.999])
@pytest.mark.parametrize("fewest, most", [(1, 1), (1, 2), (2, 30), (1, 10_000)])
def test_quantiles_are_scipys(confidence, fewest, most):
    freedom = np.geomspace(fewest, most, 40)
    assert quantiles(confidence, fewest, most)(freedom) == pytest.approx(stats.t.ppf(confidence, freedom), rel=1e-9)


@given(st.integers(2, 12), st.integers(2, 12), st.floats(0.01, 100), st.integers(0, 2**32))
def test_welchs_limits_are_scipys(first, second, spread, seed):
    rng = np.random.default_rng(seed)
    a, e = rng.normal(0, spread, (first, 3)), rng.normal(0, 1, (second, 3))
    upper = stats.ttest_ind(a, e, equal_var=False, alternative="less").confidence_interval(0.95).high
    assert a.mean(0) - e.mean(0) + half_width([a, e], 0.95) == pytest.approx(upper, rel=1e-8)


def test_students_limits_against_a_fixed_side_are_scipys():
    a = np.random.default_rng(0).normal(size=(4, 3))
    upper = stats.ttest_1samp(a, 0, alternative="less").confidence_interval(0.9).high
    assert a.mean(0) + half_width([a, np.zeros((1, 3))], 0.9) == pytest.approx(upper, rel=1e-9)


@pytest.mark.parametrize("runs, other_runs, other_spread", [(3, 3, 1), (5, 5, 1), (10, 10, 3), (13, 5, 0.3), (4, 1, 0)])
@pytest.mark.parametrize("one_sided", [True, False])
def test_a_regression_the_size_of_the_tolerance_seldom_passes(runs, other_runs, other_spread, one_sided):
    trials, limit, rng = 100_000, 3.0, np.random.default_rng(1)
    a, e = rng.normal(limit, 1, (runs, trials)), rng.normal(0, other_spread, (other_runs, trials))
    limits = np.full(trials, -np.inf if one_sided else -limit), np.full(trials, limit)
    passes = Intervals(a.mean(0) - e.mean(0), half_width([a, e], 0.95), *limits).within.mean()
    assert 0.02 < passes <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / trials)


def write_runs(project, folder, finals, steps=3):
    for number, final in enumerate(finals):
        project.write(
            f"{folder}/{number}.log", "".join(f"step {s} loss {final + steps - s}\n" for s in range(1, steps + 1))
        )


def side(folder, more="reduce: last", runs=5):
    return f"{{log: '{folder}/*.log', metric: loss, runs: {runs}, {more}}}"


@pytest.fixture
def against_base(project):
    write_runs(project, "base", BASE)

    def check(shift, tolerance, more="reduce: last"):
        write_runs(project, "new", np.add(BASE[::-1], shift))
        return f"actual: {side('new', more)}, expected: {side('base', more)}, tolerance: {{{tolerance}}}"

    return check


def test_equal_means_with_a_narrow_interval_pass(project, against_base):
    case = project.expect(against_base(0, "atol: 0.002"), "passed")
    assert case.runs.interval == pytest.approx((-0.00186, 0.00186), abs=1e-5)
    assert case.runs.expected == pytest.approx(BASE) and case.value == pytest.approx(3.278)


def test_a_mean_inside_the_limit_is_not_enough(project, against_base):
    project.expect(against_base(0.001, "atol: 0.002"), "failed", "inconclusive", "about 18 runs of each side")


def test_a_clear_regression_is_not_inconclusive(project, against_base):
    assert "inconclusive" not in kinds(project.expect(against_base(0.01, "atol: 0.002"), "failed", "0.01"))


def test_direction_frees_one_limit(project, against_base):
    project.expect(against_base(-0.5, "atol: 0, direction: at_most"), "passed")


def test_less_confidence_narrows_the_interval(project, against_base):
    project.expect(against_base(0.001, "atol: 0.002, confidence: 0.7"), "passed", "70% confidence")


def test_the_suggested_tolerance_passes(project, against_base):
    suggested = project.expect(against_base(0.001, "atol: 0.002"), "failed").would_pass
    project.expect(against_base(0.001, suggested.strip("{}")), "passed")


def test_curves_are_judged_step_by_step(project, against_base):
    check = against_base(0, "atol: 0.002", more="")
    project.write("new/0.log", "step 1 loss 5.278\nstep 2 loss 4.4\nstep 3 loss 3.278\n")
    case = project.expect(check, "failed", "1 of 3 means")
    assert case.runs.step == 2 and case.runs.actual[0] == 4.4


def test_an_inconclusive_case_is_no_negative_control(project, against_base):
    project.expect(f"{against_base(0.001, 'atol: 0.002')}, must_fail: true", "failed")


def test_one_nan_among_the_runs_fails(project, against_base):
    check = against_base(0, "atol: 9")
    project.write("new/2.log", "step 1 loss 5\nstep 2 loss 4\nstep 3 loss nan\n")
    project.expect(check, "failed", "NaN")


@pytest.mark.parametrize("more", ["reduce: last", ""], ids=["reduced", "curve"])
def test_a_run_that_died_is_an_error(project, against_base, more):
    check = against_base(0, "atol: 9", more)
    project.write("new/2.log", "step 1 loss 5\nstep 2 loss 4\n")
    project.expect(check, "error", "2.log ends at step 2")


def test_too_few_files_are_an_error(project):
    write_runs(project, "new", BASE)
    project.expect(f"actual: {side('new', runs=6)}, bounds: {{}}", "error", "matches 5 files")


@pytest.mark.parametrize("most, status", [(3.280, "passed"), (3.279, "failed")])
def test_bounds_hold_the_limit_of_the_mean(project, most, status):
    write_runs(project, "new", BASE)
    project.expect(f"actual: {side('new')}, bounds: {{max: {most}}}", status)


def test_array_files_are_judged_element_by_element(project):
    for run in range(4):
        np.savez(f"{run}.npz", u=np.float32([1, 2 + run / 100, 3]), v=np.float32([7]))
    check = "actual: {file: '*.npz', runs: 4}, expected: {numpy: {u: 'np.r_[1, 2.0, 3]', v: 'np.r_[7.0]'}}"
    case = project.expect(f"{check}, tolerance: {{atol: 0.02}}", "failed", "inconclusive")
    assert (case.runs.key, case.runs.index) == ("u", [1])


@pytest.mark.parametrize(
    "last, labels, outcome",
    [
        ("relu,9.01\ngemm,1.01", ", labels: kernel", ["passed"]),
        ("relu,9.01\ngemm,1.01", "", ["error", "another order", "labels: kernel"]),
        ("gemm,1.01\ngelu,9.01", ", labels: kernel", ["error", "run2.csv has other labels"]),
    ],
    ids=["joined", "other order", "other label"],
)
def test_a_mean_is_of_rows_with_one_label(project, last, labels, outcome):
    for run, rows in enumerate(["gemm,1.00\nrelu,9.00", "gemm,0.99\nrelu,8.99", last]):
        project.write(f"run{run}.csv", f"kernel,time\n{rows}\n")
    project.write("main.csv", "kernel,time\nrelu,9.0\ngemm,1.0\n")
    sides = f"actual: {{file: 'run*.csv', runs: 3, key: time{labels}}}, expected: {{file: main.csv, key: time{labels}}}"
    project.expect(f"{sides}, tolerance: {{atol: 0.1}}", *outcome)


def test_equal_runs_are_exactly_their_value(project):
    project.expect("actual: {numpy: np.float64(0.1), runs: 3}, expected: 0.1, tolerance: exact", "passed")


def test_a_command_really_runs_with_each_seed(project):
    source = "{run: 'echo ${{ seed }} >> seeds; echo loss 2', log: output, metric: loss, runs: 3}"
    project.expect(f"actual: {source}, expected: [2], seed: 7", "passed")
    assert (project.root / "seeds").read_text().split() == ["7", "8", "9"]


def test_a_call_is_made_once_for_each_seed_on_the_same_inputs(project):
    project.write(
        "ops.py",
        "import numpy as np\ndef f(x, seed):\n    print(seed, x[0], np.random.rand(), file=open('calls', 'a'))\n    return x\n",
    )
    call = "{python: 'ops.py:f', as: numpy, args: [x, seed], runs: 3}"
    project.expect(f"inputs: {{x: {{random: normal, shape: [2]}}}}, actual: {call}, expected: {{numpy: x}}", "passed")
    seeds, inputs, draws = zip(*map(str.split, (project.root / "calls").read_text().splitlines()), strict=True)
    assert seeds == ("0", "1", "2") and len(set(inputs)) == 1 and len(set(draws)) == 3


@pytest.mark.parametrize(
    "check, words",
    [
        pytest.param("actual: {file: a.npy, runs: 2}, bounds: {}", "needs 2 files", id="one file"),
        pytest.param(
            "actual: {run: echo done 1, log: output, format: text, runs: 2}, bounds: {}", "no mean", id="text"
        ),
        pytest.param("actual: {numpy: 1, runs: 1}, bounds: {}", "at least 2", id="one run"),
        pytest.param(
            "actual: [1], expected: [1], tolerance: {confidence: 0.9}", "without `runs`", id="idle confidence"
        ),
        pytest.param("actual: {numpy: np.ones(2), runs: 2}, expected: 1, tolerance: {l2: 1}", "`atol`", id="a norm"),
        pytest.param("actual: {numpy: np.ones(seed + 1), runs: 2}, bounds: {}", "the shape [2]", id="unlike shapes"),
        pytest.param("inputs: {x: {numpy: 1, runs: 2}}, actual: [1], bounds: {}", "no effect", id="on an input"),
    ],
)
def test_what_cannot_be_judged_says_why(project, check, words):
    project.expect(check, "error", words)


ONE_BAD_RUN = """
    import numpy as np

    def changes(x, seed):
        y = x + 0
        x[0] += seed == 1
        return y

    def padded(x, seed):
        y = np.empty_like(x)
        y[: 3 + (seed != 1)] = x[: 3 + (seed != 1)]
        return y
"""


def calls(function, more=""):
    call = f"{{python: 'ops.py:{function}', as: numpy, args: [x, seed], runs: 3}}"
    return f"inputs: {{x: {{random: normal, shape: [4]}}}}, actual: {call}, expected: {{numpy: x}}, {more}"


@pytest.mark.parametrize("function, kind", [("changes", "input_modified"), ("padded", "unwritten")])
def test_what_the_guard_finds_in_one_run_counts(project, function, kind):
    project.write("ops.py", ONE_BAD_RUN)
    project.expect(calls(function), "failed", f"{kind}: in the run with seed 1")


def test_a_run_may_leave_unwritten_what_is_not_compared(project):
    project.write("ops.py", ONE_BAD_RUN)
    project.expect(calls("padded", "tolerance: {where: np.arange(4) < 3}, strict: true"), "passed")


def test_a_run_does_not_choose_its_own_tolerance(project):
    sides = "actual: {numpy: x.astype(np.float16), runs: 2}, expected: {numpy: x}"
    project.expect(f"inputs: {{x: {{random: normal, shape: [4]}}}}, {sides}", "failed", "narrow")


@pytest.mark.parametrize(
    "other, different",
    [("bounds: {max: 99}", 3), ("expected: {numpy: y.sum(), runs: 3}", 3), ("expected: {numpy: x.sum()}", 1)],
)
def test_inputs_are_drawn_again_unless_a_fixed_side_uses_them(project, other, different):
    inputs = "inputs: {x: {random: normal, shape: [4]}, y: {numpy: x + 0}}"
    (case,) = project.run(f"{inputs}, actual: {{numpy: y.sum(), runs: 3}}, {other}")
    assert len(set(case.runs.actual)) == different and set(case.runs.expected) <= set(case.runs.actual)


def test_a_file_on_both_sides_is_refused(project):
    write_runs(project, "base", BASE)
    write_runs(project, "new", BASE)
    project.expect(f"actual: {side('new')}, expected: {side('*')}, tolerance: {{atol: 1}}", "error", "the same file")


def test_two_readings_of_the_same_files_are_compared(project):
    write_runs(project, "new", BASE)
    sides = f"actual: {side('new')}, expected: {side('new', 'reduce: first')}"
    project.expect(f"{sides}, tolerance: {{atol: 0, direction: at_most}}", "passed")


def test_a_link_is_no_further_run(project):
    write_runs(project, "new", BASE[:4])
    (project.root / "new/latest.log").symlink_to("3.log")
    project.expect(f"actual: {side('new')}, bounds: {{}}", "error", "the same file")


def test_a_list_that_ends_early_is_a_run_that_died(project):
    source = "{numpy: 'np.ones(3 - (seed == 1))', reduce: last, runs: 3}"
    project.expect(f"actual: {source}, bounds: {{max: 9}}", "error", "seed 1 ends after 2 values")


@pytest.mark.parametrize("confidence, status", [(0.9, "passed"), (0.99, "failed")])
def test_confidence_applies_to_bounds(project, confidence, status):
    write_runs(project, "new", BASE)
    project.expect(f"actual: {side('new')}, bounds: {{max: 3.2793}}, tolerance: {{confidence: {confidence}}}", status)


@pytest.mark.parametrize("first, status", [("converged", "passed"), ("diverged", "failed")])
def test_the_text_of_every_run_counts(project, first, status):
    for name, state in (("runs/1", first), ("runs/2", "converged"), ("golden", "converged")):
        project.write(f"{name}.csv", f"state,loss\n{state},0.5\n")
    project.expect("actual: {file: 'runs/*.csv', runs: 2}, expected: golden.csv", status)


def test_runs_that_all_crashed_at_one_step(project):
    for seed in (1, 2):
        project.write(f"runs/{seed}.log", f"step 1 loss 2.{seed}\nSegmentation fault\n")
    project.expect("actual: {log: 'runs/*.log', metric: loss, runs: 2}, bounds: {max: 9}", "failed", "ends in a crash")
