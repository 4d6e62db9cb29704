import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import verifier
from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, InMemory
from verifier.judging.entry import judge_entry
from verifier.judging.judge import judge
from verifier.numerics.comparison import Comparison

E = np.random.default_rng(0).standard_normal((4, 6, 33, 130)).astype(np.float32)
M = np.random.default_rng(1).standard_normal((40, 96)).astype(np.float32)
ROW_FACTORS = np.linspace(0.5, 0.9, 40, dtype=np.float32)[:, None]
ONE_HOT = M.max(-1, keepdims=True) == M
AXES = ["batch", "head", "token", "channel"]


def spoilt(*places, value=0, of=E):
    array = of.copy()
    for place in places:
        array[place] = value
    return array


def causes(actual, expected, **options):
    result = verifier.compare(actual, expected, **options)
    assert not result.passed
    return {finding.kind: finding.text for finding in result.findings if finding.level == "cause"}


@pytest.mark.parametrize(
    "actual, kind, words",
    [
        pytest.param(spoilt(np.s_[..., 128:]), "tail", "last 2 of 130 along channel", id="tail of an axis"),
        pytest.param(
            spoilt(np.s_[..., 128:]),
            "tail",
            "channel. There, actual is zero. Is the tail handled?",
            id="the question comes last",
        ),
        pytest.param(spoilt(np.s_[..., 10:]), "tail", "last 120 of 130 along channel", id="long tail"),
        pytest.param(
            spoilt(np.s_[..., 128:], np.s_[:, :, 32:]),
            "tail",
            "last 1 of 33 along token and the last 2 of 130",
            id="two tails",
        ),
        pytest.param(spoilt(np.s_[3, 5, 32, 100:]), "tail", "last 30 of 102,960 values in memory", id="tail of memory"),
        pytest.param(spoilt(np.s_[:, 2]), "slice", "only head = 2 is wrong. There, actual is zero", id="outer slice"),
        pytest.param(spoilt(np.s_[..., 7]), "slice", "channel = 7", id="inner slice"),
        pytest.param(
            spoilt(np.s_[:, :, 3], np.s_[:, :, 17]),
            "slice",
            "only 2 slices are wrong: token = 3; token = 17.",
            id="two slices",
        ),
        pytest.param(spoilt(np.s_[:, :, 8:16, 32:64]), "block", "token = 8 to 15, channel = 32 to 63", id="block"),
        pytest.param(
            spoilt(np.s_[..., :8, :8], np.s_[..., 8:16, 8:16]),
            "block",
            "token = 0 to 7, channel = 0 to 7; token = 8 to 15, channel = 8 to 15",
            id="blocks that meet at a corner",
        ),
        pytest.param(spoilt(np.s_[..., 3::4]), "periodic", "every 4 along channel", id="periodic"),
        pytest.param(E.swapaxes(1, 2).reshape(E.shape), "transposed", "head and token", id="transposed in memory"),
        pytest.param(E.swapaxes(1, 2), "transposed", "axes 1 and 2", id="transposed shape"),
        pytest.param(np.roll(E, -2, 2), "shifted", "back by 2 places along token", id="shifted"),
        pytest.param(E[:, ::-1], "permuted", "head is reversed", id="reversed"),
        pytest.param(np.sort(E), "permuted", "within each vector along channel", id="each vector sorted"),
        pytest.param(
            np.random.default_rng(2).permutation(E.ravel()).reshape(E.shape),
            "permuted",
            "in another order.",
            id="shuffled",
        ),
        pytest.param(E * np.float32(2**0.5), "scaled", "1.414 × expected", id="scaled"),
        pytest.param(E * np.float32(1.0001), "scaled", "1.0001 × expected", id="scaled by nearly 1"),
        pytest.param(E - 3, "offset", "expected - 3", id="offset"),
        pytest.param(
            E / E.std(2, keepdims=True), "normalisation", "each vector along token", id="normalised along an inner axis"
        ),
        pytest.param(
            np.where(E < 0, 10 * E, E),
            "by_value",
            "expected is negative. There, actual ≈ 10 × expected",
            id="wrong slope",
        ),
        pytest.param(np.minimum(E, 2), "by_value", "expected is above about 2.", id="clamped above"),
        pytest.param(np.maximum(E, -1), "by_value", "expected is below about -1.", id="clamped below"),
        pytest.param(np.clip(E, -3, 3), "by_value", "expected is larger than about 3 in size", id="saturated"),
        pytest.param(0 * E, "zeros", "all zeros", id="zeros"),
        pytest.param(
            spoilt((1, 2, 3, 4), value=np.inf), "non_finite", "[batch=1, head=2, token=3, channel=4]", id="infinity"
        ),
        pytest.param(E.astype(dtypes.to_numpy("bfloat16")).astype(np.float32), "precision", "bfloat16", id="precision"),
    ],
)
def test_the_cause_is_named_with_its_numbers(actual, kind, words):
    (finding,) = verifier.compare(actual, E, axes=AXES).findings
    assert finding.kind == kind and words in finding.text


@pytest.mark.parametrize(
    "actual, expected",
    [
        pytest.param(E[::-1] * E, E, id="unrelated values"),
        pytest.param(spoilt((1, 2, 3, 4)), E, id="one wrong value"),
        pytest.param(np.full(50, 2.0), np.ones(50), id="both a factor and a constant fit"),
        pytest.param(M + np.triu(M[::-1], 1), M, id="a triangle"),
        pytest.param(spoilt(np.s_[[2, 9, 15, 27, 33]], of=M), M, id="five slices"),
        pytest.param(M / (1 + np.exp(-2 * M)), M / (1 + np.exp(-M)), id="another function, which agrees near zero"),
        pytest.param(M + ROW_FACTORS, M, id="a constant for each row"),
        pytest.param(ONE_HOT * ROW_FACTORS, ONE_HOT, id="one value in each row"),
        pytest.param(M * (1 + 1e-5 * M[::-1]), M, id="errors that atol hides in small values"),
        pytest.param(np.array([0, 1, 1, 0, 1, 0, 0, 1]), np.array([0, 0, 1, 0, 1, 0, 1, 1]), id="two flipped bits"),
    ],
)
def test_no_cause_is_claimed_that_the_data_does_not_single_out(actual, expected):
    assert verifier.compare(actual, expected).findings == []


def test_another_sample_of_one_distribution_is_not_permuted():
    a, e = np.random.default_rng(0).uniform(1, 2, (2, 200_000))
    assert causes(a, e, rtol=0.02) == {}


def test_errors_that_rtol_hides_in_large_values_are_not_by_value():
    assert causes(M + 1e-3 * np.sign(M[::-1]), M, rtol=1e-2) == {}


def test_zeros_that_stay_right_are_not_by_value():
    expected = np.maximum(M, 0)
    assert causes(expected * (1 + M[::-1] / 4), expected) == {}


def test_the_tail_of_a_ramp_is_not_by_value():
    ramp = np.arange(1000.0)
    assert list(causes(spoilt(np.s_[992:], of=ramp), ramp)) == ["tail"]


def test_a_sign_is_named_even_where_the_values_are_sorted():
    ramp = np.linspace(-5, 5, 200)
    assert list(causes(np.maximum(ramp, 0), ramp)) == ["by_value"]


def test_a_wrong_value_at_zero():
    expected = np.maximum(M, 0)
    assert "expected is zero" in causes(np.where(M < 0, M / 100, M), expected)["by_value"]


def test_an_overflow_names_the_size_at_which_it_starts():
    found = causes(np.where(M > 2, np.nan, M), M)
    assert list(found) == ["non_finite", "by_value"] and "above about 2." in found["by_value"]


def test_factors_that_are_nearly_alike_are_normalisation_and_not_scaled():
    found = causes(M * (0.5 + ROW_FACTORS / 50), M)
    assert list(found) == ["normalisation"] and "each row" in found["normalisation"]


def test_long_rows_in_bfloat16_with_a_wrong_normaliser():
    weights = np.exp(3 * np.random.default_rng(0).standard_normal((8, 50_000)))
    actual = weights / weights[:, :32_768].sum(-1, keepdims=True)
    expected = weights / weights.sum(-1, keepdims=True)
    assert list(causes(actual.astype(dtypes.to_numpy("bfloat16")), expected)) == ["normalisation"]


def test_a_wrong_normaliser_in_the_last_rows_is_also_a_tail():
    assert list(causes(np.concatenate([M[:32], (M * ROW_FACTORS)[32:]]), M)) == ["normalisation", "tail"]


def test_one_scaled_row_is_a_slice():
    assert causes(spoilt(7, value=2 * M[7], of=M), M) == {"slice": "only row 7 is wrong. There, actual ≈ 2 × expected."}


def test_two_swapped_rows_are_permuted_and_placed():
    found = causes(spoilt(np.s_[[3, 17]], value=M[[17, 3]], of=M), M)
    assert list(found) == ["permuted", "slice"] and "row 3; row 17" in found["slice"]


def test_a_few_indices_in_another_order():
    assert list(causes(np.array([2, 9, 4, 7]), np.array([9, 2, 7, 4]))) == ["permuted"]


def test_a_shuffle_of_more_values_than_are_sorted():
    expected = np.random.default_rng(0).standard_normal(1_200_000, np.float32)
    assert list(causes(np.random.default_rng(1).permutation(expected), expected)) == ["permuted"]


def test_the_edges_of_large_blocks_are_exact():
    expected = np.random.default_rng(0).standard_normal((4, 100_000), np.float32)
    actual = spoilt(np.s_[1, 1000:30_000], np.s_[3, 50_001:77_777], value=9, of=expected)
    assert "row 1, columns 1000 to 29999; row 3, columns 50001 to 77776." in causes(actual, expected)["block"]


def test_a_stray_mismatch_that_the_sample_misses_still_counts():
    expected = np.random.default_rng(0).standard_normal((1000, 1000), np.float32)
    actual = spoilt(np.s_[:200, :200], np.s_[300:500, 300:500], (999, 999), of=expected)
    assert causes(actual, expected) == {}


def test_rounding_suggests_a_baseline():
    a, b = E[0, 0] * 30, E[0, 1].T * 30
    assert "`baseline`" in verifier.compare(a @ b, a.astype(float) @ b, rtol=1e-7).notes[0]


def test_a_broken_norm_points_at_the_errors():
    result = verifier.compare(spoilt(np.s_[:, 2]), E, l2=0.01, axes=AXES)
    assert "does not hold" in result.message and result.findings[0].kind == "slice"


def test_the_heat_map_keeps_one_bad_element():
    expected = np.ones((3000, 2000), np.float32)
    actual = expected.copy()
    actual[2999, 1] = 9
    cells = verifier.compare(actual, expected).plots[0].cells
    assert len(cells) <= 48 and cells[-1][0] != "0" and "".join(cells).count("0") == len("".join(cells)) - 1


@settings(max_examples=400)
@given(
    st.data(),
    arrays.array_shapes(min_dims=0, max_dims=4, max_side=6),
    st.sampled_from([{}, {"ulps": 1}, {"l1": 0.1}, {"cosine": 0.9}]),
)
def test_any_failure_can_be_explained(data, shape, tolerance):
    types = st.sampled_from(["float64", "float16", "int64", "uint8", "bool", "complex64"])
    a, e = (data.draw(arrays.arrays(data.draw(types), shape)) for _ in range(2))
    with np.errstate(all="ignore"):
        result = verifier.compare(a, e, **tolerance)
    assert result.passed or (result.message and result.samples)
    assert sum(finding.level == "cause" for finding in result.findings) <= 2


@pytest.mark.parametrize(
    "shape, places, words",
    [
        ((1024, 768), [np.s_[301], np.s_[:, 77]], "only row 301 and column 77 are wrong."),
        ((40, 96), [np.s_[0], np.s_[9:12], np.s_[:, 95]], "only row 0, rows 9 to 11 and column 95 are wrong."),
        ((99, 13), [np.s_[86], np.s_[:, 11]], "only row 86 and column 11 are wrong."),
        ((200_000, 8), [np.s_[123_456], np.s_[:, 2]], "only row 123456 and column 2 are wrong."),
        ((6, 30, 50), [np.s_[2], np.s_[..., 7]], "only axis 0 = 2 and axis 2 = 7 are wrong."),
    ],
)
def test_slices_that_cross_are_numbered(shape, places, words):
    expected = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert causes(spoilt(*places, value=9, of=expected), expected) == {"slice": words}


def test_a_stray_beside_a_cross_is_no_slice_and_the_heat_map_still_numbers_it():
    result = verifier.compare(spoilt(np.s_[7], np.s_[:, 50], (20, 20), value=9, of=M), M)
    assert not result.findings and (result.plots[0].wrong_rows, result.plots[0].wrong_columns) == ([(7, 7)], [(50, 50)])


@pytest.mark.parametrize("size", [3, 500], ids=["all are listed", "the first entry fills the list"])
@pytest.mark.parametrize("options", [{}, {"preset": "exact"}])
def test_the_worst_of_a_bundle_is_in_its_worst_entry(size, options):
    expected = {name: np.ones(size) for name in "abcd"}
    actual = {
        "a": np.full(size, 1.1),
        "b": np.ones(size),
        "c": spoilt(2, value=9, of=np.ones(size)),
        "d": np.full(size, 2.0),
    }
    result = verifier.compare(actual, expected, **options)
    assert (result.worst.key, result.worst.index) == ("c", [2]) and "first diverges at a" in result.findings[0].text


def test_finding_the_worst_entry_shows_none_to_its_judge_twice():
    seen = []

    def tallying(comparison, key, telling):
        seen.append(key)
        return judge_entry(comparison, key, telling)

    sides = (Bundle.of({"a": InMemory(M * a), "b": InMemory(M * b)}) for a, b in ((2, 9), (1, 1)))
    assert judge(Comparison(*sides), entry_judge=tallying).worst.key == "b" and seen == ["a", "b"]
