"""`auto` holds values to a tenth where its absolute limit would pass zero."""

import numpy as np
import pytest
from project import kinds

import verifier

TINY = np.linspace(1e-7, 1e-6, 50, dtype="float32")
NOISE = np.random.default_rng(0).standard_normal(50).astype("float32")


@pytest.mark.parametrize("scale", [1, 1e-20])
@pytest.mark.parametrize("factor, cause", [(0, "zeros"), (-1, "scaled"), (1.2, "scaled")])
def test_small_values_that_are_wrong(scale, factor, cause):
    expected = TINY * np.float32(scale)
    result = verifier.compare(expected * np.float32(factor), expected)
    assert not result.passed and {"weak", cause} <= kinds(result) and result.mismatches == 50


def test_values_whose_squares_underflow():
    assert not verifier.compare(np.zeros(9), np.full(9, 1e-200)).passed


def test_a_few_large_values_do_not_cover_for_the_small_ones():
    assert not verifier.compare(np.append(0 * TINY, np.float32(1)), np.append(TINY, np.float32(1))).passed


def test_what_should_be_zero_counts_among_them():
    assert not verifier.compare(np.float32([9e-6, 9e-6, 1e-6]), np.float32([0, 0, 1e-6])).passed


@pytest.mark.parametrize(
    "actual, expected, keys",
    [
        pytest.param(TINY * NOISE + np.float32(1e-8), TINY * NOISE, {}, id="noise that is large for a few"),
        pytest.param(np.float32([1, 2, 3e-8]), np.float32([1, 2, -1e-8]), {}, id="one zero among large values"),
        pytest.param(np.float32([1e-8, -1e-8]), np.float32([0, 0]), {}, id="zeros on purpose"),
        pytest.param(0 * TINY, TINY, {"direction": "at_most"}, id="the free side"),
        pytest.param(np.append(TINY[1:], np.float32(5)), np.roll(TINY, -1), {"allow": 1}, id="an excused outlier"),
    ],
)
def test_small_values_that_are_right(actual, expected, keys):
    result = verifier.compare(actual, expected, **keys)
    assert result.passed and not result.findings


def test_the_users_own_limit_only_warns():
    with pytest.warns(verifier.VerifierWarning, match="weak") as caught:
        verifier.assert_close(0 * TINY, TINY, atol=1e-5)
    assert caught[0].filename == __file__


def test_accept_does_not_excuse_them():
    assert not verifier.compare(0 * TINY, TINY, accept="weak").passed


def with_a_small_part(dtype, scale):
    values = np.random.default_rng(0).standard_normal(200).astype(dtype)
    return values * np.where(np.arange(200) < 90, scale, 1).astype(dtype)


@pytest.mark.parametrize(
    "dtype, scale, factor", [("float32", 1e-6, 0), ("float64", 1e-9, 0), ("float64", 1e-9, -1), ("float64", 1e-9, 2)]
)
def test_a_minority_of_small_values_that_are_wrong(dtype, scale, factor):
    result = verifier.compare(with_a_small_part(dtype, scale * factor), with_a_small_part(dtype, scale))
    assert not result.passed and "weak" in kinds(result) and result.mismatches == 90


@pytest.mark.parametrize(
    "actual, expected",
    [
        pytest.param(with_a_small_part("f8", 0), with_a_small_part("f8", 1e-15), id="float64's noise, against zeros"),
        pytest.param(with_a_small_part("f4", 0), with_a_small_part("f8", 1e-16), id="the same, in a wider reference"),
        pytest.param(with_a_small_part("f4", -1e-6), with_a_small_part("f4", 1e-6), id="float32's noise"),
        pytest.param(with_a_small_part("f2", 0), with_a_small_part("f4", 1e-9), id="an underflow"),
        pytest.param(with_a_small_part("f8", 1e-9) + 1e-8, with_a_small_part("f8", 1e-9), id="the others' error"),
        pytest.param(np.sin(np.linspace(0, np.pi, 9, dtype="f4")), np.sin(np.linspace(0, np.pi, 9)), id="sin(pi)"),
    ],
)
def test_a_minority_of_small_values_that_are_noise(actual, expected):
    assert verifier.compare(actual, expected).passed


@pytest.mark.parametrize(
    "name, form, wrong, right, status",
    [
        ("csv", "1,{0}\n2,{0}\n3,{0}\n", "0.0", "3.1e-9", "failed"),
        ("out", "n 100 steps 5 cross section {}\n", "0.0", "3.2e-12", "failed"),
        ("out", "n 100 energy 41.5 imbalance {}\n", "0.0", "3.2e-14", "passed"),
    ],
)
def test_a_small_value_among_the_counts_of_a_text(project, name, form, wrong, right, status):
    project.write(f"a.{name}", form.format(wrong))
    project.write(f"e.{name}", form.format(right))
    more = ", format: text" if name == "out" else ""
    project.expect(f"actual: {{file: a.{name}{more}}}, expected: {{file: e.{name}{more}}}", status)
