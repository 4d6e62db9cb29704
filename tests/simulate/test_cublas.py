import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def products(build):
    return build("products.cu", "-arch=sm_80", "-lcublas", "-lcublasLt")


def test_results_equal_plain_loops(simulate, products):
    ran = simulate(products)
    assert (ran.code, ran.output, ran.findings, ran.problems) == (0, "", [], [])
    assert (ran.activity.launches, ran.activity.library_calls) == (0, 36)


@pytest.mark.parametrize("gpu", ["a100", "h100"])
def test_half_precision_has_the_bits_of_a_kernel_on_tensor_cores_unless_it_is_pedantic(simulate, products, gpu):
    assert simulate(products, "bits", gpu=gpu).output == "same same same other "


@pytest.mark.parametrize("prefix", "SDCZ")
def test_complex_symmetric_and_triangular_routines_equal_numpy(simulate, prefix):
    ran = simulate(sys.executable, Path(__file__).with_name("routines.py"), prefix)
    assert (ran.code, ran.output, ran.findings, ran.problems) == (0, "", [], [])
    assert ran.activity.library_calls > 90


@pytest.mark.parametrize(
    "fault, kind, words",
    [
        ("overrun", "out_of_bounds", "`cublasSgemm`, for A,"),
        ("host_matrix", "out_of_bounds", "for C, which is not device memory"),
        ("fresh", "uninitialised", "`beta` of 0"),
        ("device_scalar", "host_access", "pointer mode"),
    ],
)
def test_operands_are_checked(simulate, products, fault, kind, words):
    (finding,) = simulate(products, fault).findings
    assert finding.kind == kind and words in finding.text and "products.cu:" in finding.text


def test_a_leading_dimension_that_is_too_small_gets_cublas_own_status(simulate, products):
    ran = simulate(products, "narrow")
    assert ran.output == "7" and "must be at least 19" in ran.problems[0].text
