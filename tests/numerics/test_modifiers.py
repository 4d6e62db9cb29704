"""What acts on the values before the rules do: `direction`, `where`, missing values, NaN and infinity."""

from unittest import mock

import numpy as np
import pytest
from project import kinds

import verifier
from verifier.arrays.values import InMemory
from verifier.judging.judge import judge
from verifier.numerics import keys, modifiers
from verifier.numerics.comparison import Comparison
from verifier.worker.modes.audit.planting import audit

NAN = np.nan
EXPECTED = np.random.default_rng(0).standard_normal((30, 20)).astype(np.float32)


@pytest.mark.parametrize("sign, direction", [(1, "at_most"), (-1, "at_least")])
def test_the_free_side_does_not_make_a_check_weak(sign, direction):
    assert not kinds(verifier.compare([sign * 0.11], [sign * 0.15], percent=5, direction=direction))


def test_a_one_sided_check_can_still_be_weak():
    assert kinds(verifier.compare([0.11], [0.15], atol=1, direction="at_most")) == {"weak"}


def audited(tolerance):
    times = InMemory(np.array([0.15, 0.2]))
    return audit(Comparison(times, times, keys.read(tolerance)), [])[0]


def test_audit_leaves_out_faults_on_the_free_side():
    record = audited({"percent": 5, "direction": "at_most"})
    assert (record.survived, record.caught) == ([], ["doubled", "shifted", "one_element", "nan"])


def test_audit_finds_survivors_on_the_checked_side():
    assert "doubled" in audited({"percent": 150, "direction": "at_most"}).survived


def test_bounds_on_whole_numbers_raise_no_warning():
    assert not judge(Comparison(InMemory(np.array([3, 4]), text=True), bounds={"max": 9})).findings


@pytest.mark.parametrize("values, found", [([NAN, -np.inf], {"unchecked"}), ([NAN, 0], set())], ids=["none", "a zero"])
def test_an_array_with_no_finite_value_is_unchecked(values, found):
    assert kinds(verifier.compare(np.array(values), np.array(values), nan="equal")) == found


@pytest.mark.parametrize(
    "disagrees, actual, expected",
    [
        pytest.param(False, [1, 2], [1, NAN], id="only where the reference is NaN"),
        pytest.param(True, [5, 2], [1, NAN], id="elsewhere too"),
        pytest.param(True, [1, NAN], [1, 2], id="a NaN in actual"),
    ],
)
def test_a_disagreement_needs_a_finite_reference(disagrees, actual, expected):
    judgement = judge(Comparison(InMemory(np.float64(actual)), InMemory(np.float64(expected))))
    assert judgement.objection and judgement.disagrees == disagrees


def with_missing(*values):
    """None is missing."""
    missing = InMemory(np.array([value is None for value in values]))
    return InMemory(np.array(values, float)).with_traits(missing=missing)


@pytest.mark.parametrize(
    "counts, actual, expected",
    [
        pytest.param((1, 0), with_missing(1, None), with_missing(1, None), id="on both sides"),
        pytest.param((2, 1), with_missing(1, None), with_missing(1, 2), id="against a number"),
        pytest.param((2, 1), with_missing(1, None), with_missing(1, NAN), id="against NaN"),
        pytest.param((2, 1), np.array([1, NAN]), with_missing(1, None), id="against NaN in a plain array"),
    ],
)
def test_missing_values_match_only_each_other(counts, actual, expected):
    result = verifier.compare(actual, expected, nan="equal")
    assert (result.compared, result.mismatches) == counts


def test_bounds_pass_over_missing_values():
    judgement = judge(Comparison(with_missing(1, None), bounds={"max": 2}))
    assert judgement.holds and judgement.compared == 1


@pytest.mark.parametrize(
    "streams, where",
    [
        (True, "abs(expected) > 0.1"),
        (True, "(expected > np.linspace(-1, 1, 20)) & ~np.isneginf(expected)"),
        (True, "np.where(np.arange(30)[:, None] < 9, expected, 1) ** 2 > 0.5"),
        (True, "np.tri(*expected.shape) > 0"),
        (False, "expected > expected.std()"),
        (False, "expected > np.median(expected)"),
        (False, "expected >= np.maximum.reduce(expected)"),
        (False, "np.array(expected)[::-1] > 0"),
        (False, "expected @ np.ones((20, 20)) > 0"),
    ],
)
def test_where_is_streamed_only_if_that_changes_nothing(streams, where):
    held = verifier.compare(EXPECTED + 1, EXPECTED, where=where)
    with mock.patch.object(modifiers, "LARGEST_HELD", 0), mock.patch.object(modifiers, "ensure_fits") as holding:
        streamed = verifier.compare(EXPECTED + 1, EXPECTED, where=where)
    assert (streamed.compared, streamed.samples, holding.called) == (held.compared, held.samples, not streams)
