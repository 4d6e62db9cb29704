"""What the Python functions make of nested lists, pandas objects and unusual tensors."""

import numpy as np
import pytest

import verifier
from verifier.arrays import convert, dtypes
from verifier.arrays.rounding import store

X = np.arange(3.0)


def kinds(result):
    return {finding.kind for finding in result.findings}


def test_nested_lists_of_arrays_are_a_bundle_by_position():
    assert list(convert.to_value([(X, X[:2]), [X, [X]]]).loaders) == ["0.0", "0.1", "1.0", "1.1.0"]


def test_a_none_item_is_unchecked():
    result = verifier.compare((X, None), (X, None))
    assert not result.passed and kinds(result) == {"unchecked"}


def test_a_computed_number_is_no_array():
    assert not verifier.compare({"y": 0.0}, {"y": np.zeros(8)}).passed
    assert verifier.compare({"y": np.zeros(8)}, {"y": 0.0}).passed


@pytest.fixture
def frame():
    return pytest.importorskip("pandas").DataFrame(
        {"a": [1.0, 2.0], "b": [3, 4], "on": ["cpu", "gpu"]}, index=["x", "y"]
    )


def test_frames_are_joined_by_their_labels(frame):
    assert verifier.compare(frame.loc[["y", "x"], ["on", "b", "a"]], frame, strict=True).passed
    assert verifier.compare(frame.a[::-1], frame.a).passed


def test_frames_with_exchanged_columns_fail(frame):
    assert verifier.compare(frame.rename(columns={"a": "b", "b": "a"}), frame).mismatches == 4


def test_a_label_in_one_frame_only(frame):
    assert "1 row is only in expected: y" in verifier.compare(frame[:1], frame).message


def test_a_frame_against_an_array_goes_by_position(frame):
    assert verifier.compare(frame, np.array([[1.0, 3], [2, 4]])).passed


def test_text_in_frames(frame):
    assert kinds(verifier.compare(frame.assign(on="cpu"), frame)) == {"unchecked"}


def test_a_missing_integer_is_nan(frame):
    assert not verifier.compare(frame.b.astype("Int64").where(frame.b < 4), frame.b).passed


def test_numbers_among_objects_are_refused(frame):
    with pytest.raises(verifier.VerifierError, match="mixes numbers"):
        verifier.compare(frame.assign(on=[1.5, "n/a"]), frame)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["mkldnn", "quantized", "jagged"])
def test_unusual_tensors(kind):
    torch = pytest.importorskip("torch")
    make = {
        "mkldnn": lambda x: x.to_mkldnn(),
        "quantized": lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.qint8),
        "jagged": lambda x: torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged),
    }[kind]
    x = torch.tensor([1.0, 2.5])
    expected = [x, x[:1]] if kind == "jagged" else x
    assert verifier.compare(make(x), expected).passed
    assert not verifier.compare(make(x + 1), expected).passed


@pytest.mark.parametrize("dtype", [name for name in dtypes.FLOATS if name.startswith("float8")])
def test_the_table_of_float8_agrees_with_ml_dtypes(dtype):
    every = np.arange(256, dtype=np.uint8).view(dtypes.to_numpy(dtype)).astype(np.float64)
    finite = every[np.isfinite(every)]
    assert finite.max() == dtypes.FLOATS[dtype].largest
    near = np.r_[finite, finite[np.abs(finite) < finite.max()] * 1.03]
    np.testing.assert_array_equal(
        store(near, dtype).astype(np.float64), near.astype(dtypes.to_numpy(dtype)).astype(np.float64)
    )


def test_a_block_scale_has_no_zero():
    with pytest.raises(verifier.VerifierError, match="does not fit"):
        store(np.zeros(1), "float8_e8m0fnu")
