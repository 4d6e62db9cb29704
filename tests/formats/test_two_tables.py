"""What only two sides together show: text, labels, units, steps, and where a series ended."""

import numpy as np
import pytest

ENERGY_FIRST, MASS_FIRST = "name,value\nenergy,2.0\nmass,1.0\n", "name,value\nmass,1.0\nenergy,2.0\n"


def test_text_that_differs(files):
    actual, expected = "state,err\nok,1\ndiverged,0.5\n", "state,err\nok,1\nconverged,0.5\n"
    files.expect(actual, expected, "unchecked", "row 2", "`diverged`", "`!state`")
    files.expect(actual, expected, "passed", keys=["!state"])
    files.expect(actual, expected, "passed", key="err")


@pytest.mark.parametrize("body", ["x y\n1 2\n3 4\n", "1 2\n3 4\n"])
def test_titles_that_differ(files, body):
    files.expect(f"Energy = -3.1\n\n{body}", f"Energy = -76.4\n\n{body}", "unchecked", "`Energy = -3.1`")
    files.expect(f"# made on Monday\n{body}", f"# made on Friday\n{body}", "passed")


def test_a_title_is_alike_under_another_separator(files):
    files.expect("Run 7, again,,\n\na,b\n1,2\n", '"Run 7, again"\n\na;b\n1;2\n', "passed")


def test_keys_drops_a_title(files):
    files.expect("Monday\n\na,b\n1,2\n", "Friday\n\na,b\n1,2\n", "passed", keys=["!(title)"])


def test_nan_in_text_is_said_without_a_second_table(files):
    files.expect("Energy = NaN\n\nx y\n1 2\n", 9, "unchecked", "`Energy = NaN`")


def test_text_in_json(files):
    files.expect('{"state": "diverged", "err": 1}', '{"state": "converged", "err": 1}', "unchecked", name="a.json")


def test_rows_in_another_order(files):
    files.expect(ENERGY_FIRST, MASS_FIRST, "error", "`labels: name`")
    files.expect(ENERGY_FIRST, MASS_FIRST, "error", "`labels: name`", key="value")
    files.expect(ENERGY_FIRST, MASS_FIRST, "passed", labels="name")
    files.expect(ENERGY_FIRST, MASS_FIRST, "failed", labels="none")


def test_rows_in_another_order_without_a_header(files):
    files.expect("a,1,2\nb,3,4\n", "b,1,2\na,3,4\n", "error", "`labels: column 0`")
    files.expect("a,1,2\nb,3,4\n", "b,3,4\na,1,2\n", "passed", labels="column 0")
    files.expect("a,1,2\nb,3,4\n", "b,3,4\na,1,2\n", "passed", labels=0)


def test_words_that_changed_places_beside_the_same_names(files):
    files.expect("name,state,v\na,ok,1\nb,bad,2\n", "name,state,v\na,bad,1\nb,ok,2\n", "unchecked", "`state`")


def test_a_label_on_one_side_only(files):
    other = "name,value\nenergy,2.0\nvolume,1.0\n"
    files.expect(other, MASS_FIRST, "failed", "only in actual: volume", "only in expected: mass", labels="name")


def test_labels_that_repeat(files):
    files.expect("name,v\na,1\na,2\nb,3\n", "name,v\nb,3\na,1\na,2\n", "error", "the label `a`", labels="name")


def test_other_text_follows_its_label(files):
    files.expect("name,on,v\na,cpu,1\nb,gpu,2\n", "name,on,v\nb,gpu,2\na,cpu,1\n", "passed", labels="name")


def test_labels_join_records(files):
    rows = ['{"name": "a", "t": 1}', '{"name": "b", "t": 2}']
    files.expect("\n".join(rows), "\n".join(rows[::-1]), "passed", name="a.jsonl", labels="name")


def test_the_index_of_pandas(files):
    files.expect(",v\n0,1.5\n1,2.5\n", "v\n1.5\n2.5\n", "passed")
    files.expect(",v\n7,1.5\n9,2.5\n", ",v\n9,1.5\n7,2.5\n", "error", "`labels: column 0`")
    files.expect(",v\n0.5,1.5\n1.5,2.5\n", 9, "unchecked", "no name")


UNITS = {
    "in cells": ("n,time\n1,3 {}\n2,4 {}\n", "a.csv"),
    "between spaces": ("n time\n1 3 {}\n2 4 {}\n", "a.txt"),
    "in a lone column": ("time\n3 {}\n4 {}\n", "a.csv"),
    "under the header": ("n,time\n-,[{}]\n1,3\n2,4\n", "a.csv"),
    "in a column": ("n,cpu_time,time_unit\n1,3,{}\n2,4,{}\n", "a.csv"),
    "in a column called unit": ("n time unit\n1 3 {}\n2 4 {}\n", "a.txt"),
    "in records": ('{{"runs": [{{"n": 1, "real_time": 3, "time_unit": "{}"}}]}}', "a.json"),
    "beside a number": ('{{"value": 3, "unit": "{}"}}', "a.json"),
}


@pytest.mark.parametrize("form, name", UNITS.values(), ids=UNITS)
def test_units(files, form, name):
    in_ms, in_us = form.format("ms", "ms"), form.format("us", "us")
    files.expect(in_ms, in_us, "error", "actual is in ms and expected is in us", name=name)
    files.expect(in_ms, form.format("msec", "msec"), "passed", name=name)
    files.expect(in_ms, in_us, "failed", name=name, unit="ms")
    files.expect(in_ms, in_us.replace("3", "3000").replace("4", "4000"), "passed", name=name, unit="ms")


def test_a_unit_in_the_name(files):
    assert files.text("a.csv", "time (s),size [KiB]\n1.1,2\n", unit="ms") == {"time (s)": [1100], "size [KiB]": [2]}


def test_a_count_has_no_unit(files):
    files.expect("t\n3 ms\n", "t\n3 us\n", "passed", reduce="count")


def test_a_column_of_mixed_units(files):
    mixed = "t\n900 ms\n1.5 s\n"
    files.expect(mixed, mixed, "passed")
    files.expect(mixed, 1000, "error", "`unit: ms`")
    files.expect(mixed, mixed, "error", "`unit: ms`", reduce="mean")
    files.expect(mixed, 1000, "failed", unit="ms")


def test_a_unit_that_does_not_suit_the_entry(files):
    files.expect("t,size\n1 s,2 MB\n", 9, "error", "`MB` cannot be converted", key="size", unit="ms")
    files.expect("t\n1 s\n", 9, "error", "no known unit", unit="ticks")


SHORT, LONG = "step,t\n1,5\n", "step,t\n1,5\n2,5\n"


@pytest.mark.parametrize("how", ["last", "mean", "max"])
def test_a_reduced_series_that_ends_first(files, how):
    files.expect(SHORT, LONG, "error", "ends at step 1", "`step_range: [null, 1]`", reduce=how)
    files.expect(SHORT, LONG, "passed", reduce=how, step_range=[None, 1])
    files.expect(LONG, SHORT, "passed", reduce=how)


def test_the_first_value_needs_no_end(files):
    files.expect(SHORT, LONG, "passed", reduce="first")


def series(*points):
    return "step,u\n" + "".join(f"{t},{u}\n" for t, u in points)


@pytest.mark.parametrize(
    "actual, expected, status",
    [
        pytest.param((0.1, 0.1 + 0.2), (0.1, 0.3), "passed", id="added up"),
        pytest.param((-0.3, 2.8e-17), (-0.3, 0), "passed", id="at zero"),
        pytest.param((0.333333, 0.666667), (1 / 3, 2 / 3), "passed", id="six digits"),
        pytest.param((0.1, 0.3001), (0.1, 0.3), "failed", id="another time"),
        pytest.param((1700000000.5, 1700000001.5), (1700000000.5, 1700000002.5), "failed", id="a clock"),
    ],
)
def test_steps_that_differ_by_rounding(files, actual, expected, status):
    files.expect(series(*zip(actual, (1, 2), strict=True)), series(*zip(expected, (1, 2), strict=True)), status)


def test_an_end_that_differs_by_rounding(files):
    actual, expected = series((0.5, 1), (0.9999999999, 2)), series((0.5, 1), (1, 2))
    files.expect(actual, expected, "passed", reduce="last")
    files.expect(actual, expected, "passed", step_range=[0, 1])


LINE = series((0, 0), (0.4, 4), (1, 10), (2, 10))
INTERPOLATION = {
    "between points": (LINE, series((0.25, 2.5), (0.4, 4), (0.5, 5)), "passed", ""),
    "a wrong value": (LINE, series((0.25, 2.6)), "failed", ""),
    "past the end": (LINE, series((0.5, 5), (2.5, 10)), "failed", "lacks 1 expected step: 2.5"),
    "before the start": (LINE, series((-1, 0), (0.5, 5)), "failed", "lacks 1 expected step"),
    "beside a NaN": (LINE.replace("0.4,4", "0.4,nan"), series((0.5, 5)), "failed", "NaN"),
    "a NaN elsewhere": (LINE.replace("2,10", "2,nan"), series((0.5, 5)), "failed", "NaN or infinite at step 2"),
    "no steps": ("u\n1\n", series((0, 1)), "error", "actual has no steps"),
}


@pytest.mark.parametrize("actual, expected, status, word", INTERPOLATION.values(), ids=INTERPOLATION)
def test_interpolation(files, actual, expected, status, word):
    files.expect(actual, expected, status, word, tolerance={"align": "interpolate"})


@pytest.mark.parametrize("body", ["x y\n1 2\n3 4\n", "1 2\n3 4\n"])
@pytest.mark.parametrize(
    "actual, expected, status",
    [
        ("E_total = -5.2", "E_total = -7.2", "unchecked"),
        ("iterations=500", "iterations=12", "unchecked"),
        ("stopped, residual 3.5", "converged, residual 1e-9", "unchecked"),
        ("energy: nan", "energy: -7.2", "unchecked"),
        ("E_total = -7.2001", "E_total = -7.2", "passed"),
        ("by gmx 2024.2 on 2026-04-01 11:00:07, 8 ranks", "by gmx 2023.1 on 2026-03-01 10:00:07, 4 ranks", "passed"),
        ("elapsed = 3.2 s", "elapsed = 4.7 s", "passed"),
        ("the second try", "checked to rtol = 1e-5", "passed"),
    ],
)
def test_values_in_comments_are_held_to_the_tolerance(files, body, actual, expected, status):
    files.expect(f"{body}# {actual}\n", f"{body}# {expected}\n", status, tolerance={"rtol": 1e-3})


def test_keys_drops_comments(files):
    files.expect("# E = 1\na,b\n1,2\n", "# E = 2\na,b\n1,2\n", "passed", keys=["!(comments)"])


def test_a_moment_in_a_name_is_no_difference(files):
    files.expect("run,v\nrun_20260301_100007,1\n", "run,v\nrun_20250101_090000,1\n", "passed")


@pytest.mark.parametrize("step", [1, -1], ids=["in actual", "in expected"])
def test_text_on_one_side_of_two_documents(files, step):
    sides = '{"v": 1, "run": "a", "error": "diverged"}', '{"v": 1, "run": "a"}'
    files.expect(*sides[::step], "unchecked", "`diverged`", name="a.json")


def test_a_golden_may_hold_numbers_alone_or_a_remark(project):
    project.write("out.json", '{"model": "gpt2", "loss": 1.25}')
    project.write("plain.json", '{"loss": 1.25}')
    project.write("remarked.json", '{"source": "table 2", "loss": 1.25}')
    np.savez("out.npz", x=[1.0], name="run")
    np.savez("plain.npz", x=[1.0])
    pairs = ("out.json", "plain.json"), ("out.json", "remarked.json"), ("out.npz", "plain.npz")
    assert [case.status for case in project.run(*(f"actual: {a}, expected: {b}" for a, b in pairs))] == ["passed"] * 3
