"""A user's suite, which the tests run under the audit. A comment gives what its line's case must say."""

import functools
import inspect
import math
import threading
import unittest
import weakref

import numpy as np
import pytest
import torch
from conftest import early_allclose, early_assert_close
from library import assert_near, symmetrised
from numpy import allclose
from numpy.testing import assert_allclose, assert_almost_equal, assert_array_almost_equal
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

x = torch.randn(4, 5000, generator=torch.Generator().manual_seed(0))
v = np.linspace(1, 2, 5)
assert_allclose(v, v + 1e-9)  # passed: 5 values


def test_shares():
    assert_allclose(v + 0.025, v, rtol=0, atol=0.1)  # passed: used 0.25
    assert_allclose(actual=v * 1.001, desired=v, rtol=0.01)  # passed: used 0.1; rtol=0.004
    assert_array_almost_equal(v + 3e-7, v, 3)  # passed: used 0.0002; decimal=6
    assert_almost_equal(v + 7.5e-8, v)  # passed: used 0.5
    assert allclose(v + 0.1j, v, 0, 0.5)  # passed: used 0.2
    assert_allclose([1, 2, 101], np.uint8([1, 2, 103]), atol=4, rtol=0)  # passed: used 0.5
    assert_allclose([np.inf, np.nan, 1.5], [np.inf, np.nan, 1], rtol=1)  # passed: used 0.5
    assert_allclose(np.ma.array([1.5, 9], mask=[0, 1]), [1, 1], rtol=0, atol=0.8)  # passed: used 0.625
    assert_allclose(np.ones((300, 300)).T + np.eye(300) / 8, 1, rtol=0.5)  # passed: used 0.25; 90,000 values
    assert_close(torch.tensor(1 + 2**-7).bfloat16(), torch.tensor(1).bfloat16())  # passed: used 0.488
    assert_close({"a": [x, 1.0]}, {"a": [x.clone(), 1.5]}, rtol=0, atol=1)  # passed: used 0.5
    assert_close([1.0, 2.5], [1.0, 2.0], rtol=0.5, atol=0)  # passed: used 0.5
    assert_close(torch.eye(3).to_sparse() * 1.25, torch.eye(3).to_sparse(), rtol=0.5, atol=0)  # passed: used 0.5
    assert (x.clone().requires_grad_() + 0.25).allclose(x, rtol=0, atol=0.5)  # passed: used 0.5


def test_however_it_was_imported():
    assert early_allclose(x / 1e12, x / 2e12)  # failed: zeros would pass
    early_assert_close(x / 1e12, x / 2e12)  # failed: zeros would pass
    functools.partial(assert_allclose, atol=9)(v, v + 1)  # failed: zeros would pass


def test_survivors():
    out = torch.zeros(4, 5000)
    assert_close(out, x * 1e-7)  # failed: zeros would pass
    assert allclose(1e-20, 1.01e-20)  # failed: zeros would pass
    assert_allclose(v * np.nan, np.full(5, np.nan))  # failed: only NaN
    assert_close(x.log()[x < 0], x.sqrt()[x < 0], equal_nan=True)  # failed: only NaN
    assert_allclose(v[v > 9], 0)  # failed: nothing was compared
    assert_close(x[x > 9], torch.zeros_like(x[x > 9]))  # failed: nothing was compared
    assert_close(x.grad, out.grad)  # failed: nothing was compared
    assert torch.allclose(torch.ones(5, 1), torch.ones(5))  # failed: [5, 1] and [5] became [5, 5]
    assert_allclose(v, v[:])  # failed: same memory
    assert_close(x.detach(), x.cpu().contiguous())  # failed: same memory
    assert_close(x, x)  # verifier: accept, the call must return its input  # passed: must return its input


def test_on_purpose():
    assert_allclose(v - v, np.zeros(5), atol=1e-6)  # passed
    assert_allclose(0, v * 1e-9, atol=1e-6)  # passed
    assert_allclose(np.sin(np.pi * 2), np.sin(np.pi), atol=1e-12)  # passed
    assert_allclose(np.ptp(v / 1e13), 1e-12, atol=1e-11)  # passed: zeros would pass
    assert_allclose(v / v, 1)  # passed
    assert allclose(np.ones((3, 5)) * v, v)  # passed
    assert_allclose(v * math.nan, np.nan)  # passed
    expected = np.full(2, np.nan)
    assert_allclose(np.add(v[:2], np.nan), expected)  # passed
    assert_allclose(v[v > 9], [])  # passed
    assert_allclose(np.linalg.inv(np.eye(0)), np.empty((0, 0)))  # passed
    out = np.empty(5)
    result = np.sqrt(v, out=out)
    assert_allclose(result, out)  # passed
    assert_allclose(np.sqrt(out, out=out), out)  # failed: same memory
    flat = np.ravel(v)
    assert np.shares_memory(flat, v)
    assert_allclose(flat, v)  # passed
    symmetric = np.outer(v, v)
    assert_allclose(symmetric, symmetric.T)  # passed
    assert not torch.allclose(x, x + 1)  # passed: did not hold
    if allclose(v * 1e-12, v * 2e-12):  # passed
        pass


@pytest.mark.parametrize("size", [0, 3, 5])
def test_one_empty_case_among_others(size):
    assert_allclose(v[:size] * 1, v[:size])  # passed: in 1 of 3 calls, nothing was compared


def hidden(a, b):
    __tracebackhide__ = True
    assert_allclose(a, b)


def wrapper(a, b, atol=1e-2):
    a = a.detach()
    assert_close(a.cpu(), b.float(), rtol=0, atol=atol)


def is_near(*sides):
    return allclose(*sides)


def check_doubling(given, wanted):
    assert_allclose(2 * given, wanted)  # passed: in 1 of 2 calls


def test_a_wrapper_hands_its_calls_on():
    wrapper(x + 1e-3, x)  # passed: used 0.1
    wrapper(x / 1e4, x / 1e4)  # failed: zeros would pass
    assert not is_near(v, v + 1)  # passed: did not hold
    check_doubling(v, v + v)
    check_doubling(v[:0], v[:0])


def test_a_result_that_is_ignored():
    torch.allclose(x, x + 1)  # failed: nothing looks at its result
    allclose(v, v + 0), "they differ"  # failed: nothing looks at its result
    assert (allclose(v, v + 1), "they differ")  # noqa: F631  # failed: nothing looks at its result
    same = allclose(v, v + 0)  # passed
    assert same


def test_helpers():
    hidden(v, v)  # failed: same memory
    assert_near(v, v)  # failed: same memory
    symmetrised(np.zeros((0, 0)))
    thread = threading.Thread(target=lambda: assert_allclose(v, v))  # failed: same memory
    thread.start()
    thread.join()


def test_an_expected_error_keeps_its_words():
    with pytest.raises(AssertionError, match=r"allowed\)$"):
        assert_close(x, x + 1)  # passed: did not hold
    with pytest.raises(RuntimeError, match="Float did not match Double"):
        torch.allclose(x, x.double())  # passed: did not hold


@pytest.mark.xfail(strict=True)
def test_a_known_bug():
    assert_allclose(v, v + 1)  # passed: did not hold


def test_fails_transposed():
    assert_close(x[:, :4].T.bfloat16(), x[:, :4].bfloat16())  # failed: transposed


def test_fails_later():
    doubled = v * 2
    ok = allclose(doubled, v)  # failed: 2 × expected
    doubled[:] = 0
    assert ok


def test_fails_for_another_reason():
    assert not allclose(v * 2, v)  # passed
    assert len(v) == 6


def test_fails_on_its_dtype():
    assert_close(x, x.double())  # failed: dtype


class TestOldStyle(unittest.TestCase):
    def test_fails_in_unittest(self):
        self.assertTrue(torch.allclose(x + 1, x))  # failed: 20,000 values


@pytest.mark.filterwarnings("error")
def test_the_audit_leaves_no_trace():
    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **kwargs or {})

    seen, y = [], x.clone()
    with Counting():
        assert torch.allclose(x, y)  # passed
    assert seen == ["aten.allclose.default"]
    with torch.device("cpu"):
        assert torch.allclose(x, y)  # passed: 20,000 values
    assert_close(y.T, x.T)  # passed
    y.resize_(5, 5000).resize_(4, 5000)
    gone = weakref.ref(y)
    assert not torch.allclose(y, x + 1)  # passed
    del y
    assert gone() is None
    with np.errstate(all="raise"):
        assert_allclose([0.0, np.inf], [0.0, np.inf])  # passed
    assert "desired" in inspect.signature(assert_allclose).parameters and torch.allclose is early_allclose


def test_values_that_cannot_be_read():
    assert_close(x.to("meta"), x.to("meta"))  # skipped: meta
    assert allclose(v, v + 0, atol=v)  # skipped: array of tolerances


def test_compiled_code_still_runs():
    @torch.compile(backend="eager")
    def checked(a, b):
        assert_close(a + 1, b + 1)  # passed
        return torch.allclose(a * 2, b * 2)  # passed

    assert checked(x, x.clone())
