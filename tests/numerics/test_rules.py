import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from project import kinds

import verifier

NAN, INF = np.nan, np.inf
f16, f32, f64 = np.float16, np.float32, np.float64
EYE = np.eye(3)


@pytest.mark.parametrize(
    "passes, actual, expected, tolerance",
    [
        (True, f64([1.2]), f64([1]), {"atol": 0.11, "rtol": 0.1}),
        (False, f64([1.2]), f64([1]), {"atol": 0.11, "rtol": 0.1, "combine": "max"}),
        (True, f64([2]), f64([1]), {"rtol": 0.5, "relative_to": "actual"}),
        (True, f64([10, 0.9]), f64([10, 0]), {"rtol": 0.1, "relative_to": "abs(expected).max()"}),
        (True, f64([1, NAN]), f64([1, 0]), {"where": "expected != 0"}),
        (True, f32([0.1]), [0.1], {"preset": "exact"}),
        (False, f32([0.1]), f64([0.1]), {"preset": "exact"}),
        (False, f16([65504]), f64([1e6]), {"ulps": 4}),
        (False, f16([INF]), [1e6], {"preset": "exact"}),
        (True, f16([INF]), f32([65504]), {"inf": "saturate"}),
        (False, f64([INF]), f64([INF]), {"inf": "fail"}),
        (False, f64([9, 9]), f64([1, 1]), {"atol": 0, "allow": 5}),
        (True, f64([9] + [1] * 999), np.ones(1000), {"atol": 0, "allow": "0.1%"}),
        (False, f64([9] + [1] * 998), np.ones(999), {"atol": 0, "allow": "0.1%"}),
        (True, f64([2, 4]), f64([1, 2]), {"cosine": 0.999999}),
        (False, f64([0, 0]), f64([1, 2]), {"cosine": 0.5}),
        (False, f64([1.7e308]), f64([-1.7e308]), {"l2": 1.9}),
        (True, f64([1.7e308]), f64([-1.7e308]), {"l2": 2}),
        (True, f64([0.1]), f64([1]), {"percent": 5, "direction": "at_most"}),
        (True, np.array([1.125], ml_dtypes.float8_e4m3fn), [1], {}),
        (False, np.array([1.25], ml_dtypes.float8_e4m3fn), [1], {}),
        (False, np.int32([100_000_001]), f64([1e8]), {}),
        (True, np.ones((2, 2)), 1, {}),
        (False, np.ones((2, 2)), f64(1), {}),
        (False, 1.0, np.ones((2, 2)), {}),
        (True, np.complex64([1 + 1j]), np.complex128([1 + 1.0000001j]), {}),
        (True, f32([1.002]), f64([1]), {"baseline": f32([1.0011])}),
        (False, f32([1.003]), f64([1]), {"baseline": f32([1.0011])}),
        (False, {"a": EYE}, {"a": EYE, "b": EYE}, {}),
        (True, {"a": EYE, "b": EYE + 1}, {"a": EYE, "b": EYE}, {"per_key": {"b": {"atol": 1}}}),
        (True, torch.eye(3).to_sparse(), sp.dok_array(EYE), {}),
        (False, sp.csr_array(EYE), sp.csc_array(EYE), {"same": "structure"}),
        (False, sp.csr_array(EYE), 1, {}),
        (True, sp.csr_array(EYE), 1, {"where": "stored"}),
        (False, sp.eye_array(1000).tocsr(), 2 * sp.eye_array(1000), {"atol": 0, "allow": "1%"}),
        (True, [torch.tensor(1.0), torch.tensor(2.0)], [1.0, 2.0], {}),
    ],
)
def test_verdicts(passes, actual, expected, tolerance):
    assert verifier.compare(actual, expected, **tolerance).passed == passes


@pytest.mark.parametrize(
    "actual, tolerance, words",
    [
        (EYE, {"rtoll": 1}, "Did you mean `rtol`"),
        (EYE, {"rtol": NAN}, "finite"),
        (EYE, {"rtol": True}, "must be a number"),
        (EYE, {"atol": 1, "combine": "max"}, "no effect"),
        (EYE, {"l2": 1, "allow": 1}, "no effect"),
        (EYE, {"eps": 1}, "no effect"),
        (EYE, {"where": "expected > 5"}, "selects nothing"),
        (EYE, {"rtol": 1, "relative_to": "1 / expected"}, "NaN or infinity"),
        (EYE, {"baseline": EYE * NAN}, "sets no limit"),
        (EYE, {"preset": "printed"}, "digits"),
        (np.zeros(0), {}, "allow_empty"),
        ({"a": EYE, "b": np.zeros(0)}, {}, "entry b is empty"),
        ({"a": EYE}, {"per_key": {"z*": "exact"}}, "matches nothing"),
        (sp.csr_array(EYE), {"rtol": 1, "relative_to": "expected.mean()"}, "element-wise"),
    ],
)
def test_what_cannot_be_checked_is_an_error(actual, tolerance, words):
    with pytest.raises(verifier.VerifierError, match=words):
        verifier.compare(actual, actual.copy(), **tolerance)


def test_warnings():
    assert kinds(verifier.compare(f32([1e-9]), f32([1e-9]), atol=1e-5)) == {"weak"}
    assert kinds(verifier.compare(f32([1]), f16([1]))) == {"coarse_expected"}


def test_statistics():
    result = verifier.compare(f64([1, 2.5, 4]), f64([1, 2, 5]), atol=2)
    assert (result.max_abs_error, result.mean_abs_error, result.max_rel_error, result.tolerance_used) == (
        1,
        0.5,
        0.25,
        0.5,
    )


def test_a_failed_result_is_false_and_assert_close_explains():
    assert not verifier.compare(EYE, 2 * EYE)
    with pytest.raises(AssertionError, match=r"(?s)3 of 9 values.*0\.5 × expected.*worst at \[m=0, n=0\]"):
        verifier.assert_close(EYE, 2 * EYE, axes=["m", "n"])
