import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import verifier
from verifier.arrays import dtypes
from verifier.diagnose.matrix import shared_by_failures

E = np.random.default_rng(0).standard_normal((4, 6, 33, 130)).astype(np.float32)
AXES = ["batch", "head", "token", "channel"]


def spoilt(*places, value=0):
    array = E.copy()
    for place in places:
        array[place] = value
    return array


@pytest.mark.parametrize(
    "actual, kind, words",
    [
        (spoilt(np.s_[..., 128:]), "tail", "last 2 of 130 along channel"),
        (spoilt(np.s_[..., 128:], np.s_[:, :, 32:]), "tail", "last 1 of 33 along token and the last 2 of 130"),
        (spoilt(np.s_[3, 5, 32, 100:]), "tail", "last 30 of 102,960 values in memory"),
        (spoilt(np.s_[:, 2]), "slice", "only head = 2 is wrong. There, actual is zero"),
        (spoilt(np.s_[..., 7]), "slice", "channel = 7"),
        (spoilt(np.s_[:, :, 8:16, 32:64]), "block", "token = 8 to 15, channel = 32 to 63"),
        (spoilt(np.s_[..., 3::4]), "periodic", "every 4 along channel"),
        (E.swapaxes(1, 2).reshape(E.shape), "transposed", "head and token"),
        (E.swapaxes(1, 2), "transposed", "axes 1 and 2"),
        (np.roll(E, -2, 2), "shifted", "back by 2 places along token"),
        (E * np.float32(2**0.5), "scaled", "1.414 × expected"),
        (E * np.float32(1.0001), "scaled", "1.0001 × expected"),
        (E - 3, "offset", "expected - 3"),
        (0 * E, "zeros", "all zeros"),
        (spoilt((1, 2, 3, 4), value=np.inf), "non_finite", "[batch=1, head=2, token=3, channel=4]"),
        (E.astype(dtypes.to_numpy("bfloat16")).astype(np.float32), "precision", "bfloat16"),
    ],
)
def test_the_cause_is_named_with_its_numbers(actual, kind, words):
    (finding,) = verifier.compare(actual, E, axes=AXES).findings
    assert finding.kind == kind and words in finding.text


@pytest.mark.parametrize(
    "actual, expected", [(E[::-1] * E, E), (spoilt((1, 2, 3, 4)), E), (np.full(50, 2.0), np.ones(50))]
)
def test_no_cause_is_claimed_that_the_data_does_not_single_out(actual, expected):
    assert verifier.compare(actual, expected).findings == []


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
    cells = verifier.compare(actual, expected).plots[0]["cells"]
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
    "fails, sentence",
    [
        (lambda p: p["cols"] % 32, "cols is not a multiple of 32"),
        (lambda p: p["dt"] == "bfloat16", "dt is bfloat16"),
        (lambda p: p["cols"] > 40 and p["dt"] == "float32", "dt is float32 and cols is at least 48"),
        (lambda p: p["cols"] == 33 or p["dt"] == "float16", "cols is 33 or dt is float16"),
        (lambda p: (p["cols"], p["dt"]) in ((16, "float32"), (64, "float16")), None),
    ],
)
def test_what_failing_cases_share(fails, sentence):
    cases = [{"cols": cols, "dt": dt} for cols in (16, 32, 33, 48, 64, 96) for dt in ("float32", "float16", "bfloat16")]
    found = shared_by_failures([p for p in cases if not fails(p)], [p for p in cases if fails(p)])
    assert found == (sentence and f"fails only where {sentence}")
