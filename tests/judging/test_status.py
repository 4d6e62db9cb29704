import pytest

from verifier.judging.judgement import Judgement, Obstacle
from verifier.judging.status import Demands, decide
from verifier.model.errors import Unavailable
from verifier.model.findings import Finding, Kind, Level, unchecked

RACE = Finding(Kind.RACE, "two threads", Level.FAILURE)
POSSIBLE_RACE = Finding(Kind.RACE, "two threads", Level.WARNING)
NO_GPU = Obstacle.lacking(Unavailable("cuda", "needs a GPU"))


def agreeing(*findings):
    return Judgement(compared=3, rule="exact", findings=list(findings))


def wrong(*findings, **facts):
    return Judgement(**{"compared": 3, "objection": "wrong", "disagrees": True, "findings": list(findings)} | facts)


SCENARIOS = {
    "agreement": (agreeing(), Demands(), "passed", "3 values within exact"),
    "disagreement": (wrong(), Demands(), "failed", "wrong"),
    "a bare judgement is no pass": (Judgement(), Demands(), "error", "no values were compared"),
    "empty arrays": (Judgement(is_empty=True), Demands(), "error", "allow_empty"),
    "empty arrays allowed": (Judgement(is_empty=True), Demands(allow_empty=True), "passed", "0 values"),
    "a finding with right values": (agreeing(RACE), Demands(), "failed", "race"),
    "a warning": (agreeing(unchecked("text")), Demands(), "passed", "3 values"),
    "a warning under strict": (agreeing(unchecked("text")), Demands(strict=True), "failed", "unchecked"),
    "nothing compared under strict": (Judgement(findings=[unchecked("x")]), Demands(strict=True), "error", "no values"),
    "a missing GPU": (Judgement(obstacle=NO_GPU), Demands(), "skipped", "needs a GPU"),
    "a required GPU": (Judgement(obstacle=NO_GPU), Demands(require=("cuda",)), "error", "--require"),
    "everything required": (Judgement(obstacle=NO_GPU), Demands(require=("all",)), "error", "--require"),
    "a control that disagrees": (wrong(), Demands(must_fail=True), "passed", "as it must"),
    "a control that agrees": (agreeing(), Demands(must_fail=True), "failed", "the values agree"),
    "a control that errs": (Judgement.of_error("crash"), Demands(must_fail=True), "error", "crash"),
    "a control of another shape": (wrong(lines_up=False), Demands(must_fail=True), "failed", "line up"),
    "a control against NaN": (wrong(disagrees=False), Demands(must_fail=True), "failed", "finite"),
    "a control with only a finding": (agreeing(RACE), Demands(must_fail=True), "failed", "name the finding"),
    "a control that names its finding": (agreeing(RACE), Demands(must_fail=Kind.RACE), "passed", "`race`"),
    "a control that fails otherwise": (wrong(), Demands(must_fail=Kind.RACE), "failed", "not found"),
    "a control whose finding only warns": (wrong(POSSIBLE_RACE), Demands(must_fail=Kind.RACE), "failed", "not found"),
    "a known bug": (wrong(), Demands(xfail="tail"), "skipped", "known bug (tail)"),
    "a known bug that is mended": (agreeing(), Demands(xfail="tail"), "failed", "remove it"),
    "a known bug with a finding": (wrong(RACE), Demands(xfail="tail"), "failed", "race"),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_status(name):
    judgement, demands, status, words = SCENARIOS[name]
    outcome = decide(judgement, demands)
    assert outcome.status == status and words in outcome.message


def test_strict_in_a_check(project):
    project.expect(
        "actual: {numpy: np.zeros(9)}, expected: {numpy: 'np.full(9, 1e-21)'}, strict: true", "failed", "weak"
    )


def test_strict_for_a_whole_run(project):
    (case,) = project.run("actual: {numpy: np.zeros(9)}, expected: {numpy: 'np.full(9, 1e-21)'}", strict=True)
    assert case.status == "failed" and case.rerun.endswith("--strict")


def test_a_one_entry_bundle_keeps_its_warning(project):
    project.expect("actual: {numpy: {y: np.zeros(9)}}, expected: {numpy: 'np.full(9, 1e-21)'}", "passed", "weak")


def test_an_entry_where_nothing_is_selected_is_unchecked(project):
    sides = "actual: {numpy: {a: np.ones(2), b: np.ones(2)}}, expected: {numpy: {a: np.ones(2), b: np.zeros(2)}}"
    project.expect(f"{sides}, tolerance: {{where: expected != 0}}", "passed", "unchecked: nothing was compared in b")


def test_a_rank_where_nothing_is_selected_is_unchecked(project):
    check = "ranks: 2, actual: {numpy: np.ones(2)}, expected: {numpy: np.ones(2) * (1 - rank)}"
    project.expect(f"{check}, tolerance: {{where: expected != 0}}", "passed", "unchecked", "rank 1")


def test_a_control_can_name_a_cause(project):
    check = "inputs: {x: {random: normal, shape: [99]}}, actual: {numpy: 2 * x}, expected: {numpy: x}"
    project.expect(f"{check}, must_fail: scaled", "passed", "`scaled`")


def test_a_control_cannot_name_an_unknown_finding(project):
    project.expect("actual: [1], expected: [2], must_fail: races", "error", "Did you mean `race`")


@pytest.mark.parametrize("word", ["yes", "true", "'${{ 1 > 0 }}'", "'${{ 1 }}'"])
def test_the_spellings_of_a_plain_control(project, word):
    project.expect(f"actual: [1], expected: [2], must_fail: {word}", "passed", "as it must")


def test_a_single_value_is_kept(project):
    assert project.expect("actual: {numpy: np.float32(1.9375)}, bounds: {min: 1.5}", "passed").value == 1.9375


def test_entries_on_one_side_get_rows_in_their_place(project):
    case = project.expect("actual: {numpy: {a: 1, c: 1, x: 1}}, expected: {numpy: {a: 1, b: 1, c: 1}}", "failed")
    assert [(row.key, row.missing_from) for row in case.entries] == [
        ("a", None),
        ("b", "actual"),
        ("c", None),
        ("x", "expected"),
    ]
