import pytest

from verifier.judging.judgement import Judgement, Obstacle
from verifier.judging.status import Demands, conclude, decide
from verifier.model.errors import Unavailable, VerifierError
from verifier.model.findings import Acceptance, Finding, Kind, Level, SourceLine, unchecked, with_accepted

RACE = Finding(Kind.RACE, "two threads", Level.FAILURE)
POSSIBLE_RACE = Finding(Kind.RACE, "two threads", Level.WARNING)
WEAK = Finding(Kind.WEAK, "zero would pass", Level.WARNING)
LOOSE = "expected: {numpy: 'np.full(9, 1e-21)'}, tolerance: {atol: 1e-7}"
NO_GPU = Obstacle.lacking(Unavailable("cuda", "needs a GPU"))
ANY_RACE = (Acceptance(Kind.RACE, why="both store the same verdict"),)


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
    "a simulated finding": (
        Judgement(compared=3, findings=[RACE], device="simulator"),
        Demands(),
        "failed",
        "simulator found: race",
    ),
    "something left out": (agreeing(unchecked("text")), Demands(), "failed", "is left unchecked"),
    "a warning": (agreeing(WEAK), Demands(), "passed", "3 values"),
    "a warning under strict": (agreeing(WEAK), Demands(strict=True), "failed", "weak"),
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
    "an accepted finding": (agreeing(RACE), Demands(accept=ANY_RACE), "passed", "accepted: race"),
    "accepted under strict": (agreeing(POSSIBLE_RACE), Demands(strict=True, accept=ANY_RACE), "passed", "accepted"),
    "accepted beside wrong values": (wrong(RACE), Demands(accept=ANY_RACE), "failed", "wrong"),
    "accepted in the values' place": (wrong(RACE, objection=""), Demands(accept=ANY_RACE), "failed", "never excuses"),
    "accepted and nothing compared": (Judgement(findings=[RACE]), Demands(accept=ANY_RACE), "error", "no values"),
    "accepted is no control": (wrong(RACE), Demands(must_fail=Kind.RACE, accept=ANY_RACE), "failed", "not found"),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_status(name):
    judgement, demands, status, words = SCENARIOS[name]
    outcome = decide(judgement, demands)
    assert outcome.status == status and words in outcome.message


def test_an_accepted_finding_stays_in_the_result_with_its_reason():
    (finding,) = conclude(agreeing(RACE), Demands(accept=ANY_RACE)).findings
    assert (finding.level, finding.why, RACE.level) == ("accepted", "both store the same verdict", "failure")


@pytest.mark.parametrize(
    "text, level",
    [
        *((f"race{at}", "accepted") for at in ("", "@nms.cu", "@nms.cu:32", "@ops/nms.cu:40", "@./ops/nms.cu")),
        *((f"race{at}", "failure") for at in ("@ms.cu", "@nms.cu:3", "@other/nms.cu", "@/ops/nms.cu")),
        ("barrier", "failure"),
    ],
)
def test_where_an_acceptance_holds(text, level):
    lines = [SourceLine("/src/ops/nms.cu", line, "") for line in (32, 40)]
    acceptance = Acceptance.parse(text)
    assert str(acceptance) == text
    assert with_accepted([Finding(Kind.RACE, "", Level.FAILURE, lines)], [acceptance])[0].level == level


@pytest.mark.parametrize(
    "text, words",
    [("races", "Did you mean `race`"), ("scaled", "never excuses"), ("race@", "FILE:LINE"), ("race@a.cu:x", "FILE")],
)
def test_what_cannot_be_accepted(text, words):
    with pytest.raises(VerifierError, match=words):
        Acceptance.parse(text)


def test_strict_in_a_check(project):
    project.expect(f"actual: {{numpy: np.zeros(9)}}, {LOOSE}, strict: true", "failed", "weak")


def test_strict_for_a_whole_run(project):
    (case,) = project.run(f"actual: {{numpy: np.zeros(9)}}, {LOOSE}", strict=True)
    assert case.status == "failed" and case.rerun.endswith("--strict")


def test_a_one_entry_bundle_keeps_its_warning(project):
    project.expect(f"actual: {{numpy: {{y: np.zeros(9)}}}}, {LOOSE}", "passed", "weak")


def test_accept_for_a_whole_run(project):
    (case,) = project.run(f"actual: {{numpy: np.zeros(9)}}, {LOOSE}", strict=True, accept="weak")
    assert case.passed and [finding.kind for finding in case.accepted] == ["weak"]


def test_an_entry_where_nothing_is_selected_is_unchecked(project):
    sides = "actual: {numpy: {a: np.ones(2), b: np.ones(2)}}, expected: {numpy: {a: np.ones(2), b: np.zeros(2)}}"
    project.expect(f"{sides}, tolerance: {{where: expected != 0}}", "failed", "unchecked: nothing was compared in b")


def test_a_rank_where_nothing_is_selected_is_unchecked(project):
    check = "ranks: 2, actual: {numpy: np.ones(2)}, expected: {numpy: np.ones(2) * (1 - rank)}"
    project.expect(f"{check}, tolerance: {{where: expected != 0}}", "failed", "unchecked", "rank 1")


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
