"""Where a series leaves its band: in the finding, and among the points that are kept for its plot."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verifier
from verifier.arrays.values import InMemory, Series
from verifier.judging.judge import judge
from verifier.model.plain import plain
from verifier.numerics.comparison import Comparison

STEPS = np.arange(500) * 10


def compared(*outside, bounded=False, nan=slice(0)):
    actual = 2 + np.sin(STEPS) / 100
    for place in outside:
        actual[place] += (1 + STEPS / 1000 + np.cos(STEPS) / 2)[place]
    actual[nan] = np.nan
    if bounded:
        return judge(Comparison(Series(STEPS, InMemory(actual)), bounds={"max": 2.1}))
    return verifier.compare(*(Series(STEPS, InMemory(side)) for side in (actual, np.full(500, 2.0))), atol=0.1)


def told(result):
    return {finding.kind: finding.text for finding in result.findings if finding.level == "cause"}


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize(
    "outside, kind, words",
    [
        ([np.s_[301:]], "drift", "at step 3010 and stays out: 199 of the last 199"),
        ([122], "spike", "at step 1220, for 1 point, and is back at step 1230."),
        ([122, np.s_[301:]], "drift", "at step 1220, is back at step 1230, and stays out from step 3010:"),
        ([100, np.s_[110:]], "drift", "at step 1000, is back at step 1010, and stays out from step 1100:"),
        ([0, np.s_[301:]], "drift", "at step 0, is back at step 10, and stays out from step 3010:"),
        ([50, np.s_[200:203]], "spike", "at step 500, again at step 2000, and is back for good at step 2030."),
    ],
)
def test_the_finding_names_the_steps(outside, kind, words, bounded):
    found = told(compared(*outside, bounded=bounded))
    assert list(found) == [kind] and words in found[kind] and ("its bounds" in found[kind]) == bounded


def test_a_drift_that_ends_in_nan_has_both_told():
    assert list(told(compared(np.s_[301:], nan=np.s_[400:]))) == ["non_finite", "drift"]
    assert list(told(compared(nan=np.s_[400:]))) == ["non_finite"]


def test_a_curve_that_is_outside_now_and_then_has_no_turn():
    assert told(compared(np.s_[3::4], np.s_[497:])) == {}


@settings(max_examples=30)
@given(st.sets(st.integers(0, 499), min_size=1, max_size=30), st.integers(1, 500), st.booleans())
def test_the_plot_keeps_the_steps_that_it_names(spikes, drift, bounded):
    (plot,) = compared(sorted(spikes), np.s_[drift:], bounded=bounded).plots
    outside = {plot.x[i] for i in plot.wrong}
    assert plot.leaves == 10 * min(*spikes, drift) == min(outside) and len(plot.x) < 200
    assert plot.stays_out is None or plot.stays_out in outside
    assert plot.is_back is None or (plot.is_back in plot.x and plot.is_back > max(outside))


def test_a_point_outside_keeps_the_digits_in_which_it_differs():
    sides = (Series(np.arange(2), InMemory(np.array([1.0, last]))) for last in (1 + 1e-10, 1.0))
    assert verifier.compare(*sides, atol=1e-12).plots[0].actual[1] == 1 + 1e-10


def test_leaving_at_step_zero_is_stored():
    stored = plain(compared(0).plots[0])
    assert (stored["leaves"], stored["is_back"]) == (0, 10) and "stays_out" not in stored
