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


@pytest.mark.parametrize(
    "source",
    [
        "list(range(99999999))",
        "sorted(range(99999999))",
        "[*range(99999999)]",
        "dict(zip(range(99999999), range(99999999)))",
        "[0] * 10**9",
        "10**10 * 'a'",
        "[[0] * 10**5] * 10**5",
        "[i for i in range(99999999)]",
        "sum(1 for i in range(10**6) for j in range(10**6))",
    ],
)
def test_a_list_that_would_fill_memory_is_refused(source):
    with pytest.raises(VerifierError, match="more than"):
        expr.evaluate(source, {})


@pytest.mark.parametrize(
    "source, value",
    [
        ("len(range(99999999))", 99999999),
        ("len([0] * 10**6)", 10**6),
        ("sorted((2, 1, 3), reverse=true)", [3, 2, 1]),
        ("dict(zip('ab', range(2)), c=2)", {"a": 0, "b": 1, "c": 2}),
        ("[a * b for a, *rest in [(2, 3)] for b in rest]", [6]),
    ],
)
def test_ordinary_lists_are_pythons(source, value):
    assert expr.evaluate(source, {}) == value


@pytest.mark.parametrize("item, words", [("[NAME]", "nested more than"), ("[NAME, NAME]", "2,000,000 items")])
def test_variables_cannot_build_what_one_expression_may_not(project, item, words):
    rows = "".join(f"  v{n + 1}: " + item.replace("NAME", f"'${{{{ v{n} }}}}'") + "\n" for n in range(110))
    project.expect("actual: [1], expected: [1]", "error", words, top=f"vars:\n  v0: 1\n{rows}")


def test_a_long_line_of_brackets_is_refused(project):
    project.expect("actual: [1], expected: [1]", "error", "spec.yaml:1", top="vars: " + "[" * 200_000)
