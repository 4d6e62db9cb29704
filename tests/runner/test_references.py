"""Nothing that runs can change what it is judged by."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from project import COMMAND, kinds

LOSS = "log: output, metric: loss"


def makes(command, more="bounds: {}"):
    return f"actual: {{run: '{command}; echo 9 > out.csv', file: out.csv}}, {more}"


def statuses(cases):
    return [case.status for case in cases]


@pytest.mark.parametrize(
    "command, verb",
    [
        ("echo 9 > g.csv", "changed"),
        ("echo 1 > g.csv", "changed"),
        ("echo 9 > new; mv new g.csv", "changed"),
        ("echo 9 > new; touch -r g.csv new; cp -p new g.csv", "changed"),
        ("rm g.csv", "removed"),
    ],
)
def test_every_reader_of_a_changed_reference_is_an_error(project, command, verb):
    project.write("g.csv", "1\n")
    before, after = "actual: [1], expected: g.csv", "inputs: {g: g.csv}, actual: {numpy: g}, bounds: {}"
    cases = project.run(before, makes(command), after, "actual: [1], expected: [1]")
    assert statuses(cases) == ["error", "passed", "error", "passed"] and f"g.csv was {verb}" in cases[0].message


@pytest.mark.parametrize("command", ["chmod 600 g.csv", "ln g.csv other.csv", "cat g.csv", "echo 2 > g.csv.log"])
def test_a_reference_may_be_read_linked_and_given_a_mode(project, command):
    project.write("g.csv", "9\n")
    project.expect(makes(command, "expected: g.csv"), "passed")


def test_a_reference_that_the_run_makes_is_an_error(project):
    project.expect(makes("echo 9 > g.csv", "expected: g.csv"), "error", "g.csv was made", "same `run`")


def test_a_golden_that_a_call_overwrites_is_kept(project):
    project.write("ref/g.csv", "1\n")
    project.write("ops.py", "def saves():\n    open('ref/g.csv', 'w').write('9\\n')\n    return [9]")
    case = project.expect("actual: {python: 'ops.py:saves', as: numpy}, expected: ref/g.csv", "error")
    assert Path(re.search(r"kept in (\S+)\.", case.message)[1], "g.csv").read_text() == "1\n"


def test_a_file_that_is_added_to_a_reference_folder_is_noticed(project):
    project.write("ref/a.csv", "1\n")
    check = "actual: {run: 'mkdir o; echo 1 > o/a.csv; echo 2 | tee o/b.csv > ref/b.csv', file: o}, expected: ref"
    project.expect(check, "error", "ref/b.csv was made")


def test_a_fuzzed_examples_reference_is_watched(project):
    project.write("g1.csv", "1\n")
    check = makes("echo 9 > g${{ n }}.csv", "expected: 'g${{ n }}.csv', fuzz: {n: {min: 1, max: 1}}")
    project.expect(check, "error", "g1.csv was changed")


@pytest.mark.parametrize(
    "reader", ["expected: ref/y.csv", "expected: ref", "expected: 'ref/*.csv'", "expected: link.csv"]
)
def test_a_command_that_would_write_another_checks_golden_is_not_started(project, reader):
    golden = project.write("ref/y.csv", "1\n")
    os.symlink(golden, "link.csv")
    writer = "actual: {run: 'echo 9 > ref/y.csv', file: ref/y.csv}, bounds: {}"
    (case,) = project.run(writer, f"actual: [1], {reader}", keyword="c0")
    assert case.status == "error" and "`expected` of c1" in case.message and golden.read_text() == "1\n"


def test_a_command_may_make_an_input_that_says_so_and_another_checks_actual(project):
    run = "run: 'echo 2 > in.csv; echo 4 > out.csv'"
    first = f"inputs: {{x: {{{run}, file: in.csv}}}}, actual: {{{run}, file: out.csv}}, expected: {{numpy: 2 * x}}"
    assert statuses(project.run(first, "actual: out.csv, expected: [4]")) == ["passed", "passed"]


def test_expecteds_command_cannot_overwrite_what_actuals_wrote(project):
    expected = "expected: {run: 'echo 11 | tee out.csv > e.csv', file: e.csv}"
    project.expect(makes("true", expected), "error", "changed it since")


@pytest.mark.parametrize(
    "check",
    [
        "actual: hard.csv, expected: ref/y.csv",
        "actual: {run: 'ln -s ref/y.csv out.csv', file: out.csv}, expected: ref/y.csv",
        "actual: {run: 'ln -s $PWD/ref/y.csv ${{ tmp }}', file: '${{ tmp }}/y.csv'}, expected: ref/y.csv",
        "actual: {run: 'mkdir out; ln -s ../ref/y.csv out', file: out}, expected: ref",
        "inputs: {g: ref/y.csv}, actual: {run: 'ln -s ref/y.csv o.csv', file: o.csv}, expected: {numpy: g}",
    ],
)
def test_two_sides_cannot_be_one_file_through_a_link(project, check):
    os.link(project.write("ref/y.csv", "1\n"), "hard.csv")
    project.expect(check, "error", "one file")


def test_linked_sides_may_read_different_entries_or_share_a_third_file(project):
    os.link(project.write("y.json", '{"a": 1, "b": 1}'), "z.json")
    for folder in ("out", "ref"):
        project.write(f"{folder}/u.csv", "1\n")
        os.symlink("../y.json", f"{folder}/mesh.json")
    cases = project.run(
        "actual: {file: y.json, key: a}, expected: {file: z.json, key: b}", "actual: out, expected: ref"
    )
    assert statuses(cases) == ["passed", "passed"]


@pytest.mark.parametrize(
    "command, status",
    [
        ("touch out.csv", "error"),
        ("touch out.csv; sleep 0.02; cat out.csv", "error"),
        ("touch -m out.csv", "error"),
        ("touch -d yesterday out.csv", "error"),
        (f'{sys.executable} -c "import os; os.utime(\\"out.csv\\")"', "error"),
        ("echo 1 > out.csv; touch out.csv", "passed"),
        ("cat out.csv; echo 1 | dd of=out.csv conv=notrunc", "passed"),
    ],
)
def test_touching_is_not_writing(project, command, status):
    output = project.write("out.csv", "1\n")
    project.expect(f"actual: {{run: '{command}', file: out.csv}}, expected: [1]", status)
    assert output.stat().st_atime < time.time() + 60


def test_two_runs_take_turns_to_write_one_output(project):
    slow = "echo 1 > out.csv; touch started; until [ -e go ]; do sleep 0.05; done"
    spec = project.spec(f"actual: {{run: '{slow}', file: out.csv}}, expected: [1], timeout: 120", name="first.yaml")
    first = subprocess.Popen([*COMMAND, "run", spec], stdout=subprocess.DEVNULL)
    try:
        while not os.path.exists("started"):
            assert first.poll() is None
            time.sleep(0.05)
        cases = project.run(
            makes("true", "expected: [9], timeout: 0.2"),
            "actual: {run: 'echo 2 > other.csv', file: other.csv}, expected: [2]",
        )
    finally:
        project.write("go", "")
    assert statuses(cases) == ["error", "passed"] and "another run" in cases[0].message
    project.expect(makes("true", "expected: [9]"), "passed")
    assert first.wait(120) == 0


def test_an_output_that_was_overwritten_between_two_cases_is_made_again(project):
    from verifier.model.settings import Settings
    from verifier.runner.processes import Forkserver
    from verifier.runner.session import Session
    from verifier.spec.load import load

    cases = load([project.spec(*[makes("true", "expected: [9]")] * 2)])
    with Forkserver() as server:
        session = Session(cases, Settings(), server)
        assert session.run_case(cases[0]).passed
        project.write("out.csv", "1234\n")
        assert session.run_case(cases[1]).passed


COUNTS = "echo x >> calls; n=$(wc -l < calls)"


@pytest.mark.parametrize(
    "printed, keys, status, calls, found",
    [
        ("1", "", "passed", 1, set()),
        ("1", "deterministic: true", "passed", 2, set()),
        ("1 took $n", "deterministic: true, repeat: 3", "passed", 3, set()),
        ("$n", "deterministic: true", "failed", 2, {"nondeterministic"}),
        ("$n", "repeat: 2", "passed", 2, {"nondeterministic"}),
        ("$n", "repeat: 3", "failed", 3, {"nondeterministic"}),
    ],
)
def test_repeat_and_deterministic_run_a_command_again(project, printed, keys, status, calls, found):
    actual = f"{{run: '{COUNTS}; echo loss {printed} > t.log', log: t.log, metric: loss}}"
    case = project.expect(f"actual: {actual}, bounds: {{max: 2}}, {keys}", status)
    assert Path("calls").read_text().count("x") == calls and kinds(case) & {"nondeterministic"} == found


@pytest.mark.parametrize("printed, status", [("took $n s", "passed"), ("word$(tr -d \\\\n < calls)", "failed")])
def test_a_deterministic_text_may_differ_only_where_it_is_ignored(project, printed, status):
    project.write("g.txt", "e 1\ntook 7 s\n")
    actual = f"{{run: '{COUNTS}; echo e 1; [ $n = 1 ] && echo took 9 s || echo {printed}', log: output, format: text}}"
    check = f"actual: {actual}, expected: {{file: g.txt, format: text}}, tolerance: {{ignore: 'took.*'}}"
    project.expect(f"{check}, deterministic: true", status)


def test_a_command_that_makes_both_sides_can_be_repeated(project):
    run = "run: 'echo 1 > a.csv; echo 1 > e.csv'"
    project.expect(f"actual: {{{run}, file: a.csv}}, expected: {{{run}, file: e.csv}}, deterministic: true", "passed")


def test_repeat_is_never_ignored(project):
    project.expect("actual: [1], expected: [1], repeat: 3", "error", "no effect")


@pytest.mark.parametrize("run", ["'printf \"loss %s\\n\" ${{ sizes }}'", "[printf, 'loss %s\\n', '${{ sizes }}']"])
def test_a_list_gives_one_word_for_each_item(project, run):
    project.expect(f"actual: {{run: {run}, {LOSS}}}, expected: [3, 4]", "passed", top="vars: {sizes: [3, 4]}")


def test_record_notices_a_command_that_overwrites_the_golden(project):
    project.write("g.json", "[1]")
    code, text = project.cli("record", project.spec(makes("echo [9] > g.json", "expected: g.json")))
    assert code == 1 and "g.json was changed" in text


def test_record_writes_nothing_from_an_input_that_was_changed(project):
    project.write("in.csv", "1\n")
    code, text = project.cli("record", project.spec(makes("echo 2 > in.csv", "inputs: {x: in.csv}, expected: g.json")))
    assert code == 1 and "in.csv was changed" in text and not os.path.exists("g.json")


def test_record_writes_nothing_from_a_folder_with_old_files(project):
    project.write("out/old.csv", "1\n")
    code, text = project.cli("record", project.spec("actual: {run: echo 1 > out/new.csv, file: out}, expected: ref"))
    assert code == 1 and "out/old.csv" in text and not os.path.exists("ref")


def test_a_file_that_the_references_code_opens(project):
    project.write(
        "ops.py",
        """
        import numpy as np
        def saves(path):
            np.save(path, np.full(3, 9.0))
            return np.load(path)
        """,
    )
    for name in ("a.npy", "b.npy"):
        np.save(name, np.ones(3))

    def saves(name):
        return f"""{{python: 'ops.py:saves', as: numpy, args: ["'{name}'"]}}"""

    loads = """expected: {numpy: "np.loadtxt('in.csv')"}"""
    command = "run: 'echo 9 | tee in.csv > out.csv'"
    cases = project.run(
        f"""actual: {saves("a.npy")}, expected: {{numpy: "np.load('a.npy')"}}""",
        f"actual: {{{command}, file: out.csv, reduce: sum}}, {loads}",
        f"inputs: {{x: {{{command}, file: in.csv}}}}, actual: {{{command}, file: out.csv, reduce: sum}}, {loads}",
        f"""actual: {saves("c.npy")}, expected: {{numpy: "9 * np.load('b.npy')"}}""",
        f"actual: {saves('scratch.npy')}, expected: {saves('./scratch.npy')}",
    )
    assert [case.status for case in cases] == ["failed", "failed", "passed", "passed", "passed"]
    assert "reads a.npy, which actual wrote" in cases[0].findings[0].text
