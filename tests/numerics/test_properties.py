from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from numerics.arrays import cases

import verifier
from verifier.arrays import dtypes, tensors
from verifier.arrays.rounding import round_to
from verifier.diagnose import survey
from verifier.numerics import scan
from verifier.numerics.engines import reference
from verifier.numerics.engines.limits import TYPES
from verifier.numerics.presets import AUTO

seeds = st.integers(0, 2**32)


@given(st.sampled_from(TYPES), seeds, st.sampled_from([0, 0.5, 0.9, 1.1, 3]), st.sampled_from([0, np.nan, np.inf]))
def test_auto_agrees_with_torch(dtype, seed, share, special):
    rng, (rtol, atol) = np.random.default_rng(seed), AUTO[dtype]
    e = round_to(rng.standard_normal(8) * 10.0 ** rng.integers(-6, 3), dtype)
    a = round_to(e + share * (atol + rtol * np.abs(e)) * rng.choice([-1, 1], 8), dtype)
    # torch works out the allowance in the dtype itself, which blurs its edge by that dtype's rounding.
    blurred = np.abs(np.abs(a - e) / (atol + rtol * np.abs(e)) - 1) < 0.02
    a[blurred] = e[blurred]
    a[0] = e[0] = special
    a, e = (torch.from_numpy(side).to(getattr(torch, dtype)) for side in (a, e))
    try:
        torch.testing.assert_close(a, e)
    except AssertionError:
        assert not verifier.compare(a, e).passed
    else:
        result = verifier.compare(a, e)  # it asks more only where torch would pass zeros too
        assert result.passed or "weak" in {finding.kind for finding in result.findings}


@given(cases(600), st.integers(17, 700), st.sampled_from([{}, {"ulps": 3}, {"l2": 1e-3}, {"allow": "20%"}]))
def test_the_block_size_never_changes_a_result(case, block, more):
    a, e, tolerance = case
    a, e = (side.reshape(3, -1) if side.size % 3 == 0 else side for side in (a, e))
    whole = verifier.compare(a, e, **tolerance, **more).to_json()
    with (
        mock.patch.object(scan, "BLOCK", block),
        mock.patch.object(reference, "TILE", 61),
        mock.patch.object(survey, "TILE", 29),
    ):
        pieces = verifier.compare(a, e, **tolerance, **more).to_json()
    assert float(pieces.pop("mean_abs_error")) == pytest.approx(float(whole.pop("mean_abs_error")))
    assert float(pieces.pop("tolerance_used")) == pytest.approx(float(whole.pop("tolerance_used")))
    assert pieces == whole


@given(seeds, st.sampled_from(["auto", "exact", "gtest", "paddle", "xla", "benchdnn", "benchdnn-norm", None]))
def test_the_suggested_tolerance_passes(seed, preset):
    rng = np.random.default_rng(seed)
    e = rng.standard_normal(50)
    a = (e + rng.standard_normal(50) * 10.0 ** rng.integers(-3, 1)).astype(np.float32)
    result = verifier.compare(a, e, **({"preset": preset} if preset else {"cosine": 0.9999999}))
    if not result.passed:
        keys = yaml.safe_load(result.would_pass.partition(", but")[0])
        assert verifier.compare(a, e, **{k: v if k == "preset" else float(v) for k, v in keys.items()}).passed


@given(
    seeds, st.sampled_from(["csr", "csc", "coo", "dense"]), st.sampled_from([{"atol": 0.5}, {"l1": 0.3}, {"ulps": 2}])
)
def test_a_sparse_array_is_the_matrix_that_it_denotes(seed, format, tolerance):
    rng = np.random.default_rng(seed)
    a, e = (rng.integers(0, 3, (7, 9)) * (rng.random((7, 9)) < 0.3) * 0.5 for _ in range(2))
    sparse = verifier.compare(
        scipy.sparse.csr_array(a), e if format == "dense" else scipy.sparse.coo_array(e).asformat(format), **tolerance
    )
    dense = verifier.compare(a, e, **tolerance)
    assert (sparse.passed, sparse.compared, sparse.samples) == (dense.passed, dense.compared, dense.samples)


@given(
    st.sampled_from([name for name in dtypes.FLOATS if name not in ("float64", "float8_e8m0fnu")]),
    st.floats(-240, 240, width=32),
)
def test_rounding_agrees_with_torch(dtype, value):
    theirs = tensors.to_numpy(torch.tensor([value], dtype=torch.float32).to(getattr(torch, dtype)))
    assert round_to(np.array([value]), dtype)[0] == float(theirs[0])


@given(st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**64 - 1), st.integers(0, 2**52))
def test_integers_neither_wrap_nor_lose_bits(signed, unsigned, atol):
    for other in (unsigned, max(signed, 0) + atol, max(signed, 0) + atol + 1):
        assert verifier.compare(np.int64([signed]), np.uint64([other]), atol=atol).passed == (
            abs(signed - other) <= atol
        )
