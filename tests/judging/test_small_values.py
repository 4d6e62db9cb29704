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
