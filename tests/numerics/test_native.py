"""The C engine is held to NumPy's counts, for every rule that it declares."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numerics.arrays import assert_same_summary, cases, prepared

import verifier
from verifier.arrays import dtypes
from verifier.arrays.convert import to_value
from verifier.numerics import scan as scanning
from verifier.numerics.comparison import Comparison
from verifier.numerics.engines import binding
from verifier.numerics.verdict import ArrayVerdict

REAL_DTYPES = [name for name in dtypes.NAMES if name not in dtypes.COMPLEX_PARTS]
seeds = st.integers(0, 2**32)
engines = pytest.mark.parametrize("engine", ["auto", "avx2", "portable"])


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    moved[...] = array
    return moved


def decided(engine, pair, criteria):
    with mock.patch.dict("os.environ", VERIFIER_ENGINE=engine):
        return ArrayVerdict(pair, criteria, scanning.scan(pair, criteria, most_listed=None))


def assert_as_numpy(engine, pair, criteria):
    fast, plain = decided(engine, pair, criteria), decided("numpy", pair, criteria)
    assert fast.scan.engine.startswith("c-") and plain.scan.engine == "numpy"
    assert_same_summary(fast.summary, plain.summary)
    for rule in criteria.element_rules:
        assert fast.summary.tallies[rule] == plain.summary.tallies[rule]
    for rule, value in plain.array_values.items():
        assert fast.array_values[rule] == pytest.approx(value, rel=1e-9, abs=1e-14)
    if plain.census:
        assert fast.census.measures() == pytest.approx(plain.census.measures(), rel=1e-9, abs=1e-10)
        assert sorted(fast.census.worst_vectors()[0]) == sorted(plain.census.worst_vectors()[0])


@engines
@settings(max_examples=200)
@given(cases(), st.sampled_from([np.asarray, unaligned, lambda array: np.repeat(array, 2)[::2]]))
def test_atol_and_rtol(engine, case, lay_out):
    a, e, tolerance = case
    assert_as_numpy(engine, *prepared(lay_out(a), lay_out(e), tolerance))


@engines
@pytest.mark.parametrize(
    "rules",
    [
        pytest.param({"ulps": 3}, id="ulps"),
        pytest.param({"ulps": 0}, id="no ulps"),
        pytest.param({"ulps": 2**20, "rtol": 1e-3}, id="ulps and rtol"),
        pytest.param({"l1": 1e-3, "l2": 1e-3, "linf": 1e-3, "cosine": 0.99}, id="norms and cosine"),
        pytest.param({"preset": "benchdnn", "eps": 1e-3}, id="benchdnn"),
        pytest.param({"atol": 1e-3, "where": "expected > 0.01"}, id="where"),
    ],
)
@settings(max_examples=40)
@given(cases(3000))
def test_other_rules(engine, rules, case):
    a, e, tolerance = case
    modifiers = {key: tolerance[key] for key in ("direction", "nan", "inf") if key in tolerance}
    assert_as_numpy(engine, *prepared(a, e, rules | modifiers))


def any_bits(rng, dtype, size):
    storage = dtypes.to_numpy(dtype)
    if dtype == "bool":
        return rng.random(size) < 0.5
    values = rng.integers(256, size=size * storage.itemsize, dtype=np.uint8).view(storage)
    return values >> rng.choice([0, 12]).astype(storage) if dtype.endswith("int64") else values


@engines
@settings(max_examples=150)
@given(
    seeds, st.sampled_from(REAL_DTYPES), st.sampled_from(REAL_DTYPES), st.sampled_from([{}, {"ulps": 2}, {"rtol": 1}])
)
def test_any_bits_of_any_two_dtypes(engine, seed, first, second, tolerance):
    rng = np.random.default_rng(seed)
    a, e = any_bits(rng, first, 700), any_bits(rng, rng.choice([first, second]), 700)
    if a.dtype == e.dtype:
        a[::2] = e[::2]
    assert_as_numpy(engine, *prepared(a, e, tolerance))


@engines
@given(seeds, st.sampled_from(REAL_DTYPES), st.sampled_from([{}, {"min": 1}, {"max": 0.5}, {"min": -100, "max": 100}]))
def test_bounds(engine, seed, dtype, bounds):
    values = any_bits(np.random.default_rng(seed), dtype, 515)
    assert_as_numpy(engine, *Comparison(to_value(values), bounds=bounds).prepare(None))


@engines
@pytest.mark.parametrize(
    "rules",
    [
        pytest.param({"kl": 0.011}, id="kl"),
        pytest.param({"top_k": 2}, id="top_k"),
        pytest.param({"l2": 0.051, "cosine": 0.9981}, id="norms"),
        pytest.param({"baseline_factor": 1.01}, id="baseline"),
        pytest.param({"atol": 0.3, "allow": 1, "where": "expected < 5"}, id="elements"),
    ],
)
@settings(max_examples=30)
@given(
    seeds, st.permutations([3, 19, 300]), st.integers(0, 2), st.sampled_from([64, 1000, 1 << 20]), st.sampled_from("CF")
)
def test_rules_along_an_axis(engine, rules, seed, shape, axis, block, order):
    rng = np.random.default_rng(seed)
    e = 3 * rng.standard_normal(shape)
    e[rng.random(shape) < rng.choice([0, 0.5])] = -np.inf
    a, baseline = ((e + 0.15 * rng.standard_normal(shape)).astype(np.float16) for _ in range(2))
    more = {"baseline": to_value(baseline)} if "baseline_factor" in rules else {}
    a, e = np.asarray(a, order=order), np.asarray(e.astype(rng.choice(["f2", "f4", "f8"])), order=order)
    with mock.patch.object(scanning, "BLOCK", block * 8):
        pair, criteria = prepared(a, e, rules | {"along": axis}, **more)
        assert_as_numpy(engine, pair, criteria)


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0), (0, 2, 1)])
def test_sides_in_one_other_order_give_the_result_of_their_copies(order):
    e = np.random.default_rng(0).standard_normal((5, 40, 30))
    a = e.copy()
    a[3, 7:9] += 1
    a, e = a.transpose(order), e.transpose(order)
    turned, copied = verifier.compare(a, e), verifier.compare(a.copy(), e.copy())
    assert (turned.mismatches, turned.samples, turned.findings) == (60, copied.samples, copied.findings)


def test_a_build_of_older_sources_is_not_used(monkeypatch):
    monkeypatch.setattr(binding, "import_module", lambda _: SimpleNamespace(INTERFACE=binding.INTERFACE - 1))
    assert binding.library.__wrapped__() is None
