"""`format: text`: words must be equal, and numbers are judged by the tolerance."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from verifier.formats import stream
from verifier.formats.text import Text
from verifier.judging.judge import judge
from verifier.numerics.comparison import Comparison
from verifier.numerics.keys import read as tolerance_of

REFERENCE = (
    "Solver 2.1, started 10:31:07\n it   residual\n  1  1.2500D+00\n  2  3.1250D-03\nCONVERGED, energy=-76.4021\n"
)


def judged(files, actual, expected, **tolerance):
    sides = Text(files.write("a.out", actual)), Text(files.write("e.out", expected))
    return judge(Comparison(*sides, tolerance_of(tolerance or {"rtol": 1e-4})))


def marked(excerpt):
    return [excerpt.text[start:stop] for start, stop in excerpt.marks]


@pytest.mark.parametrize(
    "text, numbers",
    [
        pytest.param("1.5-2.5e3+4", [1.5, -2500, 4], id="run-together"),
        pytest.param("1.2500-120 2.5D-01", [1.25e-120, 0.25], id="fortran"),
        pytest.param("H2O x1 layer_3", [], id="inside-words"),
        pytest.param("v 1.2.3", [1.2], id="a-version"),
        pytest.param("energy....1.5 .5", [1.5, 0.5], id="behind-dots"),
        pytest.param("3ms (1+2j) tensor(2.5)", [3, 1, 2, 2.5], id="glued"),
        pytest.param("-nan(ind) nanms info nano (+nanz)", ["nan", "nan"], id="nan"),
        pytest.param("sum 9007199254740993", [], id="a-checksum-is-a-word"),
    ],
)
def test_the_numbers_of_a_text(files, text, numbers):
    assert files.plain(Text(files.write("a.out", text))) == numbers


@pytest.mark.parametrize(
    "actual, expected",
    [
        pytest.param("x =\t1.00001\r\n", "x = 1\n\n", id="white-space"),
        pytest.param("x=  5.0 y", "x=5.0 y", id="padding"),
        pytest.param("1 2\n3", "1\n2 3", id="wrapped-lines"),
        pytest.param("all good", "all  good", id="no-numbers"),
        pytest.param(gzip.compress(b"\x1b[1mx 1"), "x 1".encode("utf-16"), id="saved-another-way"),
    ],
)
def test_texts_that_are_alike(files, actual, expected):
    judgement = judged(files, actual, expected)
    assert judgement.holds and judgement.compared


@pytest.mark.parametrize(
    "actual, expected, words",
    [
        pytest.param(
            "a 1\nDIVERGED", "a 1\nCONVERGED", "line 2 has `DIVERGED` where expected has `CONVERGED`", id="word"
        ),
        pytest.param("t ****", "t 1.5", "has `****` where expected has `1.5`", id="stars"),
        pytest.param("5 ms", "5 us", "`ms`", id="unit"),
        pytest.param("a b", "ab", "`a`", id="a-space-in-a-word"),
        pytest.param("a 1", "a 1\n2", "ends where expected goes on with `2` on its line 2", id="short"),
        pytest.param("a 1\nKilled", "a 1", "goes on with `Killed` on line 2", id="long"),
        pytest.param("9007199254740993", "9007199254740992", "`9007199254740993`", id="checksum"),
        pytest.param("e NaN", "e NaN", "NaN", id="nan-on-both-sides"),
    ],
)
def test_texts_that_differ(files, actual, expected, words):
    assert words in judged(files, actual, expected).objection


def test_a_failure_marks_the_number_in_both_lines(files):
    actual = "\n" + REFERENCE.replace("3.1250D", "3.2250D")
    (sample,) = judged(files, actual, REFERENCE, rtol=1e-4, ignore=["started .*"]).samples
    assert (sample.line, sample.expected_line.line) == (5, 4)
    assert marked(sample.actual_line) + marked(sample.expected_line) == ["3.2250D-03", "3.1250D-03"]


def test_a_long_line_is_clipped_around_the_mark(files):
    (sample,) = judged(files, "1 " * 500 + "7.5" + " 1" * 500, "1 " * 500 + "8.5" + " 1" * 500).samples
    assert marked(sample.actual_line) == ["7.5"] and len(sample.actual_line.text) < 160


def test_numbers_before_a_word_that_differs_are_judged_too(files):
    assert [sample.line for sample in judged(files, "1.5\n2\nbad 3", "1\n2\ngood 3").samples] == [1, 3]


@pytest.mark.parametrize("actual, holds", [("f = 2.39768D+03", True), ("f = 2.39700D+03", False)])
def test_printed(files, actual, holds):
    assert judged(files, actual, "f = 2.398D+03", preset="printed").holds == holds


@pytest.mark.parametrize(
    "actual, expected, holds", [("1", "0", False), ("11", "10", False), ("148", "148.4", True), ("7", "7", True)]
)
def test_printed_does_not_take_one_count_for_the_next(files, actual, expected, holds):
    assert judged(files, f"errors: {actual}", f"errors: {expected}", preset="printed").holds is holds


def test_bytes_that_are_not_utf8_must_be_equal_too(files):
    assert judged(files, b"data \xe9 1", b"data \xe9 1").holds
    assert judged(files, b"data \xe9 1", b"data \xe8 1").objection.startswith("line 1 has `?`")


def test_a_text_of_which_nothing_is_left(project):
    project.write("a.out", "energy 1\n")
    project.write("e.out", "energy 2\n")
    sides = "actual: {log: a.out, format: text, lines: Energy}, expected: {log: e.out, format: text, lines: Energy}"
    project.expect(sides, "error", "no values were compared")


def test_ignore_never_reaches_into_the_next_line(files):
    assert not judged(files, "date\n1.5", "date\n2.5", rtol=1e-4, ignore=[r"date\s*\S*"]).holds


WORDS = st.lists(st.sampled_from(["energy", "=", "it", "1", "2.5", "-3e-4", "\n", "\n"]), min_size=1, max_size=30)


@settings(max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(WORDS, st.sampled_from(["nan", "77", "oops", ""]), st.sampled_from([4, 1000]), st.data())
def test_any_one_change_fails_on_its_line(files, monkeypatch, words, spoilt, chunk, data):
    monkeypatch.setattr(stream, "CHUNK", chunk)
    words = [*words, "end"]
    at = data.draw(st.sampled_from([i for i, word in enumerate(words) if word != "\n"]))
    assert judged(files, "\t ".join(words), " ".join(words).replace("\n", "\r\n\n")).holds
    judgement = judged(files, " ".join([*words[:at], spoilt, *words[at + 1 :]]), " ".join(words))
    assert not judgement.holds
    assert not spoilt or judgement.samples[0].line == words[:at].count("\n") + 1


def test_the_terminal_shows_both_lines(project):
    project.write("ref.out", REFERENCE)
    project.write("new.out", REFERENCE.replace("-76.4021", "-76.5"))
    code, text = project.cli("compare", "new.out", "ref.out", "--format", "text", "--rtol", "1e-4")
    assert code == 1 and "energy=-76.5" in text and "energy=-76.4021" in text


def test_bounds_apply_to_every_number(project):
    project.write("new.out", "a 1\nb 9\n")
    case = project.expect("actual: {file: new.out, format: text}, bounds: {max: 5}", "failed")
    assert case.samples[0].line == 2


def test_words_against_plain_numbers_are_unchecked(project):
    project.write("new.out", "a 1\n")
    project.expect("actual: {file: new.out, format: text}, expected: [1]", "failed", "unchecked")


def test_a_binary_file_is_no_text(project):
    (project.root / "new.out").write_bytes(bytes(range(256)))
    project.expect("actual: {file: new.out, format: text}, bounds: {}", "error", "binary")


def test_record_writes_the_lines_that_were_chosen(project):
    project.write("new.out", REFERENCE)
    source = "{run: cat new.out, log: output, format: text, from: residual, until: CONVERGED}"
    spec = project.spec(f"actual: {source}, expected: {{file: ref.out, format: text}}")
    assert project.cli("record", spec)[0] == 0
    assert (project.root / "ref.out").read_text().splitlines() == REFERENCE.splitlines()[1:4]
