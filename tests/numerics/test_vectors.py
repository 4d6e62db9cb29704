"""The rules along an axis: `along`, `kl` and `top_k`."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import scipy.special
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from project import kinds

import verifier
from verifier.arrays.values import Dense
from verifier.numerics import scan
from verifier.numerics.census import merged_measures

INF = np.inf
LOGITS = 3 * np.random.default_rng(0).standard_normal((60, 40))
NOISY = LOGITS + 0.01 * np.random.default_rng(1).standard_normal(LOGITS.shape)
any_layout = given(
    seed=st.integers(0, 2**32),
    shape=st.permutations([2, 7, 300]),
    axis=st.integers(-3, 2),
    block=st.sampled_from([300, 900, 1 << 20]),
    engine=st.sampled_from(["auto", "numpy"]),
)


def spoilt(*rows):
    actual = NOISY.copy()
    for strength, row in enumerate(rows, 1):
        actual[row] *= -strength
    return actual


def compared_in_blocks(block, engine, actual, expected, **tolerance):
    with mock.patch.object(scan, "BLOCK", block), mock.patch.dict("os.environ", VERIFIER_ENGINE=engine):
        return verifier.compare(actual, expected, **tolerance)


@settings(max_examples=30)
@any_layout
def test_kl_is_scipys(seed, shape, axis, block, engine):
    rng = np.random.default_rng(seed)
    expected = np.where(rng.random(shape) < 0.2, -INF, 4 * rng.standard_normal(shape))
    np.moveaxis(expected, axis, 0)[-1] = 1
    actual = expected + 0.3 * rng.standard_normal(shape) + 500
    theirs = scipy.special.rel_entr(*(scipy.special.softmax(side, axis) for side in (expected, actual))).sum(axis)
    result = compared_in_blocks(block, engine, actual, expected, kl=0.02, along=axis)
    assert result.mismatches == np.count_nonzero(theirs > 0.02)
    assert (result.measures["mean_kl"], result.measures["max_kl"]) == pytest.approx((theirs.mean(), theirs.max()))


@settings(max_examples=30)
@any_layout
def test_top_k_is_its_definition_with_many_ties(seed, shape, axis, block, engine):
    rng = np.random.default_rng(seed)
    k, expected = int(rng.integers(1, min(shape[axis], 6))), rng.integers(0, shape[axis], shape)
    actual = expected + rng.integers(0, 2, shape)
    could_be, is_among = (side >= np.sort(side, axis).take([-k], axis) for side in (actual, expected))
    result = compared_in_blocks(block, engine, actual, expected, top_k=k, along=axis)
    assert result.mismatches == np.count_nonzero((could_be & ~is_among).any(axis))
    assert all(could_be[tuple(s.index)] and not is_among[tuple(s.index)] for s in result.samples)


@settings(max_examples=30)
@any_layout
def test_norms_and_cosine_are_numpys_at_any_magnitude(seed, shape, axis, block, engine):
    rng = np.random.default_rng(seed)
    e = rng.standard_normal(shape)
    a, unit = e + 0.1 * rng.standard_normal(shape), 2.0 ** rng.choice([-900, 0, 900])
    found = compared_in_blocks(block, engine, a * unit, e * unit, l1=1, l2=1, linf=1, cosine=0, along=axis).measures
    for name, order in (("l1", 1), ("l2", 2), ("linf", INF)):
        ratios = np.linalg.norm(a - e, order, axis) / np.linalg.norm(e, order, axis)
        assert (found[f"mean_{name}"], found[f"max_{name}"]) == pytest.approx((ratios.mean(), ratios.max()))
    cosines = (a * e).sum(axis) / np.linalg.norm(a, axis=axis) / np.linalg.norm(e, axis=axis)
    assert found["min_cosine"] == pytest.approx(cosines.min())


def test_equal_sides_meet_the_strictest_limits():
    assert verifier.compare(LOGITS, LOGITS.copy(), kl=0, top_k=1, cosine=1, l2=0, along=0).passed


def test_a_failure_names_the_worst_vectors_first():
    result = verifier.compare(spoilt(7, 31), LOGITS, l2=0.1, along="vocab", axes=["token", "vocab"])
    assert "2 of 60 vectors" in result.message and "worst: [token=31], [token=7]" in result.message
    assert [sample.index[0] for sample in result.samples] == [31, 7] and result.worst == result.samples[0]


def test_a_pass_has_its_measures():
    measures = verifier.compare(spoilt(7), LOGITS, kl=0.01, allow=1).measures
    assert measures["agreeing_share"] == 59 / 60 and measures["max_kl"] > 1 > measures["mean_kl"] > 0


def test_vectors_that_stand_apart_are_located():
    assert kinds(verifier.compare(spoilt(7), LOGITS, kl=1e-3)) == {"slice"}


def test_the_tail_of_a_noise_is_not_located():
    result = verifier.compare(NOISY, LOGITS, kl=0.99 * verifier.compare(NOISY, LOGITS, kl=1).measures["max_kl"])
    assert result.mismatches and not result.findings


def test_failing_vectors_get_a_cause():
    assert kinds(verifier.compare(1.5 * LOGITS, LOGITS, kl=1e-3)) == {"scaled"}


@pytest.mark.parametrize(
    "passes, actual, tolerance",
    [
        pytest.param(True, spoilt(7), {"cosine": 0.9}, id="a whole array hides one vector"),
        pytest.param(False, spoilt(7), {"cosine": 0.9, "along": 1}, id="along finds it"),
        pytest.param(True, spoilt(7), {"kl": 99, "cosine": 0.9}, id="kl leaves cosine to the whole array"),
        pytest.param(True, spoilt(7, 9), {"kl": 0.01, "allow": 2}, id="allow counts vectors"),
        pytest.param(False, spoilt(7, 9), {"kl": 0.01, "allow": "3%"}, id="a share is of the vectors"),
        pytest.param(False, -LOGITS, {"top_k": 1, "allow": 60}, id="allow never excuses all"),
        pytest.param(True, spoilt(7), {"atol": 0.1, "along": 1, "allow": 1}, id="wrong elements in one vector"),
        pytest.param(False, spoilt(7), {"atol": 0.1, "along": 0, "allow": 1}, id="wrong elements in every vector"),
        pytest.param(False, NOISY + 1, {"kl": 0.01, "atol": 0.5}, id="element rules hold too"),
        pytest.param(True, spoilt(7), {"kl": 0.01, "where": "np.arange(60)[:, None] != 7"}, id="where drops padding"),
        pytest.param(True, LOGITS - 9, {"l2": 0, "along": 1, "direction": "at_most"}, id="direction"),
        pytest.param(False, np.where(LOGITS > 9, np.nan, LOGITS), {"kl": 9, "allow": 50}, id="a NaN is not excused"),
        pytest.param(False, np.where(LOGITS < -9, -INF, LOGITS), {"kl": 9}, id="a mask on one side"),
    ],
)
def test_verdict(passes, actual, tolerance):
    assert verifier.compare(actual, LOGITS, **tolerance).passed == passes


def test_where_leaves_logits_out_of_the_softmax():
    assert verifier.compare([[0.0, 1, 50]], np.array([[2.0, 3, -7]]), kl=1e-12, top_k=1, where="expected > 0").passed


def test_vectors_that_are_wholly_masked_do_not_count():
    expected = np.where(np.arange(60)[:, None] < 50, -INF, LOGITS)
    assert verifier.compare(expected + 1, expected, kl=1e-9).measures["vectors"] == 10


def test_each_vector_is_held_to_its_own_baseline():
    scale = np.array([[1.0], [1000.0]])
    expected, actual = scale * LOGITS[:2], scale * LOGITS[:2] + 0.5
    assert verifier.compare(actual, expected, baseline=scale * NOISY[:2]).passed
    result = verifier.compare(actual, expected, baseline=scale * NOISY[:2], along=-1)
    assert not result.passed and "worst: [0, :]" in result.message


@pytest.mark.parametrize(
    "tolerance",
    [
        {"kl": 1e-3},
        {"top_k": 3},
        {"kl": 1e-3, "top_k": 1},
        {"cosine": 0.999, "along": 1},
        {"atol": 1, "along": 1, "allow": 1},
    ],
    ids=str,
)
def test_the_suggested_tolerance_passes(tolerance):
    suggested = yaml.safe_load(verifier.compare(spoilt(7, 9), LOGITS, **tolerance).would_pass.partition(", but")[0])
    assert suggested.keys() >= tolerance.keys() and verifier.compare(spoilt(7, 9), LOGITS, **suggested).passed


def test_a_limit_that_uniform_logits_would_meet_is_weak():
    assert kinds(verifier.compare(NOISY / 100, LOGITS / 100, kl=0.01)) == {"weak"}
    assert not kinds(verifier.compare(NOISY, LOGITS, kl=0.01))


@pytest.mark.parametrize(
    "actual, options, words",
    [
        pytest.param(LOGITS, {"l2": 1, "along": 2}, "has no axis 2", id="no such axis"),
        pytest.param(LOGITS, {"l2": 1, "along": "vocb", "axes": ["t", "vocab"]}, "Did you mean `vocab`", id="misspelt"),
        pytest.param(LOGITS, {"l2": 1, "along": "v", "axes": ["b", "t", "v"]}, "3 names", id="too many names"),
        pytest.param(np.float64(1), {"kl": 1}, "single number", id="a scalar"),
        pytest.param(LOGITS[:, :1], {"kl": 1}, "could never fail", id="one logit"),
        pytest.param(LOGITS, {"top_k": 40}, "could never fail", id="k is everything"),
        pytest.param(LOGITS * 1j, {"kl": 1}, "complex", id="complex logits"),
        pytest.param(scipy.sparse.csr_array(LOGITS), {"kl": 1}, "dense", id="sparse"),
        pytest.param(LOGITS[:0], {"kl": 1}, "allow_empty", id="no vectors"),
        pytest.param(LOGITS, {"kl": 1, "where": "expected > 99"}, "selects nothing", id="none selected"),
    ],
)
def test_error(actual, options, words):
    with pytest.raises(verifier.VerifierError, match=words):
        verifier.compare(actual, actual.copy(), **options)


class Repeating(Dense):
    """A large array that takes no memory."""

    VALUES = np.tile(LOGITS.reshape(-1)[:2399].astype(np.float32), 500)

    def read(self, start, stop):
        return self.VALUES[start % 2399 :][: stop - start]


@pytest.mark.parametrize("along", [0, 1])
def test_memory_does_not_grow_with_the_logits(along):
    logits = Repeating((400, 150_000), "float32")
    tracemalloc.start()
    with mock.patch("verifier.numerics.threads.cores", return_value=2):
        result = verifier.compare(logits, logits, kl=0, top_k=5, along=along, where="expected > -5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.passed and peak < logits.size * 4 / 3


def test_the_measures_of_several_entries_are_weighted_by_their_vectors():
    first, second = {"vectors": 1, "mean_kl": 4, "max_kl": 4}, {"vectors": 3, "mean_kl": 0, "max_kl": 0}
    assert merged_measures([first, {}, second]) == {"vectors": 4, "mean_kl": 1, "max_kl": 4}


QUANTIZED = (
    "inputs: {x: {random: normal, shape: [64, 100]}}, axes: [token, vocab], "
    "actual: {numpy: 'np.round(x * 96) / 32'}, expected: {numpy: 3 * x}"
)


def test_audit_plants_faults_in_logits(project):
    code, text = project.cli(
        "audit",
        project.spec(
            f"{QUANTIZED}, tolerance: {{kl: 1e-3, along: vocab}}", f"{QUANTIZED}, tolerance: {{top_k: 5, allow: 50%}}"
        ),
    )
    by_kl, by_rank = (case["audit"]["survived"] for case in project.results()["cases"])
    assert code == 1 and by_kl == [] and by_rank == ["doubled", "last_row", "one_element"], text


def test_calibrate_keeps_the_rules_and_finds_their_limits(project):
    check = f"{QUANTIZED}, accept_faults: [last_row, one_element], tolerance: {{kl: 1, top_k: 5, along: vocab}}"
    code, text = project.cli("calibrate", project.spec(check), "--seeds", 2)
    suggested = yaml.safe_load(text)[0]["tolerance"]
    assert code == 0 and list(suggested) == ["kl", "along", "top_k", "allow"] and float(suggested["kl"]) < 1e-3, text
