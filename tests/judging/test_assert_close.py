"""`assert_close` in place of torch's and NumPy's."""

import numpy as np
import pytest
import torch

from verifier import VerifierError, assert_close

X = torch.arange(6.0).reshape(2, 3)
WITH_NAN = np.array([1, np.nan])


def test_numpys_arguments():
    assert_close(WITH_NAN + 1e-4, WITH_NAN, 1e-3, 0, True)
    assert_close(actual=X.numpy(), desired=X.numpy().copy(), err_msg="unused", verbose=False)
    with pytest.raises(AssertionError, match=r"^in layer 3\n.*NaN"):
        assert_close(WITH_NAN, WITH_NAN.copy(), equal_nan=False, err_msg="in layer 3")


@pytest.mark.parametrize(
    "other, keyword, words",
    [
        (X.double(), {"check_dtype": True}, "actual has float32, and expected has float64"),
        (X.T.contiguous().T, {"check_stride": True}, "strides of `y` differ"),
        (X.to_sparse(), {"check_layout": True}, "layouts of `y` differ"),
        (torch.nn.Parameter(X.clone()), {"allow_subclasses": False}, "Parameter"),
    ],
)
def test_torchs_checks_apply_only_where_asked_for(other, keyword, words):
    assert_close({"y": X}, {"y": other}, check_device=True)
    assert_close({"y": X}, {"y": X.clone()}, **keyword)
    with pytest.raises(AssertionError, match=words):
        assert_close({"y": X}, {"y": other}, **keyword)


def test_a_list_has_no_dtype_to_differ():
    assert_close(X, X.tolist(), check_dtype=True)


def test_a_function_for_a_message():
    with pytest.raises(AssertionError, match=r"^\[.*6 of 6"):
        assert_close(X + 1, X, msg=lambda text: f"[{text}]")


def test_what_was_not_compared_fails_until_it_is_accepted():
    with pytest.raises(AssertionError, match="`1` is None"):
        assert_close((X, None), (X.clone(), None))
    assert_close((X, None), (X.clone(), None), strict=True, accept=[{"kind": "unchecked", "why": "no weights"}])


@pytest.mark.parametrize("keywords", [{"accept": [3]}, {"accept": "scaled"}, {"equal_nan": True, "nan": "fail"}])
def test_keywords_that_make_no_sense(keywords):
    with pytest.raises(VerifierError):
        assert_close(X, X.clone(), **keywords)
