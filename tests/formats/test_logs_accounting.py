"""Whatever a log holds where a value belongs is read, refused or reported."""

import gzip
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from verifier.arrays.values import stored_values
from verifier.cli.log_survey import queries_of
from verifier.formats import logs
from verifier.formats.logs import finder
from verifier.model.errors import VerifierError
from verifier.system.files import LONGEST_LINE

LOSS = {"metric": "loss"}
DIGITS = {"pattern": r"loss ([0-9.]+) \|"}
HEALTHY = "step 1 loss 2.5 |\nstep 2 loss 2.0 |\n"


def read(files, text, **keys):
    """The values without their steps, and what was reported as left out."""
    entry = logs.read(files.write("a.log", text), queries_of(keys)[0], keys.get("count"), [], unit=keys.get("unit"))
    values = stored_values(entry)
    return files.plain(values), " ".join(values.traits.remainder.left_out.values())


@pytest.mark.parametrize(
    "line, keys, value",
    [
        pytest.param("step 3 Loss: nan", LOSS, "nan", id="another-letter-case"),
        pytest.param("step 3 WARNING loss -inf", LOSS, -math.inf, id="a-word-before-the-name"),
        pytest.param("step 3 loss became NaN", LOSS, "nan", id="a-word-before-the-nan"),
        pytest.param("LOSS nan", LOSS | {"step": "none"}, "nan", id="no-steps-at-all"),
        pytest.param("step 3 lr 0.1loss nan", LOSS, "nan", id="glued-to-another-writer"),
        pytest.param("step 3 loss 1.2500-120", LOSS, 1.25e-120, id="an-exponent-without-its-letter"),
        pytest.param("step 3 loss    nan |", DIGITS, "nan", id="padded-nan"),
        pytest.param("step 3 loss -99.5 |", DIGITS, -99.5, id="signed"),
        pytest.param("step 3 loss-99.5 |", DIGITS, -99.5, id="a-sign-in-place-of-the-space"),
        pytest.param("step 3 loss   7.5   |", DIGITS, 7.5, id="padded-on-both-sides"),
        pytest.param("step   3 loss 7.5", {"pattern": r"step \d+ loss (\S+)"}, 7.5, id="a-padded-step"),
        pytest.param("step nan loss 7.5", {"pattern": r"step [\d.]+ loss (\S+)"}, 7.5, id="nan-in-the-context"),
        pytest.param("step 3 Loss: tensor(nan)", DIGITS, "nan", id="nan-in-another-form-for-a-pattern"),
        pytest.param("step 3 loss tensor(7.5) |", {"field": 3}, 7.5, id="a-tensor-in-a-field"),
    ],
)
def test_a_last_line_that_is_read(files, line, keys, value):
    assert read(files, f"{HEALTHY}{line}\n", **keys) == ([2.5, 2.0, value], "")


@pytest.mark.parametrize(
    "line, keys, words",
    [
        pytest.param("step 3 loss 1.0 nan 9.0", LOSS, "right behind", id="nan-behind"),
        pytest.param("step 3 loss 1.0 +/- inf", LOSS, "right behind", id="an-infinite-spread"),
        pytest.param("step 3 loss 1.0nan", LOSS, "glued", id="nan-glued"),
        pytest.param("step 3 loss 1.0 nan", {"pattern": "loss ([0-9.]+)"}, "right behind", id="nan-behind-a-group"),
        pytest.param("step 3 loss 1 min 30 s", LOSS, "several parts", id="a-duration-in-parts"),
        pytest.param("Loss: nan", LOSS, "without a step", id="nan-without-a-step"),
        pytest.param("step 3 loss: infeasible", LOSS, "no number", id="a-word-that-starts-like-infinity"),
        pytest.param("step 3 loss N/A |", {"field": 3}, "shaped like the data", id="absent-field"),
        pytest.param("step 3 loss ***** |", DIGITS, "no number", id="stars-for-a-pattern"),
        pytest.param("step 3 loss 1.0nan", {"pattern": "loss ([0-9.]+)"}, "only part", id="nan-glued-to-a-group"),
        pytest.param("step 3 loss " + "1" * 500, LOSS, "400 digits", id="an-endless-number"),
    ],
)
def test_a_last_line_that_is_refused(files, line, keys, words):
    with pytest.raises(VerifierError, match=f"line 3: .*{words}"):
        read(files, f"{HEALTHY}{line}\n", **keys)


@pytest.mark.parametrize(
    "line, keys, words",
    [
        pytest.param("step 2 loss 2.0 9.0", LOSS, "more numbers", id="a-bare-number-behind"),
        pytest.param("step 3 Loss 9.0", LOSS, "written another way", id="another-letter-case"),
        pytest.param("loss 9.0", LOSS, "has no step", id="no-step"),
        pytest.param("val loss 3.0\nval loss nan", LOSS, "another metric's", id="nan-of-a-metric-without-steps"),
        pytest.param("step 3 loss 1e+10 |", DIGITS, "does not admit", id="an-exponent-for-a-pattern"),
        pytest.param("step 3 loss OOM |", LOSS, "no number", id="a-word-behind-the-name"),
        pytest.param("step 3 loss OOM |", DIGITS, "does not admit", id="a-word-for-a-pattern"),
        pytest.param("step 3 loss OOM |", {"field": 3}, "no number", id="a-word-in-a-field"),
        pytest.param("step 3 loss", {"field": 3}, "ends before", id="a-row-cut-short"),
        pytest.param("step 3 WARNING loss 9.0", LOSS, "written another way", id="a-log-level-before-the-name"),
        pytest.param("step 3 loss diverged", LOSS, "no number", id="a-word-that-ends-the-line"),
        pytest.param("step 3: loss is not finite: nan", LOSS, "stands near", id="nan-a-few-words-on"),
        pytest.param("NaN in the loss so stopping", LOSS, "stands near", id="nan-before-the-name"),
        pytest.param("killed", LOSS | {"until": "Done"}, "no line holds `Done`", id="no-end"),
    ],
)
def test_a_last_line_that_is_reported(files, line, keys, words):
    values, left_out = read(files, f"{HEALTHY}{line}\n", **keys)
    assert values[:2] == [2.5, 2.0] and words in left_out


@pytest.mark.parametrize(
    "text, keys",
    [
        pytest.param("step 1 loss 2.5 | val loss nan\nstep 2 loss 2.0 (+nanz)\n", LOSS, id="another-metric-is-nan"),
        pytest.param("skip nan loss batches\n" + HEALTHY, LOSS, id="nan-in-a-setting"),
        pytest.param(HEALTHY + "step 2 loss std nan\n", LOSS, id="nan-near-a-step-that-has-its-value"),
        pytest.param("loss 2.5 nan\nloss 2.0 nan\n", {"pattern": r"loss (\S+) \S+"}, id="nan-in-the-next-column"),
        pytest.param("loss = 0.1\nepoch 1 loss: 2.5\nepoch 2 loss: 2.0\n", LOSS, id="an-assignment-above"),
        pytest.param("stop: loss < 0.1\nmean loss 2.5\nmean loss 2.0\n", LOSS, id="a-limit-above"),
        pytest.param("best loss: inf\n" + HEALTHY, LOSS, id="a-search-starts-at-infinity"),
        pytest.param("step 1 loss 2.5 nan: 0\nstep 2 loss 2.0 inf norm 3\n", LOSS, id="the-next-name"),
        pytest.param("step 1 loss 2.5 148 ms\nstep 2 loss 2.0 3/10\n", LOSS, id="numbers-that-are-not-bare"),
        pytest.param("loss\nloss 2.5\nloss information\nloss 2.0\n", LOSS, id="a-heading"),
        pytest.param(HEALTHY + "step 3 loss 1 nan\n", LOSS | {"count": 2}, id="beyond-count"),
        pytest.param(HEALTHY + "saved 3 checkpoint files now\n", {"field": 3}, id="text-as-wide-as-a-row"),
        pytest.param(HEALTHY + "skip 3 loss -9 |\n", DIGITS | {"lines": "^step"}, id="left-out-on-purpose"),
    ],
)
def test_a_healthy_log_raises_no_alarm(files, text, keys):
    assert read(files, text, **keys) == ([2.5, 2.0], "")


def test_two_writers_on_one_line(files):
    assert read(files, "loss: 3.0loss: nan\n", **LOSS)[0] == [3, "nan"]


def test_a_pattern_finds_a_signed_match_beside_a_plain_one(files):
    assert read(files, "l=1.5 l=-2.5 l=nan\n", pattern=r"l=([\d.]+)")[0] == [1.5, -2.5, "nan"]


def test_a_pattern_that_starts_at_the_value_finds_nan(files):
    assert read(files, "T=1.5 ms\nT=nan ms\n", pattern=r"([\d.]+) ms")[0] == [1.5, "nan"]


def test_complex_values(files):
    assert read(files, "z = (1+2j)\nz = 0.5\nz = (1.0,-3.0)\n", metric="z")[0] == [1 + 2j, 0.5, 1 - 3j]


@pytest.mark.parametrize("keys", [{"metric": "took"}, {"pattern": r"took ([\d.]+)"}, {"field": 1}], ids=str)
def test_units_are_converted_on_request(files, keys):
    text = "took 900 ms\ntook 1.5 s\ntook nan\n"
    assert read(files, text, **keys, unit="ms")[0] == [900, 1500, "nan"]
    with pytest.raises(VerifierError, match=r"line 2.*`unit: ms`"):
        read(files, text, **keys)


@pytest.mark.parametrize("form", ["{}   {}", "{}\t{}", "{} ({})", "{}[{}]", "{} {} 100 calls"])
def test_a_unit_counts_however_it_is_set_off(files, form):
    text = f"took {form.format(5, 'ms')}\ntook {form.format(5, 'us')}\n"
    assert read(files, text, metric="took", unit="us")[0] == [5000, 5]


def test_one_match_with_a_step_does_not_hide_a_run_without(files):
    assert "line 1" in read(files, "loss 99\nloss 98\nsaved step 2, loss 1\n", **LOSS)[1]


TABLE = "Step Temp Press\n0 1.5 2\n50 0.5 2\n"


@pytest.mark.parametrize(
    "rest, values, words",
    [
        pytest.param("Writing restart file\n100 99 2\n", [1.5, 0.5, 99], "", id="a-message-as-wide-as-the-header"),
        pytest.param("Step Volume Density\n100 99 2\n", [1.5, 0.5], "", id="another-table-of-the-run"),
        pytest.param("Rank Atoms Ghosts\n0 99 2\n", [1.5, 0.5], "", id="a-table-of-something-else"),
        pytest.param("100 99 2 WARNING: lost some atoms\n", [1.5, 0.5], "next row", id="a-message-behind-a-row"),
        pytest.param("WARNING: lost atoms\n100 nan\n", [1.5, 0.5], "next row", id="a-cut-row-below-a-message"),
        pytest.param("Step Temp Press\n", [1.5, 0.5], "no row", id="cut-below-a-header"),
        pytest.param("at step 50 Temp 0.5\n", [0.5], "`from: Step Temp Press`", id="one-match-with-a-step"),
    ],
)
def test_what_follows_a_table(files, rest, values, words):
    found, left_out = read(files, TABLE + rest, metric="Temp")
    assert found == values and words in left_out and bool(words) == bool(left_out)


@pytest.mark.parametrize("echo", ["Temp = 300", "Initial Temp: 300 K"])
def test_a_setting_gives_way_to_a_table_of_one_row(files, echo):
    assert read(files, f"{echo}\nStep Temp\n0 9500\n", metric="Temp") == ([9500], "")


def test_a_time_may_be_signed_or_in_fortran_s_form(files):
    text = "t = -.5\nloss 3\nt = 0.5D+01\nloss 2\n"
    assert files.log(text, metric="loss", step="t") == [(-0.5, 3), (5, 2)]


def test_sides_in_different_units_are_an_error(project):
    project.write("a.log", "latency: 500 ms\n")
    project.write("e.log", "latency: 500 us\n")
    project.expect("actual: {log: a.log, metric: latency}, expected: {log: e.log, metric: latency}", "error", "unit")


def test_what_is_left_out_fails_a_strict_check(project):
    project.write("a.log", "loss 1.0 9.0\n")
    project.expect("actual: {log: a.log, metric: loss}, bounds: {max: 2}, strict: true", "failed", "unchecked")


@pytest.mark.parametrize("keys", [LOSS, {"pattern": r"loss ([\d.]+)"}], ids=str)
def test_many_matches_on_one_line(files, keys):
    assert len(read(files, " ".join(f"loss {i}.5" for i in range(10_000)), **keys)[0]) == 10_000


def test_a_line_beyond_the_limit_is_refused(files):
    with pytest.raises(VerifierError, match="a line is longer than"):
        read(files, gzip.compress(b"loss 1\n" + b"x" * (LONGEST_LINE + 2**20), 1), **LOSS)


@pytest.mark.parametrize(
    "keys", [{"metric": "p50"}, {"pattern": r"p50 (\S+) "}, {"pattern": r"p[4-5]0 (\S+) "}], ids=str
)
def test_digits_in_a_name_tell_lines_apart(files, keys):
    assert read(files, "p50 1.5 p99 7.5 \np99 8.5 p50 2.5 \n", **keys)[0] == [1.5, 2.5]


# A header, a row, and the keys that read its value.
STYLES = [
    ("", "step {i} | loss {v} | lr 0.1", LOSS),
    ("", "{{'loss': {v}, 'epoch': 0.{i}}}", LOSS),
    ("", "[12:00:0{i}] Iter {i}/9 train loss={v} took 3 ms", LOSS),
    ("", "Time = 0.{i}\nsolving, residual = {v}, sweeps 3", {"metric": "residual", "step": "Time"}),
    ("Step Temp Press\n", "{i} {v} 1.5", {"metric": "Temp"}),
    ("", "      Temperature   Pressure\n{v:>17}   1.00e+00\n", {"metric": "Temperature"}),
    ("", "step {i} loss {v} lr 0.1", {"pattern": r"step (?P<step>\d+) loss ([0-9.]+) lr"}),
    ("n time size\n", "{i} {v} 64", {"field": 1}),
    ("", "{v:>12} 64", {"chars": [0, 12]}),
]
SPOILT = [
    "nan",
    "-nan",
    "NaN",
    "inf",
    "-Infinity",
    "   nan",
    "-99.5",
    "1e+30",
    "*****",
    "N/A",
    "1.5nan",
    "6.05e-",
    "0,5",
]
quick = settings(
    max_examples=200, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
styles = st.sampled_from(STYLES)
series = st.lists(st.integers(1, 9999).map(lambda n: f"{n / 1000:.3f}"), min_size=3, max_size=7)


def written(style, values):
    header, row, _ = style
    return "starting\n" + header + "".join(row.format(i=i, v=v) + "\n" for i, v in enumerate(values, 1)) + "done\n"


@quick
@given(styles, series, st.sampled_from(SPOILT), st.data())
def test_one_spoilt_value_never_goes_unnoticed(files, style, values, spoilt, data):
    values[data.draw(st.integers(0, len(values) - 1))] = spoilt
    try:
        found, left_out = read(files, written(style, values), **style[2])
    except VerifierError:
        return
    assert left_out or any(value == "nan" or not 0 < value < 10 for value in found)


SAVED = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-16"),
    lambda text: text.rstrip().encode("utf-8-sig"),
    lambda text: gzip.compress(text.encode()),
    lambda text: text.replace("\n", "\x1b[0m  \n\x1b[32m").encode(),
    lambda text: text.replace("\n", "\n\n").encode(),
]


@quick
@given(styles, series, st.sampled_from(SAVED))
def test_a_healthy_log_saved_another_way_gives_the_clean_result(files, style, values, save):
    keys = style[2] | ({"lines": "64"} if "chars" in style[2] else {})
    assert read(files, save(written(style, values)), **keys) == (list(map(float, values)), "")


PIECES = ["loss ", "step ", "p50 ", "1", "0", "5", "9", ".", ",", "-", "e", " ", "120", ".00"]


@quick
@given(
    st.lists(st.sampled_from(PIECES), max_size=9),
    st.sampled_from([LOSS, {"pattern": r"loss ([\d.]+)"}, {"field": 1}]),
    st.data(),
)
def test_remembering_outlines_never_changes_the_result(files, pieces, keys, data):
    line = "loss " + "".join(pieces)
    other = "".join(data.draw(st.sampled_from("0159")) if letter.isdigit() else letter for letter in line)

    def outcome():
        try:
            return read(files, f"{line}\n{other}\n", **keys)
        except VerifierError as error:
            return error.problem

    remembered = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finder, "OUTLINE_BYTES", 0)
        assert outcome() == remembered
