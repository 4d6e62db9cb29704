import pytest

from verifier import expr
from verifier.model.errors import VerifierError


@pytest.mark.parametrize(
    "source, names",
    [
        ("[2 * x for x in x]", {"x"}),
        ("[y for y in x if y > z]", {"x", "z"}),
        ("[b for a in x for b in a]", {"x"}),
        ("{k: v for k, v in pairs}", {"pairs"}),
        ("(lambda x: x + y)(x)", {"x", "y"}),
        ("(lambda x=x: x)()", {"x"}),
        ("[i for i in range(3)][i]", {"range", "i"}),
    ],
)
def test_names_follow_pythons_scopes(source, names):
    assert expr.names_in(source) == names


@pytest.mark.parametrize("source", ["9**9**9", "1 << 10**12", "sum(range(10**15))", "2 ** (10 ** 400)"])
def test_a_number_that_would_take_for_ever_is_refused(source):
    with pytest.raises(VerifierError, match="more than"):
        expr.evaluate(source, {})


@pytest.mark.parametrize("source, value", [("2**-11", 2**-11), ("-2**64", -(2**64)), ("1**10**99", 1), ("3 << 4", 48)])
def test_ordinary_powers_are_pythons(source, value):
    assert expr.evaluate(source, {}) == value


def test_glob_is_sorted_and_relative_to_the_spec(project):
    for name in "ba":
        project.write(f"s/cases/{name}/y.json", "[1]")
    spec = project.spec(
        "matrix: {at: \"glob('cases/*')\"}, actual: '${{ at }}/y.json', expected: [1]", name="s/spec.yaml"
    )
    assert project.cli("list", spec) == (0, "c0[at=cases/a]\nc0[at=cases/b]\n")


def test_a_glob_that_matches_nothing_is_an_error(project):
    project.expect("matrix: {at: \"glob('cases/*')\"}, actual: [1], expected: [1]", "error", "matches nothing")


def test_a_variable_may_still_be_called_glob(project):
    project.expect("actual: [glob], expected: [3]", "passed", top="vars: {glob: 3}")
