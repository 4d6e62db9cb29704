"""The plots' geometry, with no browser."""

import math
import re

from hypothesis import example, given
from hypothesis import strategies as st

from verifier.model.plots import Curve
from verifier.model.result import Entry, Runs, Status
from verifier.report import figures, plots

ANY_FLOAT = st.floats() | st.sampled_from([0.0, 1.0, 5e-324, 1.7e308, -1.7e308])


def curve(actual, expected, x=None):
    x, wrong = x or list(range(len(actual))), [i for i, value in enumerate(actual) if value != expected[i]]
    band = {"low": expected, "high": expected}
    return plots.curve(Curve(key=None, x_label="step", x=x, actual=actual, expected=expected, wrong=wrong, **band))


def assert_drawable(drawing):
    places = [*(tick.at for tick in drawing.x_ticks + drawing.y_ticks), *(at for _, *xy in drawing.marks for at in xy)]
    assert all(0 <= place <= 100 for place in places)
    assert not re.search("nan|inf", "".join(drawing.paths.values()))


@given(st.lists(st.tuples(ANY_FLOAT, ANY_FLOAT), min_size=2, max_size=12))
def test_any_curve_can_be_drawn(pairs):
    assert_drawable(curve(*map(list, zip(*pairs, strict=True))))


@given(st.lists(ANY_FLOAT, min_size=2, max_size=5), st.tuples(*[ANY_FLOAT] * 3))
def test_any_runs_can_be_drawn(values, figures):
    runs = Runs(values, values[:1], figures[0], figures[1:], (-math.inf, 1.0), 0.95)
    assert_drawable(plots.each_run(runs))
    assert_drawable(plots.interval(runs))


@given(st.lists(st.none() | ANY_FLOAT.map(abs), min_size=3, max_size=6))
@example([None, None, math.nan])
def test_any_entries_can_be_drawn(errors):
    assert_drawable(plots.by_entry([Entry("y", Status.FAILED, max_abs_error=error) for error in errors]))


def test_one_blow_up_does_not_flatten_a_curve():
    expected = [5 - step / 10 for step in range(20)]
    drawing = curve([*expected[:9], 1e9, *expected[10:]], expected)
    assert [mark.sign for mark in drawing.marks] == ["above"] and drawing.y_ticks[-1].label == "5"


def test_a_curve_that_is_all_elsewhere_stays_on_the_scale():
    assert curve([100.0, 101.0, 102.0], [1.0, 2.0, 3.0]).signs == {"wrong"}


def test_a_falling_residual_gets_a_logarithmic_scale():
    residual = [10.0**-step for step in range(12)]
    assert curve(residual, residual).is_logarithmic


def test_large_steps_are_told_apart():
    ticks = curve([1.0, 2.0], [1.0, 2.0], x=[1_200_000, 1_200_040]).x_ticks
    assert [tick.label for tick in ticks] == ["1,200,000", "1,200,020", "1,200,040"]


def test_a_huge_bundle_keeps_its_one_failure_among_few_bars():
    entries = [Entry(f"y{n}", Status.FAILED if n == 7777 else Status.PASSED, 1, 0, 1e-3) for n in range(60_000)]
    stops = plots.by_entry(entries).stops
    assert len(stops) <= plots.MOST_BARS and sum("y7777: failed" in stop.text for stop in stops) == 1


def test_the_tolerance_column_has_one_unit():
    shown = [figures.times(used) for used in (1e-9, 0.034, 25, 2994, 3e7)]
    assert shown == ["<0.001×", "0.034×", "25×", "2,990×", "3e+07×"]
