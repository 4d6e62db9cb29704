import pytest

from verifier.diagnose.matrix import shared_by_failures

CASES = [{"cols": cols, "dt": dt} for cols in (16, 32, 33, 48, 64, 96) for dt in ("float32", "float16", "bfloat16")]


def claim(fails, runs=lambda p: True):
    ran = [p for p in CASES if runs(p)]
    return shared_by_failures(
        [p for p in ran if not fails(p)], [p for p in ran if fails(p)], [p for p in CASES if not runs(p)]
    )


@pytest.mark.parametrize(
    "fails, sentence",
    [
        pytest.param(lambda p: p["cols"] % 32, "cols is not a multiple of 32", id="a remainder"),
        pytest.param(lambda p: p["dt"] == "bfloat16", "dt is bfloat16", id="one value"),
        pytest.param(
            lambda p: p["cols"] > 40 and p["dt"] == "float32", "dt is float32 and cols is at least 48", id="both of two"
        ),
        pytest.param(
            lambda p: p["cols"] == 33 or p["dt"] == "float16", "cols is 33 or dt is float16", id="either of two"
        ),
        pytest.param(lambda p: (p["cols"], p["dt"]) in ((16, "float32"), (64, "float16")), None, id="nothing shared"),
    ],
)
def test_what_failing_cases_share(fails, sentence):
    assert claim(fails) == (sentence and f"fails only where {sentence}")


def test_skipped_cases_limit_the_claim():
    found = claim(lambda p: p["cols"] % 32, runs=lambda p: p["dt"] != "bfloat16")
    assert found == "fails only where cols is not a multiple of 32, of the 12 cases that ran"


def test_skipped_cases_that_meet_the_condition_cannot_contradict_it():
    found = claim(lambda p: p["dt"] == "float16", runs=lambda p: p != {"cols": 96, "dt": "float16"})
    assert found == "fails only where dt is float16"


def test_a_failure_that_stopped_the_rest_supports_no_claim():
    assert shared_by_failures([{"n": 0}, {"n": 1}], [{"n": 2}], [{"n": 3}, {"n": 4}]) is None


def test_values_of_mixed_types_are_only_tested_for_equality():
    passing, failing = [{"n": 1}, {"n": [2, 3]}, {"n": 4.5}], [{"n": None}]
    assert shared_by_failures(passing, failing) == "fails only where n is None"


@pytest.mark.parametrize(
    "failing, sentence",
    [
        ((32, 33), "cols is from 32 to 33"),
        ((16, 96), "cols is 16 or 96"),
        ((16, 33, 64, 96), "cols is neither 32 nor 48"),
    ],
)
def test_a_name_is_said_once(failing, sentence):
    assert claim(lambda p: p["cols"] in failing) == f"fails only where {sentence}"


def test_a_name_that_follows_from_another_adds_no_claim():
    passing, failing = ([{"n": n, "bytes": 4 * n} for n in sizes] for sizes in ((8, 16), (32, 64)))
    assert shared_by_failures(passing, failing) == "fails only where n is at least 32"
