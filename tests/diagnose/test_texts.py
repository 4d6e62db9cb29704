import pytest

TEXTS = "actual: {file: new.out, format: text}, expected: {file: old.out, format: text}"
STEPS = "".join(f"step {n} energy {-76.4 + n / 7:.6f}\n" for n in range(40))


def compared(project, new, old, tolerance="{rtol: 1e-9}"):
    project.write("new.out", new)
    project.write("old.out", old)
    return project.run(f"{TEXTS}, tolerance: {tolerance}")[0]


def test_a_last_digit_suggests_printed(project):
    case = compared(project, STEPS + "norm 1.234568\n", STEPS + "norm 1.234567\n")
    assert (case.would_pass, case.findings) == ("printed", []) and "last digit" in case.notes[0]
    assert project.run(f"{TEXTS}, tolerance: {case.would_pass}")[0].passed


def test_the_suggestion_keeps_what_was_ignored(project):
    case = compared(project, "host a\nnorm 1.2346\n", "host b\nnorm 1.2345\n", "{atol: 0, ignore: 'host .*'}")
    assert project.run(f"{TEXTS}, tolerance: {case.would_pass}")[0].passed and "printed" in case.would_pass


def test_a_last_digit_in_a_table_suggests_printed(project):
    project.write("new.csv", "x,u\n0.5,1.2346\n1.5,2.5000\n")
    project.write("old.csv", "x,u\n0.5,1.2345\n1.5,2.5000\n")
    assert "printed" in project.run("actual: new.csv, expected: old.csv, tolerance: {rtol: 1e-9}")[0].would_pass


@pytest.mark.parametrize(("new", "old"), [("1.2349", "1.2345"), ("0.2", "0.1"), ("101", "100")])
def test_a_larger_difference_does_not(project, new, old):
    assert "printed" not in compared(project, f"norm {new}\n", f"norm {old}\n").would_pass


@pytest.mark.parametrize(
    "line",
    [
        "CPU time: {} s",
        " Total wall time (sec) ....... {}",
        "Time = 5  ExecutionTime = {} s",
        "energy 1.5, elapsed={}",
        "converged after {} seconds",
        "real\t{}",
    ],
)
def test_a_timing_suggests_an_ignore_that_works(project, line):
    case = compared(project, STEPS + line.format(12.71), STEPS + line.format(9.5))
    assert (case.status, case.findings, case.would_pass) == ("failed", [], "")
    assert project.run(f"{TEXTS}, tolerance: {{rtol: 1e-9, {case.notes[0].split('`')[1]}}}")[0].passed


@pytest.mark.parametrize("line", ["time = {}", "cpu time 1.5 energy {}", "residual {}"])
def test_another_number_at_the_end_is_neither_a_timing_nor_a_tail(project, line):
    case = compared(project, STEPS + line.format(12.71), STEPS + line.format(9.5))
    assert "ignore" not in " ".join(case.notes) and "tail" not in {finding.kind for finding in case.findings}
